"""One machine: a node that can crash, its disk, its clock and its user's subscriptions."""

import math
import random
from dataclasses import dataclass, field
from operator import attrgetter
from types import SimpleNamespace
from unittest.mock import patch

from roamcast.limits import PROFILES
from roamcast.link import Link
from roamcast.link.links import LAST_COUNTER
from roamcast.node import Node
from roamcast.wire.event import LIFETIME, SPAN
from roamcast_runtime.driver import Driver

from .case import LIMITS

# Counters, from the node or from its stack, with the last value that each can hold.
_NODE_COUNTERS = {"publisher.number": 0xFFFF, "on_demand.kept.number": SPAN - 1}
_STACK_COUNTERS = {"link.fragments.number": 0xFFFF}
_ADAPTIVE_COUNTERS = {"router.gradients.own.number": 0xFFFF, "router.gradients.own.version": 255}


@dataclass
class Subscription:
    """A named one lasts as long as the disk; a plain one is made anew after each boot."""

    text: str
    named: bool
    since: int | None = None  # None until a node has taken it
    number: int = 0
    had: set = field(default_factory=set)
    lapses: list = field(default_factory=list)  # when it ended, or its node did
    name: bytes = b""


class Station:
    def __init__(self, place, case, ciphers):
        self.place = place
        self.case = case
        self.ciphers = ciphers
        self.dice = random.Random(f"{case.seed} {place}")
        self.limits = LIMITS[case.profiles[place]]
        self.node = None
        self.disk = {}
        self.disk_full = False
        self.unsaved = {}
        self.unheld = []  # what named subscriptions have taken, and the disk hasn't
        self.forgetful = False  # whether the last boot ended with changes unsaved
        self.handed = []
        self.subscriptions = {}
        self.had = set()  # by any subscription, since the disk was new
        self.had_before = set()  # those of them from earlier boots
        self.stalled = None  # since when
        self.steady = 0  # since when it has run without a stall
        self.booted = self.crashed = 0
        self.wake = math.inf
        self.busy = {}  # for each link, until when its last frame is on the air
        self.rate = 1.0
        self._set_at = self._set_to = 0
        self._ran = 0  # in earlier boots, less the clock's value at this one

    @property
    def running(self):
        return self.node is not None and self.stalled is None

    def clock(self, now):
        now = now if self.stalled is None else self.stalled
        return self._set_to + int((now - self._set_at) * self.rate)

    def when(self, reading):
        """The true time at which the clock shows a reading."""
        return self._set_at + math.ceil((reading - self._set_to) / self.rate)

    def set_clock(self, now, reading):
        self._set_at, self._set_to = now if self.stalled is None else self.stalled, reading

    def running_time(self, now):
        return self._ran + (self.clock(now) if self.node else 0)

    def crash(self, now):
        self._ran = self.running_time(now)
        self.node = self.stalled = None
        self.crashed = now
        recent = now - self.booted <= LIFETIME
        self.forgetful = bool(self.unsaved) or (self.forgetful and recent)
        self.unsaved, self.unheld = {}, []
        for subscription in self.subscriptions.values():
            if self.forgetful or not subscription.named:
                subscription.lapses.append(now)

    def in_hand(self):
        held = self.node.arrivals.order.held.values() if self.node.arrivals.order else ()
        names = {waiting.event.name for waiting in held}
        return self.node.unsent() | names | {delivery.name for delivery in self.unheld}

    def boot(self, now, with_state):
        case, dice = self.case, self.dice
        if not with_state:
            self.disk, self.had = {}, set()
        self.had_before = set(self.had)
        self.booted = self.steady = now
        self.set_clock(now, dice.choice((0, 0, 2**30 - 20_000, 2**32 - 20_000, 2**45)))
        self._ran -= self.clock(now)
        names = sorted({name for edge, name in case.edges.items() if self.place in edge})
        links = [Link(name, case.mtu, case.bitrate, case.broadcast) for name in names]
        self.busy = dict.fromkeys(links, now)
        if case.bootstrap is not None:
            links[0].trace = lambda to, done: done(case.routers(self.place, to))
        if case.near_wrap:
            links[0].counter = LAST_COUNTER - dice.randrange(60)
        profile = case.profiles[self.place]
        with patch.dict(PROFILES, LIMITS):
            self.node = Node(
                case.ids[self.place],
                links,
                dice,
                self.clock(now),
                stack=case.stack,
                options=case.options,
                profile=profile,
                ciphers=self.ciphers,
                saved=list(self.disk.items()),
                log=case.log,
            )
        self.driver = Driver(self.node, [], None, self._save)
        if case.near_wrap:
            self._wind_counters()
        for name, old in self.subscriptions.items():
            if not (old.named and with_state):
                old.lapses.append(self.crashed)
                self.subscriptions[name] = Subscription(old.text, old.named, name=old.name)
            self.subscribe(self.subscriptions[name], now)

    def subscribe(self, subscription, now):
        restored = subscription.since is not None
        name = subscription.name if subscription.named else b""
        durable = restored and not self.forgetful
        subscription.number = self.node.subscribe(subscription.text, self.clock(now), durable, name)
        # A named one's events are stored with the node's saves, and reach its user from there.
        put = (lambda delivery: self.unheld.append(delivery)) if name else self.handed.append
        self.driver.sinks[subscription.number] = SimpleNamespace(put=put)
        if not restored:
            subscription.since = now

    def unsubscribe(self, name, now):
        subscription = self.subscriptions.pop(name)
        subscription.lapses.append(now)
        del self.driver.sinks[subscription.number]
        self.unheld = [each for each in self.unheld if each.subscription != subscription.number]
        self.node.unsubscribe(subscription.number, self.clock(now))

    def drain(self, retry=False):
        """Has the real driver store what the node wants stored, and returns the deliveries."""
        self.driver.flush(retry)
        if not self.unsaved:
            self.handed += self.unheld
            self.unheld = []
        deliveries, self.handed[:] = self.handed[:], []
        return deliveries

    def _save(self, changes):
        self.unsaved |= changes
        if not self.disk_full:
            for key, value in self.unsaved.items():
                self.disk[key] = value
                if value is None:
                    del self.disk[key]
            self.unsaved = {}
        return not self.unsaved

    def _wind_counters(self):
        stack = self.node.stacks[0]
        self.node.on_demand.make_kept()
        own = _ADAPTIVE_COUNTERS if stack.options["router"] == "adaptive" else {}
        for root, counters in ((self.node, _NODE_COUNTERS), (stack, _STACK_COUNTERS | own)):
            for path, last in counters.items():
                attrgetter(path)(root)  # a renamed counter must not go untested in silence
                owner, _, name = path.rpartition(".")
                holder = attrgetter(owner)(root) if owner else root
                setattr(holder, name, last - self.dice.randrange(4))
