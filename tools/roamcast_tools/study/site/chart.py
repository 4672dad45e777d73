"""The map of a plan: where nodes are cut off and where relays go, and under it who and when."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Circle

from roamcast_tools.analysis.style import MUTED, canvas, save
from roamcast_tools.common.terminal import printable
from roamcast_tools.common.words import count, percent
from roamcast_tools.study.site.ground import Floats
from roamcast_tools.study.site.survey import Survey

_CONNECTED, _MENDED, _CUT_OFF, _RELAY = "#b4bcc9", "#f0a830", "#c0321f", "#1f6fd0"
_COLOURS = np.array([_CONNECTED, _MENDED, _CUT_OFF])
_POINTS = 40_000  # of all tracks together
_NAMED = 40  # nodes: with more, their names would hide the map
_ROWS = 30
_WIDTH = 7.0  # inches


def draw(survey: Survey, files: Sequence[Path]) -> None:
    site, edges = survey.site, survey.before.edges
    steps = min(_POINTS // len(site.ids), 2000)
    times = np.linspace(edges[0], edges[-1] - 0.001, steps + 1)
    places = site.places(times)
    shares = {node: survey.before.time_cut_off(node) for node in range(len(site.ids))}
    worst = sorted(filter(shares.get, shares), key=lambda node: -(shares[node] or 0))
    heights = {"map": _height(places), "when": 0.5 + 0.17 * len(worst[:_ROWS])}
    if np.isnan(places).all():
        del heights["map"]
    elif not worst:
        del heights["when"]
    with canvas(_WIDTH, sum(heights.values()) + 1.4) as (figure, whole):
        whole.remove()
        rows = figure.subplots(len(heights), height_ratios=[*heights.values()], squeeze=False)
        panels = dict(zip(heights, rows.flat, strict=True))
        if "map" in panels:
            _tracks(panels["map"], survey, times, places)
            _relays(panels["map"], survey)
        if "when" in panels:
            _outages(panels["when"], survey, worst)
        figure.suptitle(_title(survey), size=10)
        if "map" in panels:
            figure.legend(handles=_legend(survey), loc="outside lower center", ncols=4, fontsize=8)
        for file in files:
            file.write_bytes(save(figure, file.suffix[1:], dpi=160))


def _height(places: Floats) -> float:
    known = places[~np.isnan(places[..., 0])]
    across, up = np.ptp(known, axis=0) + 1e-9 if len(known) else (1, 1)
    return float(np.clip(_WIDTH * up / across, 3, 5.5))


def _title(survey: Survey) -> str:
    before, after = (percent(survey.shares[at]) for at in (0, -1))
    gain = f", and {after} with {count(len(survey.relays), 'relay')}" if survey.relays else ""
    return f"A path for {before} of pairs and time{gain}"


def _legend(survey: Survey) -> list[Artist]:
    def line(colour: str, label: str) -> Line2D:
        return Line2D([], [], color=colour, linewidth=3, label=label)

    if not survey.relays:
        return [line(_CONNECTED, "Connected"), line(_CUT_OFF, "Cut off")]
    return [
        line(_CONNECTED, "Connected"),
        line(_MENDED, "Cut off without the relays"),
        line(_CUT_OFF, "Cut off even with them"),
        Line2D([], [], color=_RELAY, marker="^", linestyle="", label="Relay, and its range"),
    ]


def _name(survey: Survey, node: int) -> str:
    number = survey.site.ids[node]
    return printable(f"{number} {survey.site.plan.names.get(number, '')}".strip())[:20]


def _tracks(axes: Axes, survey: Survey, times: Floats, places: Floats) -> None:
    nodes = len(survey.site.ids)
    before, after = (g.cut_off[g.moments(times), :nodes] for g in (survey.before, survey.after))
    states = np.where(before, 1 + after, 0)
    steps = np.stack([places[:-1], places[1:]], axis=2)
    for state, colour in enumerate(_COLOURS):
        lines = steps[(states[:-1] == state) & ~np.isnan(steps).any(axis=(2, 3))]
        style: dict[str, Any] = {"linewidths": 1.8 if state else 1, "capstyle": "round"}
        axes.add_collection(LineCollection(list(lines), colors=colour, **style))
    for node in range(nodes):
        known = ~np.isnan(places[:, node, 0])
        if not known.any():
            continue
        track, own = places[known, node], states[known, node]
        moves = bool(np.ptp(track, axis=0).any())
        marker = "o" if moves else "s" if survey.site.counted[node] else "^"
        state = int(own[0] if moves else np.bincount(own).argmax())
        axes.plot(*track[0], marker, color=_COLOURS[state], mec="black", mew=0.5, ms=5, zorder=3)
        if nodes <= _NAMED:
            aside = 5, 4 if moves else -10  # tracks often start at a fixed node
            axes.annotate(_name(survey, node), track[0], aside, textcoords="offset points", size=8)
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.08)
    axes.ticklabel_format(style="plain", useOffset=False)
    if origin := survey.site.plan.origin:
        axes.set(xlabel=f"Metres east of {origin[0]:.5f}, {origin[1]:.5f}", ylabel="Metres north")
    else:
        axes.set(xlabel="x (m)", ylabel="y (m)")
    note = "A dot is where a track starts, and a square a fixed node"
    axes.set_title(note, size=8, color=MUTED)


def _relays(axes: Axes, survey: Survey) -> None:
    for number, place in enumerate(survey.relays, 1):
        reach = survey.site.radio()[0]
        axes.add_patch(Circle(place, reach, fill=False, color=_RELAY, ls="--", lw=0.7))
        axes.plot(*place, "^", color=_RELAY, mec="white", mew=0.6, ms=9, zorder=4)
        before, after = (share or 0 for share in survey.shares[number - 1 : number + 1])
        backing = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
        style: dict[str, Any] = {"ha": "center", "size": 8, "color": _RELAY, "bbox": backing}
        label = f"Relay {number}: {100 * (after - before):+.1f}"
        axes.annotate(label, place, (0, -14), textcoords="offset points", **style)


def _outages(axes: Axes, survey: Survey, worst: Sequence[int]) -> None:
    site, shown = survey.site, worst[:_ROWS]
    for row, node in enumerate(shown):
        for groups, colour in ((survey.before, _MENDED), (survey.after, _CUT_OFF)):
            spans = [(site.second(a), (b - a) / 1000) for a, b in groups.outages(node)]
            axes.broken_barh(spans, (row - 0.35, 0.7), facecolor=colour)
    axes.set_yticks(range(len(shown)), [_name(survey, node) for node in shown], size=8)
    start, stop = map(site.second, survey.before.edges[[0, -1]])
    axes.set(xlabel="Seconds", xlim=(start, stop), ylim=(max(len(shown), 1) - 0.5, -0.5))
    axes.ticklabel_format(axis="x", style="plain", useOffset=False)
    axes.grid(False, axis="y")
    some = f": the worst {len(shown)} of {len(worst):,} nodes" if len(worst) > len(shown) else ""
    axes.set_title(f"Who is cut off from the largest group, and when{some}", size=8, color=MUTED)
