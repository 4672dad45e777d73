"""The reference tree, and a host's place in it: sections 11.2.1 and 11.2.2.

The tree is the complete binary search tree of figure 11.1(a), on the keys from 1 to `size` - 1. It
is never stored: a key's lowest set bit is its height, and its subtree spans as much on each side.
"""

from roamcast.wire.rpc import ABOVE, BELOW

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator


def _span(key: int) -> int:
    return key & -key


def _topmost(low: int, high: int) -> int:
    while high & (high - 1) >= low:
        high &= high - 1
    return high


class Host:
    """It owns the keys after its predecessor's and up to its own, around the ring."""

    def __init__(self, address: object, key: int, predecessor: int, size: int) -> None:
        self.address = address
        self.size = size
        self.keyset = [(predecessor + 1 if predecessor < key else 1, key)]
        if key <= predecessor < size - 1:
            self.keyset.append((predecessor + 1, size - 1))
        tops = [_topmost(low, high) for low, high in self.keyset]
        self.topmost = tops[0] if _span(tops[0]) >= _span(tops[-1]) else tops[-1]

    def owns(self, key: int, around: int = 0) -> bool:
        return any(low <= key - around and key + around <= high for low, high in self.keyset)


def neighbourhood(host: Host) -> "Generator[int, Host, dict[object, int]]":
    """Yields keys, is sent their owners, and returns each neighbour's address with its side."""
    found = {}
    key = host.topmost
    while 2 * _span(key) < host.size:
        key = key - _span(key) | 2 * _span(key)  # its parent
        owner = yield key
        if owner.topmost == key:
            found[owner.address] = ABOVE
            break
    for child in _children(host.topmost):
        ahead = [child]
        while ahead:
            key = ahead.pop()
            owner = yield key
            if owner.topmost == key:
                found[owner.address] = BELOW
                break  # a side has no second one (section 11.2.3), unless the ring is in flux
            # A subtree that lies within this owner's keys can hold nobody's topmost.
            ahead += [below for below in _children(key) if not owner.owns(below, _span(below) - 1)]
    return found


def _children(key: int) -> list[int]:
    half = _span(key) // 2
    return [key - half, key + half] if half else []
