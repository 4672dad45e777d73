"""What all the actors of a run share."""

from dataclasses import dataclass
from pathlib import Path

from roamcast_tools.emulate.clock import Clock
from roamcast_tools.emulate.medium import Medium
from roamcast_tools.observe import Observer
from roamcast_tools.observe.energy import Meter


@dataclass(frozen=True)
class Stage:
    out: Path
    key: bytes
    medium: Medium
    clock: Clock
    observer: Observer
    meter: Meter

    def has_ended(self) -> bool:
        return self.clock.now() >= self.observer.run.end

    def now_or_end(self) -> float:
        """A slow reboot may outlast the run, and no interval may start after it stops."""
        return min(self.clock.now(), self.observer.run.end)
