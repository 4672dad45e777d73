"""A receipt for kept events: who sends it, its ledger entry for their origin, and its interest."""

import struct

from roamcast.errors import Malformed
from roamcast.wire.event import SPAN
from roamcast.wire.origin import number_of

_HEADER = ">4s12sHB"  # tag, origin, highest number, length of the missing bits
_HEADER_BYTES = 19


def covers(top: int, missing: int, name: bytes) -> bool:
    """Whether a receipt's highest number and missing bits show an event of its origin as had."""
    behind = top - number_of(name)
    return behind >= 0 and not missing >> behind & 1


def pack_receipt(tag: bytes, origin: bytes, top: int, missing: int, interest: bytes) -> bytes:
    # The entry is wider only if a publisher has used the origin for live events too.
    bits = (missing & (1 << SPAN) - 1).to_bytes(SPAN // 8, "big").lstrip(b"\0")
    return struct.pack(_HEADER, tag, origin, top, len(bits)) + bits + interest


def read_receipt(payload: bytes) -> tuple[bytes, bytes, int, int, bytes]:
    if len(payload) <= _HEADER_BYTES:
        raise Malformed("receipt cut short")
    tag, origin, top, size = struct.unpack_from(_HEADER, payload)
    end = _HEADER_BYTES + size
    return tag, origin, top, int.from_bytes(payload[_HEADER_BYTES:end], "big"), payload[end:]
