"""Figures for delay that leave out no pair: by deadline, at best, and of what was still kept."""

from pyspark.sql import DataFrame

from roamcast_tools.analysis.metrics.best import delays_at_best
from roamcast_tools.analysis.metrics.causes import LOSSES
from roamcast_tools.analysis.schemas import Row, Rows
from roamcast_tools.analysis.steps import collect, register
from roamcast_tools.analysis.summary.flows import PERCENTILES
from roamcast_tools.analysis.summary.tallies import Pairs
from roamcast_tools.analysis.timing.timeline import Timeline
from roamcast_tools.observe import delay
from roamcast_tools.observe.delivery import share

_BEST = """
    SELECT best(links, journeys, connected) AS best
    FROM (SELECT collect_list(struct(a, b, start, stop)) AS links FROM contacts),
         (SELECT collect_list(struct(t, source, nodes)) AS journeys
          FROM (SELECT t, source, collect_list(node) AS nodes FROM pairs WHERE NOT connected
                GROUP BY event, t, source)),
         (SELECT count_if(connected) AS connected FROM pairs)"""
_NO_BEST: Row = {"reached": None, "within": None, "percentiles": []}


def metrics(
    whole: Pairs, timeline: Timeline, any_kept: bool, **tables: DataFrame
) -> tuple[Row, dict[str, Rows]]:
    """Those of the summary, and sheets. They take a job, so each query has to matter."""
    carried = whole.delivered - whole.connected_delivered if timeline.connectivity else None
    queries = {}
    if timeline.connectivity == "truth" and whole.wanted and (carried or any_kept):
        register(
            "best",
            delays_at_best,
            "struct<reached: long, within: array<long>, percentiles: array<long>>",
        )
        queries["best"] = _BEST
    if any_kept and whole.delivered < whole.wanted:
        queries["kept"] = _kept_losses(timeline)
    found = collect(queries, **tables) if queries else {}
    best = found["best"][0]["best"] if "best" in found else _NO_BEST
    known, times = best["reached"] is not None, best["percentiles"]
    figures = {
        "carried": carried,
        "delivery_within_s": delay.shares(whole.within, whole.wanted),
        "best_delivery": share(best["reached"], whole.wanted) if known else None,
        "best_delivery_within_s": delay.shares(best["within"], whole.wanted) if known else None,
        "latency_best_ms": {f"p{p}": times[p] if times else None for p in PERCENTILES},
    }
    return figures, {
        "latency_best": [{"percentile": p, "ms": ms} for p, ms in enumerate(times)],
        "kept_losses": sorted(found.get("kept", ()), key=lambda row: row["cause"]),
    }


def _kept_losses(timeline: Timeline) -> str:
    return f"""
        SELECT cause, count(*) AS pairs, count_if(t + keep > {timeline.end}) AS kept_past_end
        FROM pairs JOIN (SELECT event, keep FROM events WHERE keep > 0) USING (event)
        WHERE cause IN {LOSSES} GROUP BY cause"""
