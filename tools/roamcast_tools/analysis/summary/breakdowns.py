"""A run's sheets of deliveries, latencies, links and nodes, which the report plots."""

import json
from collections import Counter

from roamcast_tools.analysis.logs.ingest import Ingested
from roamcast_tools.analysis.metrics.causes import LOSSES
from roamcast_tools.analysis.schemas import Rows
from roamcast_tools.analysis.summary import aggregates
from roamcast_tools.analysis.summary.tallies import Tallies
from roamcast_tools.analysis.timing.timeline import Timeline


def of_delivery(tallies: Tallies, timeline: Timeline, found: dict[str, Rows]) -> dict[str, Rows]:
    width = aggregates.moment_ms(timeline) / 1000
    split = {row["moment"]: row for row in found["partitions"]}
    unknown = dict.fromkeys(tallies.cost("moment", ()))
    places = [
        {"cause": cause, "holder": None, "peer": None, "reason": None}
        | json.loads(place)
        | {"misses": misses}
        for place, pairs in sorted(tallies.pairs["place"].items())
        for cause, misses in sorted(pairs.causes.items())
        if cause in LOSSES
    ]
    return {
        "over_time": [
            {"second": round((moment + 0.5) * width, 3), **tallies.of("moment", moment).columns()}
            | (unknown if tallies.sampled else tallies.cost("moment", [moment]))
            | {key: split.get(moment, {}).get(key) for key in ("groups", "largest")}
            for moment in range(aggregates.moments(timeline))
        ],
        "by_hops": [
            {"hops": n, **tallies.of("hops", n).columns()} for n in tallies.numbered("hops")
        ],
        "by_distance": [
            {"from_metres": metres, **tallies.of("distance", metres).columns()}
            for metres in tallies.numbered("distance")
        ],
        "by_phase": [
            {"phase": phase.phase, "stack": phase.stack}
            | {"start": (phase.start - timeline.start) / 1000}
            | {"stop": (phase.stop - timeline.start) / 1000}
            | tallies.of("phase", phase.phase).columns()
            for phase in timeline.phases
            if timeline.trial
        ],
        "marks": [
            {"second": (mark["t"] - timeline.start) / 1000, "text": mark["text"]}
            for mark in timeline.marks
        ],
        "losses": sorted(places, key=lambda row: -row["misses"]),
        "hindrances": [
            {"cause": cause, "hindrance": hindrance, "pairs": number}
            for hindrance, pairs in sorted(tallies.pairs["hindrance"].items())
            for cause, number in sorted(pairs.causes.items())
        ],
    }


def of_latency(found: dict[str, Rows]) -> dict[str, Rows]:
    ranked = sorted(found["latencies"], key=lambda row: (row["key"], row["percentile"]))

    def curve(by: str, key: str | None = None) -> Rows:
        return [
            ({key: row["key"]} if key else {})
            | {"percentile": row["percentile"], "ms": row["latency"]}
            for row in ranked
            if row["by"] == by
        ]

    return {
        "latency": curve("all"),
        "latency_all": curve("every"),
        "latency_by_stack": curve("stack", key="stack"),
    }


def of_network(found: dict[str, Rows], tallies: Tallies) -> dict[str, Rows]:
    def links(by: str, *names: str) -> Rows:
        rows = [
            dict(zip(names, map(int, row["key"].split()), strict=True))
            | {"sent": row["sent"], "heard": row["heard"]}
            | {"quality": min(1, row["heard"] / max(1, row["sent"]))}
            | {key: row[key] and round(row[key], 1) for key in ("signal", "distance")}
            for row in found["links"]
            if row["by"] == by
        ]
        return sorted(rows, key=lambda row: [row[name] for name in names])

    kinds = [] if tallies.sampled else tallies.kinds()
    costs = [{"kind": kind, **tallies.cost("kind", [kind], own=False)} for kind in kinds]
    costs.append({"kind": "telemetry and trial control", **tallies.cost("kind", kinds, own=True)})
    spans = {row["what"]: row["percentiles"] for row in found["spans"] if row["ended"]}
    names = {"contact": "contact_ms", "between": "inter_contact_ms", "repair": "repair_ms"}
    return {
        "by_kind": [row for row in costs if row["frames"]],
        "links": links("pair", "sender", "receiver"),
        "links_by_signal": links("signal", "from_dbm"),
        "links_by_distance": links("distance", "from_metres"),
        "durations": [
            {"percentile": p}
            | {name: spans[w][p] if w in spans else None for w, name in names.items()}
            for p in range(101 if spans else 0)
        ],
    }


def by_node(
    nodes: list[int], found: dict[str, Rows], tallies: Tallies, read: Ingested, timeline: Timeline
) -> Rows:
    boots = Counter(boot.node for boot in timeline.boots)
    full = {boot.node for boot in timeline.boots if boot.level == "full"}
    full -= {boot.node for boot in timeline.boots if boot.level == "brief"}
    drops: Counter[int] = Counter()
    missing: Counter[int] = Counter()
    for row in found["drops"]:
        drops[row["node"]] += row["drops"]
    for (node, _), log in read.census.logs.items():
        missing[node] += log.missing
    unknown = dict.fromkeys(tallies.cost("node", ()))
    return [
        {"node": node, **tallies.of("node", node).columns()}
        | (tallies.cost("node", [node]) if node in full else unknown)
        | {"drops": drops[node], "boots": boots[node], "missing_records": missing[node]}
        for node in nodes
    ]
