"""The report's plots, as SVG by name. One that has nothing to show is left out."""

import io
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from roamcast_tools.analysis.report import days
from roamcast_tools.analysis.report.figures import CAUSES, cost_key
from roamcast_tools.analysis.schemas import Rows
from roamcast_tools.analysis.style import FAINT, MUTED, canvas, colour
from roamcast_tools.analysis.summary.findings import Column, Findings
from roamcast_tools.analysis.summary.pools import Pool, Study
from roamcast_tools.common.terminal import printable

# Narrow enough that the text can still be read on a phone.
_SIZE = (4.2, 2.6)
_DELIVERED = "#a9c9f0"
_THOUSANDS = "{x:,.10g}"
_LETTERS_ACROSS = 62  # a plot, at the smallest size
_FEWEST_FRAMES = 20  # on which a link's quality is plotted

Drawing = Callable[[Axes], None]
Curve = tuple[str, list[int]]
"""A name, and each percentile."""


def of_run(run: Findings) -> dict[str, str]:
    sheets, wanted = run.sheets, run.summary["wanted"]
    subscribers = [row for row in sheets["nodes"] if row["wanted"]]
    stacks = [column.label for column in run.stacks]
    plots: dict[str, tuple[object, Drawing]] = {
        "over_time": (wanted, partial(_over_time, run)),
        "latency": (sheets["latency"], partial(_latency, list(_latency_curves(run)))),
        "deadlines": (run.summary["carried"], partial(_deadlines, run)),
        "by_node": (subscribers, partial(_by_node, run, subscribers)),
        "by_hops": (sheets["by_hops"], partial(_by, sheets["by_hops"], "hops", "Hops")),
        "by_distance": (
            sheets["by_distance"],
            partial(_by, sheets["by_distance"], "from_metres", "Distance, from (m)"),
        ),
        "phases": (len(run.phases) > 1, partial(_intervals, run.phases, stacks)),
        "airtime_by_node": (any(row["frames"] for row in sheets["nodes"]), partial(_cost, run)),
        "partitions": (run.summary["partitions"]["most_groups"], partial(_partitions, run)),
        "durations": (sheets["durations"], partial(_durations, sheets["durations"])),
        "topology": (run.topology, partial(_topology, run)),
    }
    for name, x, label in (
        ("signal", "signal", "Signal (dBm)"),
        ("distance", "distance", "Metres"),
    ):
        rows = [row for row in sheets[f"links_by_{name}"] if row["sent"] >= _FEWEST_FRAMES]
        plots[f"links_by_{name}"] = rows, partial(_quality, rows, x, label)
    return _drawn(plots)


def of_study(study: Study) -> dict[str, str]:
    """Of what stands side by side."""
    if not (columns := study.columns):
        return {}
    curves = [curve for group in study.groups for curve in _latency_curves(group, named=True)]
    kinds = list(dict.fromkeys(map(_kind, columns)))
    return _drawn(
        {
            "delivery": (any(c.wanted for c in columns), partial(_intervals, columns, kinds)),
            "latency": (any(times for _, times in curves), partial(_latency, curves)),
        }
    )


def of_pool(pool: Pool) -> dict[str, str]:
    curves = list(_latency_curves(pool))
    return _drawn(
        {
            "delivery": (any(stack.wanted for stack in pool.stacks), partial(_by_day, pool)),
            "latency": (any(times for _, times in curves), partial(_latency, curves)),
        }
    )


def _drawn(plots: dict[str, tuple[object, Drawing]]) -> dict[str, str]:
    return {name: _svg(draw) for name, (shown, draw) in plots.items() if shown}


def _svg(draw: Drawing) -> str:
    with canvas(*_SIZE) as (figure, axes):
        draw(axes)
        drawn = io.StringIO()
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(drawn, format="svg", transparent=True, metadata=blank)
    return drawn.getvalue()


def _short(text: str, letters: int = 14) -> str:
    """The end stays, since two settings of one stack differ only there."""
    text, end = printable(text), letters // 2 - 1
    return text if len(text) <= letters else f"{text[: letters - end - 1]}…{text[-end:]}"


