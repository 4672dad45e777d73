"""WiTree's messages.

hello:    serial:16 | leader's tag:32 | round:16 | depth:8 | flags:8 | parent:16 | children
overlay:  a CBOR list of a type and its fields
"""

import struct

from roamcast.errors import Malformed
from roamcast.wire import shapes
from roamcast.wire.event import MAX_HOPS
from roamcast.wire.handles import hops
from roamcast.wire.link import HANDLE_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A hello's flags.
MERGE = 1  # a greater leader's tree is in range of the sender's subtree
TURN = 2  # the first child listed still takes itself for the parent
ASK = 4  # a peer's hello is overdue

REQUEST, REPLY, ACTIVATE, JOIN = range(4)
_FIELDS = (
    (int, bytes, int, int),  # the request's number, and its sender's leader, round and depth
    (int, bytes, int, bytes),  # the number, the replier's leader, a cost, the path to the replier
    (bytes, bytes),  # the repair's id, and the replier's handle
    (bytes,),  # the repair's id
)

_HELLO = ">H4sHBB2s"
_HELLO_BYTES = 12


def pack_hello(
    serial: int, rank: tuple[bytes, int, int], flags: int, parent: bytes, children: bytes
) -> bytes:
    """A rank is a leader, a round and a depth."""
    leader, round, depth = rank
    return struct.pack(_HELLO, serial, leader, round, depth, flags, parent) + children


def read_hello(payload: bytes) -> tuple[int, bytes, int, int, int, bytes, bytes]:
    if len(payload) < _HELLO_BYTES:
        raise Malformed("hello cut short")
    return struct.unpack_from(_HELLO, payload) + (payload[_HELLO_BYTES:],)


def read_message(payload: bytes) -> "tuple[int, list[Any]]":
    message = shapes.read(payload, [object])
    if not message or shapes.check(message[0], int) > JOIN:
        raise Malformed("no such message")
    return message[0], shapes.check(message[1:], _FIELDS[message[0]])


def check_path(path: bytes) -> None:
    """A reply's path must have room for one more hop."""
    if len(path) % HANDLE_BYTES or hops(path) >= MAX_HOPS:
        raise Malformed("bad path")
