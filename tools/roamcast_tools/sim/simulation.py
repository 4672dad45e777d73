"""Carries out a plan."""

import gc
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from random import Random
from typing import Any

from roamcast.errors import Refused
from roamcast.services.subscriptions import Delivery
from roamcast_host import stack_file
from roamcast_host.keys import Cipher
from roamcast_tools.observe import Observer, Run, prepare, reserved
from roamcast_tools.observe.energy import Meter
from roamcast_tools.scenario.plan import (
    Action,
    Crash,
    LinkSpec,
    Plan,
    Publish,
    Reboot,
    Subscribe,
    Topology,
)
from roamcast_tools.sim.air import Air
from roamcast_tools.sim.board import BoardStation
from roamcast_tools.sim.capture import CapturingAir
from roamcast_tools.sim.clear_air import ClearAir
from roamcast_tools.sim.clock import MS, Scheduler
from roamcast_tools.sim.leaf import LeafStation
from roamcast_tools.sim.medium import Medium, Routers, Wires
from roamcast_tools.sim.station import Disk, Station, StationPort, World
from roamcast_tools.sim.wireless import Wireless

STEP_MS = 1000
"""How often positions are sampled and progress is reported."""

MediumMaker = Callable[[LinkSpec, Topology, Scheduler, Random], Medium]


def standard_medium(
    link: LinkSpec, topology: Topology, scheduler: Scheduler, random: Random
) -> Medium:
    if link.underlay:
        return Routers(link, topology, scheduler, random)
    if link.receiver and link.collisions:
        return CapturingAir(link, topology, scheduler, random)
    kind = Wires if not link.broadcast else Air if link.collisions else ClearAir
    return kind(link, topology, scheduler, random)


class SharedCipher(Cipher):
    """Opens a frame once for all its hearers. One that was altered on the way is opened anew."""

    def __init__(self, key: bytes) -> None:
        super().__init__(key)
        self.open = lru_cache(maxsize=256)(super().open)  # type: ignore[method-assign]


@contextmanager
def _rare_collections() -> Iterator[None]:
    """A run holds a great many objects and makes few cycles, so searching often is a waste."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def simulate(
    plan: Plan,
    out: Path | None = None,
    log_level: str = "full",
    progress: Callable[[int], None] | None = None,
) -> dict[str, Any]:
    """Gives the result. With a folder it also writes that, the truth and the nodes' logs."""
    with reserved(out) if out else nullcontext(), stack_file.blamed():
        return Simulation(plan, out, log_level).run(progress)


class Simulation:
    """A run that can be stepped, looked into and interfered with. Times are milliseconds.

    `stations` and `leaves` hold the running nodes by id. Each of `on_delivery` is called with the
    station and the core's delivery. `medium` makes the medium of each link, and `port` joins a
    station to it.
    """

    def __init__(
        self,
        plan: Plan,
        out: Path | None = None,
        log_level: str = "full",
        medium: MediumMaker = standard_medium,
        port: type[StationPort] = StationPort,
    ) -> None:
        if out:
            prepare(out)
        self.plan = plan
        self._logged = out is not None
        self.scheduler = Scheduler()
        period = (plan.measure_from, plan.measure_until, plan.end)
        run = Run(plan.name, plan.stack, plan.seed, "sim", *period)
        self.observer = Observer(run, out, plan.flows)
        self.media = {
            link.name: medium(
                link, plan.topology, self.scheduler, self._random("medium", link.name)
            )
            for link in plan.links
        }
        self.on_delivery: list[Callable[[Station, Delivery], None]] = []
        self.stations: dict[int, Station] = {}
        self.leaves: dict[int, LeafStation] = {}
        self._world = World(
            self.scheduler,
            self.media,
            self.observer,
            [SharedCipher(self._random("key").randbytes(16))],
            out if log_level != "off" else None,
            log_level if out else "off",
            self.on_delivery,
            Meter(plan),
            port,
        )
        for each in self.media.values():
            if isinstance(each, Wireless):
                each.on_mac_frame = self._count_mac_frame
        self._specs = {spec.id: spec for spec in plan.nodes}
        self._disks: dict[int, Disk] = {}
        self._boots: Counter[int] = Counter()
        for action in plan.actions:
            self.scheduler.at(action.at * MS, self.perform, action)
        self.scheduler.at(plan.measure_until * MS - 1, self._give_up_publishing)
        for node in self._specs:
            self._boot(node, Disk())

    @property
    def now(self) -> int:
        return self.scheduler.now // MS

    def run(self, progress: Callable[[int], None] | None = None) -> dict[str, Any]:
        """Runs the whole plan and gives the result."""
        with closing(self.observer), _rare_collections():
            for t in range(0, self.plan.end, STEP_MS):
                if self._logged:
                    self.observer.positions(t, self.plan.topology.positions(t))
                self.run_until(t + STEP_MS)
                if progress:
                    progress(self.now)
            return self.finish()

    def run_until(self, t: int) -> None:
        """Runs all that is due before `t`, or before the plan's end."""
        self.scheduler.run_until(min(t, self.plan.end) * MS)

    def perform(self, action: Action) -> None:
        """Does it now, whatever time it names."""
        sleeps = self._specs[action.node].sleep
        try:
            match action:
                case Subscribe() if sleeps:
                    self.leaves[action.node].subscribe(action.filter)
                case Subscribe():
                    self.stations[action.node].subscribe(action)
                case Publish() if sleeps:
                    self.leaves[action.node].publish(action, self.now)
                case Publish():
                    self.stations[action.node].publish(action)
                case Crash():
                    station = (self.leaves if sleeps else self.stations).pop(action.node)
                    station.stop()
                    self._disks[action.node] = station.disk
                    self.observer.halt(self.now, action.node)
                case Reboot():
                    disk = self._disks.pop(action.node)
                    self._boot(action.node, disk if action.keep_state else Disk())
        except Refused as error:
            place = f"{self.plan.name}: node {action.node} at {self.now / 1000:g} s"
            raise Refused(f"{place}: {error}") from None

    def finish(self) -> dict[str, Any]:
        """Runs to the plan's end and gives the result."""
        self.run_until(self.plan.end)
        for station in self.stations.values():
            station.stop()
        for leaf in self.leaves.values():
            leaf.stop()
        self.observer.links(self.plan.topology.changes(self.plan.end))
        receptions = {
            fate: sum(getattr(medium, fate) for medium in self.media.values())
            for fate in ("received", "lost", "collided")
        }
        return self.observer.finish(receptions=receptions, **self._world.meter.metrics())

    def _boot(self, node: int, disk: Disk) -> None:
        random = self._random("node", node, self._boots[node])
        self._boots[node] += 1
        spec = self._specs[node]
        if spec.sleep:
            self.leaves[node] = LeafStation(spec, self._world, disk, random)
        else:
            kind = BoardStation if spec.processing_ms else Station
            self.stations[node] = kind(spec, self._world, disk, random)

    def _count_mac_frame(self, node: int, kind: str, size: int, airtime: int) -> None:
        self.observer.mac_frame(self.now, kind, size, airtime)
        self._world.meter.accounts[node].sending += airtime

    def _give_up_publishing(self) -> None:
        # An event that got in after the measured period would count neither as one nor as missed.
        for station in self.stations.values():
            station.give_up_publishing()

    def _random(self, *purpose: object) -> Random:
        """A stream of its own for each purpose, so that one's draws never shift another's."""
        return Random(repr((self.plan.seed, *purpose)))
