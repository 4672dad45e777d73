"""Figures for a paper: one column wide, legible in grey, and each with its data beside it.

They are drawn from `Arm`s alone, so a sweep, a trial and runs that are pooled can all have them.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from textwrap import fill
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from roamcast.errors import Refused
from roamcast_tools.analysis.sheets import as_csv
from roamcast_tools.analysis.style import canvas, colour, save
from roamcast_tools.common.estimates import Interval
from roamcast_tools.common.terminal import printable

FOLDER = "paper"
FIGURES = ("delivery_airtime", "latency")
FORMATS = ("pdf", "svg", "png")
COLUMN_INCHES = 3.4
MOST_ARMS = 48
WIDE = 30  # times: latencies further apart than this get a logarithmic axis
_LETTERS = 54  # of a legend, across a column
_MARKERS = "osD^vP*X<"
_NOTE: dict[str, Any] = {"textcoords": "offset points", "size": 7, "va": "top"}
_PERCENTILES = {"latency_p50_ms": "Median", "latency_p95_ms": "95th percentile"}
_AXES = {
    "delivery": ("Delivery (%)", 100),
    "airtime_ms": ("Airtime (s)", 0.001),
    "airtime_per_delivery_ms": ("Airtime per delivery (ms)", 1),
    "frames": ("Frames", 1),
    "latency": ("Latency (ms)", 1),
}
_COSTS = ("airtime_ms", "airtime_per_delivery_ms", "frames")  # the first that is known is drawn
NAMES = (*_AXES, *_PERCENTILES)
"""What a label can be given to, besides the arms."""


class Arm(NamedTuple):
    """One of the things compared. Those of one `name` share a colour, and a line joins them."""

    name: str
    estimates: Mapping[str, Interval]
    setting: str = ""
    """What tells it from the others of its name."""


@dataclass(frozen=True)
class Labels:
    """The user's own words, by the name that each replaces."""

    texts: Mapping[str, str] = field(default_factory=dict)
    unused: Sequence[str] = ()

    @staticmethod
    def read(words: Sequence[str], names: Collection[str] = ()) -> "Labels":
        """Each word is NAME=TEXT. Either may have an = of its own, so the longest name wins."""
        texts, unused = {}, []
        for word in words:
            if "=" not in word or not word.isprintable():
                raise Refused(f"--label takes NAME=TEXT, as in flood=Flooding, not {word!r}")
            fitting = [name for name in (*names, *NAMES) if word.startswith(f"{name}=")]
            if name := max(fitting, key=len, default=None):
                texts[name] = word[len(name) + 1 :]
            else:
                unused.append(word)
        return Labels(texts, unused)

    def of(self, name: str, usual: str | None = None) -> str:
        plain = name.replace(".py,", ",").removesuffix(".py").replace(",", ", ")
        return printable(self.texts.get(name, plain if usual is None else usual))


def files(arms: Sequence[Arm], labels: Labels) -> dict[str, bytes]:
    """By name. A figure is left out if it has nothing to show, or more than a column can."""
    made: dict[str, bytes] = {}
    if len(arms) > MOST_ARMS:
        return made
    for cost in _COSTS:
        if known := _having(arms, "delivery", cost):
            with _column(2.5 + legend_inches([arm.name for arm in known])) as axes:
                _trade_off(axes, known, cost, labels)
                made |= _saved(FIGURES[0], axes, known, ("delivery", cost))
            break
    if known := _having(arms, *_PERCENTILES):
        with _column(0.9 + 0.26 * len(known)) as axes:
            _latency(axes, known, labels)
            made |= _saved(FIGURES[1], axes, known, _PERCENTILES)
    return made


def marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]


def whiskers(intervals: Sequence[Interval], scale: float = 1) -> tuple[list[float], Any]:
    """The values, and how far below and above each its interval reaches."""

    def scaled(one: float | None, less: float | None = 0) -> float:
        return math.nan if one is None or less is None else max(one - less, 0) * scale

    below = [scaled(each.value, each.low) for each in intervals]
    above = [scaled(each.high, each.value) for each in intervals]
    return [scaled(each.value) for each in intervals], [below, above]


def legend(axes: Axes, handles: Sequence[Any], names: Sequence[str]) -> None:
    style: dict[str, Any] = {"fontsize": 8, "columnspacing": 1, "handletextpad": 0.4}
    style["handlelength"] = 1.2
    texts = [fill(name, _LETTERS - 8) for name in names]
    axes.figure.legend(handles, texts, loc="outside lower center", ncols=_across(names), **style)


