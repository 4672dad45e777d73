"""The slot and the messages of `adaptive` and its digests. Most are fixed-size records."""

import struct

from roamcast.errors import Malformed
from roamcast.wire.frame import records

# The route slot is a byte of these flags, then a target for each subscriber.
BY_CHANCE = 1
PROMPT = 2  # the sender can't wait for acknowledgements to gather
TARGET = ">4s2sB"  # a subscriber's tag, its relay's handle, the sender's distance from it
TARGET_BYTES = 7
# When a sender can expect the answers, in ms.
STAGGER = 7  # between the relays of one frame, which may not hear each other
GATHER = 100  # for which a subscriber gathers acknowledgements

ACK_RECORD = ">5sB"  # the event's short key, and `ack_check`
PRESSURE = b"\0\0\0\0\0"  # not a short key: in place of a check it has the sender's back pressure
ROUTE_RECORD = ">4sHBB"  # tag, sequence number, distance, version of the filter
ROUTE_BYTES = 8
CUT = b"\0\0\0\0"  # not a subscriber's tag: it marks a cut among the routes
CUT_RECORD = ">4sH2s"  # that tag, for how many seconds the cut holds, for which clue
TALLY = b"\0\0\0\1"  # nor is this: its unreachable route's number is a checksum of the others
QUERY_RECORD = ">4s2sBH"  # tag, handle of who is asked, for which of these two, number to exceed
WANT_FILTER = 0
WANT_NUMBER = 1
DIGEST_RECORD = ">5s2s"  # a short key; the handle of who should have it, or of who is asked

LONGEST_AGE = 0xFFFE  # ms, of a filter. The lowest bit says whether there are older subscriptions


def read_slot(slot: bytes) -> tuple[int, list[tuple[bytes, bytes, int]]]:
    return slot[0], records(TARGET, slot[1:])


def furthest(slot: bytes) -> int:
    """The greatest distance among a slot's targets."""
    return max([slot[at] for at in range(TARGET_BYTES, len(slot), TARGET_BYTES)])


def is_own_relay(tag: bytes, handle: bytes) -> bool:
    """Whether a target's relay is the subscriber itself."""
    return tag.startswith(handle)


def ack_check(hops: int, tags: list[bytes]) -> int:
    """Tells one copy of an event from another that asks the same relay for something else."""
    return (hops + sum([tag[3] for tag in tags])) & 0xFF


def cut_clue(distance: int, version: int) -> bytes:
    """Of a cut that was read as a route."""
    return bytes((distance, version))


def pack_filter(route: bytes, age: int, older: bool, interest: bytes) -> bytes:
    """A route, the ms for which the latest subscriptions have wanted events, and which."""
    return route + struct.pack(">H", min(age + 1, LONGEST_AGE) & ~1 | older) + interest


def read_filter(payload: bytes) -> tuple[bytes, int, int, int, int, bool, bytes]:
    """The route's fields, the age, whether there are older subscriptions, and the interest."""
    if len(payload) < ROUTE_BYTES + 2:
        raise Malformed("filter cut short")
    tag, number, distance, version, age = struct.unpack_from(ROUTE_RECORD + "H", payload)
    return tag, number, distance, version, age & ~1, bool(age & 1), payload[ROUTE_BYTES + 2 :]
