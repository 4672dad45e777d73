"""The host of a leaf, from power-on to power-off: what the firmware does, on a run's clock.

A leaf has no log and no socket through which it could be watched. So the simulator and the emulator
both run it in their own process, and each gives it only a clock and a radio.

As on a board, each wake makes a new `Leaf` from the bytes in RTC memory. A board's leaf has a new
boot at each wake; this one logs as one boot, so that the analysis can follow it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from random import Random
from typing import Any

from roamcast import filters, journal
from roamcast.errors import Refused
from roamcast.leaves.leaf import INTERVALS, Leaf
from roamcast.services.saved_keys import SETTINGS
from roamcast.services.settings import Settings
from roamcast.wire import attrs
from roamcast_host.keys import Cipher
from roamcast_tools.observe.energy import MS, Meter
from roamcast_tools.observe.log import Log
from roamcast_tools.observe.observer import Observer
from roamcast_tools.scenario.plan import KINDS, NodeSpec, Publish

_STAGGER_MS = 5000  # within which leaves are switched on
# The workload's events wake a leaf. Its timer is late, so as not to double a workload of its pace.
_LATE = 1.1


class LeafHost(ABC):
    """A subclass calls `_power_on` once, then `_wake` or `_call` at each alarm, and `_hear`."""

    def __init__(
        self,
        spec: NodeSpec,
        flash: dict[bytes, bytes],
        random: Random,
        ciphers: Sequence[Cipher],
        observer: Observer,
        meter: Meter,
        open_log: Callable[[int, str], Log | None],
    ) -> None:
        """`flash` outlives a power cut. `open_log` is given the node and the boot."""
        self.boot = random.randbytes(8).hex()
        self.has_slept = False
        self._spec = spec
        self._link = spec.links[0]
        self._flash = flash
        self._random = random
        self._ciphers = ciphers
        self._observer = observer
        self._meter = meter
        self._account = meter.accounts[spec.id]
        self._log = open_log(spec.id, self.boot)
        self._leaf: Leaf | None = None  # while it is awake
        self._rtc = b""
        self._filter = ""
        self._started = self._woke = self._records = self._frames = self._drops = 0

    def subscribe(self, text: str) -> None:
        if self._filter:
            raise Refused("a leaf has one filter: join them with OR")
        filters.parse(text)
        self._filter = text
        self._new_leaf()  # refuses one that is too long, now rather than at the next wake
        self._observer.subscribe(*self._stamp(), 1, text)
        self._note("subscribe", sub=1, filter=text)

    def publish(self, action: Publish, t: int) -> None:
        """`t` is the reading's time, in milliseconds on the run's clock."""
        for option in KINDS:
            if getattr(action, option):
                raise Refused(f"a leaf's readings are plain, so they can't have `{option}`")
        leaf = self._leaf or self._wake()
        event = leaf.publish(dict(action.attrs), self._now())
        _, _, lifetime, body = leaf.memory.readings[-1]
        values = attrs.decode(body)
        self._account.begin_reading()
        self._meter.taken(event, t)
        self._observer.publish(t, self._spec.id, self.boot, event, values, **action.labels())
        self._note("publish", event=event, attrs=values, keep=lifetime)
        self._settle(leaf)

    def stop(self) -> None:
        if self._leaf:
            self._sleep(self._leaf)
        self._set_alarm(None)
        self._account.powered += self._time() - self._started
        self._observer.drops({"leaf_overflow": self._drops} if self._drops else {})
        if self._log:
            self._log.flush()

    @abstractmethod
    def _time(self) -> int:
        """Microseconds on the run's clock."""

    @abstractmethod
    def _now(self) -> int:
        """Milliseconds on the leaf's own."""

    @abstractmethod
    def _set_alarm(self, at: int | None) -> None:
        """Replaces the last one. `at` is on the leaf's clock."""

    @abstractmethod
    def _switch_radio(self, on: bool) -> None:
        """What is sent while it is off is never heard."""

    def _power_on(self, time: int, offset: float, drift: float) -> None:
        self._started = time
        spec, link = self._spec, self._link
        self._observer.boot(time // MS, spec.id, self.boot, spec.radios(), offset, drift)
        self._note("boot", profile="board", links=[link.name], level="full")
        self._note("link", link=link.name, mtu=link.mtu, bitrate=link.bitrate, broadcast=True)
        self._set_alarm(self._now() + self._random.randint(1, _STAGGER_MS))

    def _wake(self) -> Leaf:
        self._leaf = self._new_leaf()
        self._switch_radio(True)
        self._woke = self._time()
        self._account.wakes += 1
        return self._leaf

    def _call(self) -> bytes | None:
        """The frame to send now, if there is one."""
        leaf, now = self._leaf, self._now()
        assert leaf and leaf.due is not None
        frame = leaf.transmit(now) if leaf.due <= now else None
        if frame:
            self._sent(frame)
        self._settle(leaf)
        return frame

    def _hear(self, frame: bytes) -> None:
        leaf = self._leaf
        if leaf and leaf.receive(frame, self._now()):
            self._account.costs[-1].frames += 1
            self._settle(leaf)

    def _settle(self, leaf: Leaf) -> None:
        if leaf.due is None:
            self._sleep(leaf)
        else:
            self._set_alarm(leaf.due)

    def _new_leaf(self) -> Leaf:
        spec, saved = self._spec, self._flash.get(SETTINGS, b"")
        settings = Settings({"interval": spec.sleep}, {"interval": INTERVALS}, saved)
        now, mtu, ciphers = self._now(), self._link.mtu, self._ciphers
        return Leaf(spec.id, mtu, self._random, now, ciphers, settings, self._rtc, self._filter)

    def _sleep(self, leaf: Leaf) -> None:
        self._switch_radio(False)
        self._leaf, self.has_slept = None, True
        self._account.costs[-1].radio += self._time() - self._woke
        self._drops = leaf.memory.drops
        self._rtc = leaf.memory.encode(self._now())
        if saved := leaf.settings.saves.get(SETTINGS):
            self._flash[SETTINGS] = saved
        for delivery in leaf.deliveries:
            self._observer.deliver(*self._stamp(), 1, delivery.id, delivery.late)
            late = {"late": True} if delivery.late else {}
            self._note("deliver", event=delivery.id, sub=1, age=delivery.age_ms, via="kept", **late)
        self._set_alarm(self._now() + round(1000 * _LATE * leaf.settings.values["interval"]))

    def _sent(self, frame: bytes) -> None:
        t, node, boot = self._stamp()
        self._account.costs[-1].frames += 1
        self._account.send(len(frame), self._link.bitrate)
        contents: dict[str, Any] = {"kinds": ["leaf"], "events": []}
        sender = {"node": node, "boot": boot, "link": 0, "counter": self._frames}
        self._observer.frame(t, sender | contents, len(frame))
        name = f"{node}-{boot}-0-{self._frames}"
        self._note("tx", frame=name, link=self._link.name, size=len(frame), **contents)
        self._frames += 1

    def _note(self, kind: str, **fields: Any) -> None:
        if self._log:
            head = {"v": journal.VERSION, "node": self._spec.id, "boot": self.boot}
            self._log.write([head | {"n": self._records, "t": self._now(), "type": kind} | fields])
            self._records += 1

    def _stamp(self) -> tuple[int, int, str]:
        return self._time() // MS, self._spec.id, self.boot
