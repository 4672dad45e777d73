"""A notice.

    version:8 | topic:8 | tag:32 counter:32 | serial:32 | age:32 | lifetime:32 | body

The tag and counter name the frame that it answers, or are zeros.
"""

import struct

HEADER_BYTES = 22
BODY_BYTES = 199  # with its header, what an ESP-NOW frame holds
_VERSION = 1
_HEADER = ">BB4sIIII"
_TOPICS = 24  # those beyond what this release acts on are left for later ones


def pack_notice(
    topic: int, answers: tuple[bytes, int], serial: int, age: int, lifetime: int, body: bytes
) -> bytes:
    tag, counter = answers
    return struct.pack(_HEADER, _VERSION, topic, tag, counter, serial, age, lifetime) + body


def read_notice(payload: bytes) -> tuple[int, tuple[bytes, int], int, int, int, bytes] | None:
    """None if it is not one that this release can pass on."""
    if not HEADER_BYTES <= len(payload) <= HEADER_BYTES + BODY_BYTES:
        return None
    version, topic, tag, counter, serial, age, lifetime = struct.unpack_from(_HEADER, payload)
    if version != _VERSION or topic >= _TOPICS:
        return None
    return topic, (tag, counter), serial, age, lifetime, payload[HEADER_BYTES:]