def _outcomes(axes: Axes, rows: Rows, places: Sequence[float], width: float) -> None:
    """Bars of what was delivered, and above it each cause of what wasn't."""
    floor = [0.0] * len(rows)
    layers = {"delivered": ("Delivered", _DELIVERED)} | CAUSES
    for key, (label, tint) in layers.items():
        shares = [row[key] / (row["wanted"] or 1) for row in rows]
        if bars := [each for each in zip(places, shares, floor, strict=True) if each[1]]:
            at, heights, bottoms = zip(*bars, strict=True)
            axes.bar(at, heights, width, bottoms, color=tint, label=label)
        floor = [below + share for below, share in zip(floor, shares, strict=True)]
    axes.set(ylabel="Wanted deliveries", ylim=(0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(False, axis="x")
    _legend(axes)


def _legend(axes: Axes) -> None:
    style: dict[str, Any] = {"fontsize": 7, "handlelength": 1, "columnspacing": 1, "borderpad": 0}
    axes.legend(loc="lower left", bbox_to_anchor=(-0.02, 1), ncols=3, **style)


def _name_bars(axes: Axes, names: Sequence[str]) -> None:
    every = math.ceil(len(names) * (max(map(len, names)) + 1) / 54)
    upright = every > 1 and len(names) <= 30
    ticks = range(0, len(names), 1 if upright else every)
    axes.set_xticks(ticks, [names[tick] for tick in ticks], rotation=90 * upright, fontsize=8)


def _time_axis(run: Findings, axes: Axes) -> None:
    period = run.summary["period_ms"]
    axes.set(xlabel="Seconds", xlim=(0, (period["stop"] - period["start"]) / 1000))
    for mark in run.sheets["marks"]:
        axes.axvline(mark["second"], color="black", linewidth=0.8, linestyle=":")
    if len(run.stacks) > 1:
        _name_phases(run, axes)


def _name_phases(run: Findings, axes: Axes) -> None:
    """A strip under the plot, in each stack's colour, and with its name where that fits."""
    stacks, span = [column.label for column in run.stacks], axes.get_xlim()[1]
    below: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False}
    for row in run.sheets["by_phase"]:
        name, start, seconds = str(row["stack"]), row["start"], row["stop"] - row["start"]
        tint = colour(stacks.index(name))
        axes.add_patch(Rectangle((start, -0.085), seconds, 0.07, facecolor=tint, **below))
        if len(name) < _LETTERS_ACROSS * seconds / span:
            style: dict[str, Any] = {"ha": "center", "va": "center", "size": 6, "color": "white"}
            axes.text(start + seconds / 2, -0.052, _short(name), **style, **below)
    axes.tick_params(axis="x", length=0, pad=15)


def _over_time(run: Findings, axes: Axes) -> None:
    rows = run.sheets["over_time"]
    _outcomes(axes, rows, [row["second"] for row in rows], 2 * rows[0]["second"])
    _time_axis(run, axes)


def _by(rows: Rows, key: str, label: str, axes: Axes) -> None:
    _outcomes(axes, rows, range(len(rows)), 0.8)
    _name_bars(axes, [f"{row[key]:,}" for row in rows])
    axes.set_xlabel(label)


def _by_node(run: Findings, rows: Rows, axes: Axes) -> None:
    _outcomes(axes, rows, range(len(rows)), 0.8)
    _name_bars(axes, [_short(run.labels[row["node"]], 10) for row in rows])
    axes.set_xlabel("Subscriber")


def _latency_curves(group: Findings | Pool, named: bool = False) -> Iterator[Curve]:
    """One for a run, or for each of its stacks: a blend describes none."""
    if isinstance(group, Findings) and len(group.stacks) < 2:
        yield _short(group.name), [row["ms"] for row in group.sheets["latency"]]
        return
    for stack in (column.label for column in group.stacks):
        name = f"{_short(group.name, 8)}: {_short(stack)}" if named else _short(stack)
        if isinstance(group, Pool):
            yield name, group.latencies[stack]
        else:
            yield name, [r["ms"] for r in group.sheets["latency_by_stack"] if r["stack"] == stack]


def _latency(curves: Sequence[Curve], axes: Axes) -> None:
    for index, (name, times) in enumerate(curves):
        label = f" {name}"  # a leading underscore would hide it
        axes.step(times, range(len(times)), color=colour(index), where="pre", label=label)
    # Most pairs take milliseconds and the repaired ones seconds; some take 0.
    axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    longest = max((ms for _, times in curves for ms in times), default=0)
    axes.set_ylabel("Deliveries")
    axes.set(xlabel="Latency (ms)", xlim=(0, max(10, 1.3 * longest)), ylim=(0, 103))
    axes.xaxis.set_major_formatter(StrMethodFormatter(_THOUSANDS))
    axes.yaxis.set_major_formatter(PercentFormatter())
    if len(curves) > 1:
        _legend(axes)


def _deadlines(run: Findings, axes: Axes) -> None:
    curves = [
        ("Delivered", "latency_all", "delivery"),
        ("At best", "latency_best", "best_delivery"),
    ]
    longest = max(row["ms"] for _, sheet, _ in curves for row in run.sheets[sheet]) / 1000
    for index, (label, sheet, share) in enumerate(curves):
        if rows := run.sheets[sheet]:
            seconds = [row["ms"] / 1000 for row in rows] + [1.05 * longest]
            shares = [row["percentile"] * run.summary[share] for row in (*rows, rows[-1])]
            style = "--" if index else "-"
            axes.step(seconds, shares, style, color=colour(index), where="pre", label=label)
    axes.set(xlabel="Deadline (s)", ylabel="Of those wanted", ylim=(0, 103))
    axes.set_xlim(0, max(0.01, 1.05 * longest))
    axes.xaxis.set_major_formatter(StrMethodFormatter(_THOUSANDS))
    axes.yaxis.set_major_formatter(PercentFormatter())
    _legend(axes)


def _kind(column: Column) -> str:
    return column.label.rpartition(": ")[2]


def _intervals(columns: Sequence[Column], kinds: Sequence[str], axes: Axes) -> None:
    """`kinds` are the names that have a colour, in its order."""
    for row, column in enumerate(columns):
        kind = _kind(column)
        _interval(axes, column, row, colour(kinds.index(kind) if kind in kinds else len(kinds)))
    _delivery_by_row(axes, [column.label for column in columns])


def _by_day(pool: Pool, axes: Axes) -> None:
    rows, arms = days.each(pool), len(pool.stacks)
    axes.axhspan(len(rows) - 1.5, len(rows) - 0.5, color="#f4f5f7", linewidth=0, zorder=0)
    for index, arm in enumerate(stack.label for stack in pool.stacks):
        shift = (index - (arms - 1) / 2) * min(0.25, 0.8 / arms)
        axes.plot([], [], "o", color=colour(index), label=f" {_short(arm, 18)}")
        for row, (_, stacks) in enumerate(rows):
            if arm in stacks:
                _interval(axes, stacks[arm], row + shift, colour(index))
    _delivery_by_row(axes, [name for name, _ in rows])
    axes.grid(False, axis="y")
    _legend(axes)


def _interval(axes: Axes, column: Column, row: float, tint: str) -> None:
    value, low, high = column.estimates["delivery"]
    if low is not None and high is not None:
        axes.plot([low, high], [row, row], color=tint, linewidth=2, clip_on=False)
    if value is not None:
        axes.plot(value, row, "o", color=tint, clip_on=False)


def _delivery_by_row(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [_short(name, 20) for name in names])
    axes.set(xlabel="Delivery", ylim=(len(names) - 0.5, -0.5))
    axes.set_xlim(right=min(1, axes.get_xlim()[1]))
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _cost(run: Findings, axes: Axes) -> None:
    key, rows = cost_key(run), [row for row in run.sheets["nodes"] if row["frames"] is not None]
    axes.bar(range(len(rows)), [row[key] for row in rows], color=colour(0))
    _name_bars(axes, [_short(run.labels[row["node"]], 10) for row in rows])
    axes.set(xlabel="Node", ylabel="Bytes" if key == "bytes" else "Airtime (ms)")
    axes.yaxis.set_major_formatter(StrMethodFormatter(_THOUSANDS))
    axes.grid(False, axis="x")


def _partitions(run: Findings, axes: Axes) -> None:
    rows = [row for row in run.sheets["over_time"] if row["largest"] is not None]
    seconds, shares = [row["second"] for row in rows], [row["largest"] for row in rows]
    axes.plot(seconds, shares, ".-", color=colour(0), markersize=3, clip_on=False)
    axes.set(ylabel="Nodes in the largest group", ylim=(0, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    _time_axis(run, axes)


def _durations(rows: Rows, axes: Axes) -> None:
    labels = {
        "contact_ms": "Contact",
        "inter_contact_ms": "Between contacts",
        "repair_ms": "Route repair",
    }
    for index, (key, label) in enumerate(labels.items()):
        if rows[0][key] is not None:
            seconds = [row[key] / 1000 for row in rows]
            axes.step(seconds, range(len(rows)), color=colour(index), where="pre", label=label)
    axes.set_xscale("symlog", linthresh=1, linscale=0.5)
    axes.set(xlabel="Seconds", xlim=(0, 1.5 * max(1, axes.get_xlim()[1])), ylim=(0, 103))
    axes.xaxis.set_major_formatter(StrMethodFormatter(_THOUSANDS))
    axes.yaxis.set_major_formatter(PercentFormatter())
    _legend(axes)


def _quality(rows: Rows, x: str, label: str, axes: Axes) -> None:
    shares = [row["quality"] for row in rows]
    axes.plot([row[x] for row in rows], shares, "o-", color=colour(0), markersize=4, clip_on=False)
    axes.set(xlabel=label, ylabel="Frames heard", ylim=(0, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _topology(run: Findings, axes: Axes) -> None:
    """Halfway through. The page has its slider in place of this."""
    assert run.topology
    moment = run.topology.moments[len(run.topology.moments) // 2]
    places = moment.places
    lines = [(places[a], places[b]) for a, b, _ in moment.edges if {a, b} <= places.keys()]
    axes.add_collection(LineCollection(lines, colors=FAINT, linewidths=0.8, zorder=1))
    axes.scatter([x for x, _ in places.values()], [y for _, y in places.values()], 12, colour(0))
    for node, place in places.items() if len(places) <= 64 else ():
        name = _short(run.labels.get(node, str(node)))
        axes.annotate(name, place, (0, 3), textcoords="offset points", ha="center", size=5, c=MUTED)
    axes.set_aspect("equal", adjustable="datalim")
    axes.grid(False)
    axes.set_xlabel("Metres")
    axes.axis(run.topology.to_scale)
