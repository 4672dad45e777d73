"""The slot that tells each subscriber which earlier events of the publisher to wait for.

A *link* is how many numbers back the previous event for that subscriber is, and the same for a
`latest` event since then; 0 is none. The commonest link comes first, and holds for every subscriber
whose handle doesn't follow with its own.
"""

import struct

from roamcast.errors import Malformed
from roamcast.wire.frame import records

_LINK = ">HB"
_LINK_BYTES = 3
_EXCEPTION = ">2sHB"
_EXCEPTIONS = 12


def pack_order(links: dict[bytes, tuple[int, int]]) -> bytes:
    """From each subscriber's handle and link. Past `_EXCEPTIONS`, some are told not to wait."""
    counts: dict[tuple[int, int], int] = {}
    for link in links.values():
        counts[link] = counts.get(link, 0) + 1
    usual = max(sorted(counts), key=lambda link: counts[link])
    if len(links) - counts[usual] > _EXCEPTIONS:
        usual = (0, 0)
    others = sorted([(handle,) + link for handle, link in links.items() if link != usual])
    if usual == (0, 0) and not others:
        return b""
    exceptions = [struct.pack(_EXCEPTION, *each) for each in others[:_EXCEPTIONS]]
    return struct.pack(_LINK, *usual) + b"".join(exceptions)


def read_link(slot: bytes, handle: bytes) -> tuple[int, ...]:
    if len(slot) < _LINK_BYTES:
        raise Malformed("order cut short")
    for exception in records(_EXCEPTION, slot[_LINK_BYTES:]):
        if exception[0] == handle:
            return exception[1:]
    return struct.unpack_from(_LINK, slot)
