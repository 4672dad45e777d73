"""What proves that an order is the owner's, and that a report is a node's.

    owner's secret --HKDF--> a node's secret --HKDF--> a key for each purpose

An *order* describes an update, and is the same for all nodes. Each node that it is for gets a
*warrant*: an AES-CCM message under that node's own key, with its id and the order as associated
data. A new network key is the warrant's content; for code it is empty.

An update goes in *steps*, which the owner opens by revealing a hash chain backwards (Lamport, 1981)
from the anchor in the order. So one small notice moves every node on, and none can forge it.
"""

import struct
from hashlib import sha256

from roamcast.errors import Malformed
from roamcast.wire.files import LARGEST

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.wire.frame import Cipher

    Suite = Callable[[bytes], Cipher]  # AES-CCM under a key, as this platform has it

APP, IMAGE, KEY = 0, 1, 2
LAST_STEP = 2
TOKEN_BYTES = 16
TAG_BYTES = 8
FORMAT = 1
ORDER = ">BBIHHI32s16s"  # the format, then an `Order`'s fields
_ORDER_BYTES = 62
ENTRY = ">BI"  # of a file in an image: the length of its path, and its size. Those two follow
MOST_NODES = 4096
SETTLE_S = 10  # for which new code runs before it reports

ANNOUNCEMENT = (bytes, bytes, bytes, bytes, object)
"""A notice: the order; its warrants' hash; a token; the first node's tag; who is to report."""


class Order:
    def __init__(self, packed: bytes) -> None:
        if len(packed) != _ORDER_BYTES or packed[0] != FORMAT or packed[1] > KEY:
            raise Malformed("no order of this release")
        self.packed = packed
        fields = struct.unpack(ORDER, packed)
        self.kind: int = fields[1]
        self.version: int = fields[2]  # rises with each of an owner's orders
        self.probation: int = fields[3]  # seconds
        self.count: int = fields[4]  # of warrants
        self.size: int = fields[5]  # of the code
        self.digest: bytes = fields[6]  # its SHA-256, or the key's
        self.anchor: bytes = fields[7]
        sized = not self.size if self.kind == KEY else 0 < self.size <= LARGEST
        if not (sized and 0 < self.count <= MOST_NODES):
            raise Malformed("order out of bounds")

    def entry_bytes(self) -> int:
        """In the file of warrants: an id, any key, and the tag."""
        return 4 + 16 * (self.kind == KEY) + TAG_BYTES

    def spread(self) -> int:
        """The ms over which its boards restart. The longer, the more air their new routes cost."""
        return min(100 * (self.count - 1), 60_000)

    def step(self, token: bytes) -> int:
        """How far this token lets the update go. Step 0 needs none."""
        for step in range(1, LAST_STEP + 1):
            token = earlier(token)
            if token == self.anchor:
                return step
        return 0


def hmac(key: bytes, message: bytes) -> bytes:
    """HMAC-SHA-256 (RFC 2104) for a key of up to 64 bytes. MicroPython has none."""
    block = key + bytes(64 - len(key))
    for pad in (0x36, 0x5C):
        message = sha256(bytes([byte ^ pad for byte in block]) + message).digest()
    return message


def derive(secret: bytes, purpose: bytes) -> bytes:
    """One block of HKDF-Expand (RFC 5869). Secrets are random, so nothing need be extracted."""
    return hmac(secret, purpose + b"\1")


def earlier(token: bytes) -> bytes:
    return sha256(token).digest()[:TOKEN_BYTES]


class Credentials:
    """One node's secret, as both that node and the owner use it."""

    def __init__(self, node_id: int, secret: bytes, suite: "Suite") -> None:
        self.id = struct.pack(">I", node_id)
        self.secret = secret
        self.cipher = suite(derive(secret, b"warrant")[:16])

    def seal(self, order: Order, key: bytes) -> bytes:
        return self.cipher.seal(_nonce(order), key, self.id + order.packed)

    def open(self, order: Order, warrant: bytes) -> bytes | None:
        return self.cipher.open(_nonce(order), warrant, self.id + order.packed)

    def tag(self, purpose: bytes, order: Order, message: bytes = b"") -> bytes:
        return hmac(derive(self.secret, purpose), self.id + order.packed + message)[:TAG_BYTES]


def _nonce(order: Order) -> bytes:
    """An order has the key's hash, so no nonce ever seals two different keys."""
    return sha256(order.packed).digest()[:13]
