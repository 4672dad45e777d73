"""The host of one boot of one node: what the daemon does, in simulated time."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from random import Random

from roamcast.errors import Busy
from roamcast.link import Link
from roamcast.node import Node, take
from roamcast.services.subscriptions import Delivery
from roamcast.wire.frame import describe
from roamcast_host.keys import Cipher
from roamcast_tools.observe import Observer
from roamcast_tools.scenario.plan import NodeSpec, Publish, Subscribe
from roamcast_tools.sim.clock import MS, Clock, Scheduler
from roamcast_tools.sim.energy import Meter
from roamcast_tools.sim.log import Log
from roamcast_tools.sim.medium import Medium, Routers


@dataclass(frozen=True)
class World:
    """What all the stations of a run share."""

    scheduler: Scheduler
    media: dict[str, Medium]
    observer: Observer
    ciphers: list[Cipher]
    out: Path | None
    log_level: str
    on_delivery: list[Callable[["Station", Delivery], None]]
    meter: Meter


@dataclass
class Disk:
    """What outlives a crash: the core's records, and the names of its subscriptions by filter."""

    saved: dict[bytes, bytes] = field(default_factory=dict)
    names: dict[str, list[str]] = field(default_factory=dict)


class Station:
    """Whoever calls into `node` directly passes `now()` as the time, and then calls `settle`."""

    def __init__(self, spec: NodeSpec, world: World, disk: Disk, random: Random) -> None:
        self.world = world
        self.disk = disk
        self._scheduler = world.scheduler
        self._clock = Clock(spec.clock_offset, spec.clock_drift)
        self.account = world.meter.accounts[spec.id]
        self._started = world.scheduler.now
        self._alarm: int | None = None
        self._waiting: deque[Publish] = deque()
        self._names_in_use: set[str] = set()
        links = [Link(each.name, each.mtu, each.bitrate, each.broadcast) for each in spec.links]
        for link in links:
            if isinstance(medium := world.media[link.name], Routers):
                link.trace = partial(medium.trace, spec.id)
        self.node = Node(
            spec.id,
            links,
            random,
            self.now(),
            stack=spec.stack,
            options=dict(spec.options),
            profile=spec.profile,
            ciphers=world.ciphers,
            saved=list(disk.saved.items()),
            log=world.log_level,
        )
        self._log = Log(world.out, spec.id, self.node.boot) if world.out else None
        self._ports = [StationPort(self, link, world.media[link.name]) for link in links]
        radios = [(each.name, each.bitrate if each.broadcast else None) for each in spec.links]
        world.observer.boot(*self._stamp(), radios, spec.clock_offset, spec.clock_drift)
        self.settle()

    def now(self) -> int:
        return self._clock.read(self._scheduler.now)

    def subscribe(self, action: Subscribe) -> int:
        number = self.node.subscribe(action.filter, self.now(), durable=action.durable)
        names = self.disk.names.setdefault(action.filter, [])
        restorable = [name for name in names if action.durable and name not in self._names_in_use]
        if not restorable:
            names.append(f"{self.node.boot}/{number}")
        name = (restorable or names)[-1]
        self._names_in_use.add(name)
        self.world.observer.subscribe(*self._stamp(), number, action.filter, name)
        self.settle()
        return number

    def publish(self, action: Publish) -> None:
        """While the node is busy, events wait their turn as a client's would."""
        self._waiting.append(action)
        self.settle()

    def give_up_publishing(self) -> None:
        while self._waiting:
            self._waiting.pop()
            self.world.observer.unpublished()

    def stop(self) -> None:
        self._alarm = None
        for port in self._ports:
            port.unplug()
        self.give_up_publishing()
        self.account.powered += self._scheduler.now - self._started
        self.world.observer.drops(self.node.status()["drops"])
        if self._log:
            self._log.flush()

    def settle(self, earliest: int = 0) -> None:
        """Takes the node's outputs, asks for the media that it needs, and sets its alarm."""
        node, now = self.node, self.now()
        if self._waiting:
            self._publish_waiting(now)
        if node.saves:
            self._save()
        if node.records:
            if self._log:
                self._log.write(node.records)
            node.records.clear()
        wake = max(node.deadline(), earliest)
        for port in self._ports:
            wake = port.poll(now, wake)
        # An alarm that is early does no harm, so one is never moved later.
        if self._alarm is None or wake < self._alarm:
            self._alarm = wake
            self._scheduler.at(max(self._clock.when(wake), self._scheduler.now), self._ring, wake)
        if node.deliveries:
            self._deliver()

    def _ring(self, alarm: int) -> None:
        if alarm != self._alarm:
            return
        self._alarm = None
        now = self.now()
        if self.node.deadline() <= now:
            self.node.advance(now)
        # Work that is still due waits for the next tick, or else time could stand still.
        self.settle(earliest=now + 1)

    def _publish_waiting(self, now: int) -> None:
        while self._waiting:
            attrs = dict(self._waiting[0].attrs)
            try:
                event = self.node.publish(attrs, now, keep=self._waiting[0].keep)
            except Busy:
                return
            self._waiting.popleft()
            self.world.observer.publish(*self._stamp(), event, attrs)

    def _save(self) -> None:
        saves = take(self.node.saves)
        for key, value in saves.items():
            if value is None:
                self.disk.saved.pop(key, None)
            else:
                self.disk.saved[key] = value

    def _deliver(self) -> None:
        deliveries = take(self.node.deliveries)
        for delivery in deliveries:
            self.world.observer.deliver(*self._stamp(), delivery.subscription, delivery.id)
            self.world.meter.delivered(delivery.id, self._scheduler.now // MS, delivery.age_ms)
            for hook in self.world.on_delivery:
                hook(self, delivery)

    def _stamp(self) -> tuple[int, int, str]:
        return self._scheduler.now // MS, self.node.id, self.node.boot


class StationPort:
    """Joins one of a node's links to its medium."""

    def __init__(self, station: Station, link: Link, medium: Medium) -> None:
        self._station = station
        self._link = link
        self._medium = medium
        self._requested = False
        self._rests_until = 0
        medium.ports[station.node.id] = self

    def unplug(self) -> None:
        del self._medium.ports[self._station.node.id]

    def poll(self, now: int, wake: int) -> int:
        """Requests the medium if a frame is due. Gives `wake`, or sooner if one will be by then."""
        due = None if self._requested else self._link.due()
        if due is None:
            return wake
        due = max(due, self._rests_until)
        if due > now:
            return min(due, wake)
        self._requested = True
        self._medium.request(self._station.node.id)
        return wake

    def pull(self) -> tuple[bytes, object] | None:
        station, world = self._station, self._station.world
        now = station.now()
        pulled = station.node.transmit(self._link, now)
        if pulled:
            description = describe(pulled[0], world.ciphers)
            assert description is not None
            world.observer.frame(world.scheduler.now // MS, description, len(pulled[0]))
            if self._link.broadcast:
                station.account.sending += self._medium.airtime(pulled[0])
        else:  # Asking again at once could get the same answer for ever.
            self._rests_until = now + 1
        self._requested = False
        station.settle()
        return pulled

    def receive(self, frame: bytes, sender: int, signal: int | None) -> None:
        station = self._station
        station.node.receive(self._link, frame, station.now(), sender, signal)
        station.settle()
