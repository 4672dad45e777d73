"""What carries frames between nodes, and wires, on which frames never meet."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from math import ceil
from random import Random
from typing import Any, Protocol

from roamcast.wire.frame import airtime_us
from roamcast_tools.scenario.plan import Hearer, LinkSpec, Topology
from roamcast_tools.sim.clock import MS, Scheduler

WIRE_DELAY = 1 * MS


class Port(Protocol):
    """A running node's end of one link. A node's address on every medium is its id."""

    def pull(self) -> tuple[bytes, object] | None:
        """Answers a request: the frame to send now and its address, unless it was withdrawn."""

    def receive(self, frame: bytes, sender: int, signal: int | None) -> None: ...

    def on_outcome(self, frame: bytes, to: int, acknowledged: bool, attempts: int) -> None:
        """A radio is done with a frame that had an address. It may have arrived unacknowledged."""


@dataclass(eq=False)
class Medium:
    """One link, shared by all the nodes that have it. A subclass decides when they may send."""

    link: LinkSpec
    topology: Topology
    scheduler: Scheduler
    random: Random
    ports: dict[int, Port] = field(default_factory=dict)
    received: int = 0
    lost: int = 0
    collided: int = 0

    def request(self, node: int) -> None:
        """The node has something to send. Call its port's `pull` once, from the scheduler."""
        raise NotImplementedError

    def pull(self, node: int) -> tuple[bytes, object] | None:
        port = self.ports.get(node)
        return port.pull() if port else None

    def hearers(self, node: int) -> Iterable[Hearer]:
        return self.topology.hearers(node, self.link.name, self.scheduler.now / MS)

    def airtime(self, frame: bytes) -> int:
        return ceil(airtime_us(len(frame), self.link.bitrate))

    def arrive(self, frame: bytes, sender: int, hearers: Iterable[Hearer]) -> None:
        """Hands a frame to each running hearer that doesn't lose it by chance."""
        for node, delivery, signal in hearers:
            port = self.ports.get(node)
            if port is None:
                continue
            if self.random.random() < delivery:
                self.received += 1
                port.receive(frame, sender, signal)
            else:
                self.lost += 1


class Wires(Medium):
    """Point-to-point links with a fixed delay and no limit on their rate."""

    def request(self, node: int) -> None:
        self.scheduler.at(self.scheduler.now, self._send, node)

    def _send(self, node: int) -> None:
        if pulled := self.pull(node):
            frame, address = pulled
            ends = self._ends(node, address)
            self.scheduler.at(self.scheduler.now + WIRE_DELAY, self.arrive, frame, node, ends)

    def _ends(self, node: int, address: object) -> Iterable[Hearer]:
        if self.link.routed and address is not None:
            return self.topology.route(node, address, self.link.name, self.scheduler.now / MS)
        return [end for end in self.hearers(node) if address in (None, end.node)]


class Routers(Wires):
    """An underlay, whose routes add their own delay and loss."""

    def _send(self, node: int) -> None:
        underlay = self.link.underlay
        assert underlay
        if pulled := self.pull(node):
            frame, address = pulled
            for to in range(underlay.landmarks) if address is None else [address]:
                for end in self._ends(node, to):
                    if end.node != node and end.node < len(underlay.homes):
                        route = underlay.route(node, end.node)
                        arrival = self.scheduler.now + WIRE_DELAY + round(route.delay * MS)
                        ends = [end._replace(delivery=end.delivery * route.delivery)]
                        self.scheduler.at(arrival, self.arrive, frame, node, ends)

    def trace(self, node: int, to: Any, done: Callable[[list[bytes]], None]) -> None:
        """A traceroute takes a round trip for each router, and its probes are never lost."""
        underlay = self.link.underlay
        assert underlay
        route = underlay.route(node, to)
        taken = round(len(route.routers) * route.delay * MS)
        self.scheduler.at(self.scheduler.now + taken, done, underlay.trace(node, to))
