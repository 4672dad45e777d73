"""Kept events: the publisher holds each for its lifetime, and sends it to whoever lacks it.

This works over any router. Every attempt travels as an ordinary event that records its path, and a
subscriber answers along that path with a receipt: its interest, and its whole ledger entry for the
publisher, so that one receipt makes up for all those lost before it. Where the router can't say who
subscribes, held events are sent now and then as a probe, and the receipts say.

Times here are the store's running time.
"""

from roamcast import filters
from roamcast.clock import cancel
from roamcast.errors import Busy, Refused
from roamcast.filters.interest import read_interest
from roamcast.services.kept_store import LONGEST, KeptStore
from roamcast.wire import attrs
from roamcast.wire.event import KEPT, LIFETIME, SPAN, Event, is_urgent, kept_slot
from roamcast.wire.origin import draw_origin, id_of, make_key, number_of, origin_of, successor
from roamcast.wire.receipt import read_receipt

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container, Iterable
    from typing import Any

    from roamcast.clock import Timer
    from roamcast.context import Context
    from roamcast.filters import Filter
    from roamcast.link.neighbours import Neighbour
    from roamcast.services.kept_store import Held
    from roamcast.services.publisher import Publisher
    from roamcast.services.subscriptions import Subscriptions

_PACE = 40  # ms between events from the backlog, which leaves the air to live traffic
_BYTES_PER_MS = 32  # at which large events can be expected to leave
_FLIGHT = 2  # frames' worth of events that may be waiting for their receipts
_RETRY = 2500  # ms until an event is sent again; it doubles each time
_PROBE = 10_000  # ms between probes
_PROBES = 4  # events in each
_PRESENT = 30_000  # ms for which a receipt shows that its sender is there


