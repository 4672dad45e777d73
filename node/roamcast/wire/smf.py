"""The `routes` message of `smf`: a node's priority, and its peers with theirs.

priority:8 | (tag:32, priority:8)...
"""

from roamcast.wire.frame import records
from roamcast.wire.handles import TAG_BYTES

HEADER_BYTES = 1
RECORD_BYTES = TAG_BYTES + 1
HIGHEST = 127


def pack_peers(priority: int, peers: list[tuple[bytes, int]]) -> bytes:
    return bytes((priority,)) + b"".join([tag + bytes((its,)) for tag, its in peers])


def priority_in(payload: bytes) -> int:
    return payload[0]


def read_peers(payload: bytes) -> list[tuple[bytes, int]]:
    return records(">4sB", payload[HEADER_BYTES:])
