"""Kept events: the publisher holds each for its lifetime, and sends it to whoever lacks it.

This works over any router. Every attempt travels as an ordinary event that records its path, and a
subscriber answers along that path with a receipt: its interest, and its whole ledger entry for the
publisher, so that one receipt makes up for all those lost before it. Where the router can't say who
subscribes, held events are sent now and then as a probe, and the receipts say.

Times here are *running time*, which is saved, and stands still while the node is off. So an event
doesn't expire meanwhile. The time off is counted apart, and added to the age that subscribers see.
"""

import struct

from roamcast import filters, receipts
from roamcast.clock import cancel
from roamcast.errors import Busy, Malformed, Refused
from roamcast.node import SAVED_EVENT, SAVED_OFF, SAVED_TIME
from roamcast.wire import attrs, cbor
from roamcast.wire.event import KEPT, KEPT_LAYOUT, LIFETIME, SPAN, Event, earlier_slot, successor
from roamcast.wire.interest import read_interest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from roamcast.clock import Timer
    from roamcast.filters import Filter
    from roamcast.link.neighbours import Neighbour
    from roamcast.node import Node

LONGEST = 86_400_000  # ms

_PACE = 40  # ms between events from the backlog, which leaves the air to live traffic
_BYTES_PER_MS = 32  # at which large events can be expected to leave
_FLIGHT = 2  # frames' worth of events that may be waiting for their receipts
_RETRY = 2500  # ms until an event is sent again; it doubles each time
_PROBE = 10_000  # ms between probes
_PROBES = 4  # events in each
_PRESENT = 30_000  # ms for which a receipt shows that its sender is there


class _Held:
    # Most events never set these, and a board pays for each attribute that one has of its own.
    claimed = False  # whether it has reached a subscriber beyond its publisher
    stored = False  # whether a named subscription on this node has it
    unsent = False

    def __init__(
        self, name: bytes, born: int, lifetime: int, body: bytes, off: int = 0, gaps: int = 0
    ) -> None:
        self.name = name
        self.born = born
        self.lifetime = lifetime
        self.body = body
        self.off = off  # as `Keep` had these when the event happened
        self.gaps = gaps
        self.receipts = b""  # the tags of those who have it
        self.due = 0  # when to send it again, if somebody lacks it
        self.tries = 0


