"""The node's log records and counters. The host takes the records and writes them down."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from roamcast.clock import Clock

VERSION = 1
LEVELS = ("off", "brief", "full")
_SAMPLE = 32  # a brief log has the frames whose counter divides by this: the same at both ends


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

    def note(self, kind: str, fields: "dict[str, Any]") -> None:
        if self.on:
            record = {
                "v": VERSION,
                "node": self.node_id,
                "boot": self.boot,
                "n": self.number,
                "t": self.clock.now,
                "type": kind,
            }
            record.update(fields)
            self.records.append(record)
            self.number += 1

    def count(self, name: str) -> None:
        self.counters[name] = self.counters.get(name, 0) + 1

    def drop(self, reason: str, event: bytes) -> None:
        self.drops[reason] = self.drops.get(reason, 0) + 1
        if self.full:
            fields = {"reason": reason}
            if event:
                fields["event"] = self.event_id(event)
            self.note("drop", fields)

    def wants_frame(self, counter: int) -> bool:
        return self.full or (self.on and not counter % _SAMPLE)

    def summarise(self) -> None:
        """Stands in for what a brief log leaves out, and tells an analysis that it is brief."""
        if not self.full:
            self.note("counters", {"counters": dict(self.counters), "drops": dict(self.drops)})
