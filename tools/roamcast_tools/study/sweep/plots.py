"""A sweep's plots: each main metric against a key, and the figures for a paper."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import StrMethodFormatter

from roamcast.errors import Refused
from roamcast_tools.analysis import paper
from roamcast_tools.analysis.paper import Arm, Labels
from roamcast_tools.analysis.sheets import is_number
from roamcast_tools.analysis.style import MUTED, canvas, colour, save
from roamcast_tools.common.estimates import Interval
from roamcast_tools.common.folder import remove
from roamcast_tools.scenario.schema import nearest
from roamcast_tools.study.sweep import metrics
from roamcast_tools.study.sweep.grid import Point
from roamcast_tools.study.sweep.metrics import HEADLINES, STACK, Results

_AXES = {
    STACK: "Stack",
    "topology.nodes": "Nodes",
    "topology.speed": "Speed (m/s)",
    "radio.range": "Range (m)",
    "radio.loss": "Share of frames lost",
    "relays.count": "Relays",
    "workload.rate": "Events per second",
    "workload.subscribers": "Share of nodes that subscribe",
}
_TICK_LETTERS = 36  # fit across a column


def read_labels(words: Sequence[str], keys: Sequence[str], points: Iterable[Point]) -> Labels:
    """A key, a value, or both as KEY=VALUE, can be given a label."""
    settings = dict.fromkeys(each for point in points for each in zip(keys, point, strict=True))
    names = [*keys, *(value for _, value in settings), *map("=".join, settings), *HEADLINES]
    labels = Labels.read(words, names)
    for word in labels.unused:
        name = word.partition("=")[0]
        raise Refused(f"--label: nothing is named {name!r}; {nearest(name, names)}")
    return labels


def write(folder: Path, keys: Sequence[str], results: Results, labels: Labels) -> None:
    (folder / paper.FOLDER).mkdir(parents=True, exist_ok=True)
    shown = metrics.shown(results)
    for metric in HEADLINES:
        _replace(folder, [metric], _plot(metric, keys, results, labels) if metric in shown else {})
    made = paper.files(_arms(keys, results, labels), labels)
    _replace(folder / paper.FOLDER, paper.FIGURES, made)


def _replace(folder: Path, stems: Iterable[str], made: Mapping[str, bytes]) -> None:
    """A plot of an earlier sweep goes, even if this one has nothing to show in its place."""
    for name in (f"{stem}.{suffix}" for stem in stems for suffix in (*paper.FORMATS, "csv")):
        remove(folder / name)
    for name, content in made.items():
        (folder / name).write_bytes(content)


def _arms(keys: Sequence[str], results: Results, labels: Labels) -> list[Arm]:
    arms, main = [], metrics.main_key(keys)
    for point, runs in results.items():
        words = [_label(*each, labels) for each in zip(keys, point, strict=True)]
        name = words.pop(main) if words else labels.of(runs[0].get("stack", ""))
        estimates = {metric: metrics.interval(runs, metric) for metric in HEADLINES}
        arms.append(Arm(name, estimates, ", ".join(words)))
    return arms


def _label(key: str, value: str, labels: Labels) -> str:
    """A stack's name speaks for itself."""
    usual = labels.of(value) if key == STACK else f"{labels.of(key, key)} = {value}"
    return _value(key, value, labels, usual)


def _value(key: str, value: str, labels: Labels, usual: str) -> str:
    return labels.of(f"{key}={value}", labels.of(value, usual))


def _plot(metric: str, keys: Sequence[str], results: Results, labels: Labels) -> dict[str, bytes]:
    """The first key with numbers for values runs along x, and the others tell the lines apart."""
    found = {point or ("",): metrics.interval(runs, metric) for point, runs in results.items()}
    means = [each.value for each in found.values() if each.value is not None]
    if not means:
        return {}
    keys = keys or [""]
    numeric = [all(map(is_number, values)) for values in zip(*found, strict=True)]
    along = numeric.index(True) if any(numeric) else 0
    key, others = keys[along], [key for at, key in enumerate(keys) if at != along]
    lines: dict[Point, dict[str, Interval]] = {}
    for point, interval in found.items():
        lines.setdefault(point[:along] + point[along + 1 :], {})[point[along]] = interval
    names = [
        ", ".join(_label(*each, labels) for each in zip(others, values, strict=True))
        for values in lines
    ]
    with canvas(paper.COLUMN_INCHES, 2.5 + paper.legend_inches(names)) as (figure, axes):
        drawn = [
            _draw(axes, line, HEADLINES[metric].scale, index, len(lines), numeric[along])
            for index, line in enumerate(lines.values())
        ]
        values = list(next(iter(lines.values())))
        if not numeric[along]:
            _name_ticks(axes, [_value(key, v, labels, v.removesuffix(".py")) for v in values])
        elif all(map(str.isdecimal, values)):
            axes.locator_params(axis="x", integer=True)
        axes.set_xlabel(labels.of(key, _AXES.get(key, key)), color="black")
        axes.set_ylabel(labels.of(metric, HEADLINES[metric].label), color="black")
        axes.tick_params(labelcolor="black")
        figure.suptitle(metrics.caption(results), size=7, color=MUTED)
        _scale(axes, metric, means)
        if others:
            paper.legend(axes, drawn, names)
        return {f"{metric}.{format}": save(figure, format) for format in paper.FORMATS}


def _scale(axes: Axes, metric: str, means: Sequence[float]) -> None:
    low, high = axes.get_ylim()
    if metrics.is_share(metric):
        axes.set_ylim(max(low, 0), min(high, 100 + (100 - low) / 50))
    elif metric.startswith("latency") and high > paper.WIDE * min(means) > 0:
        axes.set_yscale("log")
        axes.set_ylim(min(means) / 2, high * 1.2)
    else:
        axes.set_ylim(0, high)
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))


def _name_ticks(axes: Axes, names: Sequence[str]) -> None:
    crowded = len(names) * max(map(len, names)) > _TICK_LETTERS
    slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if crowded else {}
    axes.set_xticks(range(len(names)), names, **slant)
    axes.set_xlim(-0.5, len(names) - 0.5)


def _draw(
    axes: Axes, line: Mapping[str, Interval], scale: float, index: int, lines: int, numeric: bool
) -> Any:
    """Each line steps aside a little, so that no interval hides another."""
    aside = (index + 0.5) / lines - 0.5
    if numeric:
        values = sorted(line, key=float)
        shift = aside * (float(values[-1]) - float(values[0])) / 50
        places = [float(value) + shift for value in values]
    else:
        values, places = list(line), [place + aside / 2 for place in range(len(line))]
    heights, errors = paper.whiskers([line[value] for value in values], scale)
    style: dict[str, Any] = {"color": colour(index), "capsize": 3, "elinewidth": 1, "ms": 4}
    return axes.errorbar(places, heights, errors, fmt=paper.marker(index) + "-" * numeric, **style)
