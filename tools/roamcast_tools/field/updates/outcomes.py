"""How an update stands on each node, for scripts and for people."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from roamcast_host.roster import Roster, label
from roamcast_runtime.updates import reports
from roamcast_runtime.updates.warrants import KEY
from roamcast_tools.field.owner import Fleet
from roamcast_tools.field.updates.rollout import AWAY, Rollout

Outcome = dict[str, Any]
"""The `update`'s kind and `name`, a `node`, its `state`, and perhaps a `reason`."""

GOOD = ("installed", "stored")
_KINDS = ("app", "image", "key")
_STATES = {
    AWAY: "away",
    reports.REFUSED: "refused",
    reports.RECEIVING: "receiving",
    reports.BUSY: "busy",
    reports.READY: "ready",
    reports.STARTING: "starting",
    reports.TRYING: "running",
    reports.ACCEPTS: "accepts",
    reports.SEALS: "sends",
    reports.FAILED: "failed",
    reports.ROLLED_BACK: "rolled back",
    reports.STORED: "stored",
    reports.DONE: "installed",
}
_PHRASES = {
    "busy": "busy with an earlier update",
    "ready": "received, but not installed",
    "running": "running it, on probation",
    "accepts": "accepts the new key",
    "sends": "sends with the new key, and still accepts the old",
    "stored": "stored, and not run, for want of --on-update",
    "cut off": "cut off, until flashed or given the key file",
}
NO_SECRET = "this owner gave it no secret: flash or provision it again, or run it with --secret"


def one(rollout: Rollout, node: int, fleet: Fleet, retired: bool = False) -> Outcome:
    order, status = rollout.order, rollout.statuses[node]
    state, reason = _STATES[status.state], status.text.strip()
    if status.state == AWAY and node not in fleet.nodes:  # release 0.1.0 doesn't answer
        reason = NO_SECRET
    elif node in fleet.nodes and node not in rollout.listed:
        reason = "it wasn't among those that the key was sent to"
    if retired and state not in ("sends", "installed"):
        state = "cut off"
    name = str(order.version) if order.kind == KEY else order.digest[:3].hex()
    outcome = {"update": _KINDS[order.kind], "name": name, "node": node, "state": state}
    return outcome | {"reason": reason} if reason else outcome


def of(rollout: Rollout, fleet: Fleet, retired: bool = False) -> list[Outcome]:
    return [one(rollout, node, fleet, retired) for node in sorted(rollout.statuses)]


def phrase(outcome: Outcome) -> str:
    """With the last line of its reason, which in a traceback is the error."""
    state: str = outcome["state"]
    words = _PHRASES.get(state, state)
    return f"{words}: {outcome['reason'].splitlines()[-1]}" if "reason" in outcome else words


def summary(outcomes: list[Outcome], roster: Roster) -> Iterator[str]:
    """Nodes that fared alike share a line."""
    alike = defaultdict(list)
    for each in outcomes:
        update = f"app {each['name']}" if each["update"] == "app" else each["update"]
        alike[update, each["state"], each.get("reason", "")].append(each["node"])
    for (update, state, reason), nodes in alike.items():
        yield f"{update}, {listed(nodes, roster)}: {_PHRASES.get(state, state)}"
        yield from (f"    {line}" for line in reason.splitlines())


def listed(nodes: list[int], roster: Roster) -> str:
    names = ", ".join(label(node, roster) for node in nodes)
    return f"node {names}" if len(nodes) == 1 else f"nodes {names}"
