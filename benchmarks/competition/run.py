"""One run of one system. Every system is driven, timed and scored by this same code."""

import asyncio
import math
import tempfile
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.competition import air
from benchmarks.competition.systems import SYSTEMS, is_handicapped

from roamcast.stacks import STACKS
from roamcast_tools.emulate.bridged import build_network, follow
from roamcast_tools.emulate.clock import Clock
from roamcast_tools.emulate.load import CpuMeter, Load
from roamcast_tools.emulate.sandbox import sandboxed
from roamcast_tools.observe import Observer, Run
from roamcast_tools.scenario import build, load
from roamcast_tools.scenario.plan import Plan, Publish, Subscribe
from roamcast_tools.sim import simulate

_SCORES = ("wanted", "delivered", "delivery", "connected_delivery", "duplicates", "latency_ms")
_PROMPT_MS = 10_000
_BOOT = "only"  # Nothing reboots in this scenario.


def run(system: str, overrides: Sequence[str]) -> dict[str, Any]:
    stack = [f"stack.name={system}"] if system in STACKS else []
    radio = load("duel", overrides).settings.radio
    assert radio is not None
    # The emulator decides range alone, since its losses would not spare unicast.
    plan = build(load("duel", [*overrides, *stack, "radio.loss=0"]))
    with tempfile.TemporaryDirectory(prefix="roamcast-duel-") as folder:
        result = sandboxed(lambda: _Duel(system, plan, radio.loss, Path(folder)).run())
    return result | ({"handicapped": True} if is_handicapped(system) else {})


def simulated(stack: str, overrides: Sequence[str]) -> dict[str, Any]:
    """The same run in the simulator, where nothing collides either."""
    result = simulate(
        build(load("duel", [*overrides, f"stack.name={stack}", "radio.collisions=false"]))
    )
    return {key: result[key] for key in (*_SCORES, "frames")}


class _Duel:
    def __init__(self, system: str, plan: Plan, loss: float, folder: Path) -> None:
        self._plan = plan
        self._network = build_network(plan)
        air.add_loss(loss)
        self._stations = SYSTEMS[system](plan, self._network, folder)
        self._clock = Clock()
        self._load = Load()
        self._readers: list[asyncio.Task[None]] = []
        self._published: dict[str, tuple[float, Publish]] = {}
        self._arrivals: list[tuple[float, int, str]] = []

    def run(self) -> dict[str, Any]:
        traffic = asyncio.run(self._play())
        scores = self._score(math.inf)
        return {
            **{key: scores[key] for key in _SCORES},
            "delivery_in_10_s": self._score(_PROMPT_MS)["delivery"],
            **traffic,
            "lag": self._load.report()["load"],
        }

    async def _play(self) -> dict[str, Any]:
        # In turn: twenty Zenoh routers that meet at once keep a small machine busy for seconds.
        for station in self._stations.values():
            await station.start()
        self._clock.restart()
        meter = asyncio.create_task(self._meter())
        await asyncio.gather(self._move(), *map(self._perform, self._stations))
        return await meter

    async def _move(self) -> None:
        async for _ in follow(self._plan, self._network, self._clock, self._load.topology):
            for station in self._stations.values():
                station.check()

    async def _meter(self) -> dict[str, Any]:
        await self._clock.until(self._plan.measure_from)
        before, processors = air.sent(self._plan, self._network), CpuMeter()
        await self._clock.until(self._plan.end)
        after = air.sent(self._plan, self._network)
        return {
            "frames": after.frames - before.frames,
            "bytes": after.bytes - before.bytes,
            "machine_busy": processors.share(),
        }

    async def _perform(self, node: int) -> None:
        station = self._stations[node]
        for action in (action for action in self._plan.actions if action.node == node):
            await self._clock.until(action.at)
            now = self._clock.now()
            self._load.actions.add(now - action.at)
            match action:
                case Subscribe():
                    events = await station.subscribe(action.filter)
                    self._readers.append(asyncio.create_task(self._read(node, events)))
                case Publish():
                    self._published[await station.publish(action)] = now, action

    async def _read(self, node: int, events: AsyncIterator[str]) -> None:
        async for event in events:
            self._arrivals.append((self._clock.now(), node, event))

    def _score(self, patience_ms: float) -> dict[str, Any]:
        """The usual metrics, had nothing arrived later than this after its publish."""
        plan = self._plan
        # Every publish is planned for the measured period, and belongs to it even if it is late.
        period = (plan.measure_from, plan.end, plan.end)
        observer = Observer(Run(plan.name, plan.stack, plan.seed, "emulate", *period))
        observer.links(plan.topology.changes(plan.end))
        for node in self._stations:
            observer.boot(0, node, _BOOT, [])
        for action in plan.actions:
            if isinstance(action, Subscribe):
                observer.subscribe(action.at, action.node, _BOOT, 0, action.filter)
        for event, (at, action) in self._published.items():
            observer.publish(at, action.node, _BOOT, event, dict(action.attrs))
        for at, node, event in self._arrivals:
            if at < min(plan.end, self._published[event][0] + patience_ms):
                observer.deliver(at, node, _BOOT, 0, event)
        return observer.finish()
