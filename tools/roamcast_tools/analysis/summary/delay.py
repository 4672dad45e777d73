"""Figures for delay that leave out no pair: by deadline, and against the best possible."""

from collections.abc import Iterable
from typing import Any

from pyspark.sql import DataFrame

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
            "best", _best, "struct<reached: long, within: array<long>, percentiles: array<long>>"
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


def _best(links: Any, journeys: Iterable[Any], connected: int) -> tuple[int, list[int], list[int]]:
    """This runs on an executor. The connected pairs come first, with no delay."""
    delays = sorted(delay.least_delays(links, list(journeys)))
    reached = connected + len(delays)
    within = [connected + sum(ms <= 1000 * s for ms in delays) for s in delay.DEADLINES_S]
    ranks = [max(p * reached - 1, 0) // 100 - connected for p in range(101 if reached else 0)]
    return reached, within, [delays[rank] if rank >= 0 else 0 for rank in ranks]
