"""Which events have been seen, in bounded space.

For each origin the ledger has the highest sequence number so far and a bit for each lower one that
is still missing. What falls out of that window counts as seen, so a full ledger can lose an event
but never admit one twice.

A window need only span the events that are still alive, which are many only for a fast publisher.
So a ledger that is short of memory has narrow windows, and lends a wide one to the fast few.
"""

from roamcast.memory import table
from roamcast.wire.event import LIFETIME
from roamcast.wire.origin import ORIGIN_BYTES, number_of, origin_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Entry = tuple[int, int, int]  # highest number, missing bits (bit 0 is the highest), expiry

_FAST = 4  # publishers that have a wide window at one time


class Ledger:
    def __init__(
        self,
        capacity: int,
        drop: "Callable[[str, bytes], None]",
        changed: "Callable[[bytes, Entry | None], None] | None" = None,
    ) -> None:
        self.capacity = capacity
        self.drop = drop
        self.changed = changed
        self.entries = table(capacity, ORIGIN_BYTES, (2, 16, 5))  # an `Entry` for each origin
        self.widened: dict[bytes, int] = {}  # origin: its window

    def add(self, key: bytes, window: int, expires: int, now: int, widest: int = 0) -> bool:
        """Notes an event and says whether it is new. Its origin is remembered until `expires`.

        The window of a fast publisher may grow up to `widest`.
        """
        origin = origin_of(key)
        number = number_of(key)
        entry = self.entries.get(origin)
        if not entry and len(self.entries) >= self.capacity and not self._evict(now):
            self.drop("publishers_full", key)
            return False
        top, missing, until = entry or (-1, 0, expires)
        if widest > window:
            fast = bool(entry) and (number - top) * LIFETIME > window * max(expires - until, 0)
            window = self._widen(origin, window, widest, max(number - top, 0), fast)
        if number > top:
            shift = min(number - top, window)
            missing = missing << shift | (1 << shift) - 2
            if missing >> window:
                missing &= (1 << window) - 1
            top = number
        elif missing >> (top - number) & 1:
            missing ^= 1 << (top - number)
        else:
            if top - number >= window:
                self.drop("too_late", key)
            return False
        self.entries[origin] = entry = (top, missing, max(until, expires))
        if self.changed:
            self.changed(origin, entry)
        return True

    def has(self, key: bytes) -> bool:
        top, missing, _ = self.entries.get(origin_of(key)) or (-1, 0, 0)
        return number_of(key) <= top and not missing >> (top - number_of(key)) & 1

    def _widen(self, origin: bytes, narrow: int, widest: int, advance: int, fast: bool) -> int:
        """An origin's window. The one that has been silent longest gives up its wide one."""
        widened = self.widened
        if origin not in widened:
            if not fast:
                return narrow
            if len(widened) >= _FAST:
                idle = min(widened, key=lambda each: (self.entries.get(each)[2], each))
                top, missing, until = self.entries.get(idle)
                self.entries[idle] = (top, missing & (1 << narrow) - 1, until)
                del widened[idle]
        widened[origin] = min(widened.get(origin, narrow) + advance, widest)
        return widened[origin]

    def _evict(self, now: int) -> bool:
        origin = self.entries.oldest()
        if self.entries.get(origin)[2] > now:
            return False
        del self.entries[origin]
        self.widened.pop(origin, None)
        if self.changed:
            self.changed(origin, None)
        return True
