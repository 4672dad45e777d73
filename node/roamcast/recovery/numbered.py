"""How a subscriber notices a loss: Costa and Migliavacca, section 5.2.

A source numbers its events for each pattern that they match, so a gap in one pattern's numbers is
an event that a subscriber wanted. A loss stays unnoticed until the same source's next such event.
"""

from roamcast.filters import matches
from roamcast.recovery.epidemic import Epidemic
from roamcast.wire.epidemic import MOST_LABELS, make_name, names_in, pack_entry, read_name
from roamcast.wire.event import RECOVERY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast.link.neighbours import Neighbour
    from roamcast.wire.event import Event

_WIDEST_GAP = 64  # numbers; of more, as a late subscriber finds, only the last are looked for


class Numbered(Epidemic):
    def start(self) -> None:
        super().start()
        self.numbers: dict[bytes, int] = {}  # the next to give, by label
        self.expected: dict[bytes, int] = {}  # the next to come, by tag and label
        self.lost: dict[bytes, int] = {}  # names, each with the time at which to give up on it

    def names(self, event: "Event") -> list[bytes]:
        return names_in(event.slots[RECOVERY])

    def missing(self) -> "list[tuple[Any, ...]]":
        """Source, label and number of each loss that a cache may still hold, the latest last."""
        lost = self.lost
        for name in [name for name in lost if lost[name] <= self.clock.now]:
            del lost[name]
            self.node.drop("unrecovered")
        return [read_name(name) for name in sorted(lost, key=lambda name: lost[name])]

    def on_event(self, event: "Event", sender: "Neighbour | None") -> None:
        if sender:
            self._notice(event)
        else:
            self._number(event)
        super().on_event(event, sender)

    def on_recovered(self, event: "Event", sender: "Neighbour") -> None:
        self._notice(event)
        super().on_recovered(event, sender)

    def _number(self, event: "Event") -> None:
        interests = self.router.interests()
        labels = [label for label in interests if matches(interests[label], event.attrs)]
        if len(labels) > MOST_LABELS:
            self.node.drop("slot_full", event.name)
        if len(self.numbers) > 2 * self.node.limits.patterns:
            self.numbers = {label: n for label, n in self.numbers.items() if label in interests}
        slot = self.node.tag
        for label in labels[:MOST_LABELS]:
            number = self.numbers.get(label, 0)
            self.numbers[label] = (number + 1) & 0xFFFF
            slot += pack_entry(label, number)
        event.slots[RECOVERY] = slot

    def _notice(self, event: "Event") -> None:
        for name in self.names(event):
            self.lost.pop(name, None)
            source, label, number = read_name(name)
            if not self.router.wants(label):
                continue
            series = source + label
            gap = (number - self.expected.get(series, 0)) & 0xFFFF
            if gap < 0x8000 or series not in self.expected:
                self.remember(self.expected, series, (number + 1) & 0xFFFF)
                until = self.clock.now + self.settings["retention"]
                for skipped in range(number - min(gap, _WIDEST_GAP), number):
                    self.remember(self.lost, make_name(source, label, skipped & 0xFFFF), until)

    def remember(self, table: "dict[bytes, Any]", key: bytes, value: object) -> None:
        """Puts an entry in a table, at the cost of another if the table is full."""
        if key not in table and len(table) >= self.node.limits.sources:
            del table[next(iter(table))]
            self.node.drop("losses_full")
        table[key] = value
