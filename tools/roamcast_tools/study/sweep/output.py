"""A sweep's tables, as CSV and for a terminal, and its plots."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.ticker import StrMethodFormatter

from roamcast_tools.analysis.sheets import as_csv, is_number
from roamcast_tools.analysis.style import MUTED, canvas, colour
from roamcast_tools.common.estimates import CONFIDENCE, Estimate, estimate
from roamcast_tools.common.terminal import aligned
from roamcast_tools.study.sweep.grid import Point

TABLE, RUNS, PLOTS = "table.csv", "runs.csv", "plots"

Results = Mapping[Point, Sequence[dict[str, Any]]]

METRICS = [
    *("events", "wanted", "delivered", "delivery", "connected_delivery", "duplicates", "unwanted"),
    *("latency_p50_ms", "latency_p95_ms", "latency_p99_ms", "frames", "event_frames", "airtime_ms"),
]
_OF_A_FLOW = [
    *("events", "wanted", "delivered", "delivery", "connected_delivery", "superseded", "expired"),
    *(f"{name}_p{percent}_ms" for name in ("latency", "value_age") for percent in (50, 95, 99)),
]


class _Headline(NamedTuple):
    label: str
    scale: float = 1
    places: int = 0


_HEADLINES = {
    "delivery": _Headline("Delivery (%)", 100, 1),
    "connected_delivery": _Headline("Connected delivery (%)", 100, 1),
    "latency_p50_ms": _Headline("Latency p50 (ms)"),
    "latency_p95_ms": _Headline("Latency p95 (ms)"),
    "frames": _Headline("Frames"),
    "airtime_ms": _Headline("Airtime (ms)"),
}

_AXES = {
    "stack.name": "Stack",
    "topology.nodes": "Nodes",
    "topology.speed": "Speed (m/s)",
    "radio.range": "Range (m)",
    "radio.loss": "Share of frames lost",
    "workload.rate": "Events per second",
    "workload.subscribers": "Share of nodes that subscribe",
}

# A plot fills one column of a two-column paper, across which about so many letters fit.
_COLUMN_INCHES, _LEGEND_LETTERS, _TICK_LETTERS = 3.4, 54, 36
_WIDE = 30  # times: latencies further apart than this get a logarithmic axis
_LEGEND: dict[str, Any] = {"fontsize": 8, "columnspacing": 1, "handletextpad": 0.4}
_PRINT: dict[Any, Any] = {"pdf.fonttype": 42}  # publishers refuse the default, Type 3 fonts


def write(out: Path, keys: Sequence[str], results: Results) -> None:
    metrics = _columns(results)
    _write_csv(
        out / RUNS,
        [*keys, "seed", *metrics],
        (
            [*point, run["seed"], *(_value(run, metric) for metric in metrics)]
            for point, runs in results.items()
            for run in runs
        ),
    )
    table = rows(keys, results)
    _write_csv(out / TABLE, list(table[0]), (list(row.values()) for row in table))
    (out / PLOTS).mkdir(exist_ok=True)
    for metric in _HEADLINES:
        _plot(out / PLOTS / metric, metric, keys, results)


def rows(keys: Sequence[str], results: Results) -> list[dict[str, Any]]:
    """Those of `table.csv`."""
    table, metrics = [], _columns(results)
    for point, runs in results.items():
        row: dict[str, Any] = {**dict(zip(keys, point, strict=True)), "seeds": len(runs)}
        for metric in metrics:
            row[metric], row[f"{metric}_ci95"] = _estimate(runs, metric)
        table.append(row)
    return table


def text(keys: Sequence[str], results: Results) -> str:
    lines = [[*keys, *(headline.label for headline in _HEADLINES.values())]]
    for point, runs in results.items():
        cells = (_cell(_scaled(runs, metric), each.places) for metric, each in _HEADLINES.items())
        lines.append([*point, *cells])
    return f"{aligned(lines, labels=len(keys))}\n{_caption(results)}"


def _columns(results: Results) -> list[str]:
    flows = {name for runs in results.values() for run in runs for name in run.get("flows", ())}
    return METRICS + [f"flows.{name}.{metric}" for name in sorted(flows) for metric in _OF_A_FLOW]


def _value(result: dict[str, Any], metric: str) -> Any:
    if metric.startswith("flows."):
        flow, _, metric = metric.removeprefix("flows.").rpartition(".")
        result = result["flows"].get(flow, {})
    time = re.fullmatch(r"(\w+)_(p\d+)_ms", metric)
    return result.get(f"{time[1]}_ms", {}).get(time[2]) if time else result.get(metric)


def _estimate(runs: Iterable[dict[str, Any]], metric: str) -> Estimate:
    return estimate(_value(run, metric) for run in runs)


def _scaled(runs: Iterable[dict[str, Any]], metric: str) -> Estimate:
    scale = _HEADLINES[metric].scale
    return Estimate(*(part and part * scale for part in _estimate(runs, metric)))


def _cell(found: Estimate, places: int) -> str:
    return " ± ".join(f"{part:,.{places}f}" for part in found if part is not None) or "n/a"


def _caption(results: Results) -> str:
    seeds = len(next(iter(results.values())))
    if seeds == 1:
        return "One seed, so no confidence intervals"
    return f"Means of {seeds} seeds with {CONFIDENCE:.0%} confidence intervals"


def _write_csv(path: Path, headings: list[str], rows: Iterable[list[Any]]) -> None:
    path.write_bytes(as_csv(headings, rows).encode())


def _plot(stem: Path, metric: str, keys: Sequence[str], results: Results) -> None:
    """The first key with numbers for values runs along x, and the others tell the lines apart."""
    files = [stem.with_suffix(suffix) for suffix in (".pdf", ".svg", ".png")]
    estimates = {point or ("",): _scaled(runs, metric) for point, runs in results.items()}
    if all(found.mean is None for found in estimates.values()):
        for file in files:  # an earlier sweep's
            file.unlink(missing_ok=True)
        return
    keys = keys or [""]
    numeric = [all(map(is_number, values)) for values in zip(*estimates, strict=True)]
    along = numeric.index(True) if any(numeric) else 0
    lines: dict[Point, dict[str, Estimate]] = {}
    for point, found in estimates.items():
        lines.setdefault(point[:along] + point[along + 1 :], {})[point[along]] = found
    others = [key for at, key in enumerate(keys) if at != along]
    labels = [", ".join(map(_label, others, values)) for values in lines]
    columns = max(1, _LEGEND_LETTERS // (max(map(len, labels)) + 5))
    legend_rows = math.ceil(len(lines) / columns) if others else 0
    with canvas(_COLUMN_INCHES, 2.5 + 0.2 * legend_rows) as (figure, axes), rc_context(_PRINT):
        for index, (label, line) in enumerate(zip(labels, lines.values(), strict=True)):
            aside = (index + 0.5) / len(lines) - 0.5
            _draw(axes, _place(axes, line, numeric[along], aside), label, index, numeric[along])
        axes.set_xlabel(_AXES.get(keys[along], keys[along]), color="black")
        axes.set_ylabel(_HEADLINES[metric].label, color="black")
        axes.tick_params(labelcolor="black")
        figure.suptitle(_caption(results), size=7, color=MUTED)
        _scale(axes, metric, [found.mean for found in estimates.values() if found.mean is not None])
        if others:
            figure.legend(loc="outside lower center", ncols=columns, **_LEGEND)
        for file in files:
            figure.savefig(file, dpi=300)


def _scale(axes: Axes, metric: str, means: Sequence[float]) -> None:
    """An interval can reach past what the metric can be, and the axis doesn't follow it."""
    low, high = axes.get_ylim()
    if _HEADLINES[metric].scale == 100:
        axes.set_ylim(max(low, 0), min(high, 100 + (100 - low) / 50))
    elif metric.startswith("latency") and max(means) > _WIDE * min(means) > 0:
        axes.set_yscale("log")
        axes.set_ylim(min(means) / 2, high * 1.2)
    else:
        axes.set_ylim(0, high)
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))


