"""An update of `fleet`, while its boards go on reporting: an 8 KB app, and a new key.

    python benchmarks/updates.py [--seeds 1 2 3] [--only app key]

The nodes' and the operator's logic are the product's. A board's flash is a dictionary, and it is
off for two seconds when it restarts.

An update's airtime is all that is sent from its start until the operator has heard that every board
runs it, less what a run without it sends in that time. So it includes warrants, notices, reports
and the routes that restarts cost. A second figure leaves out routing's upkeep, by its share of each
frame's bytes. Flooding is each node sending the app once, in full frames with no header.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from hashlib import sha256
from random import Random
from statistics import mean
from typing import Any

from roamcast.services.notices import LONGEST
from roamcast.services.subscriptions import Delivery
from roamcast.wire import kinds
from roamcast.wire.frame import OVERHEAD, airtime_us, packed_size, split, unseal
from roamcast_host.keys import Cipher
from roamcast_host.updates import HostUpdates
from roamcast_runtime.topics import UPDATE
from roamcast_runtime.updates.board import BoardUpdates
from roamcast_runtime.updates.reports import ACCEPTS, DONE, ROLLED_BACK, SEALS, STARTING, TRYING
from roamcast_runtime.updates.warrants import APP, KEY, Credentials, Order
from roamcast_tools.field.owner import node_secret
from roamcast_tools.field.updates import package
from roamcast_tools.field.updates.rollout import CodeRollout, Rollout
from roamcast_tools.scenario import build, load
from roamcast_tools.scenario.plan import Action, Crash, Publish, Reboot, Subscribe
from roamcast_tools.sim.simulation import Simulation
from roamcast_tools.sim.station import Addressed, Station, StationPort

APP_BYTES = 8192
PROBATION_S = 180
START, END = 40_000, 120_000  # ms. Events are measured from 30 s until the end, less a drain
OFF_MS = 2000
STEP_MS = 250
BASE = 0
UPKEEP = (kinds.HELLO, kinds.HEARD, kinds.ROUTES, kinds.FILTERS, kinds.QUERY)


def credentials(node: int) -> Credentials:
    return Credentials(node, node_secret(b"the owner's secret", node, 0), Cipher)


class Memory(bytearray):
    """A file."""

    def size(self) -> int:
        return len(self)

    def read(self, offset: int, count: int) -> bytes:
        return bytes(self[offset : offset + count])

    def append(self, data: Any) -> None:
        self.extend(data)

    def close(self) -> None:
        pass


class Flash:
    """What the firmware's installer and boot stage do, without files."""

    since = 0
    roomy = False

    def __init__(self, own: Credentials | None, keys: list[bytes]) -> None:
        self.credentials = own
        self.on_keys: Callable[[list[Cipher]], None] = lambda _: None
        self.switched = False
        self.running = self._previous = self._record = b""
        self.files: dict[bytes, Memory] = {}
        self._keys = keys
        self._attempt: tuple[Order, int, bytes] | None = None

    def boot(self) -> None:
        if self.switched and self._attempt:
            self.switched = False
            self._previous, self.running = self.running, self._attempt[0].digest

    def read_record(self) -> bytes:
        return self._record

    def write_record(self, record: bytes) -> None:
        self._record = record

    def held_keys(self) -> list[bytes]:
        return self._keys

    def use_keys(self, keys: list[bytes]) -> None:
        self._keys = keys
        self.on_keys([Cipher(key) for key in keys])

    def store(self, digest: bytes) -> Any:
        return self.files.setdefault(digest, Memory())

    def tidy(self, needed: list[bytes]) -> None:
        self.files = {digest: file for digest, file in self.files.items() if digest in needed}

    def runs(self, order: Order) -> bool:
        return self.running == order.digest

    def install(self, order: Order, code: Iterator[bytes]) -> None:
        self._attempt, self.switched = (order, STARTING, b""), True

    def attempt(self) -> tuple[Order, int, bytes] | None:
        return self._attempt

    def dismiss(self) -> None:
        self._attempt = None

    def advance(self, state: int) -> None:
        assert self._attempt
        self._attempt = self._attempt[0], state, b""

    def roll_back(self, why: str) -> None:
        assert self._attempt
        self._attempt, self.running = (self._attempt[0], ROLLED_BACK, why.encode()), self._previous


