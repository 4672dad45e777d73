"""An event on its way: an immutable key and body, and the fields that change from hop to hop.

    origin:96 | sequence:16 | age:16 | hops:8 | slot count:8 | (length:8, slot)... | CBOR body

Origin and sequence number are the event's *key*. A kept event is sent any number of times, each
under a fresh key so that no router takes it for a duplicate, and has its lasting *name* in a slot.
"""

import struct

from roamcast.errors import Malformed
from roamcast.memory import derived
from roamcast.wire import attrs
from roamcast.wire.link import HANDLE_BYTES
from roamcast.wire.origin import ID_BYTES, KEY_BYTES, sender_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Rank = tuple[bytes, bytes, int]  # the name, the key if that tells, when it was published

LIFETIME = 30_000  # ms for which an event may travel
MAX_HOPS = 100
ORDER_WAIT = 2000  # ms for which a subscriber waits for an earlier event

# The slots: the router's, the recovery's, the way back to the publisher, a kept event's, the
# part of the event's age that doesn't count against its lifetime, and those of the two modules
# `options` and `order`.
ROUTE = 0
RECOVERY = 1
PATH = 2
KEPT = 3
EARLIER = 4
OPTIONS = 5
ORDER = 6
_HEADER_BYTES = 18  # up to the count of slots, which is the last of them
MOST_HEADER = _HEADER_BYTES + 1 + ORDER  # bytes, with a length for every slot
_KEPT_LAYOUT = ">14sII"  # name, age when this copy set out, lifetime
_KEPT_BYTES = 22
SPAN = 1024  # kept events under one origin: every subscriber's ledger can tell them all apart

# The flags that begin the options.
URGENT = 1
ASKS = 2  # it is a request, and records the way back
EXPIRES = 4
LATEST = 8
ANSWERS = 16
STAMPED = 32  # a carried value: the options end with the key under which it left its publisher

_BLUR = 100  # ms by which ages may be wrong, as they leave out time on the air
_HEADER = ">14sHBB"
_EARLIER_LAYOUT = ">IB"  # ms; 1 if there was more, of unknown length
_EARLIER_BYTES = 5


def name_in(data: bytes) -> bytes:
    """The name of an encoded event, or nothing if it can't be told. Only a kept one is decoded."""
    at = _HEADER_BYTES
    try:
        if data[at - 1] > KEPT:
            for _ in range(KEPT):
                at += 1 + data[at]
            if data[at]:
                return Event.decode(data, 0).name
    except (IndexError, Malformed):
        return b""
    return data[:KEY_BYTES]


def key_in(data: bytes) -> bytes:
    """The key of an encoded event."""
    return data[:KEY_BYTES]


def kept_slot(name: bytes, age: int, lifetime: int) -> bytes:
    return struct.pack(_KEPT_LAYOUT, name, age, lifetime)


def earlier_slot(ms: int, bound: bool = False) -> bytes:
    """For time that an event spent before it was published, or with a holder that was off."""
    if ms > 0xFFFFFFFF:
        ms, bound = 0xFFFFFFFF, True
    return struct.pack(_EARLIER_LAYOUT, ms, bound) if ms or bound else b""


def is_urgent(options: bytes) -> bool:
    return bool(options and options[0] & URGENT)


def read_options(slot: bytes) -> tuple[int, int, bytes, bytes]:
    """The flags, the ms to expire in, the name's hash and the request's key; 0 or empty if none."""
    fields = []
    at = 1
    for flag, size in ((EXPIRES, 4), (LATEST, 4), (ANSWERS, KEY_BYTES)):
        end = at + size if slot[0] & flag else at
        fields.append(slot[at:end])
        at = end
    if at > len(slot):
        raise Malformed("options cut short")
    return slot[0], int.from_bytes(fields[0], "big"), fields[1], fields[2]


def compare(this: "Rank", that: "Rank") -> int:
    """Of two events of one publisher: -1 if this was published first, 0 if they are one, else 1."""
    for ours, theirs in ((this[0], that[0]), (this[1], that[1])):
        if ours and sender_of(ours) == sender_of(theirs):
            return -1 if ours < theirs else int(ours != theirs)
    return -1 if this[2] < that[2] - _BLUR else 1


