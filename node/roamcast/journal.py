"""The node's log records and counters. The host takes the records and writes them down."""

from roamcast.records import COUNTERS, DROP, HEAD, SAMPLE
from roamcast.records import VERSION as VERSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from roamcast.clock import Clock

LEVELS = ("off", "brief", "full")
# Those whose drop, NAME_full, is more than passing overload. Each has a bit in telemetry, so a new
# one goes at the end, and a ninth would need another byte there. `drops.py` explains them.
TABLES = ("subscribers", "neighbours", "publishers", "kept", "leaves", "patterns", "subscription")
_LATELY = 240_000  # ms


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
        self.full_until: dict[str, int] = {}  # by the reason for a drop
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
        if reason.endswith("_full"):
            self.full_until[reason] = self.clock.now + _LATELY
        if self.full:
            self.note("drop", zip(DROP, (reason, self.event_id(event)) if event else (reason,)))

    def full_tables(self) -> list[str]:
        """Those that have turned something away lately."""
        now = self.clock.now
        return [name for name in TABLES if self.full_until.get(name + "_full", now) > now]

    def wants_frame(self, counter: int) -> bool:
        return self.full or (self.on and not counter % SAMPLE)

    def summarise(self) -> None:
        """Stands in for what a brief log leaves out, and tells an analysis that it is brief."""
        if not self.full:
            self.note("counters", zip(COUNTERS, (dict(self.counters), dict(self.drops))))
