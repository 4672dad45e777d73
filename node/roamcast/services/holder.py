"""What a publisher and a carrier both do with kept events: send them to whoever lacks them.

This works over any router. Every attempt travels as an ordinary event that records its path, and a
subscriber answers along that path with a receipt: its interest, and its whole ledger entry for the
publisher, so that one receipt makes up for all those lost before it. Where the router can't say who
subscribes, held events are sent now and then as a probe, and the receipts say.

Times here are running time.
"""

from roamcast import filters
from roamcast.clock import cancel
from roamcast.filters.interest import read_interest
from roamcast.services.running_time import LONGEST
from roamcast.wire import attrs
from roamcast.wire.event import KEPT, LIFETIME, Event, is_urgent
from roamcast.wire.handles import TAG_BYTES
from roamcast.wire.origin import id_of, origin_of
from roamcast.wire.receipt import covers, read_receipt

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container, Iterable
    from typing import Any

    from roamcast.clock import Timer
    from roamcast.context import Context
    from roamcast.filters import Filter
    from roamcast.link.neighbours import Neighbour
    from roamcast.services.kept_store import Held, KeptStore
    from roamcast.services.publisher import Publisher
    from roamcast.services.subscriptions import Subscriptions

PACE = 40  # ms between events from the backlog, which leaves the air to live traffic
RETRY = 2500  # ms until an event is sent again; it doubles each time
_DOUBLINGS = 7
PRESENT = 30_000  # ms for which a receipt shows that its sender is there
_FLIGHT = 2  # frames' worth of events that may be waiting for their receipts
_PROBE = 10_000  # ms between probes
_PROBES = 4  # events in each


