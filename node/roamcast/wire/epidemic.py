"""The messages and the slot of the epidemic recoveries.

    gossip:   style:8 | subject:32 | serial:24 | length:8, next hops | length:8, path back | digest
    request:  length:8, path to the requester | short keys
    slot:     source's tag:32 | (label:32, number:16)...

In `PUSH` gossip the subject is a label, and the digest lists short keys. In `PULL` it is a label
too, with entries of a source's tag and a number. In `SOURCE` it is a source's tag, with entries as
in the slot. A numbered event has a *name* for each entry of its slot: the tag and that entry.
"""

import struct

from roamcast.errors import Malformed
from roamcast.wire.event import MAX_HOPS
from roamcast.wire.frame import records
from roamcast.wire.handles import TAG_BYTES, pieces
from roamcast.wire.link import HANDLE_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PUSH, PULL, SOURCE = range(3)
SERIAL_BYTES = 3
MOST_LABELS = 41  # that fit a slot

_HEAD = ">B4s3s"
_HEAD_BYTES = 8
_SHORT_KEY_BYTES = 5
_ENTRY = ">4sH"
_NAME = ">4s4sH"


class Gossip:
    def __init__(self, style: int, subject: bytes, serial: bytes, digest: bytes) -> None:
        self.style = style
        self.subject = subject
        self.head = struct.pack(_HEAD, style, subject, serial)  # tells it from all other gossip
        self.ahead = b""  # the handles of those who are to take it
        self.path = b""  # the way back to its initiator
        self.digest = digest

    def encode(self, ahead: bytes) -> bytes:
        return self.head + _with_length(ahead) + _with_length(self.path) + self.digest

    @staticmethod
    def decode(payload: bytes) -> "Gossip":
        ahead, rest = _take_handles(payload[_HEAD_BYTES:])
        path, digest = _take_handles(rest)
        style, subject, serial = struct.unpack_from(_HEAD, payload)
        gossip = Gossip(style, subject, serial, digest)
        gossip.ahead, gossip.path = ahead, path
        return gossip


def _with_length(handles: bytes) -> bytes:
    return bytes((len(handles),)) + handles


def _take_handles(data: bytes) -> tuple[bytes, bytes]:
    """The handles that some data starts with, after their length, and the rest."""
    size = data[0] if data else 0
    if size >= len(data) or size % HANDLE_BYTES or size > HANDLE_BYTES * MAX_HOPS:
        raise Malformed("bad handles")
    return data[1 : 1 + size], data[1 + size :]


def pack_request(path: bytes, keys: list[bytes]) -> bytes:
    return _with_length(path) + b"".join(keys)


def read_request(payload: bytes) -> tuple[bytes, bytes]:
    """The path, and the short keys end to end."""
    path, keys = _take_handles(payload)
    if not path:
        raise Malformed("request from nobody")
    return path, keys


def short_keys(data: bytes) -> list[bytes]:
    return pieces(data, _SHORT_KEY_BYTES)


def pack_entry(tag_or_label: bytes, number: int) -> bytes:
    return struct.pack(_ENTRY, tag_or_label, number)


def read_entries(data: bytes) -> "list[tuple[Any, ...]]":
    return records(_ENTRY, data)


def make_name(source: bytes, label: bytes, number: int) -> bytes:
    return struct.pack(_NAME, source, label, number)


def read_name(name: bytes) -> "tuple[Any, ...]":
    return struct.unpack(_NAME, name)


def source_in(slot: bytes) -> bytes:
    return slot[:TAG_BYTES]


def names_in(slot: bytes) -> list[bytes]:
    return [make_name(source_in(slot), *entry) for entry in read_entries(slot[TAG_BYTES:])]
