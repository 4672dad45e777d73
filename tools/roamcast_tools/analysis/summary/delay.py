"""Figures for delay that leave out no pair: by deadline, and against the best possible."""

from pyspark.sql import DataFrame

from roamcast_tools.analysis.metrics.best import delays_at_best
from roamcast_tools.analysis.schemas import Row, Rows
from roamcast_tools.analysis.steps import collect, register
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
_PERCENTILES = (50, 95, 99)


def metrics(
    whole: Pairs, timeline: Timeline, any_kept: bool, contacts: DataFrame, pairs: DataFrame
) -> tuple[Row, Rows]:
    """Also gives each percentile of the best latency. It takes a job, so it has to matter."""
    carried = whole.delivered - whole.connected_delivered if timeline.connectivity else None
    best: Row = {"reached": None, "within": None, "percentiles": []}
    if timeline.connectivity == "truth" and whole.wanted and (carried or any_kept):
        register(
            "best",
            delays_at_best,
            "struct<reached: long, within: array<long>, percentiles: array<long>>",
        )
        best = collect({"best": _BEST}, contacts=contacts, pairs=pairs)["best"][0]["best"]
    known, times = best["reached"] is not None, best["percentiles"]
    figures = {
        "carried": carried,
        "delivery_within_s": delay.shares(whole.within, whole.wanted),
        "best_delivery": share(best["reached"], whole.wanted) if known else None,
        "best_delivery_within_s": delay.shares(best["within"], whole.wanted) if known else None,
        "latency_best_ms": {f"p{p}": times[p] if times else None for p in _PERCENTILES},
    }
    return figures, [{"percentile": p, "ms": ms} for p, ms in enumerate(times)]
