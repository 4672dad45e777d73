"""Which app, image and key each node has, and who differs from the rest."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from typing import Any

from roamcast_gateway.readings import VERSIONS
from roamcast_host.roster import Entry, Roster

Report = dict[str, Any]


def merged(earlier: Report, report: Report) -> Report:
    """Where frames are small, only some reports have the versions, and those list fewer peers."""
    if "image" not in report:
        known = {name: earlier[name] for name in VERSIONS if name in earlier}
        return known | report | {"remembered": True} if known else report
    if not earlier.get("remembered"):
        return report
    listed = {each["id"] for each in report["neighbours"]}
    unlisted = [each for each in earlier["neighbours"] if each["id"] not in listed]
    return report | {"neighbours": report["neighbours"] + unlisted}


def differences(reports: Mapping[int, Report], roster: Roster) -> dict[int, list[str]]:
    """For each node, those of its versions that aren't the commonest. In a tie, none is."""
    differs: dict[int, list[str]] = {node: [] for node in reports}
    for name in VERSIONS:
        peers: dict[Hashable, dict[int, str]] = defaultdict(dict)
        for node, report in reports.items():
            if name in report:
                job = _job(report, roster.get(node, Entry())) if name == "app" else None
                peers[job][node] = report[name]
        for versions in peers.values():
            (usual, most), *others = Counter(versions.values()).most_common(2)
            for node, version in versions.items():
                if version != usual or (others and others[0][1] == most):
                    differs[node].append(name)
    return differs


def _job(report: Report, entry: Entry) -> Hashable:
    """Leaves, which report no uptime, and each group are expected to have apps of their own."""
    return "uptime" in report, frozenset(entry.groups)
