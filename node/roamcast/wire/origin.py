"""The names of nodes and of their events.

    origin = id:32 | boot:64         key = origin | number:16

The *boot* is drawn at random at each start. Its first four bytes are the node's *tag*, which names
it across the network, and the first two its *handle*, which is enough among neighbours. A key
starts with its origin, so the functions that read an origin take a key too.
"""

import struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.clock import Random

ID_BYTES = 4
ORIGIN_BYTES = 12
KEY_BYTES = 14
LAST_NUMBER = 0xFFFF


def draw_origin(node_id: int, random: "Random") -> bytes:
    return struct.pack(">I", node_id) + bytes([random.getrandbits(8) for _ in range(8)])


def successor(origin: bytes) -> bytes:
    """The origin to go on under when a counter runs out. It keeps the id and the tag."""
    return origin[:8] + ((int.from_bytes(origin[8:], "big") + 1) & 0xFFFFFFFF).to_bytes(4, "big")


def id_of(origin: bytes) -> int:
    return int.from_bytes(origin[:4], "big")


def boot_of(origin: bytes) -> bytes:
    return origin[4:12]


def tag_of(origin: bytes) -> bytes:
    return origin[4:8]


def handle_of(origin: bytes) -> bytes:
    return origin[4:6]


def sender_of(origin: bytes) -> bytes:
    """The id and the tag: what an origin shares with its successors."""
    return origin[:8]


def make_key(origin: bytes, number: int) -> bytes:
    return origin + struct.pack(">H", number)


def origin_of(key: bytes) -> bytes:
    return key[:12]


def number_of(key: bytes) -> int:
    return key[12] << 8 | key[13]


def origin_text(origin: bytes) -> str:
    return "%d-%s" % (id_of(origin), boot_of(origin).hex())


def text(key: bytes) -> str:
    """An event's id as users and logs see it: node, boot and sequence number."""
    node, boot, number = struct.unpack(">I8sH", key)
    return "%d-%s-%d" % (node, boot.hex(), number)


def key_of(id: str) -> bytes:
    """The reverse of `text`."""
    node, boot, number = id.split("-")
    return struct.pack(">I8sH", int(node), bytes.fromhex(boot), int(number))
