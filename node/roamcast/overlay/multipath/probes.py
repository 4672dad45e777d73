"""Which links work both ways, and how much each loses.

Quist's thesis assumes that this has been measured. Here every node sends numbered probes, and the
gaps are the loss. A probe names those whose probes arrive, and a link is *up* while it does so.

    number:16 | handles
"""

import struct

from roamcast.clock import newer
from roamcast.errors import Malformed
from roamcast.link.neighbours import overtaken
from roamcast.wire.frame import records
from roamcast.wire.kinds import QUERY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.link.layer import LinkLayer
    from roamcast.link.neighbours import Neighbour

ALL_LOST = 255  # losses are in 255ths
_FEWEST_MISSED, _MOST_MISSED = 5, 30  # probes in a row that end a link
_RETIREMENT = 10_000  # ms for which a link that is no longer wanted serves the old trees


class Gauge:
    def __init__(self, now: int) -> None:
        self.up = False
        self.number = 0  # of its latest probe
        self.expected = 0  # probes in the window
        self.arrived = 0  # a bit for each
        self.heard = self.named = now
        self.retired: int | None = None

    def count(self, number: int, window: int) -> None:
        if self.expected and overtaken(number, self.number):
            return
        if not newer(number, self.number):  # its stack has restarted: the gap is no loss
            self.expected = self.arrived = 0
        gap = min((number - self.number) & 0xFFFF, window) if self.expected else 1
        self.number = number
        self.expected = min(self.expected + gap, window)
        self.arrived = (self.arrived << gap | 1) & ((1 << window) - 1)

    def loss(self) -> int:
        if self.retired is not None or not self.expected:
            return ALL_LOST
        return ALL_LOST * (self.expected - bin(self.arrived).count("1")) // self.expected

    def patience(self) -> int:
        """How many probes in a row chance would lose less than once in 100,000 times."""
        loss, missed, chance = self.loss(), 0, 100_000
        if self.expected < _MOST_MISSED:  # too few to go by
            loss = max(loss, ALL_LOST // 4)
        while chance and missed < _MOST_MISSED:
            chance = chance * loss // ALL_LOST
            missed += 1
        return max(missed, _FEWEST_MISSED)


class Probes:
    """`on_silence` gets a watched peer whose link has long been down, or has never come up."""

    def __init__(
        self,
        link: "LinkLayer",
        period: int,
        window: int,
        on_up: "Callable[[Neighbour], None]",
        on_down: "Callable[[Neighbour], None]",
        on_silence: "Callable[[Neighbour], None]",
    ) -> None:
        self.link = link
        self.clock = link.clock
        self.period = period
        self.window = window
        self.on_up = on_up
        self.on_down = on_down
        self.on_silence = on_silence
        self.gauges: "dict[Neighbour, Gauge]" = {}
        self.number = 0
        self.link.handlers[QUERY] = self._on_probe
        self.clock.every(self.period, self._probe)

    def losses(self) -> "dict[Neighbour, int]":
        """Of the links that are up, in the direction toward this node."""
        return {peer: gauge.loss() for peer, gauge in self.gauges.items() if gauge.up}

    def watch(self, peer: "Neighbour") -> bool:
        """Starts to probe a link. True if that brings it back from retirement."""
        gauge = self.gauges.setdefault(peer, Gauge(self.clock.now))
        retired, gauge.retired = gauge.retired, None
        return retired is not None

    def retire(self, peer: "Neighbour") -> bool:
        """Ends a link, once the trees have had time to move off it. True if they now have to."""
        gauge = self.gauges.get(peer)
        if gauge and not gauge.up:
            del self.gauges[peer]
        elif gauge and gauge.retired is None:
            gauge.retired = self.clock.now
            return True
        return False

    def forget(self, peer: "Neighbour") -> None:
        gauge = self.gauges.pop(peer, None)
        if gauge and gauge.up:
            self.on_down(peer)

    def _probe(self) -> None:
        now = self.clock.now
        self.number = (self.number + 1) & 0xFFFF
        head = struct.pack(">H", self.number)
        shared: "dict[object, tuple[Neighbour, bytes]]" = {}  # one probe serves a whole radio
        for peer, gauge in list(self.gauges.items()):
            patience = gauge.patience() * self.period
            if gauge.retired is not None and now - gauge.retired > _RETIREMENT:
                self.forget(peer)
                continue
            way = peer.link if peer.link.broadcast else peer
            name = peer.handle if gauge.expected and now - gauge.heard <= patience else b""
            shared[way] = (peer, shared.get(way, (peer, head))[1] + name)
            if now - gauge.named > patience:
                self._on_silence(peer, gauge)
        for peer, probe in shared.values():
            self.link.send(QUERY, probe, 0, peer)

    def _on_silence(self, peer: "Neighbour", gauge: Gauge) -> None:
        if gauge.up:
            gauge.up = False
            self.on_down(peer)
        self.on_silence(peer)

    def _on_probe(self, payload: bytes, sender: "Neighbour") -> None:
        if len(payload) < 2:
            raise Malformed("probe cut short")
        named = (self.link.node.handle,) in records("2s", payload[2:])
        gauge = self.gauges.get(sender)
        if gauge:
            gauge.count(payload[0] << 8 | payload[1], self.window)
            gauge.heard = self.clock.now
            if named:
                gauge.named = self.clock.now
                if not gauge.up:
                    gauge.up = True
                    self.on_up(sender)
