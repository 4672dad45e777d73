"""A plan: everything that happens in one run, decided before it starts.

The simulator and the emulator both carry out a `Plan` and read nothing else of a scenario. Times
here are milliseconds on the run's clock, which starts at 0 with every node booted; lengths are
metres.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from .energy import Currents
from .expect import Bounds
from .underlay import Underlay

KINDS = ("urgent", "expires", "latest")


@dataclass(frozen=True, slots=True)
class Receiver:
    """How a radio with path loss treats a signal. The fields are those of `PathLoss`."""

    sensitivity: float
    fading: float
    capture: float
    sensing: float


@dataclass(frozen=True, slots=True)
class LinkSpec:
    """A medium. Nodes that have a link of the same name share it, and other links never disturb it.

    With `broadcast` false it stands for all of a node's point-to-point wires: the hearers are the
    far ends, and a frame goes to the one that it is addressed to, or down every wire.
    """

    name: str
    mtu: int
    bitrate: int
    broadcast: bool
    collisions: bool
    routed: bool = False
    """An addressed frame reaches any node, as over IP. The wires are then the bootstrap lists."""
    underlay: Underlay | None = None
    """The routers that a routed link's frames cross, if the scenario has any."""
    receiver: Receiver | None = None
    """Only with path loss, and then the topology has the link's `signals`."""


@dataclass(frozen=True, slots=True)
class NodeSpec:
    """One node. Ids are a trace's own, so they may be sparse."""

    id: int
    group: str | None
    stack: str
    options: Mapping[str, Any]
    profile: str
    links: tuple[LinkSpec, ...]
    clock_offset: int = 0
    """Milliseconds, never negative: the node's clock reads offset + t * (1 + drift) at time t."""
    clock_drift: float = 0.0
    """A share: 20e-6 for a clock that gains 20 parts per million."""
    command: tuple[str, ...] = ()
    """A program for the emulator to run on the node, from the plan's `folder`."""
    sleep: int = 0
    """For a leaf, its interval in seconds."""
    stack_file: Path | None = None
    """For a stack of the user's own, the file that another process must load."""
    processing_ms: float = 0
    """What a received frame costs a simulated node. At 0 it does everything in no time."""

    def radios(self) -> list[tuple[str, int | None]]:
        """Each link's name, with its bitrate unless it is a wire."""
        return [(link.name, link.bitrate if link.broadcast else None) for link in self.links]


@dataclass(frozen=True, slots=True)
class Subscribe:
    """A subscription lasts until its node crashes; the plan repeats it after the reboot."""

    at: int
    node: int
    filter: str
    durable: bool = False
    """True when it is repeated after a reboot that kept the node's state."""


@dataclass(frozen=True, slots=True)
class Publish:
    """Always on a node that is up."""

    at: int
    node: int
    attrs: Mapping[str, Any]
    keep: int = 0
    urgent: bool = False
    expires: int = 0
    latest: str = ""
    flow: str = ""
    """The name under which results count it, besides in the totals."""

    def labels(self) -> dict[str, Any]:
        """Its flow and its kinds of delivery, where it has any."""
        return {name: value for name in ("flow", *KINDS) if (value := getattr(self, name))}


@dataclass(frozen=True, slots=True)
class Crash:
    """The node stops at once, with no goodbye. Always on a node that is up."""

    at: int
    node: int


@dataclass(frozen=True, slots=True)
class Reboot:
    """The node starts again, with what it had saved or with nothing. Always follows its `Crash`."""

    at: int
    node: int
    keep_state: bool


Action = Subscribe | Publish | Crash | Reboot


class Hearer(NamedTuple):
    """A node within reach of a sender: it senses the carrier, and a frame can collide there."""

    node: int
    delivery: float
    """The chance that a frame which doesn't collide arrives; draw once per frame and hearer.

    Bursty loss needs no more than that: this is 0 while a burst lasts and 1 between bursts.
    """
    signal: int | None
    """In dBm, where the reception model knows it."""


class Signal(NamedTuple):
    """A sender's frames at a node that they reach, if only to disturb it."""

    node: int
    margin: float
    """In dB over the receiver's sensitivity, before fading."""
    delivery: float | None
    """The chance that a frame which is strong enough arrives. None for a node that is no hearer."""


class Edge(NamedTuple):
    """A two-way link between nodes `a` < `b`, on the medium called `link`."""

    link: str
    a: int
    b: int


class LinkChange(NamedTuple):
    at: int
    edge: Edge
    up: bool


class Topology(Protocol):
    """Who can hear whom, scripted partitions included. It knows nothing of crashes.

    Every answer depends on its arguments alone. Asking in the order of time is fastest.
    """

    def hearers(self, node: int, link: str, at: float) -> Sequence[Hearer]:
        """Who a frame from `node` reaches, in order of id. The cost follows density, not size."""

    def signals(self, node: int, link: str, at: float) -> Sequence[Signal]:
        """On a link with path loss, the hearers and those further off, in order of id."""

    def route(self, node: int, to: object, link: str, at: float) -> Sequence[Hearer]:
        """On a routed link, the node at an address if a frame from `node` can reach it."""

    def edges(self, at: float) -> set[Edge]:
        """The two-way links: in range or, if measured or shadowed, passing half their frames."""

    def changes(self, until: int) -> Iterator[LinkChange]:
        """Every change to `edges` up to `until`, in order of time, from an empty set.

        So the links of the start come up at 0, and replaying all changes with `at` <= t gives
        `edges(t)` for any whole t. Times come from the motion and are not sampled.
        """

    def positions(self, at: float) -> dict[int, tuple[float, float]]:
        """Where each node that exists is; empty for graphs, measured links and contact lists."""


@dataclass(frozen=True, slots=True)
class Plan:
    name: str
    """The scenario's file name, without its folder and suffix."""
    folder: Path
    seed: int
    stack: str
    nodes: tuple[NodeSpec, ...]
    """In order of id."""
    links: tuple[LinkSpec, ...]
    topology: Topology
    actions: tuple[Action, ...]
    """In order of time. Carry out those of one instant in the order given."""
    measure_from: int
    measure_until: int
    """Events are published at `measure_from` <= t < `measure_until`."""
    end: int
    expect: Mapping[str, Bounds] = field(default_factory=dict)
    rearranged: Callable[[Mapping[int, tuple[float, float]]], Topology] | None = None
    """The topology had some nodes stood at the given places throughout. None without positions.

    An id that the plan lacks is a further relay.
    """
    currents: Currents | None = None
    flows: tuple[str, ...] = ()
    """Those that results list even if none of their events is accepted."""
    relays: tuple[int, ...] = ()
    """The nodes of `[relays]`."""
    origin: tuple[float, float] | None = None
    """The latitude and longitude of 0, 0, if the positions were given in degrees."""
    names: Mapping[int, str] = field(default_factory=dict)
    """What the topology's files call some of the nodes."""
