"""Link sensing by periodic hellos, after NHDP (RFC 6130) and OLSR (RFC 3626, sections 6 and 7).

A hello lists the neighbours that its sender hears. A neighbour is a peer while its hellos list us,
until it has been silent for three of the intervals that it promises. A change of peers brings the
next hello forward, and each leaves up to a quarter of its interval early (RFC 5148).

Departures: any frame shows that a neighbour is still in range, and not only a hello; admission
proves a link without waiting for hellos; a hello that is nearly due joins a frame that is leaving;
one list serves all links. The lists of peers' peers are left to the routers that need them.
"""

from roamcast.overlay import Overlay
from roamcast.wire.handles import split_handles
from roamcast.wire.kinds import HELLO

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.neighbours import Neighbour

_HOLD = 3  # intervals
_QUARTER = 250  # ms, the unit of a promise
_CROSSING = 1000  # ms after a proof in which a hello may have been written before it
_UNPROVEN = 120_000  # ms for which a neighbour that lists nobody is believed to hear us


class Nhdp(Overlay):
    gives = ("two-way links",)
    options = {"hello": (2000, 250, 30_000)}

    def start(self) -> None:
        super().start()
        self.interval: int = self.stack.options["hello"]
        self.holds: "dict[Neighbour, int]" = {}  # the ms of silence that each is allowed
        self.stack.beacons.shortest = self.stack.beacons.longest = self.interval

    def promise(self) -> bytes:
        return bytes(((self.interval + _QUARTER - 1) // _QUARTER,))

    def beacon(self) -> None:
        heard = sorted({each.handle for each in self.holds if self._in_range(each)})
        # With no list at all, this would pass for the hello of an overlay that never lists.
        self.link.send(HELLO, self.promise() + (b"".join(heard) or self.node.handle))

    def tick(self) -> None:
        for peer in list(self.peers):
            if not self._in_range(peer):
                self._mark(peer, False)

    def on_neighbour(self, neighbour: "Neighbour") -> None:
        self.holds[neighbour] = _HOLD * self.interval
        self._mark(neighbour, True)

    def on_neighbour_lost(self, neighbour: "Neighbour") -> None:
        del self.holds[neighbour]
        self._mark(neighbour, False)

    def on_hello(self, payload: bytes, sender: "Neighbour") -> None:
        super().on_hello(payload, sender)
        heard = split_handles(payload[1:])
        if payload:
            self.holds[sender] = _HOLD * max(_QUARTER * payload[0], self.interval)
        proven = self.clock.now - sender.proven < (_CROSSING if heard else _UNPROVEN)
        self._mark(sender, proven or self.node.handle in heard)

    def _in_range(self, neighbour: "Neighbour") -> bool:
        return self.clock.now - neighbour.heard < self.holds[neighbour]

    def _mark(self, neighbour: "Neighbour", two_way: bool) -> None:
        if two_way == (neighbour in self.peers):
            return
        if two_way:
            self.add(neighbour)
        else:
            self.discard(neighbour)
        # One early hello, and not a series that slows down.
        beacons = self.stack.beacons
        interval = beacons.interval
        beacons.reset(self.interval // 4)
        beacons.interval = interval


PROTOCOL = Nhdp
