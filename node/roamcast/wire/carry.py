"""What neighbours say to carry kept events. docs/reference/wire.md gives each field's meaning."""

from roamcast.errors import Malformed
from roamcast.wire import cbor, shapes
from roamcast.wire.event import SPAN, STAMPED
from roamcast.wire.handles import TAG_BYTES
from roamcast.wire.origin import KEY_BYTES
from roamcast.wire.receipt import pack_receipt, read_receipt

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Receipt = tuple[bytes, int, bytes, int, int]  # tag, version, origin, top, missing

OFFER, WISH = 0, 1

# An offer's flags, about its sender.
ROOM = 1  # it takes copies
STRANGER = 2  # it has yet to hear the receiver's news
MORE = 4  # its own news goes on in the next offer
PASSING = 8  # it takes the two to have just met
ROUTES = 16  # it has a route to some other subscriber
KEEPING = 32  # it has held kept events, or been told that somebody has

# A wish's, for each event offered.
TO_DELIVER = 1
TO_CARRY = 2
LATER = 4  # its subscriptions have no room just now

_SUBSCRIBER = (bytes, int, int, bytes)  # tag, version, seconds since it was seen, interest
_EVENT = (bytes, int, int, bool)  # name, size, tickets, whether the receiver subscribes to it
_SHAPES = {
    # Both start with the verb, the receiver's handle and the offer's serial number.
    OFFER: (int, bytes, int, int, int, [_SUBSCRIBER], [bytes], [_EVENT]),
    WISH: (int, bytes, int, bytes, [bytes]),
}


def read_carry(payload: bytes) -> "list[Any]":
    message = cbor.decode(payload)
    verb = shapes.check(message[:1] if type(message) is list else None, (int,))[0]
    fields: "list[Any]" = shapes.check(message, _SHAPES.get(verb))
    if verb == OFFER:
        sound = all(len(tag) == TAG_BYTES and version <= 0xFF for tag, version, _, _ in fields[5])
        if not (sound and all(len(event[0]) == KEY_BYTES for event in fields[7])):
            raise Malformed("bad offer")
    return fields


def pack_carried_receipt(tag: bytes, version: int, origin: bytes, top: int, missing: int) -> bytes:
    """A receipt with the version of the subscriber's filter, in place of the filter."""
    return pack_receipt(tag, origin, top, missing, bytes((version,)))


def read_carried_receipt(data: bytes) -> "Receipt":
    tag, origin, top, missing, version = read_receipt(data)
    if len(version) != 1 or top >= SPAN:
        raise Malformed("bad receipt")
    return tag, version[0], origin, top, missing


def pack_grant(handle: bytes, tickets: int) -> bytes:
    """The route slot of an event that is handed to a neighbour."""
    return handle + bytes((tickets,))


def read_grant(slot: bytes, handle: bytes) -> int:
    """The tickets that come with an event; -1 if it isn't being handed to this node."""
    return slot[-1] if slot[:-1] == handle else -1


def stamped(options: bytes, key: bytes) -> bytes:
    """A value's options with the key that gives its place among its publisher's others."""
    return options if options[0] & STAMPED else bytes((options[0] | STAMPED,)) + options[1:] + key
