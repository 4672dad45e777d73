"""Handles laid end to end: the next hops in a route slot, or a *path*, nearest node first."""

from roamcast.wire.event import MAX_HOPS
from roamcast.wire.frame import records
from roamcast.wire.link import HANDLE_BYTES

TAG_BYTES = 4
MOST_NAMED = 126  # the next hops that a slot can hold after a header of three bytes


def pieces(data: bytes, size: int) -> list[bytes]:
    return [piece for (piece,) in records("%ds" % size, data)]


def split_handles(data: bytes) -> list[bytes]:
    return pieces(data, HANDLE_BYTES)


def hops(path: bytes) -> int:
    return len(path) // HANDLE_BYTES


def last_hop(path: bytes) -> tuple[bytes, bytes]:
    """The last handle of a path, and the rest."""
    return path[-HANDLE_BYTES:], path[:-HANDLE_BYTES]


def clip(path: bytes) -> bytes:
    return path[: HANDLE_BYTES * MAX_HOPS]