class Keep:
    def __init__(self, node: "Node") -> None:
        self.node = node
        self.clock = node.clock
        self.origin = node.new_origin()
        self.number = 0
        self.held: list[_Held] = []  # oldest first
        self.size = 0
        self.offset = -self.clock.now  # from the node's clock to running time
        self.off = 0  # ms for which the node is known to have been off, in all
        self.gaps = 0  # how often it has been off for an unknown time
        self.saved_off = b""
        self.saved = self.probed = self.turn = 0
        self.subscribed = (0, 0)  # the node's subscriptions, as we last saw them
        self.unoffered: "Iterable[_Held]" = ()  # what they have yet to be offered
        self.restarted = -_PROBE  # when the backlog last started over
        self.known: "dict[bytes, tuple[Filter, int]]" = {}  # tag: interest, when it was last there
        self.audience: "dict[bytes, Filter]" = {}  # those that are there now
        self.doubted: dict[bytes, int] = {}  # tag: until when its receipts may be outdated
        self.jammed = False  # no event can make room, as of the latest tick
        self.backlog: list[_Held] = []  # to be looked at in this round, the next one last
        self.unanswered: list[tuple[_Held, int]] = []  # lately sent, and until when we wait
        self.timer: "Timer | None" = None
        self.clock.every(1000, self._tick)

    def _now(self) -> int:
        return self.clock.now + self.offset

    def add(self, body: bytes, lifetime: int, age: int) -> Event:
        """Holds a new event, and gives it as this node's own subscribers see it.

        Raises `Busy` if there is no room, or if the event would expire in the backlog.
        """
        if not 0 < lifetime <= LONGEST:
            raise Refused("an event can be kept for up to a day (86400 seconds)")
        wait = 2 * _RETRY + _PACE * len(self.held) + self.size // _BYTES_PER_MS
        if lifetime <= wait and not self.ready():
            raise Busy("the send queue is full")
        if self.number == SPAN:
            self.origin = successor(self.origin)
            self.number = 0
        name = self.origin + struct.pack(">H", self.number)
        held = self._hold(_Held(name, self._now(), lifetime, body, self.off - age, self.gaps))
        self.number += 1
        return self._local(held)

    def set_out(self) -> None:
        """Offers the newest event here, and sends it now or from the backlog."""
        held = self.held[-1]
        self._hand_over(held)
        held.unsent = True
        if self.ready():
            self._send(held)
        else:
            self.backlog.insert(0, held)
            self.timer = self.timer or self.clock.after(_PACE, self._pump)

    def adopt(self, name: bytes, age: int, lifetime: int, body: bytes) -> None:
        """Holds a leaf's event as if it were our own. Raises `Busy` if there is no room."""
        if not any(held.name == name for held in self.held):
            held = _Held(name, self._now() - age, lifetime, body, self.off, self.gaps)
            self._hand_over(self._hold(held))

    def ready(self) -> bool:
        """Whether a kept event can leave. They take part of the window, and the rest stays free.

        Receipts set the pace of large ones, whose fragments would collide from hop to hop.
        """
        node = self.node
        now = self._now()
        self.unanswered = [each for each in self.unanswered if now < each[1]]
        room = _FLIGHT * min([stack.link.room for stack in node.stacks])
        if sum([len(held.body) for held, _ in self.unanswered]) >= room:
            return False
        return len(self._under_way()) < node.limits.window // 2 and node.ready()

    def _under_way(self) -> list[Event]:
        events = [event for stack in self.node.stacks for event in stack.router.sending()]
        return [event for event in events if event.slots[KEPT]]

    def _hold(self, held: _Held) -> _Held:
        limits = self.node.limits
        while len(self.held) >= limits.kept or self.size + len(held.body) > limits.kept_bytes:
            self._make_room()
        held.due = self._now() + _RETRY
        self.held.append(held)
        self.size += len(held.body)
        record = [held.born, held.lifetime, held.body, held.off, held.gaps]
        self.node.saves[SAVED_EVENT + held.name] = cbor.encode(record)
        self._checkpoint()
        return held

    def _make_room(self) -> None:
        """An event gives way only if somebody has it, and all others have had a fair chance."""
        for held in () if self.jammed else self.held:
            if held.claimed:
                owed = self._owed(held)
                if owed and held.tries <= 3:
                    continue
                if owed:
                    self.node.drop("kept_full", held.name)
            elif not held.stored or self._awaited(held):
                continue
            self._release(held)
            return
        self.jammed = True
        raise Busy("%d kept events wait for a subscriber" % len(self.held))

    def _hand_over(self, held: _Held) -> None:
        """Gives a held event to this node's own subscribers, which send no receipts."""
        subscriptions = self.node.subscriptions
        wanting = subscriptions.offer(self._local(held), "local")
        for number in wanting if self.node.storing else ():
            if number in subscriptions.paused:
                continue
            if held.name[:4] != self.node.origin[:4]:
                held.claimed = True
            elif number in subscriptions.names:  # a mere look at our own event doesn't free it
                held.stored = True
            self.jammed = False

    def restore(self, key: bytes, value: bytes) -> None:
        saved = cbor.decode(value)
        if key == SAVED_OFF:
            self.off, self.gaps = _integers(saved)
            return
        born = saved if key == SAVED_TIME else saved[0]
        if type(born) is not int or born < -LONGEST:  # a leaf's event may be older than the node
            raise Malformed("bad time")
        if key != SAVED_TIME:
            lifetime, body = saved[1:3]
            if (len(key), type(lifetime), type(body)) != (15, int, bytes) or lifetime > LONGEST:
                raise Malformed("bad kept event")
            attrs.decode(body)
            self.held.append(_Held(key[1:], born, lifetime, body, *_integers(saved[3:])))
            self.size += len(body)
        self.offset = max(self.offset, born - self.clock.now)

    def restored(self, off: int, bound: bool) -> None:
        self.held.sort(key=lambda held: (held.born, held.name))
        self.off += off
        self.gaps += bound

    def _checkpoint(self) -> None:
        if self.gaps or self.off:
            saved = cbor.encode([self.off, self.gaps])
            if saved != self.saved_off:
                self.saved_off = self.node.saves[SAVED_OFF] = saved
        self.saved = self._now()
        self.node.saves[SAVED_TIME] = cbor.encode(self.saved)

    def _slots(self, held: _Held) -> tuple[bytes, bytes]:
        kept = struct.pack(KEPT_LAYOUT, held.name, self._now() - held.born, held.lifetime)
        return kept, earlier_slot(max(self.off - held.off, 0), self.gaps != held.gaps)

    def _local(self, held: _Held) -> Event:
        return Event(held.name, self.clock.now, held.body, *self._slots(held))

    def _release(self, held: _Held) -> None:
        self.held.remove(held)
        self.size -= len(held.body)
        self.node.saves[SAVED_EVENT + held.name] = None
        held.lifetime = -1  # it may still be in the backlog

    def _owed(self, held: _Held) -> bool:
        """Whether a subscriber that is there lacks it."""
        audience = self.audience
        return _wanted(held, [audience[tag] for tag in audience if tag not in held.receipts])

    def _awaited(self, held: _Held) -> bool:
        """Whether a subscriber wants it that was there lately, and so may be back in time."""
        since = self._now() - held.lifetime
        return _wanted(held, [interest for interest, seen in self.known.values() if seen > since])

    def _tick(self) -> None:
        now = self._now()
        self.jammed = False
        for held in [held for held in self.held if now - held.born > held.lifetime]:
            if not (held.claimed or held.stored) or self._owed(held):
                self.node.drop("unclaimed", held.name)
            self._release(held)
        for tag in sorted(tag for tag in self.doubted if self.doubted[tag] <= now):
            del self.doubted[tag]
            self._forget_receipts(tag)
        if not self.held:
            return
        if now - self.saved >= self.node.limits.checkpoint:
            self._checkpoint()
        subscriptions = self.node.subscriptions
        if self.subscribed != (subscriptions.number, subscriptions.edition):
            self.subscribed = (subscriptions.number, subscriptions.edition)
            self.unoffered = iter(self.held[:])
        for held in self.unoffered:
            if held.lifetime >= 0:
                self._hand_over(held)
            if len(self.node.deliveries) >= self.node.limits.window:
                break  # more could overflow a subscriber's queue before it can read any
        self._look_around(now)
        if not self.backlog:
            self.backlog = [held for held in self.held if held.due <= now]
            self.backlog.reverse()
            self._pump()

    def _look_around(self, now: int) -> None:
        """Finds who is there. One who is new or back gets all that it lacks without delay."""
        audience = {}
        for stack in self.node.stacks:
            if not stack.router.informed():
                for tag, (interest, seen) in self.known.items():
                    if now - seen < _PRESENT:
                        audience[tag] = interest
                if now - self.probed >= _PROBE and self.node.ready():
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
        known[tag] = (interest, self._now())

    def _start_over(self) -> None:
        now = self._now()
        # A route that comes and goes must not start the whole backlog over every second.
        if self.restarted <= now:
            self.restarted = max(now, self.restarted + 2 * _RETRY)
        for held in self.held:
            held.due = min(held.due, max(self.restarted, held.born + _RETRY))
            held.tries = 0

    def on_new_filter(self, tag: bytes) -> None:
        """A node has other subscriptions than it had, and a new one may lack what that node has.

        The next receipt will say. One from before the change may still be on its way, so we ask
        again when it can't be.
        """
        if self.known.pop(tag, None):
            if tag in self.doubted or len(self.doubted) < self.node.limits.subscribers:
                self.doubted[tag] = self._now() + LIFETIME
            self._forget_receipts(tag)

    def _forget_receipts(self, tag: bytes) -> None:
        for held in self.held:
            held.receipts = held.receipts.replace(tag, b"")
        self._start_over()

    def _probe(self, now: int) -> None:
        """Sends a few events in turn, for a router may take each only to those that it matches."""
        self.probed = now
        for _ in self.held[:_PROBES]:
            self.turn = (self.turn - 1) % len(self.held)
            self._send(self.held[self.turn])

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

    def _attend(self, held: _Held, under_way: list[bytes]) -> bool:
        """Sends an event of the backlog if there is reason to, and says whether it did."""
        now = self._now()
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

    def _send(self, held: _Held) -> None:
        if held.unsent:
            held.unsent = False
        else:
            self.node.journal.count("resent")
        event = self.node.new_event(held.body, *self._slots(held))
        self.node.spread(event, None)
        if event in self._under_way() and len(self.unanswered) < self.node.limits.window:
            self.unanswered.append((held, self._now() + _RETRY))

    def on_receipt(self, payload: bytes, _: "Neighbour") -> None:
        if len(payload) < 20:
            raise Malformed("receipt cut short")
        tag, origin, top, size = struct.unpack_from(receipts.LAYOUT, payload)
        missing = int.from_bytes(payload[19 : 19 + size], "big")
        limits = self.node.limits
        self._meet(tag, read_interest(payload[19 + size :], limits.interest_bytes)[1])
        had = []
        outdated = False
        for held in self.held:
            if held.name[:12] == origin:
                behind = top - (held.name[12] << 8 | held.name[13])
                if behind >= 0 and not missing >> behind & 1:
                    had.append(held)
                elif tag in held.receipts:
                    outdated = True
        if outdated:  # it has a new subscription, which will lack other origins' events as well
            self._forget_receipts(tag)
        for held in had:
            held.claimed = True
            if tag not in held.receipts:
                held.receipts = tag + held.receipts[: 4 * limits.subscribers]
        self.unanswered = [
            each for each in self.unanswered if tag not in each[0].receipts or self._owed(each[0])
        ]
        self.jammed = False


def _wanted(held: _Held, interests: "list[Filter]") -> bool:
    values = attrs.decode(held.body) if interests else {}
    return any(filters.matches(interest, values) for interest in interests)


def _integers(values: "list[int]") -> "list[int]":
    if not all(type(value) is int for value in values):
        raise Malformed("bad time off")
    return values
