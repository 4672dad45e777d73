"""The messages of the link layer. docs/reference/wire.md gives each field's meaning."""

import struct

from roamcast.errors import Malformed

# `heard`, in records: tag, counter, flags and link, share of frames received in 255ths.
HEARD_RECORD = ">4sIBB"
ASK = 0x80  # answer with a record of your own
LONELY = 0x40  # the sender has hardly a neighbour, so make room for it
LINK_INDEX = 0x07

RESEND_RECORD = ">2sHB"  # the sender's handle, transfer, index

# Transfer, index, count, the message's kind, for whom it is, length of the event's name.
_FRAGMENT = ">HBBBBB"
FRAGMENT_BYTES = 7  # before the name

HANDLE_BYTES = 2  # for each hop of a path


def receiver_bit(tag: bytes) -> int:
    """A node's bit in a one-byte set of receivers, which keeps most bystanders from asking."""
    return 1 << (tag[0] & 7)


def pack_fragment(
    transfer: int, index: int, count: int, kind: int, receivers: int, name: bytes, data: bytes
) -> bytes:
    return struct.pack(_FRAGMENT, transfer, index, count, kind, receivers, len(name)) + name + data


def read_fragment(payload: bytes) -> tuple[int, int, int, int, int, bytes, bytes]:
    if len(payload) <= FRAGMENT_BYTES:
        raise Malformed("fragment cut short")
    transfer, index, count, kind, receivers, size = struct.unpack_from(_FRAGMENT, payload)
    end = FRAGMENT_BYTES + size
    return transfer, index, count, kind, receivers, payload[FRAGMENT_BYTES:end], payload[end:]


def for_nobody_new(fragment: bytes) -> bytes:
    """The same fragment, with an empty set of receivers."""
    return fragment[:5] + b"\0" + fragment[6:]


def pack_along(kind: int, path: bytes, payload: bytes) -> bytes:
    return bytes((kind, len(path))) + path + payload


def read_along(payload: bytes) -> tuple[int, bytes, bytes]:
    """The inner kind, the handles still to pass, and the inner payload."""
    if len(payload) < 4:
        raise Malformed("bad path")
    end = 2 + payload[1]
    return payload[0], payload[2:end], payload[end:]


def first_hop(path: bytes) -> tuple[bytes, bytes]:
    """The first handle of a path, and the rest."""
    return path[:HANDLE_BYTES], path[HANDLE_BYTES:]
