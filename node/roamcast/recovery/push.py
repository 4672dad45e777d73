"""Push recovery: Costa and Migliavacca, section 5.1, with the adaptive interval of section 7.2.

Each round a node picks a pattern from its whole table, lists the cached events that match it, and
routes the list like such an event. A subscriber asks the initiator for those that it hasn't had.

It departs in repeating a request `retries` times. The thesis has no need to, for its requests and
answers go direct; here they cross every link of the path, and on a long one most would be lost.
"""

from roamcast.chance import pick
from roamcast.clock import cancel
from roamcast.filters import matches
from roamcast.recovery.epidemic import Epidemic
from roamcast.wire.epidemic import PUSH, pack_request, read_request, short_keys
from roamcast.wire.handles import hops
from roamcast.wire.kinds import REQUEST

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link import Message
    from roamcast.link.neighbours import Neighbour
    from roamcast.wire.epidemic import Gossip
    from roamcast.wire.event import Event

_ROUND_TRIP = 20  # ms allowed for each hop
_SLOWEST = 16  # times the interval that was asked for


class Push(Epidemic):
    needs = ("next hops",)
    options = dict(
        Epidemic.options, patience=(8, 1, 1000), slowdown=(250, 0, 60_000), retries=(3, 0, 16)
    )

    def start(self) -> None:
        super().start()
        self.unanswered = 0  # rounds of gossip since the last request, or the last slowing
        self.waiting = 0  # requests that may have to be repeated
        self.styles[PUSH] = self._on_offer
        self.link.handlers[REQUEST] = self._on_request

    def names(self, event: "Event") -> list[bytes]:
        return [event.short]

    def round(self) -> None:
        events = self.cache.events()
        interests = self.router.interests() if events else {}
        if not interests:
            return
        label = pick(self.clock, list(interests))
        names = [event.short for event in events if matches(interests[label], event.attrs)]
        for gossip in self.compose(PUSH, label, names):
            self.spread(gossip)
        self.unanswered += bool(names)
        if self.unanswered >= self.settings["patience"]:
            self.unanswered = 0
            slowest = _SLOWEST * self.settings["interval"]
            self.interval = min(self.interval + self.settings["slowdown"], slowest)

    def _reset_interval(self) -> None:
        """Events are being lost: back to the first interval."""
        self.unanswered = 0
        self.interval = self.settings["interval"]
        if self.timer[0] > self.clock.now + self.interval:
            cancel(self.timer)
            self.timer = self.clock.after(self.interval, self.on_timer)

    def _on_offer(self, gossip: "Gossip") -> None:
        if self.router.wants(gossip.subject):
            self._ask(short_keys(gossip.digest), gossip.path, self.settings["retries"])
        self.spread(gossip, self.settings["forwarding"])

    def _ask(self, names: list[bytes], path: bytes, retries: int) -> None:
        missed = [name for name in names if name not in self.had]
        if not missed:
            return
        self._reset_interval()

        def again() -> None:
            self.waiting -= 1
            self._ask(missed, path, retries - 1)

        def sent(_: "Message") -> None:
            if self.waiting < self.node.limits.transfers:
                self.waiting += 1
                self.clock.after(_ROUND_TRIP * (2 + hops(path)), again)
            else:
                self.node.drop("transfers_full")

        request = pack_request(self.reverse(path), missed)
        for message in self.link.send_along(path, REQUEST, request):
            message.sent = sent if retries else None

    def _on_request(self, payload: bytes, _: "Neighbour") -> None:
        path, names = read_request(payload)
        self._reset_interval()
        for name in short_keys(names):
            self.answer(name, path)


PROTOCOL = Push
