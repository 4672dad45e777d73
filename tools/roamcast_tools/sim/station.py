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
from roamcast_tools.observe.energy import Meter
from roamcast_tools.observe.log import Log
from roamcast_tools.scenario.backlog import Backlog
from roamcast_tools.scenario.plan import NodeSpec, Publish, Subscribe
from roamcast_tools.sim.clock import MS, Clock, Scheduler
from roamcast_tools.sim.medium import Medium, Routers

Addressed = tuple[bytes, object]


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
    port: type["StationPort"]

    def open_log(self, node: int, boot: str) -> Log | None:
        return Log(self.out, node, boot) if self.out else None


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
        self._waiting = Backlog(world.observer.unpublished)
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
        self._log = world.open_log(spec.id, self.node.boot)
        self._ports = [world.port(self, link, world.media[link.name]) for link in links]
        world.observer.boot(*self._stamp(), spec.radios(), spec.clock_offset, spec.clock_drift)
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
        self._waiting.add(action, self.now())
        self.settle()

    def give_up_publishing(self) -> None:
        self._waiting.give_up()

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
        if self._waiting.size:
            self._publish_waiting(now)
        self._store()
        wake = max(node.deadline(), earliest)
        for port in self._ports:
            wake = port.poll(now, wake)
        # An alarm that is early does no harm, so one is never moved later.
        if self._alarm is None or wake < self._alarm:
            self._alarm = wake
            self._scheduler.at(max(self._clock.when(wake), self._scheduler.now), self._ring, wake)
        if node.deliveries:
            self._deliver()

    def receive(self, link: Link, frame: bytes, sender: int, signal: int | None) -> None:
        self.node.receive(link, frame, self.now(), sender, signal)
        self.settle()

    def next_frame(self, port: "StationPort") -> Addressed | None:
        """A node that takes no time builds its frame at the last moment."""
        return port.build(self.now())

    def after_pull(self, port: "StationPort") -> None:
        self.settle()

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
        while self._waiting.size and (first := self._waiting.first(now)):
            action, expires = first
            attrs = dict(action.attrs)
            try:
                event = self.node.publish(
                    attrs,
                    now,
                    keep=action.keep,
                    urgent=action.urgent,
                    expires=expires,
                    latest=action.latest,
                )
            except Busy:
                return
            self._waiting.pop()
            self.world.observer.publish(*self._stamp(), event, attrs, **action.labels())

    def _store(self) -> None:
        node = self.node
        if node.saves:
            self._save()
        if node.records:
            if self._log:
                self._log.write(node.records)
            node.records.clear()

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
            self.world.observer.deliver(
                *self._stamp(), delivery.subscription, delivery.id, delivery.late
            )
            self.world.meter.delivered(delivery.id, self._scheduler.now // MS, delivery.age_ms)
            for hook in self.world.on_delivery:
                hook(self, delivery)

    def _stamp(self) -> tuple[int, int, str]:
        return self._scheduler.now // MS, self.node.id, self.node.boot


class StationPort:
    """Joins one of a node's links to its medium.

    For unicast on a radio, override `build` and `on_outcome`, and give `Simulation` the class.
    """

    def __init__(self, station: Station, link: Link, medium: Medium) -> None:
        self.station = station
        self.link = link
        self.medium = medium
        self.built: deque[Addressed] = deque()
        """The frames of a node that takes time, as they wait for the medium."""
        self._requested = False
        self._rests_until = 0
        medium.ports[station.node.id] = self

    def build(self, now: int) -> Addressed | None:
        """The node's next frame, with the id of the node that it is for, or None for all."""
        return self.station.node.transmit(self.link, now)

    def on_outcome(self, frame: bytes, to: int, acknowledged: bool, attempts: int) -> None:
        """The core has no use for it. After calling into the node, call `station.settle`."""

    def unplug(self) -> None:
        del self.medium.ports[self.station.node.id]

    def request(self) -> None:
        if not self._requested:
            self._requested = True
            self.medium.request(self.station.node.id)

    def poll(self, now: int, wake: int) -> int:
        """Requests the medium if a frame is due. Gives `wake`, or sooner if one will be by then."""
        due = None if self._requested else self.link.due()
        if due is None:
            return wake
        due = max(due, self._rests_until)
        if due > now:
            return min(due, wake)
        self.request()
        return wake

    def pull(self) -> Addressed | None:
        station, world = self.station, self.station.world
        pulled = station.next_frame(self)
        if pulled:
            description = describe(pulled[0], world.ciphers)
            assert description is not None
            world.observer.frame(world.scheduler.now // MS, description, len(pulled[0]))
            if self.link.broadcast:
                station.account.send(len(pulled[0]), self.medium.link.bitrate)
        else:  # Asking again at once could get the same answer for ever.
            self._rests_until = station.now() + 1
        self._requested = False
        station.after_pull(self)
        return pulled

    def receive(self, frame: bytes, sender: int, signal: int | None) -> None:
        self.station.receive(self.link, frame, sender, signal)
