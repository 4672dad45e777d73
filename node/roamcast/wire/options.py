"""The slot that says how an event is to be delivered. Only an event that is not plain has one.

    flags:8 | expires:32 | latest:32 | the key of the request that it answers:112

Each field is there only if its flag is set. `event.py` reads it, so that a relay needn't load this.
"""

import struct
from binascii import crc32

from roamcast.errors import Refused
from roamcast.wire.event import ANSWERS, EXPIRES, LATEST, PATH, URGENT
from roamcast.wire.link import HANDLE_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.wire.event import Event

LONGEST = 86_400_000  # ms, to expire in
NAME_BYTES = 64
_TOKEN = ">4s14sqB"


def pack_options(flags: int, expires: int = 0, latest: str = "", answers: bytes = b"") -> bytes:
    """Raises `Refused` if `expires` or `latest` is out of bounds."""
    if not 0 <= expires <= LONGEST:
        raise Refused("an event can expire after up to a day (86400 seconds)")
    fields = b""
    if expires:
        flags |= EXPIRES
        fields += struct.pack(">I", expires)
    if latest:
        flags |= LATEST
        fields += struct.pack(">I", crc32(_encoded(latest)))
    if answers:
        flags |= ANSWERS
    return bytes((flags,)) + fields + answers if flags else b""


def _encoded(name: str) -> bytes:
    try:
        if len(name.encode()) <= NAME_BYTES:
            return name.encode()
    except (AttributeError, ValueError):
        pass
    raise Refused("the name for latest must be text of up to %d bytes" % NAME_BYTES)


def not_urgent(slot: bytes) -> bytes:
    return bytes((slot[0] & ~URGENT,)) + slot[1:] if slot and slot[0] != URGENT else b""


def pack_token(tag: bytes, request: "Event") -> bytes:
    """All that the node with this tag needs to reply: the request's key, end, urgency and path."""
    until = request.born + request.life
    return struct.pack(_TOKEN, tag, request.key, until, int(request.urgent)) + request.slots[PATH]


def read_token(token: bytes) -> tuple[bytes, bytes, int, int, bytes]:
    size = struct.calcsize(_TOKEN)
    if len(token) < size or (len(token) - size) % HANDLE_BYTES:
        raise Refused("this event is no request, so it can't be replied to")
    tag, key, until, urgent = struct.unpack_from(_TOKEN, token)
    return tag, key, until, urgent, token[size:]