class Holder:
    def __init__(
        self,
        node: "Context",
        publisher: "Publisher",
        subscriptions: "Subscriptions",
        store: "KeptStore",
    ) -> None:
        self.node = node
        self.clock = node.clock
        self.publisher = publisher
        self.subscriptions = subscriptions
        self.store = store
        self.time = store.time
        self.probed = 0  # when the last probe left
        self.turn = 0  # the place in the store of its last event
        self.subscribed = (0, 0)  # the node's subscriptions, as we last saw them
        self.unoffered: "Iterable[Held]" = ()  # what they have yet to be offered
        self.restarted = -_PROBE  # when the backlog last started over
        self.known: "dict[bytes, tuple[Filter, int]]" = {}  # tag: interest, when it was last there
        self.audience: "dict[bytes, Filter]" = {}  # those that are there now
        self.doubted: dict[bytes, int] = {}  # tag: until when its receipts may be outdated
        self.jammed = False  # no event can make room, as of the latest tick
        self.backlog: "list[Held]" = []  # to be looked at in this round, the next one last
        self.unanswered: "list[tuple[Held, int]]" = []  # lately sent, and until when we wait
        self.silent: list[bytes] = []  # who let that time pass, and so doesn't hold up the others
        self.timer: "Timer | None" = None
        self.clock.every(1000, self._tick)

    def ready(self) -> bool:
        """Whether a kept event can leave. They take part of the window, and the rest stays free.

        Receipts set the pace of large ones, whose fragments would collide from hop to hop.
        """
        now = self.time.now()
        while self.unanswered and self.unanswered[0][1] <= now:
            receipts = self.unanswered.pop(0)[0].receipts
            self.silent = [tag for tag in self.audience if tag not in receipts]
        room = _FLIGHT * min([stack.link.room for stack in self.publisher.stacks])
        if sum([len(held.body) for held, _ in self.unanswered]) >= room:
            return False
        return len(self._under_way()) < self.node.limits.window // 2 and self.publisher.ready()

    def _under_way(self) -> list[Event]:
        events = [event for stack in self.publisher.stacks for event in stack.router.sending()]
        return [event for event in events if event.slots[KEPT]]

    def hand_over(self, held: "Held") -> None:
        """Gives a held event to this node's own subscribers, which send no receipts."""
        subscriptions = self.subscriptions
        wanting = subscriptions.offer(self._local(held), "local")
        if not subscriptions.storage.working:
            return
        for number in wanting:
            if number in subscriptions.paused:
                continue
            if id_of(held.name) != self.node.id:
                held.claimed = True
            elif number in subscriptions.names:  # a mere look at our own event doesn't free it
                held.stored = True
            self.jammed = False

    def _local(self, held: "Held") -> Event:
        return Event(held.name, self.clock.now, held.body, *self.store.slots(held))

    def release(self, held: "Held") -> None:
        self.store.remove(held)
        self.unanswered = [each for each in self.unanswered if each[0] is not held]
        while held in self.backlog:
            self.backlog.remove(held)

    def _drop(self, held: "Held", reason: str) -> None:
        if not held.taken() or self._owed(held):
            self.node.drop(reason, held.name)
        self.release(held)

    def _owed(self, held: "Held", but: "Container[bytes]" = ()) -> bool:
        """Whether a subscriber that is there lacks it."""
        values = attrs.decode(held.body)
        wanting = [tag for tag, wanted in self.audience.items() if filters.matches(wanted, values)]
        wanting += self._quietly_wanting(values)
        return any(tag not in held.receipts and tag not in but for tag in wanting)

    def _quietly_wanting(self, values: "dict[str, Any]") -> list[bytes]:
        routers = [stack.router for stack in self.publisher.stacks]
        return [tag for router in routers for tag in router.quietly_wanting(values)]

    def _receipt_bytes(self) -> int:
        """One event's share of the room for the tags of those who have it."""
        return self.node.limits.receipt_bytes // (TAG_BYTES * len(self.store.held)) * TAG_BYTES

    def _tick(self) -> None:
        now = self.time.now()
        self.jammed = False
        for held in self.store.held[:]:
            expired = held.options and self._local(held).life <= 0
            if expired or now - held.born > held.lifetime:
                self._drop(held, "expired" if expired else "unclaimed")
        for tag in sorted(tag for tag in self.doubted if self.doubted[tag] <= now):
            del self.doubted[tag]
            self.forget_receipts(tag)
        if not self.store.held:
            return
        if now - self.time.saved >= self.node.limits.checkpoint:
            self.time.checkpoint()
        self._offer_held()
        self._look_around(now)
        if not self.backlog:
            self.backlog = [held for held in self.store.held if held.due <= now]
            self.backlog.reverse()
            self._pump()

    def _offer_held(self) -> None:
        """To this node's own subscriptions, if those have changed."""
        subscriptions = self.subscriptions
        if self.subscribed != (subscriptions.number, subscriptions.edition):
            self.subscribed = (subscriptions.number, subscriptions.edition)
            self.unoffered = iter(self.store.held[:])
        for held in self.unoffered:
            if held.lifetime >= 0:
                self.hand_over(held)
            if len(subscriptions.deliveries) >= self.node.limits.window:
                break  # more could overflow a subscriber's queue before it can read any

    def _look_around(self, now: int) -> None:
        """Finds who is there. One who is new or back gets all that it lacks without delay."""
        audience = {}
        for stack in self.publisher.stacks:
            if not stack.router.informed():
                for tag, (interest, seen) in self.known.items():
                    if now - seen < PRESENT:
                        audience[tag] = interest
                if now - self.probed >= _PROBE and self.publisher.ready():
                    self._probe(now)
            for tag, interest in stack.router.interests().items():
                audience[tag] = interest
                self.meet(tag, interest)
        new_interests = [each for tag, each in audience.items() if self.audience.get(tag) != each]
        if new_interests:
            self._start_over(new_interests)
        self.audience = audience

    def meet(self, tag: bytes, interest: "Filter", ago: int = 0) -> None:
        known = self.known
        if tag not in known and len(known) >= self.node.limits.subscribers:
            del known[min(known, key=lambda each: (known[each][1], each))]
        known[tag] = (interest, self.time.now() - ago)

    def _start_over(self, interests: "list[Filter] | None" = None) -> None:
        """If it is for some `interests`, the events that those don't want go on backing off."""
        now = self.time.now()
        # A route that comes and goes must not start the whole backlog over every second.
        if self.restarted <= now:
            self.restarted = max(now, self.restarted + 2 * RETRY)
        for held in self.store.held:
            backing_off = held.tries and not self._is_idle(held)
            if backing_off and interests is not None and not _any_wants(interests, held):
                continue
            if len(held.receipts) <= self._receipt_bytes():  # or some would always seem to lack it
                held.due = min(held.due, max(self.restarted, held.born + RETRY))
                held.tries = 0

    def _is_idle(self, held: "Held") -> bool:
        """Whether it had nobody to go to, and so was made due in a day."""
        return held.due > self.time.now() + (RETRY << _DOUBLINGS)

    def on_filter(self, tag: bytes) -> None:
        """A node has other subscriptions than it had, and a new one may lack what that node has.

        The next receipt will say. One from before the change may still be on its way, so we ask
        again when it can't be.
        """
        if self.known.pop(tag, None) or any(tag in held.receipts for held in self.store.held):
            if tag in self.doubted or len(self.doubted) < self.node.limits.subscribers:
                self.doubted[tag] = self.time.now() + LIFETIME
            self.forget_receipts(tag)
        # No receipt can say whether a new plain subscription has had a last known value.
        interests = [stack.router.interest_of(tag) for stack in self.publisher.stacks]
        for held in self.store.held:
            if held.unsent or not held.latest:
                continue
            if _any_wants(interests, held):
                held.unsent = True
                self.backlog.insert(0, held)
                self.timer = self.timer or self.clock.after(PACE, self._pump)

    def forget_receipts(self, tag: bytes) -> None:
        for held in self.store.held:
            held.receipts = held.receipts.replace(tag, b"")
        self._start_over()

    def _probe(self, now: int) -> None:
        """Sends a few events in turn, for a router may take each only to those that it matches."""
        self.probed = now
        for _ in self.store.held[:_PROBES]:
            self.turn = (self.turn - 1) % len(self.store.held)
            self._send(self.store.held[self.turn])

    def _pump(self) -> None:
        cancel(self.timer)
        self.timer = None
        if self.backlog and self.ready():
            under_way = [event.name for event in self._under_way()]
            for _ in range(min(len(self.backlog), 16)):
                if self._attend(self.backlog.pop(), under_way):
                    break
        if self.backlog:
            self.timer = self.clock.after(PACE, self._pump)

    def _attend(self, held: "Held", under_way: list[bytes]) -> bool:
        """Sends an event of the backlog if there is reason to, and says whether it did."""
        now = self.time.now()
        if held.name in under_way:
            held.due = now + RETRY
        elif now - held.born <= held.lifetime and (held.unsent or self._owed(held)):
            held.due = now + (RETRY << min(held.tries, _DOUBLINGS))
            held.tries += 1
            self._send(held)
            return True
        else:
            held.due = now + LONGEST  # never, unless the backlog starts over
        return False

    def _send(self, held: "Held", urgent: bool = False) -> None:
        if held.unsent:
            held.unsent = False
        else:
            self.node.journal.count("resent")
        kept, earlier, options = self.store.slots(held)
        if is_urgent(options) and not urgent:
            options = self.publisher.demote(options)
        event = self.publisher.new_event(held.body, kept, earlier, options)
        self.publisher.send(event)
        left = any(each.key == event.key for each in self._under_way())
        if left and len(self.unanswered) < self.node.limits.window:
            self.unanswered.append((held, self.time.now() + RETRY))

    def on_receipt(self, payload: bytes, _: "Neighbour") -> None:
        tag, origin, top, missing, interest = read_receipt(payload)
        limits = self.node.limits
        self.meet(tag, read_interest(interest, limits.interest_bytes)[1])
        had = []
        outdated = False
        for held in self.store.held:
            if origin_of(held.name) == origin:
                if covers(top, missing, held.name):
                    had.append(held)
                elif tag in held.receipts:
                    outdated = True
        if outdated:  # it has a new subscription, which will lack other origins' events as well
            self.forget_receipts(tag)
        for held in had:
            self.receipted(held, tag)
        self.unanswered = [
            (held, until)
            for held, until in self.unanswered
            if tag not in held.receipts or self._owed(held, self.silent)
        ]

    def receipted(self, held: "Held", tag: bytes) -> None:
        held.claimed = True
        self.jammed = False
        if tag not in held.receipts:
            held.receipts = tag + held.receipts[: self._receipt_bytes()]
            self.silent = [each for each in self.silent if each != tag]


def _any_wants(interests: "Iterable[Filter | None]", held: "Held") -> bool:
    values = attrs.decode(held.body)
    return any(wanted and filters.matches(wanted, values) for wanted in interests)
