"""Topology models in which nodes stand still, or follow a file."""

import math
import re
from collections.abc import Mapping
from datetime import tzinfo
from typing import Any

from roamcast_tools.common.terminal import say
from roamcast_tools.traces import ContactList, MeasuredLinks, Movement, Trace, read_trace, times
from roamcast_tools.traces.limits import MAX_MAGNITUDE
from roamcast_tools.traces.proximity import Contact
from roamcast_tools.traces.track import Point, Track

from .chance import stream
from .layout import Layout, Setting, lossless, on_run_clock
from .mobility import anywhere
from .schema import Mistake, Section, flag, key, named, number, pair, text, under, whole
from .values import files, located, metres, milliseconds, node_count

_time = number(-MAX_MAGNITUDE, MAX_MAGNITUDE)


class Static(Section):
    """Placed uniformly at random."""

    nodes: int = key(node_count)
    area: Point = key(pair(metres))

    def layout(self, setting: Setting) -> Layout:
        random = stream(setting.seed, "placement")
        tracks = {node: Track([0], [anywhere(random, self.area)]) for node in range(self.nodes)}
        return Layout(range(self.nodes), tracks)


class Line(Section):
    """Without a radio, wires join each node to the next."""

    nodes: int = key(node_count)
    spacing: float = key(metres, 100)

    def layout(self, setting: Setting) -> Layout:
        return _rows(self.nodes, self.nodes, self.spacing)


class Grid(Line):
    """Filled row by row. Without a radio, wires join each node to its four neighbours."""

    columns: int | None = key(node_count, None)

    def layout(self, setting: Setting) -> Layout:
        return _rows(self.nodes, self.columns or math.ceil(math.sqrt(self.nodes)), self.spacing)


def _rows(count: int, columns: int, spacing: float) -> Layout:
    nodes = range(count)
    tracks = {n: Track([0], [(n % columns * spacing, n // columns * spacing)]) for n in nodes}
    across = [(node - 1, node) for node in nodes if node % columns]
    down = [(node - columns, node) for node in nodes[columns:]]
    return Layout(nodes, tracks, lossless(across + down))


def _shifts(value: Any) -> dict[int, float]:
    shifts = named(_time)(value)
    for node in shifts:
        if not re.fullmatch(r"0|[1-9][0-9]{0,9}", node):
            raise Mistake("is no node's id: write shift = { 2 = -30 }", node)
    return {int(node): by for node, by in shifts.items()}


class _FromFile(Section):
    file: tuple[str, ...] = key(files)

    def _read(self, setting: Setting, **timing: Any) -> Trace:
        with under("file"):
            trace = read_trace(*(located(name, setting.folder) for name in self.file), **timing)
        for warning in trace.warnings:
            say(f"Warning: {warning}")
        return trace


def _moving(trace: Movement, start: float) -> Layout:
    tracks = on_run_clock(trace.tracks, start)
    return Layout(trace.nodes, tracks, origin=trace.origin, names=trace.names)


class Positions(_FromFile):
    def layout(self, setting: Setting) -> Layout:
        trace = self._read(setting)
        if not isinstance(trace, Movement) or any(
            t.times[0] != t.times[-1] for t in trace.tracks.values()
        ):
            raise Mistake('this is no list of fixed positions; use model = "trace"', "file")
        return _moving(trace, trace.start)


class Replay(_FromFile):
    start: float | None = key(_time, None)
    channel: int | None = key(whole(0, 2**16), None)
    zone: tzinfo | None = key(lambda value: times.zone(text(value)), None)
    align: bool = key(flag, False)
    shift: Mapping[int, float] = key(_shifts, {})

    def layout(self, setting: Setting) -> Layout:
        trace = self._read(setting, zone=self.zone, align=self.align, shift=self.shift)
        return self.follow(trace, setting)

    def follow(self, trace: Trace, setting: Setting) -> Layout:
        if isinstance(trace, MeasuredLinks):
            return Layout(trace.nodes, graph=trace.channels[self._channel(trace)])
        if self.channel is not None:
            raise Mistake(f"only k7 traces have channels, and this is {trace.format}", "channel")
        start = trace.start if self.start is None else self.start
        if start > trace.end > trace.start or start + setting.seconds < trace.start:
            period = f"{trace.start:.15g} to {trace.end:.15g} s"
            raise Mistake(f"the run would miss the trace, which covers {period}", "start")
        if isinstance(trace, Movement):
            return _moving(trace, start)
        assert isinstance(trace, ContactList)
        until = start + setting.seconds + 1
        contacts = [
            Contact(a, b, milliseconds(max(up - start, 0)), milliseconds(min(down, until) - start))
            for a, b, up, down in trace.contacts
            if up < until and down > start
        ]
        return Layout(trace.nodes, contacts=contacts)

    def _channel(self, trace: MeasuredLinks) -> int:
        if self.channel is None and len(trace.channels) == 1:
            return next(iter(trace.channels))
        if self.channel is None or self.channel not in trace.channels:
            measured = ", ".join(map(str, trace.channels))
            raise Mistake(f"must be one of the channels measured: {measured}", "channel")
        return self.channel
