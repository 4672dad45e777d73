"""Receipts on their way back to the publishers, among the nodes that hold their events.

One stands for a version of a subscriber and an origin, and grows as more events arrive.
"""

from roamcast.wire.carry import pack_carried_receipt
from roamcast.wire.origin import origin_of
from roamcast.wire.receipt import covers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container
    from typing import Any

    from roamcast.context import Context
    from roamcast.services.carrying.subscribers import Subscriber
    from roamcast.wire.carry import Receipt


class Returns:
    def __init__(self, node: "Context", stamp: "Callable[[], int]") -> None:
        self.node = node
        self.stamp = stamp
        # By tag, version and origin: the top, the missing bits, until when it matters, its serial.
        self.table: dict[tuple[bytes, int, bytes], tuple[int, int, int, int]] = {}

    def show(self, subscriber: "Subscriber", name: bytes) -> bool:
        """Whether a subscriber has an event."""
        entry = self.table.get((subscriber.tag, subscriber.version, origin_of(name)))
        return bool(entry and covers(entry[0], entry[1], name))

    def add(self, receipt: "Receipt", until: int, held: "Container[bytes]", own: bool) -> bool:
        """Says whether it is news. `held` are the origins of which there are events here."""
        tag, version, origin, top, missing = receipt
        key = (tag, version, origin)
        missing &= (2 << top) - 1
        if key in self.table:
            old_top, old_missing, old_until, _ = self.table[key]
            highest = max(top, old_top)
            missing = _raised(missing, highest - top) & _raised(old_missing, highest - old_top)
            top, until = highest, max(until, old_until)
            if (top, missing) == (old_top, old_missing):
                return False
        elif origin not in held or not self._make_room(held, own):
            return False
        self.table[key] = (top, missing, until, self.stamp())
        return True

    def news(self, after: int) -> "list[tuple[int, Any]]":
        return [
            (serial, pack_carried_receipt(tag, version, origin, top, missing))
            for (tag, version, origin), (top, missing, _, serial) in self.table.items()
            if serial > after
        ]

    def tick(self) -> None:
        now = self.node.clock.now
        for key in [key for key, entry in self.table.items() if entry[2] < now]:
            del self.table[key]

    def _make_room(self, held: "Container[bytes]", own: bool) -> bool:
        """Giving up one that we would take again could send it back and forth for ever."""
        table = self.table
        if len(table) >= self.node.limits.kept:
            spare = min(table, key=lambda key: (key[2] in held, table[key][3]))
            if spare[2] in held and not own:
                return False
            del table[spare]
        return True


def _raised(missing: int, by: int) -> int:
    """The missing bits under a top that is higher `by` so many, all of which are missing."""
    return (missing + 1 << by) - 1
