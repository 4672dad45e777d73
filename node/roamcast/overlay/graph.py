"""The neighbour graph: a peer is a neighbour whose link is known to work both ways.

A peer whose beacons stop, or that hasn't said for long that it hears us, is *doubted*: its link
costs more, and it is asked for a fresh proof until it gives one or is forgotten. That is gentle
because on a lossy link silence is often chance. One that fails to answer the router is dropped at
once, and then asked in the same way.
"""

from roamcast.overlay import CURRENT, HOP, Overlay
from roamcast.protocol import HURRY
from roamcast.wire.kinds import HELLO

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.neighbours import Neighbour

_FAIR = 2 * HOP  # the effort up to which a link counts as a plain hop
_TELL = 20_000  # ms after which a neighbour is due to be told again how well we hear it
_UNPROVEN = 120_000  # ms without being told


def _effort(neighbour: "Neighbour") -> int:
    """The transmissions that it takes until one gets there and is heard to, times `HOP`."""
    inbound = neighbour.inbound
    return HOP * 255 * 255 // (inbound * (neighbour.outbound or inbound) + 1)


def _luck(neighbour: "Neighbour") -> int:
    """The exchanges in a row that must fail before chance is an unlikely reason."""
    return min(3 * _effort(neighbour) // HOP, 8)


class _Watch:
    around = b""  # the handles of its own peers
    named = 0  # when it listed them

    def __init__(self, now: int) -> None:
        self.interval = 4000  # within which it promised its next beacon
        self.probes = -1  # left before it is forgotten; negative while it isn't doubted
        self.misses = 0  # in a row
        self.judged = now  # when it last answered or missed
        self.failing = now  # since when it has missed
        self.luck = 0  # as it was then


class Graph(Overlay):
    gives = ("two-way links",)

    def start(self) -> None:
        super().start()
        self.watches: "dict[Neighbour, _Watch]" = {}
        self.introduced = self.clock.now - CURRENT

    def introduce(self) -> None:
        if self.clock.now - self.introduced >= CURRENT // 2:
            self.introduced = self.clock.now
            lately = self.clock.now - CURRENT
            handles = sorted([peer.handle for peer in self.peers if peer.heard > lately])
            self.link.send(HELLO, self.promise() + b"".join(handles[: self.link.room // 4]), 1500)

    def around(self, peer: "Neighbour") -> bytes:
        watch = self.watches.get(peer)
        return watch.around if watch and self.clock.now - watch.named < CURRENT else b""

    def beacon(self) -> None:
        self.hello()
        for peer in self.peers:
            if self.clock.now - peer.told > _TELL:
                self.link.neighbours.tell(peer, False, 0)

    def tick(self) -> None:
        now = self.clock.now
        for neighbour, watch in list(self.watches.items()):
            silence = now - neighbour.heard
            if silence > min(3 * watch.interval, 62_000) or now - neighbour.proven > _UNPROVEN:
                self._doubt(neighbour)
            if silence < 1000 and watch.misses:
                watch.misses -= 1
            self._price(neighbour)
            if watch.probes >= 0 and (silence < 1000 or now - neighbour.told > 1500):
                if watch.probes:
                    watch.probes -= 1
                    self.link.neighbours.tell(neighbour, True, 50 if silence < 1000 else 700)
                else:
                    self.link.neighbours.remove(neighbour)

    def _price(self, neighbour: "Neighbour") -> None:
        # All fair links cost the same. Their differences are mostly noise, which would hide that
        # two routes are equally long and could be shared.
        if neighbour in self.peers:
            doubt = 0 if self.watches[neighbour].probes < 0 else 2 * HOP
            self.peers[neighbour] = min(HOP + max(0, _effort(neighbour) - _FAIR), 8 * HOP) + doubt

    def _doubt(self, neighbour: "Neighbour") -> None:
        watch = self.watches[neighbour]
        if watch.probes < 0:
            watch.probes = _luck(neighbour) + 1
            self.stack.beacons.nudge()

    def _drop(self, peer: "Neighbour") -> None:
        self._doubt(peer)
        self.discard(peer)
        self.link.neighbours.tell(peer, True, 100)

    def _trust(self, neighbour: "Neighbour") -> None:
        watch = self.watches[neighbour]
        watch.misses = 0
        if watch.probes >= 0 or neighbour not in self.peers:
            watch.probes = -1
            self.add(neighbour)
            self._price(neighbour)

    def on_neighbour(self, neighbour: "Neighbour") -> None:
        for other in list(self.peers):
            if other.id == neighbour.id and other.link is neighbour.link:
                self._drop(other)  # most likely it has restarted
        self.watches[neighbour] = _Watch(self.clock.now)
        self._trust(neighbour)
        if neighbour.lonely:
            self.stack.beacons.reset(HURRY)
        else:
            self.stack.beacons.nudge()

    def on_neighbour_lost(self, neighbour: "Neighbour") -> None:
        del self.watches[neighbour]
        self.discard(neighbour)

    def on_hello(self, payload: bytes, sender: "Neighbour") -> None:
        super().on_hello(payload, sender)
        if payload:
            watch = self.watches[sender]
            watch.interval = max(250 * payload[0], 1000)
            if len(payload) > 1:
                watch.around = payload[1 : 1 + 2 * self.node.limits.neighbours]
                watch.named = self.clock.now

    def on_proof(self, neighbour: "Neighbour", fresh: bool, asked: bool) -> None:
        if fresh:
            self._trust(neighbour)
        elif asked:
            self._doubt(neighbour)
        if asked:
            self.stack.beacons.nudge()  # it has been ignoring or missing our beacons

    def answered(self, peer: "Neighbour") -> None:
        if peer in self.watches:
            peer.proven = self.watches[peer].judged = self.clock.now
            self._trust(peer)

    def missed(self, peer: "Neighbour", sent: int) -> None:
        watch = self.watches.get(peer)
        if not watch or sent < watch.judged:
            return  # one lost frame can hold many events, and is still one miss
        watch.judged = self.clock.now
        if watch.misses:
            peer.expected += 2  # gaps in its counter say little of a peer that is seldom heard
        else:
            watch.failing = sent
            watch.luck = _luck(peer)
        watch.misses += 1
        enough = watch.luck
        if peer.heard > watch.failing:
            enough *= 2  # it is in range
        elif self.clock.now - peer.heard > watch.interval:
            enough //= 3  # its beacon is overdue too
        if peer in self.peers and watch.misses >= enough:
            self._drop(peer)

    def penalty(self, peer: "Neighbour") -> int:
        """The longer a peer has been silent, the likelier it is to have moved away."""
        watch = self.watches[peer]
        silence = 3 * (self.clock.now - peer.heard) // watch.interval
        return 2 * max(0, watch.misses - 1) + min(silence, 2 * HOP)


PROTOCOL = Graph
