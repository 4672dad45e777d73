"""The node's log records and counters. The host takes the records and writes them down."""

from roamcast.records import COUNTERS, DROP, HEAD, SAMPLE
from roamcast.records import VERSION as VERSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from roamcast.clock import Clock

LEVELS = ("off", "brief", "full")


class Journal:
    def __init__(
        self,
        node_id: int,
        boot: str,
        clock: "Clock",
        level: str,
        event_id: "Callable[[bytes], str]",
    ) -> None:
        self.node_id = node_id
        self.boot = boot
        self.clock = clock
        self.event_id = event_id  # from an event's name
        self.records: "list[dict[str, Any]]" = []
        self.on = level != "off"
        self.full = level == "full"
        self.number = 0
        self.counters: dict[str, int] = {}
        self.drops: dict[str, int] = {}
        self.summarised = level == "brief"  # whether there is a timer for that
        if self.summarised:
            clock.every(60_000, self.summarise)

    def note(self, kind: str, fields: "dict[str, Any] | Iterable[tuple[str, Any]]") -> None:
        """`records.py` declares each kind's fields."""
        if self.on:
            head = VERSION, self.node_id, self.boot, self.number, self.clock.now, kind
            record = dict(zip(HEAD, head))
            record.update(fields)
            self.records.append(record)
            self.number += 1

    def count(self, name: str) -> None:
        self.counters[name] = self.counters.get(name, 0) + 1

    def drop(self, reason: str, event: bytes) -> None:
        self.drops[reason] = self.drops.get(reason, 0) + 1
        if self.full:
            self.note("drop", zip(DROP, (reason, self.event_id(event)) if event else (reason,)))

    def wants_frame(self, counter: int) -> bool:
        return self.full or (self.on and not counter % SAMPLE)

    def summarise(self) -> None:
        """Stands in for what a brief log leaves out, and tells an analysis that it is brief."""
        if not self.full:
            self.note("counters", zip(COUNTERS, (dict(self.counters), dict(self.drops))))
