"""A leaf in simulated time, and its port on the medium."""

from random import Random

from roamcast_tools.observe.leaf import LeafHost
from roamcast_tools.scenario.plan import NodeSpec
from roamcast_tools.sim.clock import Clock
from roamcast_tools.sim.station import Disk, World


class LeafStation(LeafHost):
    def __init__(self, spec: NodeSpec, world: World, disk: Disk, random: Random) -> None:
        super().__init__(
            spec, disk.saved, random, world.ciphers, world.observer, world.meter, world.open_log
        )
        self.disk = disk
        self._scheduler = world.scheduler
        self._clock = Clock(spec.clock_offset, spec.clock_drift)
        self._medium = world.media[self._link.name]
        self._alarms = 0  # only the one that was set last rings
        self._power_on(self._time(), spec.clock_offset, spec.clock_drift)

    def pull(self) -> tuple[bytes, object] | None:
        frame = self._call()
        return (frame, None) if frame else None

    def receive(self, frame: bytes, sender: int, signal: int | None) -> None:
        self._hear(frame)

    def on_outcome(self, frame: bytes, to: int, acknowledged: bool, attempts: int) -> None:
        raise AssertionError("a leaf only broadcasts")

    def _time(self) -> int:
        return self._scheduler.now

    def _now(self) -> int:
        return self._clock.read(self._scheduler.now)

    def _switch_radio(self, on: bool) -> None:
        if on:
            self._medium.ports[self._spec.id] = self
        else:
            del self._medium.ports[self._spec.id]

    def _set_alarm(self, at: int | None) -> None:
        self._alarms += 1
        if at is not None:
            self._scheduler.at(max(self._clock.when(at), self._time()), self._ring, self._alarms)

    def _ring(self, alarm: int) -> None:
        if alarm == self._alarms and self._leaf:
            self._medium.request(self._spec.id)
        elif alarm == self._alarms:
            self._settle(self._wake())