def legend_inches(names: Sequence[str]) -> float:
    return 0.18 * math.ceil(len(set(names)) / _across(names))


def _across(names: Sequence[str]) -> int:
    return max(1, _LETTERS // (max(map(len, names)) + 5))


def _having(arms: Sequence[Arm], *metrics: str) -> list[Arm]:
    unknown = Interval(None)
    return [a for a in arms if all(a.estimates.get(m, unknown).value is not None for m in metrics)]


@contextmanager
def _column(height: float) -> Iterator[Axes]:
    with canvas(COLUMN_INCHES, height) as (_, axes):
        axes.tick_params(labelcolor="black", labelsize=8)
        yield axes


def _saved(
    name: str, axes: Axes, arms: Sequence[Arm], metrics: Collection[str]
) -> dict[str, bytes]:
    headings = [metric + end for metric in metrics for end in ("", "_low", "_high")]
    rows = (
        [arm.name, arm.setting, *(part for metric in metrics for part in arm.estimates[metric])]
        for arm in arms
    )
    assert isinstance(axes.figure, Figure)
    pictures = {f"{name}.{format}": save(axes.figure, format) for format in FORMATS}
    return pictures | {f"{name}.csv": as_csv(["name", "setting", *headings], rows).encode()}


def _title(axis: Axis, metric: str, labels: Labels) -> None:
    axis.set_label_text(labels.of(metric, _AXES[metric][0]), color="black")
    axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))


def _trade_off(axes: Axes, arms: Sequence[Arm], cost: str, labels: Labels) -> None:
    names, handles = list(dict.fromkeys(arm.name for arm in arms)), []
    rightmost = max(arms, key=lambda arm: arm.estimates[cost].value or 0)
    for index, name in enumerate(names):
        own = [arm for arm in arms if arm.name == name]
        xs, across = whiskers([arm.estimates[cost] for arm in own], _AXES[cost][1])
        ys, upright = whiskers([arm.estimates["delivery"] for arm in own], 100)
        style: dict[str, Any] = {"color": colour(index), "lw": 0.6, "elinewidth": 0.9, "ms": 4}
        line = marker(index) + ":" * (len(own) > 1)
        handles.append(axes.errorbar(xs, ys, upright, across, line, **style)[0])
        if name == rightmost.name:  # all lines run through the same settings, so one is labelled
            for arm, x, y in zip(own, xs, ys, strict=True):
                axes.annotate(fill(arm.setting, 24), (x, y), (5, -3), **_NOTE)
    _title(axes.xaxis, cost, labels)
    _title(axes.yaxis, "delivery", labels)
    low, high = axes.get_ylim()
    axes.set_ylim(max(low, 0), min(high, 100 + (100 - low) / 40))
    axes.set_xlim(0, axes.get_xlim()[1] * (1.2 if rightmost.setting else 1.02))
    axes.xaxis.set_major_locator(MaxNLocator(5))
    legend(axes, handles, names)


def _latency(axes: Axes, arms: Sequence[Arm], labels: Labels) -> None:
    names = list(dict.fromkeys(arm.name for arm in arms))
    arms, handles = sorted(arms, key=lambda arm: names.index(arm.name)), []
    for index, metric in enumerate(_PERCENTILES):
        xs, across = whiskers([arm.estimates[metric] for arm in arms])
        rows = [row + (index - 0.5) / 4 for row in range(len(arms))]
        style: dict[str, Any] = {"color": "black", "elinewidth": 0.9, "ms": 4, "mew": 0.8}
        style["mfc"] = "white" if index else "black"
        handles.append(axes.errorbar(xs, rows, None, across, "o", **style)[0])
    texts = [fill(", ".join(filter(None, (arm.name, arm.setting))), 26) for arm in arms]
    axes.set_yticks(range(len(arms)), texts)
    axes.set_ylim(len(arms) - 0.5, -0.5)
    axes.grid(False, axis="y")
    axes.tick_params(axis="y", length=0)
    for row in range(0, len(arms), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f4f5f7", linewidth=0, zorder=0)
    times = [arm.estimates[metric].value or 0 for arm in arms for metric in _PERCENTILES]
    if axes.get_xlim()[1] > WIDE * min(times) > 0:
        axes.set_xscale("log")
        axes.set_xlim(left=min(times) / 2)
        decades = math.log10(axes.get_xlim()[1] / min(times))
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if decades < 2.5 else (1,)))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_xlim(left=0)
        axes.xaxis.set_major_locator(MaxNLocator(4))
    _title(axes.xaxis, "latency", labels)
    legend(axes, handles, [labels.of(*each) for each in _PERCENTILES.items()])
