"""The site that is planned. Tracks become a scenario too, so both get the simulator's links."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import NDArray

from roamcast.errors import Refused
from roamcast_tools.common.terminal import say
from roamcast_tools.common.words import named
from roamcast_tools.scenario import Plan, Scenario, build, load, shipped
from roamcast_tools.scenario.building import relay
from roamcast_tools.scenario.layout import Layout, Setting
from roamcast_tools.scenario.limits import MAX_SECONDS
from roamcast_tools.scenario.media import Radio
from roamcast_tools.scenario.network import Network
from roamcast_tools.scenario.placement import Replay
from roamcast_tools.scenario.plan import Crash, Edge, Reboot
from roamcast_tools.scenario.schema import Mistake
from roamcast_tools.scenario.settings import Settings
from roamcast_tools.traces import MeasuredLinks, Movement, Trace, read_trace
from roamcast_tools.traces.proximity import Contact
from roamcast_tools.traces.source import Source
from roamcast_tools.traces.track import Point

MAX_NODES = 1000
_MOSTLY = 0.9  # of the period: a GPS log that covers less is worth a warning

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Site:
    """Times are milliseconds on the run's clock. A node is known by its index in `plan.nodes`."""

    settings: Settings
    plan: Plan
    zero: float = 0
    """The second, on the user's clock, at which the run's starts."""

    def __post_init__(self) -> None:
        if len(self.plan.nodes) > MAX_NODES:
            raise Refused(f"there are {len(self.ids):,} nodes, and a plan's limit is {MAX_NODES:,}")
        if self.counted.sum() < 2:
            raise Refused("there is only one node: add other tracks, or a table of fixed positions")

    @cached_property
    def ids(self) -> list[int]:
        return [node.id for node in self.plan.nodes]

    @cached_property
    def counted(self) -> Flags:
        """Relays only serve the others, so no path to one counts."""
        return ~np.isin(self.ids, self.plan.relays)

    @cached_property
    def asleep(self) -> Flags:
        """A leaf passes nothing on."""
        return np.array([node.sleep > 0 for node in self.plan.nodes])

    def second(self, at: float) -> float:
        return round(self.zero + float(at) / 1000, 3)

    def radio(self) -> tuple[float, Flags]:
        """The range of a new relay, and which nodes have its radio."""
        if self.plan.rearranged is None:
            raise Refused("relays need positions, and this has only links")
        try:
            links = relay(self.settings, 0, {link.name: link for link in self.plan.links}).links
        except Mistake as mistake:
            raise Refused(f"relays {mistake}") from None
        link = next(link for link in links if link.broadcast)
        medium = self.settings.media()[link.name]
        assert isinstance(medium, Radio) and medium.range
        return medium.range, np.array([link in node.links for node in self.plan.nodes])

    def place(self, node: int, at: float) -> Point | None:
        """Of the node with this id, if it has positions."""
        track = cast(Network, self.plan.topology).tracks.get(node)
        return track.at(float(at)) if track else None

    def places(self, times: Floats) -> Floats:
        """By time and node. NaN where one doesn't exist, or has no position."""
        nowhere = math.nan, math.nan
        found = (self.plan.topology.positions(at) for at in times)
        return np.array([[each.get(node, nowhere) for node in self.ids] for each in found])

    def contacts(self, relays: Sequence[Point] = ()) -> list[Contact]:
        """Between the nodes and these further relays, whose indices follow the nodes'."""
        added = dict(enumerate(relays, self.ids[-1] + 1))
        rearranged = self.plan.rearranged
        topology = rearranged(added) if added and rearranged else self.plan.topology
        index = {node: at for at, node in enumerate([*self.ids, *added])}
        since: dict[Edge, int] = {}
        contacts = []
        for at, edge, up in topology.changes(self.plan.measure_until):
            if up:
                since[edge] = at
            else:
                contacts.append(Contact(index[edge.a], index[edge.b], since.pop(edge), at))
        lasting = (Contact(index[e.a], index[e.b], at, math.inf) for e, at in since.items())
        return [*contacts, *lasting]

    def absences(self) -> Iterator[tuple[int, float, float]]:
        """A node that has crashed or isn't in its trace, and from when until when."""
        since = {}
        for action in self.plan.actions:
            if isinstance(action, Crash):
                since[action.node] = action.at
            elif isinstance(action, Reboot):
                yield self.ids.index(action.node), since.pop(action.node), action.at
        yield from ((self.ids.index(node), at, math.inf) for node, at in since.items())


def is_scenario(path: Path) -> bool:
    return path.suffix.lower() == ".toml" or (str(path) in shipped() and not os.path.isfile(path))


def of_scenario(path: Path, overrides: Sequence[str], reach: float | None) -> Site:
    """Over its measured period."""
    scenario = load(path, [*overrides, *([f"radio.range={reach}"] if reach else [])])
    return Site(scenario.settings, build(scenario))


def of_tracks(paths: Sequence[Path], reach: float | None, zone: tzinfo | None, align: bool) -> Site:
    """From their first time to their last."""
    trace = read_trace(*paths, zone=zone, align=align)
    for warning in [*trace.warnings, *_short_logs(trace)]:
        say(f"Warning: {warning}")
    if isinstance(trace, Movement) and reach is None:
        raise Refused("give --range M: how many metres does a frame carry?")
    if not isinstance(trace, Movement) and reach is not None:
        raise Refused(f"{paths[0]} has links but no positions, so it takes no --range")
    if isinstance(trace, MeasuredLinks) and len(trace.channels) > 1:
        raise Refused(f"{paths[0]} has several channels: choose one in a scenario, and plan that")
    seconds = 1 if isinstance(trace, MeasuredLinks) else trace.end - trace.start
    if seconds > MAX_SECONDS:
        cause = f"the tracks span {seconds:,.0f} s, and the limit is {MAX_SECONDS:,}"
        raise Refused(f"{cause}: choose a part in a scenario, and plan that")
    duration = seconds if seconds >= 0.001 else 1  # fixed positions have no period
    settings = Settings(duration=duration, topology=_Read(trace), radio=Radio(range=reach))
    scenario = Scenario(paths[0], settings, Source(str(paths[0]), ""), ())
    return Site(settings, build(scenario), trace.start)


@dataclass(frozen=True)
class _Read:
    """The topology `trace`, for files that had to be read to learn the run's length."""

    trace: Trace

    def layout(self, setting: Setting) -> Layout:
        return Replay(file=()).follow(self.trace, setting)


def _short_logs(trace: Trace) -> Iterator[str]:
    if not (isinstance(trace, Movement) and trace.origin):
        return
    short = [
        trace.names.get(node, node)
        for node, track in sorted(trace.tracks.items())
        if 0 < track.times[-1] - track.times[0] < _MOSTLY * (trace.end - trace.start)
    ]
    if short:
        yield (
            f"part of the period is missing from the {named('log', short)}; "
            "a node then stands at its first or last fix"
        )
