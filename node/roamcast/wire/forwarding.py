"""The route slots and messages of subscription forwarding.

    slot on a tree:          tree:8 | next hops
    semiprobabilistic slot:  deterministic hops so far:8 | probabilistic hops so far:8
                             | how many next hops are deterministic:8 | next hops, those first

On the reliable channel:

    SUBSCRIPTION  distance:8, or 0 to unsubscribe | pattern
    LEAF          whether the sender is a leaf:8
    FLUSH         nonce:24 | repair's id
    ACTIVATE      labels
    REC           CBOR, of the shape `REC_FIELDS`
    RECACK        nothing
"""

from roamcast.errors import Malformed

SUBSCRIPTION = 1
LEAF = 2  # for `semiprobabilistic`, which has none of the trees' repairs
FLUSH, ACTIVATE, REC, RECACK = range(2, 6)

LABEL_BYTES = 4
NONCE_BYTES = 3
_LONGEST_FLUSH = 16

# The repair's id, the path beyond the receiver, how many nodes of the head are left with the
# receiver, the patterns to add, and the places among those of the patterns to delete.
REC_FIELDS = (bytes, bytes, int, [bytes], [int])
# An ACTIVATE on its way to the new link: the tree, the far end's handle, and each end's labels.
ACTIVATE_FIELDS = (int, bytes, bytes, bytes)


def read_tree_slot(slot: bytes) -> tuple[int, bytes]:
    if not slot:
        raise Malformed("route cut short")
    return slot[0], slot[1:]


def read_semiprobabilistic_slot(slot: bytes) -> tuple[int, int, int, bytes]:
    if len(slot) < 3:
        raise Malformed("route cut short")
    return slot[0], slot[1], slot[2], slot[3:]


def key_on_tree(key: bytes, tree: int) -> bytes:
    """An event's key under another id for each tree, so that a ledger tells the copies apart."""
    return bytes((key[0] ^ tree,)) + key[1:]


def pack_subscription(distance: int, pattern: bytes) -> bytes:
    return bytes((distance,)) + pattern


def read_subscription(payload: bytes) -> tuple[int, bytes]:
    if len(payload) < 2:
        raise Malformed("subscription cut short")
    return payload[0], payload[1:]


def read_leaf(payload: bytes) -> bool:
    if len(payload) != 1:
        raise Malformed("bad leaf message")
    return bool(payload[0])


def pack_flush(nonce: int, repair: bytes) -> bytes:
    return nonce.to_bytes(NONCE_BYTES, "big") + repair


def repair_in_flush(payload: bytes) -> bytes:
    if not NONCE_BYTES < len(payload) <= _LONGEST_FLUSH:
        raise Malformed("bad flush")
    return payload[NONCE_BYTES:]
