"""What every radio does once it may send: 802.11's broadcast, and its acknowledged unicast.

A frame without an address is sent once, to all who hear it. One with an address goes to that node
alone, which acknowledges it after SIFS. With no acknowledgement the sender tries again in a window
twice as wide, and its next frame waits meanwhile. There is no RTS or CTS.

One departure: the sender gives up waiting when the acknowledgement would have ended, where the
standard gives up when its preamble would have.
"""

from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, field
from math import ceil
from typing import Any

from roamcast_tools.scenario.plan import Hearer
from roamcast_tools.sim.medium import Medium, Port

SLOT = 20
SIFS = 10
DIFS = 50
WINDOW = 32
WIDEST_WINDOW = 1024
ATTEMPTS = 7
_PREAMBLE = 192
_ACK_BYTES = 14


def window(failures: int) -> int:
    return min(WINDOW << failures, WIDEST_WINDOW)


@dataclass(slots=True)
class Exchange:
    """A unicast frame, from its first attempt to its outcome."""

    frame: bytes
    sender: int
    to: int
    port: Port
    more: bool
    """Whether the sender has asked to send another frame."""
    attempts: int = 0
    arrived: bool = False
    """Stands for the sequence number by which a receiver knows a duplicate."""


@dataclass(eq=False)
class Wireless(Medium):
    """A subclass decides when a node's turn comes, and which hearers a frame reaches unspoiled."""

    on_mac_frame: Callable[[int, str, int, int], None] | None = None
    """Told of each frame that no port gave: its sender, kind, bytes of content and airtime."""
    _exchanges: dict[int, Exchange] = field(default_factory=dict)

    def contend(self, node: int, failures: int) -> None:
        """Calls `take_turn`, from the scheduler, when the node may send."""
        raise NotImplementedError

    def withdraw(self, node: int) -> bool:
        """Stops the node contending, and says whether it was."""
        raise NotImplementedError

    def radiate(
        self, node: int, airtime: int, to: int | None, ended: Callable[..., None], *arguments: Any
    ) -> None:
        """Sends now, and keeps time free for an acknowledgement if there is a `to`.

        At the frame's end, `ended` gets the arguments, the hearers, and those that had a collision.
        """
        raise NotImplementedError

    @property
    def ack_airtime(self) -> int:
        return _PREAMBLE + ceil(_ACK_BYTES * 8e6 / self.link.bitrate)

    def request(self, node: int) -> None:
        if node in self._exchanges:
            self._exchanges[node].more = True
        else:
            self.contend(node, 0)

    def take_turn(self, node: int) -> None:
        if node in self._exchanges:
            self._attempt(self._exchanges[node])
        elif pulled := self.pull(node):
            frame, to = pulled
            if to is None:
                self.radiate(node, self.airtime(frame), None, self._broadcast_ended, frame, node)
            elif isinstance(to, int):
                self._exchanges[node] = Exchange(
                    frame, node, to, self.ports[node], self.withdraw(node)
                )
                self._attempt(self._exchanges[node])
            else:
                raise TypeError(f"an address on a simulated radio is a node's id, not {to!r}")

    def _broadcast_ended(
        self, frame: bytes, sender: int, hearers: Iterable[Hearer], spoiled: Set[int]
    ) -> None:
        if spoiled:
            self.collided += sum(node != sender and node in self.ports for node in spoiled)
            hearers = [hearer for hearer in hearers if hearer.node not in spoiled]
        self.arrive(frame, sender, hearers)

    def _attempt(self, exchange: Exchange) -> None:
        if self.ports.get(exchange.sender) is not exchange.port:  # it crashed while it backed off
            self._close(exchange)
            return
        airtime = self.airtime(exchange.frame)
        if exchange.attempts and self.on_mac_frame:
            self.on_mac_frame(exchange.sender, "mac_retry", len(exchange.frame), airtime)
        exchange.attempts += 1
        self.radiate(exchange.sender, airtime, exchange.to, self._attempt_ended, exchange)

    def _attempt_ended(
        self, exchange: Exchange, hearers: Iterable[Hearer], spoiled: Set[int]
    ) -> None:
        now = self.scheduler.now
        hearer = self._running(exchange.to, hearers)
        if hearer is None:
            pass
        elif hearer.node in spoiled:
            self.collided += 1
        elif self.random.random() >= hearer.delivery:
            self.lost += 1
        else:
            self.scheduler.at(now + SIFS, self._acknowledge, exchange)
            if not exchange.arrived:
                exchange.arrived = True
                self.arrive(exchange.frame, exchange.sender, [hearer._replace(delivery=1)])
            return
        self.scheduler.at(now + SIFS + self.ack_airtime, self._conclude, exchange, False)

    def _acknowledge(self, exchange: Exchange) -> None:
        if self.on_mac_frame:
            self.on_mac_frame(exchange.to, "mac_ack", 0, self.ack_airtime)
        self.radiate(exchange.to, self.ack_airtime, None, self._ack_ended, exchange)

    def _ack_ended(self, exchange: Exchange, hearers: Iterable[Hearer], spoiled: Set[int]) -> None:
        hearer = self._running(exchange.sender, hearers)
        chance = hearer.delivery if hearer and hearer.node not in spoiled else 0
        self._conclude(exchange, self.random.random() < chance)

    def _conclude(self, exchange: Exchange, acknowledged: bool) -> None:
        if self.ports.get(exchange.sender) is not exchange.port:
            self._close(exchange)
        elif acknowledged or exchange.attempts == ATTEMPTS:
            self._close(exchange)
            exchange.port.on_outcome(exchange.frame, exchange.to, acknowledged, exchange.attempts)
        else:
            self.contend(exchange.sender, exchange.attempts)

    def _close(self, exchange: Exchange) -> None:
        del self._exchanges[exchange.sender]
        if exchange.more:
            self.contend(exchange.sender, 0)

    def _running(self, node: int, hearers: Iterable[Hearer]) -> Hearer | None:
        return next((each for each in hearers if each.node == node and node in self.ports), None)
