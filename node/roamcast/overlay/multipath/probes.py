"""Which links work both ways, and how much each loses.

Quist's thesis assumes that this has been measured. Here every node sends numbered probes, and the
gaps are the loss. A probe names those whose probes arrive, and a link is *up* while it does so.
"""

from roamcast.clock import newer
from roamcast.link.neighbours import overtaken
from roamcast.wire.kinds import QUERY
from roamcast.wire.multipath import ALL_LOST, pack_probe, read_probe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.link.layer import LinkLayer
    from roamcast.link.neighbours import Neighbour

_FEWEST_MISSED, _MOST_MISSED = 5, 30  # probes in a row that end a link
_RETIREMENT = 10_000  # ms for which a link that is no longer wanted serves the old trees


class Estimator:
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

    def most_missed(self) -> int:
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
        self.estimators: "dict[Neighbour, Estimator]" = {}
        self.number = 0
        self.link.handlers[QUERY] = self._on_probe
        self.clock.every(self.period, self._probe)

    def losses(self) -> "dict[Neighbour, int]":
        """Of the links that are up, in the direction toward this node."""
        return {
            peer: estimator.loss() for peer, estimator in self.estimators.items() if estimator.up
        }

    def watch(self, peer: "Neighbour") -> bool:
        """Starts to probe a link. True if that brings it back from retirement."""
        estimator = self.estimators.setdefault(peer, Estimator(self.clock.now))
        retired, estimator.retired = estimator.retired, None
        return retired is not None

    def retire(self, peer: "Neighbour") -> bool:
        """Ends a link, once the trees have had time to move off it. True if they now have to."""
        estimator = self.estimators.get(peer)
        if estimator and not estimator.up:
            del self.estimators[peer]
        elif estimator and estimator.retired is None:
            estimator.retired = self.clock.now
            return True
        return False

    def forget(self, peer: "Neighbour") -> None:
        estimator = self.estimators.pop(peer, None)
        if estimator and estimator.up:
            self.on_down(peer)

    def _probe(self) -> None:
        now = self.clock.now
        self.number = (self.number + 1) & 0xFFFF
        shared: "dict[object, tuple[Neighbour, bytes]]" = {}  # one probe serves a whole radio
        for peer, estimator in list(self.estimators.items()):
            timeout = estimator.most_missed() * self.period
            if estimator.retired is not None and now - estimator.retired > _RETIREMENT:
                self.forget(peer)
                continue
            way = peer.link if peer.link.broadcast else peer
            name = peer.handle if estimator.expected and now - estimator.heard <= timeout else b""
            shared[way] = (peer, shared.get(way, (peer, b""))[1] + name)
            if now - estimator.named > timeout:
                self._on_silence(peer, estimator)
        for peer, handles in shared.values():
            self.link.send(QUERY, pack_probe(self.number, handles), 0, peer)

    def _on_silence(self, peer: "Neighbour", estimator: Estimator) -> None:
        if estimator.up:
            estimator.up = False
            self.on_down(peer)
        self.on_silence(peer)

    def _on_probe(self, payload: bytes, sender: "Neighbour") -> None:
        number, named = read_probe(payload)
        estimator = self.estimators.get(sender)
        if estimator:
            estimator.count(number, self.window)
            estimator.heard = self.clock.now
            if self.link.node.handle in named:
                estimator.named = self.clock.now
                if not estimator.up:
                    estimator.up = True
                    self.on_up(sender)
