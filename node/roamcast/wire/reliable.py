"""A segment of a reliable channel. One without messages only acknowledges.

receiver's handle:16 | sender's session:16 | receiver's session:16 | acknowledged:8 | number:8
| lane:8 | messages, packed as in a frame
"""

import struct

from roamcast.errors import Malformed

HEADER_BYTES = 9
OPENING = 0  # the kind of a channel's first message, which only makes its session known
_HEADER = ">2sHHBBB"


def pack_header(
    to: bytes, session: int, to_session: int, acknowledged: int, number: int, lane: int
) -> bytes:
    return struct.pack(_HEADER, to, session, to_session, acknowledged, number, lane)


def read_segment(payload: bytes) -> tuple[bytes, int, int, int, int, int, bytes]:
    """The header's fields, and then the packed messages."""
    if len(payload) < HEADER_BYTES:
        raise Malformed("segment cut short")
    return struct.unpack_from(_HEADER, payload) + (payload[HEADER_BYTES:],)
