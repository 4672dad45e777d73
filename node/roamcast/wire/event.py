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
from roamcast.wire.origin import KEY_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LIFETIME = 30_000  # ms for which an event may travel
MAX_HOPS = 100

# The slots: the router's, the recovery's, the way back to the publisher, a kept event's, and the
# part of the event's age that doesn't count against its lifetime.
ROUTE = 0
RECOVERY = 1
PATH = 2
KEPT = 3
EARLIER = 4
_KEPT_LAYOUT = ">14sII"  # name, age when this copy set out, lifetime
SPAN = 1024  # kept events under one origin: every subscriber's ledger can tell them all apart

_HEADER = ">14sHBB"
_EARLIER_LAYOUT = ">IB"  # ms; 1 if there was more, of unknown length


def name_in(data: bytes) -> bytes:
    """The name of an encoded event, or nothing if it is malformed."""
    if len(data) > 18 and data[17] <= KEPT:
        return data[:14]
    try:
        return Event.decode(data, 0).name
    except Malformed:
        return b""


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


class Event:
    def __init__(
        self, key: bytes, born: int, body: bytes, kept: bytes = b"", earlier: bytes = b""
    ) -> None:
        self.key = key
        self.short = key[9:]  # enough to tell apart the events that neighbours have in hand
        self.born = born  # on this node's clock; the wire carries the age
        self.body = body
        self.hops = 0
        self.slots = [b"", b"", b"", kept, earlier]

    @property
    def name(self) -> bytes:
        return self.slots[KEPT][:14] or self.key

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
        slots = [route] + self.slots[1:]
        while slots and not slots[-1]:
            slots.pop()
        age = min(now - self.born, 0xFFFF)
        data = struct.pack(_HEADER, self.key, age, self.hops + 1, len(slots))
        for slot in slots:
            data += bytes((len(slot),)) + slot
        return data + self.body

    @staticmethod
    def decode(data: bytes, now: int) -> "Event":
        if len(data) < 19:
            raise Malformed("event cut short")
        key, age, hops, count = struct.unpack_from(_HEADER, data)
        event = Event(key, now - age, b"")
        event.hops = hops
        at = 18
        for slot in range(count):
            if at < len(data):
                end = at + 1 + data[at]
                if slot <= EARLIER:  # any further one is of a later release
                    event.slots[slot] = data[at + 1 : end]
                at = end
        event.body = data[at:]
        kept, earlier = event.slots[KEPT:]
        if not event.body or len(kept) not in (0, 22) or len(earlier) not in (0, 5):
            raise Malformed("bad event slots")
        return event
