"""The top level of a scenario file: every table and key that it may have."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from roamcast.leaves.leaf import INTERVALS
from roamcast_tools.traces.source import quoted

from .energy import Currents
from .expect import Bounds, read_expectations
from .graphs import Regular, Tree
from .internet import TransitStub, TwoLevel
from .layout import Model
from .limits import MAX_SECONDS
from .media import Radio, Wire
from .mobility import GroupMobility, RandomDirection, RandomWaypoint
from .placement import Grid, Line, Positions, Replay, Static
from .recorded import Measured, Recorded
from .relays import Relays
from .schema import (
    Mistake,
    Section,
    Span,
    key,
    listed,
    lowered,
    named,
    nearest,
    number,
    one_of,
    span,
    table,
    text,
    under,
    whole,
)
from .script import STEPS, Step
from .stack import Stack, check_options, processing_time, profile_name, read_stack
from .values import node_count, node_ids, seconds
from .workload import Custom, Patterns, Workload

VERSION = 1

TOPOLOGIES: dict[str, type[Model]] = {
    "random-waypoint": RandomWaypoint,
    "random-direction": RandomDirection,
    "group": GroupMobility,
    "static": Static,
    "grid": Grid,
    "line": Line,
    "positions": Positions,
    "trace": Replay,
    "measured": Measured,
    "regular": Regular,
    "tree": Tree,
    "transit-stub": TransitStub,
    "two-level": TwoLevel,
}
WORKLOADS: dict[str, type[Workload]] = {
    "patterns": Patterns,
    "custom": Custom,
    "recorded": Recorded,
}

_command = listed(text, at_least=1)


class Clock(Section):
    """Each node draws its own from these ranges."""

    offset: Span = key(span(number(0, 10**9)), (0, 0))
    drift: Span = key(span(number(-100_000, 100_000)), (0, 0))


class Group(Section):
    count: int | None = key(node_count, None)
    ids: Sequence[int] | None = key(node_ids, None)
    links: Sequence[str] | None = key(listed(text, at_least=1), None)
    profile: str | None = key(profile_name, None)
    processing_ms: float | None = key(processing_time, None)
    options: Mapping[str, Any] = key(lowered, {})
    clock: Clock | None = key(table(Clock), None)
    command: tuple[str, ...] | None = key(_command, None)
    sleep: int = key(whole(*INTERVALS), 0)

    def __post_init__(self) -> None:
        if (self.count is None) == (self.ids is None):
            raise Mistake("needs one of count and ids")


class Settings(Section):
    version: int = key(whole(VERSION, VERSION), VERSION)
    seed: int = key(whole(0, 2**63 - 1), 1)
    warmup: float = key(seconds, 0)
    duration: float = key(number(0.001, MAX_SECONDS))
    drain: float = key(seconds, 0)
    command: tuple[str, ...] = key(_command, ())
    stack: Stack = key(read_stack, Stack())
    topology: Model = key(one_of("model", TOPOLOGIES))
    radio: Radio | None = key(table(Radio), None)
    wire: Wire | None = key(table(Wire), None)
    links: Mapping[str, Radio] = key(named(table(Radio)), {})
    clock: Clock = key(table(Clock), Clock())
    groups: Mapping[str, Group] = key(named(table(Group)), {})
    relays: Relays = key(table(Relays), Relays())
    energy: Currents | None = key(table(Currents), None)
    workload: Workload = key(one_of("model", WORKLOADS), Custom())
    script: Sequence[Step] = key(listed(one_of("do", STEPS)), ())
    expect: Mapping[str, Bounds] = key(read_expectations, {})

    def __post_init__(self) -> None:
        if self.warmup + self.duration + self.drain > MAX_SECONDS:
            raise Mistake(f"with warmup and drain, the limit is {MAX_SECONDS:,} s", "duration")
        for name in self.links:
            if name in ("radio", "wire") or not re.fullmatch(r"[A-Za-z][\w-]{0,11}", name, re.A):
                cause = "a link's name is up to 12 letters and digits, and not radio or wire"
                raise Mistake(cause, "links", name)
        for name, group in self.groups.items():
            with under("groups", name):
                self._check_group(name, group)
        with under("relays"):
            self._check_links(self.relays.links)

    def media(self) -> dict[str, Wire | Radio]:
        """Every link by name, with wires where there is no radio."""
        media = {"radio": self.radio, "wire": self.wire, **self.links}
        return {name: medium for name, medium in media.items() if medium} or {"wire": Wire()}

    def _check_group(self, name: str, group: Group) -> None:
        if name == "all":
            raise Mistake("`all` means every node; choose another name")
        self._check_links(group.links)
        with under("options"):
            check_options(self.stack.name, {**self.stack.options, **group.options})

    def _check_links(self, links: Sequence[str] | None) -> None:
        for link in links or ():
            if link not in self.media():
                cause = f"no link is named {quoted(link)}; {nearest(link, self.media())}"
                raise Mistake(cause, "links")