class Event:
    # From its options. A plain event never sets these, which saves a board's heap.
    urgent = False
    asks = False  # whether it is a request
    answers = b""  # the key of one
    latest = b""  # its publisher's id, and the hash of the name under which it replaces others
    expires = 0  # the age in ms past which it isn't delivered
    life = LIFETIME  # ms from `born` for which it may travel

    def __init__(
        self,
        key: bytes,
        born: int,
        body: bytes,
        kept: bytes = b"",
        earlier: bytes = b"",
        options: bytes = b"",
    ) -> None:
        self.key = key
        self.short = key[9:]  # enough to tell apart the events that neighbours have in hand
        self.born = born  # on this node's clock; the wire carries the age
        self.body = body
        self.hops = 0
        self.slots = [b"", b"", b"", kept, earlier, options, b""]
        if options:
            self._read_options()

    def _read_options(self) -> None:
        flags, self.expires, name, self.answers = read_options(self.slots[OPTIONS])
        self.urgent, self.asks = is_urgent(self.slots[OPTIONS]), bool(flags & ASKS)
        self.latest = name and self.name[:ID_BYTES] + name
        if self.expires:
            earlier, unknown = self.earlier()
            self.life = -1 if unknown else min(self.expires - self.delayed() - earlier, LIFETIME)

    def with_order(self, order: bytes) -> "Event":
        copy = Event(self.key, self.born, self.body, *self.slots[KEPT:ORDER])
        copy.slots[:KEPT] = self.slots[:KEPT]
        copy.slots[ORDER] = order
        copy.hops = self.hops
        return copy

    def delayed(self) -> int:
        """The ms for which it was kept before this copy set out."""
        return self.kept()[0] if self.slots[KEPT] else 0

    def rank(self, as_value: bool) -> "Rank":
        """Its place among its publisher's events, or among the values of its `latest` name.

        The key of a copy that left late tells only the latter: a replaced value is never sent.
        """
        delayed = self.delayed()
        key = self.key if as_value or not delayed else b""
        if as_value and self.slots[OPTIONS][0] & STAMPED:
            key = self.slots[OPTIONS][-KEY_BYTES:]
        return self.name, key, self.born - delayed - self.earlier()[0]

    def replaces(self, other: "Event") -> bool:
        same = self.latest and self.latest == other.latest
        return bool(same) and compare(other.rank(True), self.rank(True)) < 0

    @property
    def name(self) -> bytes:
        return self.slots[KEPT][:KEY_BYTES] or self.key

    def kept(self) -> tuple[int, int]:
        """Of a kept event: its age when this copy set out, and its lifetime."""
        return struct.unpack(_KEPT_LAYOUT, self.slots[KEPT])[1:]

    def came_from(self, handle: bytes) -> None:
        """Adds a hop to the way back."""
        self.slots[PATH] = handle + self.slots[PATH][: HANDLE_BYTES * MAX_HOPS]

    def earlier(self) -> tuple[int, bool]:
        """The ms to add to its age, and whether the sum is only a lower bound."""
        slot = self.slots[EARLIER]
        ms, flags = struct.unpack(_EARLIER_LAYOUT, slot) if slot else (0, 0)
        return ms, bool(flags & 1)

    @derived
    def attrs(self) -> "dict[str, Any]":
        """The attributes, which a mere relay never needs. A board decodes them at each use."""
        return attrs.decode(self.body)

    def encode(self, now: int, route: bytes = b"") -> bytes:
        slots = self.slots.copy()
        slots[ROUTE] = route
        while slots and not slots[-1]:
            slots.pop()
        age = min(now - self.born, 0xFFFF)
        data = struct.pack(_HEADER, self.key, age, self.hops + 1, len(slots))
        for slot in slots:
            data += bytes((len(slot),)) + slot
        return data + self.body

    @staticmethod
    def decode(data: bytes, now: int) -> "Event":
        if len(data) <= _HEADER_BYTES:
            raise Malformed("event cut short")
        key, age, hops, count = struct.unpack_from(_HEADER, data)
        event = Event(key, now - age, b"")
        event.hops = hops
        at = _HEADER_BYTES
        for slot in range(count):
            if at < len(data):
                end = at + 1 + data[at]
                if slot <= ORDER:  # any further one is of a later release
                    event.slots[slot] = data[at + 1 : end]
                at = end
        event.body = data[at:]
        kept, earlier = event.slots[KEPT:OPTIONS]
        sound = len(kept) in (0, _KEPT_BYTES) and len(earlier) in (0, _EARLIER_BYTES)
        if not (event.body and sound):
            raise Malformed("bad event slots")
        if event.slots[OPTIONS]:
            event._read_options()
        return event