class KeptEvents:
    def __init__(
        self, node: "Context", publisher: "Publisher", subscriptions: "Subscriptions"
    ) -> None:
        self.node = node
        self.clock = node.clock
        self.publisher = publisher
        self.subscriptions = subscriptions
        self.store = KeptStore(node)
        self.origin = draw_origin(node.id, self.clock.random)
        self.number = 0
        self.probed = self.turn = 0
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

    def add(self, body: bytes, lifetime: int, age: int, options: bytes) -> Event:
        """Holds a new event, and gives it as this node's own subscribers see it.

        Raises `Busy` if there is no room, or if the event would expire in the backlog.
        """
        if not 0 < lifetime <= LONGEST:
            raise Refused("an event can be kept for up to a day (86400 seconds)")
        wait = 2 * _RETRY + _PACE * len(self.store.held) + self.store.size // _BYTES_PER_MS
        event = Event(make_key(self.origin, 0), 0, body, b"", b"", options)
        lifetime = min(lifetime, event.expires or lifetime)
        if lifetime <= wait and not (
            self._may_leave() or (event.urgent and self.publisher.has_urgency())
        ):
            raise Busy("the send queue is full")
        replaced = self._replaced_by(event)
        while not self.store.fits(body, replaced):  # if that fails, the old value must stay
            self._make_room()
        self.replace(event)
        if self.number == SPAN:
            self.origin = successor(self.origin)
            self.number = 0
        held = self._hold(make_key(self.origin, self.number), 0, lifetime, body, age, options)
        self.number += 1
        return self._local(held)

    def replace(self, event: Event) -> None:
        """Gives up the value that a new `latest` event of this node replaces."""
        for held in self._replaced_by(event):
            if not (held.claimed or held.stored) or self._owed(held):
                self.node.drop("superseded", held.name)
            self._release(held)

    def _replaced_by(self, event: Event) -> "list[Held]":
        held = self.store.held if event.latest else ()
        return [each for each in held if each.latest == event.latest]

    def _may_leave(self) -> bool:
        """Whether a new event can leave now, which it can't ahead of one that has yet to."""
        return self.ready() and not any(held.unsent for held in self.backlog)

    def send_newest(self) -> None:
        """Offers the newest event here, and sends it now or from the backlog."""
        held = self.store.held[-1]
        self._offer_held()  # the older ones first
        self._hand_over(held)
        at_once = self._may_leave()
        held.unsent = True
        urgent = is_urgent(held.options) and self.publisher.spend_urgency(len(held.body))
        if urgent or at_once:
            self._send(held, urgent)
        else:
            self.backlog.insert(0, held)
            self.timer = self.timer or self.clock.after(_PACE, self._pump)

    def adopt(self, name: bytes, age: int, lifetime: int, body: bytes) -> bool:
        """Holds a leaf's event as if it were our own, if there is room. It is passed on anyway."""
        taken = True
        try:
            if not any(held.name == name for held in self.store.held):
                self._hand_over(self._hold(name, age, lifetime, body))
        except Busy:  # the leaf holds on to it, but a subscriber that is there needn't wait
            taken = False
        event = self.publisher.new_event(body, kept_slot(name, age, lifetime))
        self.subscriptions.offer(event, "local")
        if self.ready():
            self.publisher.send(event)
        return taken

    def ready(self) -> bool:
        """Whether a kept event can leave. They take part of the window, and the rest stays free.

        Receipts set the pace of large ones, whose fragments would collide from hop to hop.
        """
        now = self.store.now()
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

    def _hold(
        self,
        name: bytes,
        age: int,
        lifetime: int,
        body: bytes,
        earlier: int = 0,
        options: bytes = b"",
    ) -> "Held":
        while not self.store.fits(body):
            self._make_room()
        held = self.store.add(name, age, lifetime, body, earlier, options)
        held.due = self.store.now() + _RETRY
        return held

    def _make_room(self) -> None:
        """An event gives way only if somebody has it, and all others have had a fair chance."""
        for held in () if self.jammed else self.store.held:
            if held.latest:  # it is for those who subscribe later
                continue
            if held.claimed:
                if held.tries <= 3 and self._awaited(held, _PRESENT):
                    continue
            elif not held.stored or self._awaited(held, held.lifetime):
                continue
            if self._awaited(held, held.lifetime):
                self.node.drop("kept_full", held.name)
            self._release(held)
            return
        self.jammed = True
        raise Busy("%d kept events wait for a subscriber" % len(self.store.held))

    def _hand_over(self, held: "Held") -> None:
        """Gives a held event to this node's own subscribers, which send no receipts."""
        subscriptions = self.subscriptions
        wanting = subscriptions.offer(self._local(held), "local")
        for number in wanting if subscriptions.storage.working else ():
            if number in subscriptions.paused:
                continue
            if id_of(held.name) != self.node.id:
                held.claimed = True
            elif number in subscriptions.names:  # a mere look at our own event doesn't free it
                held.stored = True
            self.jammed = False

    def _local(self, held: "Held") -> Event:
        return Event(held.name, self.clock.now, held.body, *self.store.slots(held))

    def _release(self, held: "Held") -> None:
        self.store.remove(held)
        self.unanswered = [each for each in self.unanswered if each[0] is not held]
        while held in self.backlog:
            self.backlog.remove(held)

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
        """For one event's tags."""
        return self.node.limits.receipt_bytes // (4 * len(self.store.held)) * 4

    def _awaited(self, held: "Held", within: int) -> bool:
        """Whether a subscriber lacks it that was there within some ms, and so may be back."""
        since = self.store.now() - within
        known = self.known
        lacking = [tag for tag in known if tag not in held.receipts and known[tag][1] > since]
        values = attrs.decode(held.body)
        return any(filters.matches(known[tag][0], values) for tag in lacking) or any(
            tag not in held.receipts for tag in self._quietly_wanting(values)
        )

    def _tick(self) -> None:
        now = self.store.now()
        self.jammed = False
        for held in self.store.held[:]:
            expired = held.options and self._local(held).life <= 0
            if not expired and now - held.born <= held.lifetime:
                continue
            if not (held.claimed or held.stored) or self._owed(held):
                self.node.drop("expired" if expired else "unclaimed", held.name)
            self._release(held)
        for tag in sorted(tag for tag in self.doubted if self.doubted[tag] <= now):
            del self.doubted[tag]
            self._forget_receipts(tag)
        if not self.store.held:
            return
        if now - self.store.saved >= self.node.limits.checkpoint:
            self.store.checkpoint()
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
                self._hand_over(held)
            if len(subscriptions.deliveries) >= self.node.limits.window:
                break  # more could overflow a subscriber's queue before it can read any

    def _look_around(self, now: int) -> None:
        """Finds who is there. One who is new or back gets all that it lacks without delay."""
        audience = {}
        for stack in self.publisher.stacks:
            if not stack.router.informed():
                for tag, (interest, seen) in self.known.items():
                    if now - seen < _PRESENT:
                        audience[tag] = interest
                if now - self.probed >= _PROBE and self.publisher.ready():
                    self._probe(now)
            for tag, interest in stack.router.interests().items():
                audience[tag] = interest
                self._meet(tag, interest)
        if any(self.audience.get(tag) != audience[tag] for tag in audience):
            self._start_over()
        self.audience = audience

    def _meet(self, tag: bytes, interest: "Filter") -> None:
        known = self.known
        if tag not in known and len(known) >= self.node.limits.subscribers:
            del known[min(known, key=lambda each: (known[each][1], each))]
        known[tag] = (interest, self.store.now())

    def _start_over(self) -> None:
        now = self.store.now()
        # A route that comes and goes must not start the whole backlog over every second.
        if self.restarted <= now:
            self.restarted = max(now, self.restarted + 2 * _RETRY)
        for held in self.store.held:
            if len(held.receipts) <= self._receipt_bytes():  # or some would always seem to lack it
                held.due = min(held.due, max(self.restarted, held.born + _RETRY))
                held.tries = 0

    def on_filter(self, tag: bytes) -> None:
        """A node has other subscriptions than it had, and a new one may lack what that node has.

        The next receipt will say. One from before the change may still be on its way, so we ask
        again when it can't be.
        """
        if self.known.pop(tag, None) or any(tag in held.receipts for held in self.store.held):
            if tag in self.doubted or len(self.doubted) < self.node.limits.subscribers:
                self.doubted[tag] = self.store.now() + LIFETIME
            self._forget_receipts(tag)
        # No receipt can say whether a new plain subscription has had a last known value.
        interests = [stack.router.interest_of(tag) for stack in self.publisher.stacks]
        for held in self.store.held:
            values = attrs.decode(held.body) if held.latest and not held.unsent else None
            if values is not None and any(f and filters.matches(f, values) for f in interests):
                held.unsent = True
                self.backlog.insert(0, held)
                self.timer = self.timer or self.clock.after(_PACE, self._pump)

    def _forget_receipts(self, tag: bytes) -> None:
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
            self.timer = self.clock.after(_PACE, self._pump)

    def _attend(self, held: "Held", under_way: list[bytes]) -> bool:
        """Sends an event of the backlog if there is reason to, and says whether it did."""
        now = self.store.now()
        if held.name in under_way:
            held.due = now + _RETRY
        elif now - held.born <= held.lifetime and (held.unsent or self._owed(held)):
            held.due = now + (_RETRY << min(held.tries, 7))
            held.tries += 1
            self._send(held)
            return True
        else:
            held.due = now + LONGEST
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
            self.unanswered.append((held, self.store.now() + _RETRY))

    def on_receipt(self, payload: bytes, _: "Neighbour") -> None:
        tag, origin, top, missing, interest = read_receipt(payload)
        limits = self.node.limits
        self._meet(tag, read_interest(interest, limits.interest_bytes)[1])
        had = []
        outdated = False
        for held in self.store.held:
            if origin_of(held.name) == origin:
                behind = top - number_of(held.name)
                if behind >= 0 and not missing >> behind & 1:
                    had.append(held)
                elif tag in held.receipts:
                    outdated = True
        if outdated:  # it has a new subscription, which will lack other origins' events as well
            self._forget_receipts(tag)
        for held in had:
            held.claimed = True
            if tag not in held.receipts:
                held.receipts = tag + held.receipts[: self._receipt_bytes()]
                self.silent = [each for each in self.silent if each != tag]
        self.unanswered = [
            (held, until)
            for held, until in self.unanswered
            if tag not in held.receipts or self._owed(held, self.silent)
        ]
        self.jammed = False