class Fleet(Simulation):
    """Boards that can restart, and an account of each event."""

    def __init__(self, seed: int) -> None:
        times = ["warmup=30", f"duration={END // 1000 - 40}", "drain=10"]
        self.subscriptions: dict[int, list[Subscribe]] = {}
        sent = self._sent

        class Port(StationPort):
            def pull(self) -> Addressed | None:
                if pulled := super().pull():
                    sent(pulled[0])
                return pulled

        super().__init__(build(load("fleet", [f"seed={seed}", *times])), port=Port)
        self.key = self._random("key").randbytes(16)
        self.flashes = {node: Flash(credentials(node), [self.key]) for node in self.stations}
        self.restarted: dict[int, int] = {}
        self.published: dict[str, tuple[int, int, int]] = {}  # by id: when, from and to whom
        self.delivered: set[str] = set()
        self.airtime_us = self.upkeep_us = 0.0
        self.rollout: Rollout | None = None
        self.on_delivery.append(self._delivered)
        self._observe_publish = self.observer.publish
        self.observer.publish = self._published

    def begin(self, kind: int, content: bytes) -> tuple[package.Package, dict[int, Credentials]]:
        self.run_until(START - 5000)
        base = self.stations[BASE]
        base.node.subscribe("roamcast = 'update'", base.now())
        base.settle()
        self.run_until(START)
        listed = {node: credentials(node) for node in self.stations if node != BASE}
        made = package.make(kind, 1, content, listed, PROBATION_S)
        self.flashes[BASE].credentials = None
        for data in (made.warrants, made.code):
            self.flashes[BASE].store(sha256(data).digest()).extend(data)
        for node in self.stations:
            self._attend(node)
        return made, listed

    def follow(self, rollout: Rollout, goal: int) -> None:
        """Until the operator knows that every board has got so far."""
        self.rollout = rollout
        while rollout.short_of(goal) and self.now < END:
            if body := rollout.notice(self.now / 1000):
                base = self.stations[BASE]
                base.node.advance(base.now())
                base.node.notices.post(UPDATE, body, LONGEST)
                base.settle()
            self.run_until(self.now + STEP_MS)

    def lost(self, commands: bool) -> tuple[int, int]:
        """Of the readings, or of all events, and of how many. Then the run is over."""
        self.finish()
        measured = [
            event
            for event, (at, _, to) in self.published.items()
            if self.plan.measure_from <= at < self.plan.measure_until and (commands or to == BASE)
        ]
        return sum(event not in self.delivered for event in measured), len(measured)

    def perform(self, action: Action) -> None:
        if isinstance(action, Subscribe):
            self.subscriptions.setdefault(action.node, []).append(action)
        if action.node in self.stations or not isinstance(action, Publish):  # it may be off
            super().perform(action)

    def _attend(self, node: int) -> None:
        station, flash = self.stations[node], self.flashes[node]
        flash.on_keys = partial(setattr, station.node.shared, "ciphers")
        station.node.advance(station.now())
        flash.roomy = node == BASE
        if node == BASE:
            HostUpdates(station.node, flash)
        else:
            restart = partial(self._later, 0, self._switch_off, node)
            BoardUpdates(station.node, flash, restart)
        station.settle()

    def _switch_off(self, node: int) -> None:
        self.perform(Crash(self.now, node))
        self._later(OFF_MS, self._switch_on, node)

    def _switch_on(self, node: int) -> None:
        self.flashes[node].boot()
        self.restarted[node] = self.now
        self.perform(Reboot(self.now, node, True))
        for subscription in self.subscriptions.pop(node):
            self.perform(subscription)
        self._attend(node)

    def _later(self, ms: int, action: Callable[[int], None], node: int) -> None:
        self.scheduler.at(self.scheduler.now + 1000 * ms, action, node)

    def _published(
        self, at: int, node: int, boot: str, event: str, attrs: Any, **rest: Any
    ) -> None:
        self.published[event] = at, node, attrs.get("to", BASE)
        self._observe_publish(at, node, boot, event, attrs, **rest)

    def _sent(self, frame: bytes) -> None:
        if self.now >= START:
            took = airtime_us(len(frame), self.plan.links[0].bitrate)
            body = unseal(frame, self._world.ciphers)[4]
            upkeep = sum(packed_size(payload) for kind, payload in split(body) if kind in UPKEEP)
            self.airtime_us += took
            self.upkeep_us += took * upkeep / max(len(body), 1)

    def _delivered(self, station: Station, delivery: Delivery) -> None:
        self.delivered.add(delivery.id)
        if self.rollout and "report" in delivery.attrs:
            self.rollout.hear(delivery.source, delivery.attrs["report"], self.now / 1000)