def _label(key: str, value: str) -> str:
    """A stack's name speaks for itself."""
    return value.removesuffix(".py") if key == "stack.name" else f"{key} = {value}"


def _place(
    axes: Axes, line: Mapping[str, Estimate], numeric: bool, aside: float
) -> list[tuple[float, Estimate]]:
    """Each line steps `aside` a little, by -0.5 to 0.5, so that no interval hides another."""
    if numeric:
        places = sorted(line, key=float)
        shift = aside * (float(places[-1]) - float(places[0])) / 50
        return [(float(place) + shift, line[place]) for place in places]
    names = [name.removesuffix(".py") for name in line]
    crowded = len(names) * max(map(len, names)) > _TICK_LETTERS
    slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if crowded else {}
    axes.set_xticks(range(len(line)), names, **slant)
    axes.set_xlim(-0.5, len(line) - 0.5)
    return [(place + aside / 2, found) for place, found in enumerate(line.values())]


def _draw(
    axes: Axes, points: Sequence[tuple[float, Estimate]], label: str, index: int, joined: bool
) -> None:
    axes.errorbar(
        [x for x, _ in points],
        [math.nan if found.mean is None else found.mean for _, found in points],
        [math.nan if found.margin is None else found.margin for _, found in points],
        fmt="osD^v"[index % 5] + ("-" if joined else ""),
        color=colour(index),
        label=label,
        capsize=3,
        elinewidth=1,
        markersize=4,
    )
