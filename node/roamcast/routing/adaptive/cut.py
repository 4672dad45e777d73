"""The cut: which events may be wanted by a subscriber that some node had no room for.

A node that turns a subscriber away declares a cut for the clues of its filter, and from then on
the events that have one of those clues go by chance too. Nodes turn subscribers away in much the
same order, so that few clues are cut. Word of a cut is passed on as a time to live: it reaches
everybody, and dies out by itself once nobody renews it.
"""

import struct

from roamcast.filters import clues
from roamcast.filters.clues import CLUE_BYTES, EVERY_EVENT
from roamcast.memory import table
from roamcast.overlay import HOP
from roamcast.routing.adaptive.quiet import clues_in, distance_in, tag_in, version_in
from roamcast.wire.adaptive import CUT, CUT_RECORD
from roamcast.wire.kinds import ROUTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from roamcast.protocol import StackContext
    from roamcast.routing.adaptive.quiet import Quiet

_HOLDS = 240  # seconds
_REPEAT = 30  # seconds between announcements of every cut
_BRIEF = 4  # clues, which every beacon can repeat
_REFUSED = 45  # seconds, or up to twice that, until a subscriber is asked for its filter again
_COMMON = 8  # subscribers that share a clue, and so are cheap to turn away together


class Cut:
    def __init__(self, stack: "StackContext", widened: "Callable[[], None]") -> None:
        self.node = stack.node
        self.clock = stack.clock
        self.link = stack.link
        self.widened = widened  # told when a clue is newly cut
        self.until = table(self.node.limits.cuts, CLUE_BYTES, (5,))  # for each clue
        self.refused = self.refused_before = b""  # tags with their filters' versions
        self.ticks = 0

    def holds(self) -> bool:
        return bool(len(self.until))

    def covers(self, attrs: "dict[str, Any]") -> bool:
        return self.holds() and any(self.until.get(clue) for clue in clues.of_event(attrs))

    def hear(self, clue: bytes, seconds: int = _HOLDS) -> None:
        # Each hop takes off more than it can add by waiting, or a cut could go round for ever.
        until = self.clock.now + 1000 * (min(seconds, _HOLDS) - 1)
        if not self.until.get(clue) and len(self.until) >= self.node.limits.cuts:
            clue = EVERY_EVENT
        before = self.until.get(clue)
        if until <= (before[0] if before else self.clock.now):
            return
        self.until[clue] = (until,)
        if not before or until - before[0] > 1000 * _HOLDS // 4:
            self._announce(clue, until)
        if not before:
            self.widened()

    def turn_one_away(self, quiet: "Quiet") -> bytes:
        """Removes a row, and gives its tag."""
        shared: dict[bytes, int] = {}
        for row in quiet.all():
            for clue in clues_in(row)[:1]:
                shared[clue] = shared.get(clue, 0) + 1

        def dispensable(row: bytes) -> "tuple[Any, ...]":
            """First whoever wants nothing, and last a neighbour, whose filter gossip needs."""
            hints = clues_in(row)
            count = shared[hints[0]] if hints else 0
            far = distance_in(row) >= 2 * HOP
            return not hints, far, count * (count >= _COMMON), hints, tag_in(row)

        row = max(quiet.all(), key=dispensable)
        quiet.remove(tag_in(row))
        self.node.drop("subscribers_full")
        for clue in clues_in(row):
            self.hear(clue)
        if not self.stands_for(tag_in(row), version_in(row)):
            self.refused += tag_in(row) + bytes((version_in(row),))
        if self._swamped():
            self.hear(EVERY_EVENT)
        return tag_in(row)

    def stands_for(self, tag: bytes, version: int) -> bool:
        """Whether the cut is known to cover a subscriber, so that its filter needn't be fetched."""
        entry = tag + bytes((version,))
        return entry in self.refused or entry in self.refused_before or self._swamped()

    def _swamped(self) -> bool:
        """With too many to remember one by one, every event has to go by chance."""
        return len(self.refused) >= self.node.limits.subscriber_bytes // 8

    def beacon(self) -> None:
        if len(self.until) <= _BRIEF:
            self.announce()

    def announce(self) -> None:
        for clue, (until,) in sorted(self.until.items()):
            self._announce(clue, until)

    def _announce(self, clue: bytes, until: int) -> None:
        seconds = max(0, until - self.clock.now) // 1000
        record = struct.pack(CUT_RECORD, CUT, seconds, clue)
        self.link.batch(ROUTES, record, self.clock.between(10, 300))

    def tick(self) -> None:
        self.ticks += 1
        while self.holds() and self.until.get(self.until.oldest())[0] <= self.clock.now:
            del self.until[self.until.oldest()]
        if not self.ticks % _REFUSED:
            self.refused, self.refused_before = b"", self.refused
        if not self.ticks % _REPEAT:
            self.announce()