def flooding_us(fleet: Fleet) -> float:
    link = fleet.plan.links[0]
    room = link.mtu - OVERHEAD - 3
    sizes = [min(room, APP_BYTES - at) + OVERHEAD + 3 for at in range(0, APP_BYTES, room)]
    return len(fleet.plan.nodes) * sum(airtime_us(size, link.bitrate) for size in sizes)


def app(seed: int) -> dict[str, float]:
    fleet = Fleet(seed)
    made, listed = fleet.begin(APP, Random(seed).randbytes(APP_BYTES))
    fleet.follow(
        CodeRollout(made.order, sha256(made.warrants).digest(), made.tokens, listed), TRYING
    )
    known, airtime, upkeep = fleet.now, fleet.airtime_us, fleet.upkeep_us
    lost, readings = fleet.lost(commands=False)
    assert len(fleet.restarted) == len(listed), "some boards never got the app"
    idle = Fleet(seed)
    idle.run_until(known)
    airtime, upkeep = airtime - idle.airtime_us, upkeep - idle.upkeep_us
    return {
        "App: until all 63 boards run it, s": (max(fleet.restarted.values()) - START) / 1000,
        "App: until the operator knows that, s": (known - START) / 1000,
        "App: airtime, as a multiple of flooding": airtime / flooding_us(idle),
        "App: that, without the routes after restarts": (airtime - upkeep) / flooding_us(idle),
        "App: readings lost meanwhile, %": 100 * lost / readings,
    }


def key(seed: int) -> dict[str, float]:
    fleet = Fleet(seed)
    new = Random(seed).randbytes(16)
    made, listed = fleet.begin(KEY, new)
    fleet._world.ciphers.append(Cipher(new))  # for the observer, which reads every frame
    rollout = Rollout(made.order, sha256(made.warrants).digest(), made.tokens[0], listed)
    rollout.ignore({BASE})
    steps = (ACCEPTS, [fleet.key, new]), (SEALS, [new, fleet.key]), (DONE, [new])
    for token, (goal, keys) in zip(made.tokens, steps, strict=True):
        fleet.flashes[BASE].use_keys(keys)
        rollout.open(token, goal)
        fleet.follow(rollout, goal)
    took = fleet.now - START
    assert all(flash.held_keys() == [new] for flash in fleet.flashes.values())
    return {
        "Key: until all have retired the old one, s": took / 1000,
        "Key: events lost": fleet.lost(commands=True)[0],
    }


TARGETS = {"app": (app, (60, 60, 2, 2, 0.1)), "key": (key, (60, 0))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--only", nargs="+", choices=TARGETS, default=list(TARGETS))
    args = parser.parse_args()
    print("| On `fleet` | Mean | Worst | Target |\n|---|---|---|---|")
    for measure, targets in (TARGETS[name] for name in args.only):
        runs = [measure(seed) for seed in args.seeds]
        for name, target in zip(runs[0], targets, strict=True):
            figures = [run[name] for run in runs]
            print(f"| {name} | {mean(figures):.3g} | {max(figures):.3g} | {target} |", flush=True)


if __name__ == "__main__":
    main()
