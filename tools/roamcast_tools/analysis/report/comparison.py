"""Runs, stacks, phases or flows side by side."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from roamcast_tools.analysis.metrics.causes import OUTDATED
from roamcast_tools.analysis.report.figures import CAUSES, UNKNOWN, in_one_unit, number, percent
from roamcast_tools.analysis.summary.findings import Column, Findings
from roamcast_tools.analysis.summary.intervals import Interval


class Row(NamedTuple):
    label: str
    cells: list[str]
    ranges: Sequence[str] = ()
    best: int | None = None


class Metric(NamedTuple):
    label: str
    won: str
    """What a finding says of the best."""
    is_share: bool = False
    """More is better of a share, and less of a time."""

    def formatter(self, values: Sequence[float | None]) -> Callable[[float | None], str]:
        return percent if self.is_share else in_one_unit(values)


METRICS = {
    "delivery": Metric("Delivery", "delivered the most", True),
    "connected_delivery": Metric(
        "Connected delivery", "delivered the most where a path existed", True
    ),
    "latency_p50_ms": Metric("Latency p50", "had the lowest median latency"),
    "latency_p95_ms": Metric("Latency p95", "had the lowest p95 latency"),
    "airtime_per_delivery_ms": Metric(
        "Airtime per delivery", "spent the least airtime per delivery"
    ),
}


def totals(runs: Sequence[Findings]) -> list[Row]:
    def row(label: str, key: str, show: Callable[[Any], str] = number) -> Row:
        return Row(label, [show(run.summary[key]) for run in runs])

    latency = in_one_unit(ms for run in runs for ms in run.summary["latency_ms"].values())
    occurring = [key for key in ("superseded", "expired") if any(run.summary[key] for run in runs)]
    return [
        row("Stack", "stack", lambda stack: stack or UNKNOWN),
        row("Events", "events"),
        row("Wanted", "wanted"),
        row("Delivered", "delivered"),
        *(row(key.capitalize(), key) for key in occurring),
        row("Delivery", "delivery", percent),
        row("Connected delivery", "connected_delivery", percent),
        row("Recovered by gossip", "recovered", percent),
        row("Duplicates", "duplicates"),
        row("Unwanted", "unwanted"),
        *(
            Row(f"Latency {p}", [latency(run.summary["latency_ms"][p]) for run in runs])
            for p in ("p50", "p95", "p99")
        ),
        row("Frames", "frames"),
        row("Event frames", "event_frames"),
        row("Airtime", "airtime_ms", in_one_unit(run.summary["airtime_ms"] for run in runs)),
    ]


def estimates(columns: Sequence[Column]) -> list[Row]:
    rows = [Row("Wanted", [number(column.wanted) for column in columns])]
    for key, metric in METRICS.items():
        intervals = [column.estimates[key] for column in columns]
        show = metric.formatter([each.value for each in intervals])
        cells = [show(each.value) for each in intervals]
        rows.append(
            Row(metric.label, cells, [span(i, show) for i in intervals], best(key, columns))
        )
    for cause, named in CAUSES.items():
        if any(column.causes[cause] for column in columns):
            shares = [c.causes[cause] / c.wanted if c.wanted else None for c in columns]
            label = named.label if cause in OUTDATED else f"Missed: {named.label.lower()}"
            rows.append(Row(label, list(map(percent, shares))))
    return rows


def flows(run: Findings) -> list[Row]:
    """A column for each flow."""
    sheet = run.sheets["flows"]

    def row(label: str, key: str, show: Callable[[Any], str] = number) -> Row:
        return Row(label, [show(flow[key]) for flow in sheet])

    def times(label: str, what: str) -> list[Row]:
        keys = {p: f"{what}_{p}_ms" for p in ("p50", "p95", "p99")}
        known = [flow[key] for flow in sheet for key in keys.values() if flow[key] is not None]
        return [row(f"{label} {p}", key, in_one_unit(known)) for p, key in keys.items() if known]

    counts = ("events", "wanted", "delivered", "superseded", "expired", "lost")
    return [
        *(row(key.capitalize(), key) for key in counts),
        row("Delivery", "delivery", percent),
        row("Connected delivery", "connected_delivery", percent),
        *times("Latency", "latency"),
        *times("Age of the value", "value_age"),
    ]


def span(interval: Interval, show: Callable[[float | None], str]) -> str:
    return (
        "" if interval.low is None else f"{show(interval.low).split()[0]} to {show(interval.high)}"
    )


def best(key: str, columns: Sequence[Column]) -> int | None:
    """The column that is best, if its interval lies clear of all the others."""
    intervals = [column.estimates[key] for column in columns]
    if len(columns) < 2 or any(each.value is None for each in intervals):
        return None
    pick = max if METRICS[key].is_share else min
    leader = pick(range(len(columns)), key=lambda index: intervals[index].value or 0)
    others = intervals[:leader] + intervals[leader + 1 :]
    return leader if all(map(intervals[leader].apart_from, others)) else None


def sheet(columns: Sequence[Column]) -> list[dict[str, Any]]:
    return [
        {"name": column.label, "wanted": column.wanted}
        | {
            key + suffix: figure
            for key, interval in column.estimates.items()
            for suffix, figure in zip(("", "_low", "_high"), interval, strict=True)
        }
        for column in columns
    ]
