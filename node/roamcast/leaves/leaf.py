"""One wake of a leaf. Like `Node` it does no I/O, and a host drives it:

    leaf = Leaf(id, mtu, random, now, ciphers, settings, rtc_memory)
    leaf.publish(attrs, now)            for each reading
    while leaf.due is not None:
        leaf.transmit(now)              at `due`
        leaf.receive(frame, now)        until then

Before it sends a frame, and before it hands on `deliveries` and sleeps, the host puts
`leaf.memory.encode(now)` into RTC memory and stores `settings.saves`. A wake that is cut short
anywhere then loses no reading that was sent, and never uses a name twice.

Each wake seals its frames under a boot and a counter drawn afresh, so no nonce depends on memory.
"""

from roamcast.clock import Clock
from roamcast.errors import Malformed, Refused
from roamcast.leaves.memory import ENVELOPE, Memory
from roamcast.services.notices import TOPICS
from roamcast.services.settings import REPLY_MS
from roamcast.services.subscriptions import Delivery
from roamcast.wire import attrs, cbor, shapes
from roamcast.wire.event import SPAN, compare
from roamcast.wire.frame import OVERHEAD, pack, seal, split, unseal
from roamcast.wire.kinds import LEAF, PARENT
from roamcast.wire.leaves import (
    ANSWER,
    CURSOR_BYTES,
    FILTER_BYTES,
    ORDER_KEY,
    TICKET_BYTES,
    read_order_key,
)
from roamcast.wire.origin import (
    KEY_BYTES,
    boot_of,
    draw_origin,
    make_key,
    number_of,
    origin_of,
    sender_of,
    successor,
    text,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from roamcast.clock import Random
    from roamcast.services.settings import Settings
    from roamcast.wire.event import Rank
    from roamcast.wire.frame import Cipher

INTERVALS = (1, 21_600)  # seconds. The longest leaves four wakes within an order's lifetime
_LIFETIME = 86_400_000  # ms, of a reading
_MTU = 250  # ESP-NOW's: a longer call could get an answer that needs fragments
_HEADER = 45  # bytes of a call beside its filter and readings, at most
_LOYAL = 3  # unanswered calls to the parent, before anybody may answer
_TRIES = 7  # unanswered calls in a row that end a wake
_CALLS = 48  # in a wake, whatever happens
_WAIT = 40  # ms for the first answer; each further wait is half of this longer
_LONGEST_PAUSE = 1_800_000  # ms between searches for a parent


class Collected(Delivery):
    """An event from the leaf's mailbox."""

    asks = False
    rank: "Rank"

    def reply(self, values: "dict[str, Any]") -> None:
        raise Refused("a leaf gets no requests, so it can't reply: return a reading from read()")


class Leaf:
    def __init__(
        self,
        node_id: int,
        mtu: int,
        random: "Random",
        now: int,
        ciphers: "Sequence[Cipher]",
        settings: "Settings",
        memory: bytes = b"",
        filter: str = "",
    ) -> None:
        """`now` goes on through sleep. `settings` has `interval`, in seconds."""
        self.id = node_id
        self.clock = Clock(now, random)
        self.ciphers = ciphers
        self.settings = settings
        self.wish = filter.encode()
        if len(self.wish) > FILTER_BYTES:
            raise Refused("a leaf's filter has at most %d bytes" % FILTER_BYTES)
        self.room = min(mtu, _MTU) - OVERHEAD - 3 - _HEADER - len(self.wish)  # for readings
        self.memory = Memory(node_id, memory, now)
        self.memory.expire(now)
        self.deliveries: list[Collected] = []
        self.parcels: list[tuple[bytes, bytes]] = []  # the names and bodies of an update's items
        self.due: int | None = now  # None: time to sleep
        # Between searches it makes one call, in case a parent is passing by.
        self.glancing = now < self.memory.retry

        self.origin = b""
        self.counter = 0
        self.unanswered = 0  # the counter of the first call since the last answer
        self.calls = 0
        self.served = False  # whether a parent has taken a call in this wake
        self.searching = self.searched = False  # for a parent with more room

    def publish(self, values: "dict[str, Any]", now: int) -> str:
        """Returns the reading's id. It gains `interval`, by which a gateway judges silence."""
        values = dict(values)
        values.setdefault("interval", self.settings.values["interval"])
        return self._add(values, now, _LIFETIME)

    def report(self, values: "dict[str, Any]") -> None:
        """Publishes one of Roamcast's own events, which is of no use for long."""
        self._add(values, self.clock.now, REPLY_MS)

    def largest(self) -> int:
        """The bytes that an event's attributes may take."""
        return self.room - ENVELOPE

    def call_again(self, now: int) -> None:
        """Once the wake seemed over, if a parent has served it."""
        self.clock.now = now
        if self.served:
            self.calls, self.unanswered, self.searching, self.due = 0, self.counter, False, now

    def transmit(self, now: int) -> bytes | None:
        """The next call, or None if the wake is over."""
        misses = self.counter - self.unanswered
        tries = 1 if self.glancing else _LOYAL if self.searching else _TRIES
        if misses >= tries or self.calls >= _CALLS:
            self._finish(now)
            return None
        if not self.origin:
            self.origin = draw_origin(self.id, self.clock.random)
            self.counter = self.unanswered = self.clock.between(0, 0xFFFFFF)
        memory = self.memory
        ticket = b"" if self.searching else memory.ticket
        anybody = misses >= _LOYAL or not ticket or self.glancing
        call = [ticket, anybody, self.settings.values["interval"]]
        call += [memory.drops, memory.got, self.wish, self._offer(now) if ticket else []]
        body = pack([(LEAF, cbor.encode(call))])
        self.counter += 1
        self.calls += 1
        self.due = now + _WAIT + _WAIT // 2 * misses + self.clock.between(0, 10)
        return seal(0, 0, self.origin, self.counter - 1, body, self.ciphers)

    def receive(self, frame: bytes, now: int) -> bool:
        """Says whether the frame held an answer that it took."""
        try:
            for kind, payload in split(unseal(frame, self.ciphers)[4]):
                if kind == PARENT and self.due is not None:
                    boot, counter, ticket, full, outcome = shapes.read(payload, ANSWER)
                    if boot == boot_of(self.origin) and self.unanswered <= counter < self.counter:
                        return self._on_answer(ticket, full, outcome, now)
        except Malformed:
            pass  # another network's, most likely
        return False

    def _on_answer(self, ticket: bytes, full: bool, outcome: "list[Any]", now: int) -> bool:
        memory = self.memory
        if len(ticket) > TICKET_BYTES:  # it would fit neither a call nor the memory
            return False
        if sender_of(ticket) != sender_of(memory.ticket):
            if full and self.searching:
                return False
            memory.joined = now
        elif self.searching:
            return False
        memory.ticket = ticket
        self.unanswered = self.counter
        self.searching = self.glancing = False
        self.due = now
        if outcome:  # or else the answer only brought a ticket
            self._on_served(outcome[0][0], outcome[0][1], full, now)
        return True

    def _on_served(self, taken: list[int], items: "list[Any]", full: bool, now: int) -> None:
        self.served = True
        memory = self.memory
        memory.readings = [r for r in memory.readings if number_of(r[0]) not in taken]
        for name, age, body in items:
            self._collect(name, age, body, now)
        # After an item it calls again, which confirms that one and fetches the next.
        if not (items or (taken and memory.readings)):
            if memory.readings and full and not self.searched:
                self.searching = self.searched = True
            else:
                self._finish(now)

    def _offer(self, now: int) -> "list[Any]":
        """The newest readings that fit a frame: after an outage, the present matters most."""
        offer = []
        room = self.room
        for name, born, lifetime, body in reversed(self.memory.readings):
            if len(body) + ENVELOPE <= room:
                room -= len(body) + ENVELOPE
                offer.append([name, min(now - born, lifetime), lifetime, body])
        return offer

    def _collect(self, name: bytes, age: int, body: bytes, now: int) -> None:
        memory = self.memory
        if name == memory.got:
            return
        memory.got = name[:KEY_BYTES]  # no more fits a call or the memory
        if len(name) in (ORDER_KEY, CURSOR_BYTES) and name[0] >= TOPICS:
            self.parcels.append((name, body))
        elif len(name) == ORDER_KEY:
            topic, serial = read_order_key(name)
            reply = self.settings.obey(topic, serial, cbor.decode(body))
            if reply:
                self._reply(reply, now)
        elif len(name) == KEY_BYTES and now - age >= memory.joined:  # or it may have had it before
            event = Collected(1, name, age, attrs.decode(body))
            event.rank = (name, b"", now - age)
            before = [each.rank for each in self.deliveries if each.source == event.source]
            event.late = any(compare(event.rank, rank) < 0 for rank in before)
            self.deliveries.append(event)

    def _reply(self, reply: "dict[str, Any]", now: int) -> None:
        """A reason is cut to what a call has room for."""
        while len(cbor.encode(reply)) + ENVELOPE > self.room and reply.get("refused"):
            reply["refused"] = reply["refused"][:-1]
        if len(cbor.encode(reply)) + ENVELOPE <= self.room:
            self._add(reply, now, REPLY_MS)

    def _add(self, values: "dict[str, Any]", now: int, lifetime: int) -> str:
        body = attrs.encode(values, self.largest())
        memory = self.memory
        name = memory.next or make_key(draw_origin(self.id, self.clock.random), 0)
        origin, number = origin_of(name), (number_of(name) + 1) % SPAN
        memory.next = make_key(origin if number else successor(origin), number)
        memory.add((name, now, lifetime, body))
        return text(name)

    def _finish(self, now: int) -> None:
        """After the second silent search in a row it only glances once, then thrice, and so on."""
        self.due = None
        if self.glancing:
            return
        memory = self.memory
        memory.retry = now
        memory.failures = 0 if self.served else min(memory.failures + 1, 20)
        if memory.failures:
            interval = 1000 * self.settings.values["interval"]
            pause = min(interval << memory.failures - 1, _LONGEST_PAUSE)
            memory.retry = now + pause - interval // 2
