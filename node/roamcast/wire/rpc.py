"""The messages of the overlays over IP, and each one's methods.

overlay:  CBOR, of the shape `ENVELOPE`
hello:    0 for a greeting, or else 2 plus the side on which the sender watches the receiver
"""

from roamcast.errors import Malformed
from roamcast.wire.shapes import ADDRESS

# A method's number or `ANSWER`, a serial, the receiver's address, and the arguments or the answer.
ENVELOPE = (int, int, ADDRESS, object)
ANSWER = 0
GREETING = b"\0"

# Where a watched peer stands. Its side for this node is the negative.
ABOVE = 1
BELOW = -1


def pack_heartbeat(side: int) -> bytes:
    return bytes((2 + side,))


def read_heartbeat(payload: bytes) -> int:
    if len(payload) != 1:
        raise Malformed("bad hello")
    return payload[0] - 2


class Method:
    """Its number, from 1 within an overlay, and the shapes of its arguments and its answer."""

    def __init__(self, number: int, arguments: object, answer: object = object) -> None:
        self.number = number
        self.arguments = arguments
        self.answer = answer


# LSTree.
_COLOUR = (int, bytes)
_OFFER = (_COLOUR, [ADDRESS])
_REGION = (_COLOUR, int, [ADDRESS], [ADDRESS])  # a parent's colour, depth, ancestors and children
EXCHANGE = Method(1, _OFFER, _OFFER)
# Colour, depth, the refusal not to give and the repair's id; a verdict, other candidates, a region.
PARENT_REQUEST = Method(2, (_COLOUR, int, int, bytes), (int, [ADDRESS], _REGION))
REGION = Method(3, _REGION, bool)
MERGE = Method(4, (_COLOUR, ADDRESS), bool)
ACCEPTED, UNFIT, BUSY, TOO_MANY, TOO_FEW = range(5)  # the verdicts

# DHTree. On the ring, a request and its answer both start with their sender's key.
MEMBERS = Method(1, (int,), (int, [(int, ADDRESS)]))
LOOK_UP = Method(2, (int, int), (int, int, [ADDRESS]))  # a key; the predecessor, whom to ask next
CHANGE = Method(3, (bool, bool), bool)  # is the receiver the sender's parent, and is it a child?

# Topology discovery. The first bytes are a landmark's tag, and the last number a time to live.
JOIN = Method(1, ())
FIND = Method(2, (bytes, ADDRESS, [bytes], int))  # who wants a link, and the routers on the way
ACK = Method(3, (bytes, int))
LEAVE = Method(4, (bytes,))
SWAP = Method(5, ([ADDRESS],), [ADDRESS])
