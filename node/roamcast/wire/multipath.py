"""The messages that build several spanning trees.

    probe:   number:16 | the handles of those whose probes arrive
    weight:  chance of failure:16 | lesser end | greater end, each a tag:32 and a link's index:8

Those on the reliable channel are CBOR.
"""

from roamcast.errors import Malformed
from roamcast.wire.handles import split_handles

ALL_LOST = 255  # losses are in 255ths
LANE = 255  # of the channel; the routers of the trees take theirs from 0

ENTER, STEP = 1, 2
ENTER_FIELDS = (int, int)  # the build, and the loss that the sender measures on this link
STEP_FIELDS = (int, (int, int, int, bytes, bool))  # the build; the tree, and a message of GHS

# A message of GHS is one of these, a level, a weight and a flag.
CONNECT, INITIATE, TEST, ACCEPT, REJECT, REPORT, CHANGE_CORE, HALT = range(8)


def pack_probe(number: int, handles: bytes) -> bytes:
    return number.to_bytes(2, "big") + handles


def read_probe(payload: bytes) -> tuple[int, list[bytes]]:
    if len(payload) < 2:
        raise Malformed("probe cut short")
    return int.from_bytes(payload[:2], "big"), split_handles(payload[2:])


def link_end(tag: bytes, index: int) -> bytes:
    return tag + bytes((index,))


def weight(loss: int, other_loss: int, end: bytes, other_end: bytes) -> bytes:
    """The chance that one of two frames, one each way, is lost; then the ends, to break ties."""
    failure = ALL_LOST * ALL_LOST - (ALL_LOST - loss) * (ALL_LOST - other_loss)
    return failure.to_bytes(2, "big") + min(end, other_end) + max(end, other_end)
