"""Runs, stacks, phases or flows side by side."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from roamcast_tools.analysis.metrics.causes import OUTDATED
from roamcast_tools.analysis.report.figures import CAUSES, in_one_unit, number
from roamcast_tools.analysis.summary import rounds
from roamcast_tools.analysis.summary.findings import Column, Findings
from roamcast_tools.common.estimates import Difference, Interval, verdict
from roamcast_tools.common.words import UNKNOWN, percent
from roamcast_tools.observe.summary import deadline, telling

PAIRED = ("Difference", "95% interval", "Better in", "Verdict")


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
    connected = "Connected latency" if any(run.summary["carried"] for run in runs) else "Latency"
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
            Row(f"{connected} {p}", [latency(run.summary["latency_ms"][p]) for run in runs])
            for p in ("p50", "p95", "p99")
        ),
        *(_across_gaps([run.summary for run in runs])),
        row("Frames", "frames"),
        row("Event frames", "event_frames"),
        row("Airtime", "airtime_ms", in_one_unit(run.summary["airtime_ms"] for run in runs)),
    ]


def _across_gaps(summaries: Sequence[dict[str, Any]]) -> Iterator[Row]:
    """Where pairs were carried, the latency of the connected ones alone would flatter."""
    if not any(each["carried"] for each in summaries):
        return
    yield Row("Carried", [number(each["carried"]) for each in summaries])
    keys = {"latency_all_ms": "Latency of all", "latency_best_ms": "Best possible"}
    time = in_one_unit(ms for each in summaries for key in keys for ms in each[key].values())
    for key, label in keys.items():
        for p in ("p50", "p95", "p99"):
            yield Row(f"{label} {p}", [time(each[key][p]) for each in summaries])
    yield Row("Best possible delivery", [percent(each["best_delivery"]) for each in summaries])
    shares = [each["delivery_within_s"] for each in summaries]
    for seconds in sorted({s for each in shares for s in telling(each, None)}, key=int):
        yield Row(f"Within {deadline(int(seconds))}", [percent(each[seconds]) for each in shares])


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
        *times("Connected latency" if run.summary["carried"] else "Latency", "latency"),
        *(times("Latency of all", "latency_all") if run.summary["carried"] else ()),
        *times("Age of the value", "value_age"),
    ]


def span(interval: Interval, show: Callable[[float | None], str]) -> str:
    return (
        "" if interval.low is None else f"{show(interval.low).split()[0]} to {show(interval.high)}"
    )


def are_paired(columns: Sequence[Column]) -> bool:
    return len(columns) > 1 and all(len(column.rounds) > 1 for column in columns)


def leader(key: str, columns: Sequence[Column]) -> int | None:
    """The column with the best figure, however narrowly."""
    values = [column.estimates[key].value for column in columns]
    if len(columns) < 2 or None in values:
        return None
    pick = max if METRICS[key].is_share else min
    return pick(range(len(columns)), key=lambda index: values[index] or 0)


def best(key: str, columns: Sequence[Column]) -> int | None:
    """The leader, if it beats each other round by round, or without rounds lies clear of them."""
    if (first := leader(key, columns)) is None:
        return None

    def beaten(other: Column) -> bool:
        if not are_paired(columns):
            return columns[first].estimates[key].apart_from(other.estimates[key])
        return _verdict(key, rounds.difference(columns[first], other, key)) == "better"

    return first if all(map(beaten, [*columns[:first], *columns[first + 1 :]])) else None


def paired(columns: Sequence[Column]) -> list[tuple[str, list[Row]]]:
    """A table for every two stacks, with its title. Its columns are `PAIRED`."""
    return [
        (
            f"{each.stack} against {each.against}",
            [
                Row(METRICS[key].label, paired_cells(key, difference))
                for key, difference in each.differences.items()
                if difference.pairs
            ],
        )
        for each in rounds.comparisons(columns)
    ]


def lead(key: str, columns: Sequence[Column]) -> str:
    """A sentence on the leader against the runner-up, if they are paired."""
    if not are_paired(columns) or (first := leader(key, columns)) is None:
        return ""
    others = [*columns[:first], *columns[first + 1 :]]
    one, other = columns[first], others[leader(key, others) or 0]
    difference = rounds.difference(one, other, key)
    if difference.low is None or not (difference.higher or difference.lower):
        return ""
    size, interval, wins, verdict = paired_cells(key, difference)
    said = f"The lead over {other.label} is {size} (95% CI {interval}), in {wins} rounds"
    return f"{said}." if difference.settled else f"{said}; {verdict}."


def _verdict(key: str, difference: Difference) -> str:
    return verdict(difference, "round", more_is_better=METRICS[key].is_share)


def paired_cells(key: str, difference: Difference) -> list[str]:
    share = METRICS[key].is_share
    scale, unit = (100, "points") if share else (1, "ms")
    places = 2 if key == "airtime_per_delivery_ms" else 1
    size, low, high = (f"{(each or 0) * scale:+,.{places}f}" for each in difference[:3])
    return [
        f"{size} {unit}",
        "" if difference.low is None else f"{low} to {high}",
        f"{difference.higher if share else difference.lower} of {difference.pairs}",
        _verdict(key, difference),
    ]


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
