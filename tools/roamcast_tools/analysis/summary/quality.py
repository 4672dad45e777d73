"""How far the logs can be trusted: what was skipped, what is missing, and the clocks."""

from statistics import median

from roamcast_tools.analysis.logs.ingest import Ingested
from roamcast_tools.analysis.metrics.causes import NO_LOG
from roamcast_tools.analysis.schemas import Row, Rows
from roamcast_tools.analysis.timing.timeline import Timeline
from roamcast_tools.analysis.timing.trials import Plan


def counts(found: dict[str, Rows], read: Ingested, timeline: Timeline, plan: Plan) -> Row:
    census, [deliveries] = read.census, found["deliveries"]
    logged = [boot for boot in timeline.boots if boot.level]
    nodes = {boot.node for boot in timeline.boots}
    unlogged = (nodes | plan.expected) - {boot.node for boot in logged}
    return {
        "truth": timeline.from_truth,
        "nodes": len(nodes | plan.expected),
        "boots": len(timeline.boots),
        "reboots": len(timeline.boots) - len(nodes),
        "records": sum(log.records for log in census.logs.values()),
        "gateway_events": found["gateway"][0]["events"],
        "skipped": sum(census.skipped.values()),
        "missing": sum(census.logs[boot.node, boot.boot].missing for boot in logged),
        "repeated": census.types["repeated"],
        "nodes_without_logs": len(unlogged),
        "nodes_with_gaps": len({row["node"] for row in found["gaps"]} - unlogged),
        "pairs_without_log": sum(
            row["pairs"] for row in found["left_out"] if row["cause"] == NO_LOG
        ),
        "brief_nodes": len({boot.node for boot in logged if boot.level == "brief"}),
        "twin_sightings": census.types["twin"],
        "other_trials": timeline.trial.others if timeline.trial else 0,
        "boots_left_out": len(census.logs) - len(logged),
        "boots_assumed": sum(boot.anchor == "assumed" for boot in logged),
        "pauses": _pauses(timeline),
        "unknown_subscriptions": found["unknown_subscriptions"][0]["subscriptions"],
        "unjudged_events": found["events"][0]["unjudged"],
        "unjudged_deliveries": deliveries["unjudged"],
        "deliveries_against_clocks": deliveries["against_clocks"],
    }


def _pauses(timeline: Timeline) -> int:
    """The times that no node ran for a while, as between two runs whose logs lie together."""
    first, *others = sorted(timeline.boots, key=lambda boot: boot.start)
    pauses, until = 0, first.stop
    for boot in others:
        pauses += boot.start > until + 60_000
        until = max(until, boot.stop)
    return pauses


def clocks(timeline: Timeline) -> Row:
    known = [boot.uncertainty for boot in timeline.boots if boot.uncertainty is not None]
    scatter = timeline.anchor.scatter
    return {
        "anchor": timeline.anchor.source,
        "anchor_scatter_ms": scatter and round(scatter, 1),
        "uncertainty_ms": {"median": round(median(known), 2), "most": max(known)}
        if known
        else None,
    }


def sheets(
    found: dict[str, Rows], read: Ingested, timeline: Timeline, plan: Plan
) -> dict[str, Rows]:
    def second(t: int) -> float:
        return (t - timeline.start) / 1000

    unheard = plan.expected - {boot.node for boot in timeline.boots}
    whole = {"start": timeline.begin, "stop": timeline.end, "ms": timeline.end - timeline.begin}
    gaps = found["gaps"] + [
        {"node": node, "kind": "unheard", "gaps": 1} | whole for node in unheard
    ]
    return {
        "skipped": [{"file": name, "skipped": n} for name, n in read.census.skipped.items()],
        "gaps": [
            {key: row[key] for key in ("node", "kind", "gaps")}
            | {
                "seconds": row["ms"] / 1000,
                "start": second(row["start"]),
                "stop": second(row["stop"]),
            }
            for row in sorted(gaps, key=lambda row: (row["node"], row["start"], row["kind"]))
        ],
        "boots": [
            {"node": boot.node, "start": second(boot.start), "stop": second(boot.stop)}
            | {"log": boot.level, "anchor": boot.anchor, "uncertainty_ms": boot.uncertainty}
            | {"drift_ppm": None if boot.drift is None else round(boot.drift * 1e6, 1)}
            for boot in timeline.boots
        ],
    }
