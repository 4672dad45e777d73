"""A sweep's tables, as CSV, as JSON and for a terminal."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from roamcast_tools.analysis.paper import Labels
from roamcast_tools.analysis.sheets import as_csv
from roamcast_tools.common.estimates import Difference, verdict
from roamcast_tools.common.terminal import aligned
from roamcast_tools.study.sweep import metrics, plots
from roamcast_tools.study.sweep.metrics import ACROSS_GAPS, HEADLINES, Comparison, Results

TABLE, RUNS, DIFFERENCES, PLOTS = "table.csv", "runs.csv", "differences.csv", "plots"

# Not the latency of all: it is worse for the stack that carries what the other loses.
_PAIRED = ("delivery", "latency_p95_ms", "airtime_ms")
_ACROSS_GAPS = "That latency is of the pairs that had a path at publication. Others were carried:"
_DIFFERENCE = Difference.columns("seeds")


def write(out: Path, keys: Sequence[str], results: Results, labels: Labels | None = None) -> None:
    columns = metrics.columns(results)
    _write_csv(
        out / RUNS,
        [*keys, "seed", *columns],
        (
            [*point, run["seed"], *(metrics.value(run, metric) for metric in columns)]
            for point, runs in results.items()
            for run in runs
        ),
    )
    table = rows(keys, results)
    _write_csv(out / TABLE, list(table[0]), (list(row.values()) for row in table))
    _write_csv(
        out / DIFFERENCES,
        [*keys, "key", "against", "metric", *_DIFFERENCE],
        (
            [*each.point, each.key, each.against, metric, *difference]
            for each in metrics.comparisons(keys, results)
            for metric, difference in each.differences.items()
        ),
    )
    plots.write(out / PLOTS, keys, results, labels or Labels())


def rows(keys: Sequence[str], results: Results) -> list[dict[str, Any]]:
    """Those of `table.csv`."""
    table, columns = [], metrics.columns(results)
    for point, runs in results.items():
        row: dict[str, Any] = {**dict(zip(keys, point, strict=True)), "seeds": len(runs)}
        for metric in columns:
            row[metric], row[f"{metric}_ci95"] = metrics.estimate(runs, metric)
        for metric in columns:
            _, row[f"{metric}_low"], row[f"{metric}_high"] = metrics.interval(runs, metric)
        table.append(row)
    return table


def as_json(keys: Sequence[str], results: Results) -> list[dict[str, Any]]:
    """Each row of the table, with its point's rows of `differences.csv`."""
    differences: dict[object, list[dict[str, Any]]] = {point: [] for point in results}
    for each in metrics.comparisons(keys, results):
        differences[each.point] += [
            {"key": each.key, "against": each.against, "metric": metric}
            | dict(zip(_DIFFERENCE, difference, strict=True))
            for metric, difference in each.differences.items()
        ]
    table = zip(rows(keys, results), differences.values(), strict=True)
    return [row | {"differences": own} for row, own in table]


def text(keys: Sequence[str], results: Results) -> str:
    shown = metrics.shown(results)
    means = _means(keys, results, [metric for metric in shown if metric not in ACROSS_GAPS])
    parts = [f"{means}\n{metrics.caption(results)}"]
    if "carried" in shown:
        parts.append(f"{_ACROSS_GAPS}\n{_means(keys, results, ACROSS_GAPS)}")
    return "\n\n".join(filter(None, [*parts, _paired(keys, results)]))


def _means(keys: Sequence[str], results: Results, shown: Sequence[str]) -> str:
    lines = [[*keys, *(HEADLINES[metric].label for metric in shown)]]
    for point, runs in results.items():
        found = {metric: metrics.interval(runs, metric) for metric in shown}
        lines.append([*point, *(_number(m, each.value) for m, each in found.items())])
        if len(runs) > 1:
            spans = (_span(metric, each.low, each.high) for metric, each in found.items())
            lines.append([*("" for _ in keys), *spans])
    return aligned(lines, labels=len(keys))


def _paired(keys: Sequence[str], results: Results) -> str:
    """Against the first value of the main key. The file has the other comparisons."""
    first, runs = next(iter(results.items()))
    if not keys or len(runs) < 2:
        return ""
    at = metrics.main_key(keys)
    shown = [metric for metric in _PAIRED if metric in metrics.shown(results)]
    lines = [
        line
        for each in metrics.comparisons(keys, results)
        if (each.key, each.against) == (keys[at], first[at])
        for line in _lines(each, shown)
    ]
    heading = [*keys, "Metric", "Verdict", "Difference", "95% interval", "Better in"]
    title = f"Paired by seed, against {keys[at]} = {first[at]}:"
    return f"{title}\n{aligned([heading, *lines], labels=len(keys) + 2)}" if lines else ""


def _lines(comparison: Comparison, shown: Sequence[str]) -> Iterator[list[str]]:
    point = comparison.point
    for metric in shown:
        found: Difference = comparison.differences[metric]
        if found.pairs:
            share = metrics.is_share(metric)
            yield [
                *point,
                HEADLINES[metric].label.replace("%", "points"),
                verdict(found, "seed", more_is_better=share),
                _number(metric, found.value, "+"),
                _span(metric, found.low, found.high, "+"),
                f"{found.higher if share else found.lower} of {found.pairs}",
            ]
            point = ("",) * len(point)


def _number(metric: str, value: float | None, sign: str = "") -> str:
    _, scale, places = HEADLINES[metric]
    return "n/a" if value is None else f"{value * scale:{sign},.{places}f}"


def _span(metric: str, low: float | None, high: float | None, sign: str = "") -> str:
    return "" if low is None else " to ".join(_number(metric, end, sign) for end in (low, high))


def _write_csv(path: Path, headings: list[str], rows: Iterable[list[Any]]) -> None:
    path.write_bytes(as_csv(headings, rows).encode())
