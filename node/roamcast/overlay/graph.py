"""The neighbour graph: a peer is a neighbour whose link is known to work both ways.

A link costs more as it gets likelier that its peer has left, which each peer's `watch` works out.
A peer whose beacons stop, or that hasn't said for long that it hears us, is *doubted*: it is asked
for a fresh proof until it gives one or is forgotten. That is gentle because on a lossy link silence
is often chance. One that fails to answer the router is dropped at once, and then asked too.
"""

from roamcast.overlay import CURRENT, HOP, Overlay
from roamcast.overlay.watch import FAIR, Watch, effort, luck
from roamcast.protocol import HURRY
from roamcast.wire.kinds import HELLO

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.neighbours import Neighbour

_SILENT = 62_000  # ms, which is two of the longest beacon intervals
_TELL = 45_000  # ms after which a neighbour is due to be told again how well we hear it
_UNPROVEN = 100_000  # ms without being told
_LIKELY, _SURE = 55, 80  # percent chances that a neighbour has left
_WASTE = 3 * HOP  # what it costs to try one that has
_MEMORY = 64  # seconds over which new neighbours are counted


class Graph(Overlay):
    gives = ("two-way links",)

    def start(self) -> None:
        super().start()
        self.watches: "dict[Neighbour, Watch]" = {}
        self.introduced = self.clock.now - CURRENT
        self.arrivals = 0  # of new neighbours, in 1024ths, fading over `_MEMORY`
        self.counted = 0  # seconds, up to that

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
        self._measure_lifetime()
        for neighbour, watch in list(self.watches.items()):
            silence = now - neighbour.heard
            if silence > min(3 * watch.interval, _SILENT) or now - neighbour.proven > _UNPROVEN:
                self._doubt(neighbour)
            if silence < 1000 and watch.misses:
                watch.misses -= 1
            self._price(neighbour)
            if watch.probes >= 0 and (silence < 1000 or now - watch.probed > 1500):
                self._probe(neighbour, watch, silence < 1000)

    def _probe(self, neighbour: "Neighbour", watch: Watch, heard: bool) -> None:
        """One that has surely left isn't worth a frame, but is asked once in a beacon."""
        watch.probed = self.clock.now
        if not watch.probes:
            self.link.neighbours.remove(neighbour)
            return
        watch.probes -= 1
        if heard or self._gone(neighbour) < _SURE:
            self.link.neighbours.tell(neighbour, True, 50 if heard else 700)
        elif not watch.probes:
            self.link.neighbours.tell(neighbour, True, self.stack.beacons.interval)

    def _measure_lifetime(self) -> None:
        """By Little's law: the links that there are, over the rate at which new ones come."""
        if self.counted < _MEMORY:
            self.counted += 1
        else:
            self.arrivals -= self.arrivals // _MEMORY
        lifetime = 1024 * self.counted * max(len(self.peers), 3) // (self.arrivals + 1)
        self.lifetime = min(lifetime + 1, Overlay.lifetime)

    def _price(self, neighbour: "Neighbour") -> None:
        # All fair links cost the same. Their differences are mostly noise, which would hide that
        # two routes are equally long and could be shared.
        if neighbour in self.peers:
            doubted = self.watches[neighbour].probes >= 0 or self._gone(neighbour) > _LIKELY
            doubt = 2 * HOP if doubted else 0
            self.peers[neighbour] = min(HOP + max(0, effort(neighbour) - FAIR), 8 * HOP) + doubt

    def _doubt(self, neighbour: "Neighbour") -> None:
        watch = self.watches[neighbour]
        if watch.probes < 0:
            watch.probes = luck(neighbour) + 1

    def _drop(self, peer: "Neighbour") -> None:
        self._doubt(peer)
        self.discard(peer)
        self.watches[peer].probed = self.clock.now
        self.link.neighbours.tell(peer, True, 200)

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
        self.watches[neighbour] = Watch(self.clock.now)
        if not self.link.starting():
            self.arrivals += 1024
        self._trust(neighbour)
        if neighbour.lonely:
            self.stack.beacons.reset(HURRY)
        else:
            self.stack.beacons.nudge()

    def on_neighbour_lost(self, neighbour: "Neighbour") -> None:
        del self.watches[neighbour]
        self.discard(neighbour)
        if not self.peers:
            self.stack.beacons.reset()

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
            peer.expected += 1  # gaps in its counter say little of a peer that is seldom heard
        else:
            watch.failing = sent
            watch.luck = luck(peer)
        watch.misses += 1
        enough = watch.luck
        if peer.heard > watch.failing:
            enough *= 2  # it is in range
        elif self.clock.now - peer.heard > watch.interval:
            enough //= 3  # its beacon is overdue too
        if peer in self.peers and watch.misses >= enough:
            self._drop(peer)

    def penalty(self, peer: "Neighbour") -> int:
        watch = self.watches[peer]
        unheard = 2 * max(0, watch.misses - 1) if peer.heard >= watch.failing else 0
        return self._gone(peer) * _WASTE // 100 + unheard

    def _gone(self, neighbour: "Neighbour") -> int:
        return self.watches[neighbour].gone(neighbour, self.clock.now, self.lifetime)


PROTOCOL = Graph
