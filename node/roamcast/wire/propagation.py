"""Filter propagation's messages on the reliable channel. Its route slot has only the next hops."""

from roamcast.errors import Malformed
from roamcast.wire.origin import ORIGIN_BYTES, origin_of

FILTER = 1  # a publisher's origin, then an encoded filter
ORPHANED = 2  # the origin of a publisher to which the sender has lost its way


def read_filter(payload: bytes) -> tuple[bytes, bytes]:
    if len(payload) <= ORIGIN_BYTES:
        raise Malformed("filter message cut short")
    return origin_of(payload), payload[ORIGIN_BYTES:]
