"""The host of a leaf, from power-on to power-off: what the firmware does, in simulated time.

As on a board, each wake makes a new `Leaf` from the bytes in RTC memory. A board's leaf has no log
and a new boot at each wake; this one logs as one boot, so that the analysis can follow it.
"""

from random import Random
from typing import Any

from roamcast import filters, journal
from roamcast.errors import Refused
from roamcast.leaves.leaf import INTERVALS, Leaf
from roamcast.services.settings import Settings
from roamcast.wire import attrs
from roamcast_tools.scenario.plan import KINDS, NodeSpec, Publish, Subscribe
from roamcast_tools.sim.clock import MS, Clock
from roamcast_tools.sim.log import Log
from roamcast_tools.sim.station import World

_STAGGER_MS = 5000  # within which leaves are switched on
# The workload's events wake a leaf. Its timer is late, so as not to double a workload of its pace.
_LATE = 1.1


class LeafStation:
    def __init__(self, spec: NodeSpec, world: World, random: Random) -> None:
        self.rtc = b""
        self._spec = spec
        self._world = world
        self._random = random
        self._scheduler = world.scheduler
        self._clock = Clock(spec.clock_offset, spec.clock_drift)
        self._link = link = spec.links[0]
        self._medium = world.media[link.name]
        self._account = world.meter.accounts[spec.id]
        self._boot = random.randbytes(8).hex()
        self._log = Log(world.out, spec.id, self._boot) if world.out else None
        self._leaf: Leaf | None = None  # while it is awake
        self._filter = ""
        self._started = self._woke = self._scheduler.now
        self._alarm = self._records = self._frames = self._drops = 0
        radios = [(link.name, link.bitrate)]
        world.observer.boot(*self._stamp(), radios, spec.clock_offset, spec.clock_drift)
        self._note("boot", profile="board", links=[link.name], level="full")
        self._note("link", link=link.name, mtu=link.mtu, bitrate=link.bitrate, broadcast=True)
        self._set_alarm(self._now() + random.randint(1, _STAGGER_MS))

    def subscribe(self, action: Subscribe) -> None:
        if self._filter:
            raise Refused("a leaf has one filter: join them with OR")
        filters.parse(action.filter)
        self._filter = action.filter
        self._new_leaf()  # refuses one that is too long, now rather than at the next wake
        self._world.observer.subscribe(*self._stamp(), 1, action.filter)
        self._note("subscribe", sub=1, filter=action.filter)

    def publish(self, action: Publish) -> None:
        for option in KINDS:
            if getattr(action, option):
                raise Refused(f"a leaf's readings are plain, so they can't have `{option}`")
        leaf = self._leaf or self._wake()
        event = leaf.publish(dict(action.attrs), self._now())
        values = attrs.decode(leaf.memory.readings[-1][3])
        self._account.begin_reading()
        self._world.meter.taken(event, self._scheduler.now // MS)
        self._world.observer.publish(*self._stamp(), event, values, **action.labels())
        self._note("publish", event=event, attrs=values, keep=leaf.memory.readings[-1][2])
        self._settle(leaf)

    def stop(self) -> None:
        if self._leaf:
            self._sleep(self._leaf)
        self._alarm += 1
        self._account.powered += self._scheduler.now - self._started
        self._world.observer.drops({"leaf_overflow": self._drops} if self._drops else {})
        if self._log:
            self._log.flush()

    # As a port of the medium.

    def pull(self) -> tuple[bytes, object] | None:
        leaf, now = self._leaf, self._now()
        assert leaf and leaf.due is not None
        frame = leaf.transmit(now) if leaf.due <= now else None
        if frame:
            self._sent(frame)
        self._settle(leaf)
        return (frame, None) if frame else None

    def receive(self, frame: bytes, sender: int, signal: int | None) -> None:
        leaf = self._leaf
        if leaf and leaf.receive(frame, self._now()):
            self._account.costs[-1].frames += 1
            self._settle(leaf)

    def on_outcome(self, frame: bytes, to: int, acknowledged: bool, attempts: int) -> None:
        raise AssertionError("a leaf only broadcasts")

    def _new_leaf(self) -> Leaf:
        spec, ciphers = self._spec, self._world.ciphers
        settings = Settings({"interval": spec.sleep}, {"interval": INTERVALS}, b"")
        now, mtu = self._now(), self._link.mtu
        return Leaf(spec.id, mtu, self._random, now, ciphers, settings, self.rtc, self._filter)

    def _wake(self) -> Leaf:
        self._leaf = self._new_leaf()
        self._woke = self._scheduler.now
        self._account.wakes += 1
        self._medium.ports[self._spec.id] = self
        return self._leaf

    def _settle(self, leaf: Leaf) -> None:
        if leaf.due is None:
            self._sleep(leaf)
        else:
            self._set_alarm(leaf.due)

    def _sleep(self, leaf: Leaf) -> None:
        del self._medium.ports[self._spec.id]
        self._leaf = None
        self._drops = leaf.memory.drops
        self.rtc = leaf.memory.encode(self._now())
        self._account.costs[-1].radio += self._scheduler.now - self._woke
        for delivery in leaf.deliveries:
            self._world.observer.deliver(*self._stamp(), 1, delivery.id, delivery.late)
            late = {"late": True} if delivery.late else {}
            self._note("deliver", event=delivery.id, sub=1, age=delivery.age_ms, via="kept", **late)
        self._set_alarm(self._now() + round(1000 * _LATE * self._spec.sleep))

    def _set_alarm(self, at: int) -> None:
        self._alarm += 1
        self._scheduler.at(max(self._clock.when(at), self._scheduler.now), self._ring, self._alarm)

    def _ring(self, alarm: int) -> None:
        if alarm == self._alarm and self._leaf:
            self._medium.request(self._spec.id)
        elif alarm == self._alarm:
            self._settle(self._wake())

    def _sent(self, frame: bytes) -> None:
        t, node, boot = self._stamp()
        self._account.costs[-1].frames += 1
        self._account.sending += self._medium.airtime(frame)
        contents: dict[str, Any] = {"kinds": ["leaf"], "events": []}
        sender = {"node": node, "boot": boot, "link": 0, "counter": self._frames}
        self._world.observer.frame(t, sender | contents, len(frame))
        name = f"{node}-{boot}-0-{self._frames}"
        self._note("tx", frame=name, link=self._link.name, size=len(frame), **contents)
        self._frames += 1

    def _note(self, kind: str, **fields: Any) -> None:
        if self._log:
            head = {"v": journal.VERSION, "node": self._spec.id, "boot": self._boot}
            self._log.write([head | {"n": self._records, "t": self._now(), "type": kind} | fields])
            self._records += 1

    def _now(self) -> int:
        return self._clock.read(self._scheduler.now)

    def _stamp(self) -> tuple[int, int, str]:
        return self._scheduler.now // MS, self._spec.id, self._boot
