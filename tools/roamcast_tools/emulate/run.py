"""A run from start to finish: start the nodes, play the plan, stop them, score it."""

import asyncio
import os
import signal
import time
from collections import defaultdict
from collections.abc import Coroutine, Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from roamcast.errors import Refused
from roamcast_host.keys import new_key
from roamcast_host.protocol import Message
from roamcast_tools.common.terminal import Progress, say
from roamcast_tools.common.words import count
from roamcast_tools.emulate import control, live_page
from roamcast_tools.emulate.actor import Actor
from roamcast_tools.emulate.clock import Clock
from roamcast_tools.emulate.daemon import Daemon
from roamcast_tools.emulate.daemon_actor import DaemonActor
from roamcast_tools.emulate.frames import Frames
from roamcast_tools.emulate.leaf_actor import LeafActor
from roamcast_tools.emulate.load import CpuMeter, Load
from roamcast_tools.emulate.medium import Medium
from roamcast_tools.emulate.options import Options
from roamcast_tools.emulate.program import Program, unfinished
from roamcast_tools.emulate.remote import Remote
from roamcast_tools.emulate.stage import Stage
from roamcast_tools.emulate.supervisor import Supervision
from roamcast_tools.emulate.world import STEP_MS, World, steps
from roamcast_tools.observe import Observer, Run
from roamcast_tools.observe.energy import Meter
from roamcast_tools.scenario.limits import MAX_SECONDS
from roamcast_tools.scenario.plan import Action, NodeSpec, Plan

_CROWD_PER_PROCESSOR = 16
_COMMAND_NICENESS, _COMMAND_NICENESS_IN_A_CROWD = 10, 19  # Below the daemons in either case.
_POSITIONS_EVERY_MS = 1000
_SHORTEST_METERING_MS = 10_000  # In less, the commands' start-up would pass for overload.


class EmulationRun:
    def __init__(
        self, plan: Plan, out: Path, options: Options, medium: Medium, supervision: Supervision
    ) -> None:
        self._plan = plan
        self._out = out
        self._options = options
        self._medium = medium
        self._supervision = supervision
        self._end = MAX_SECONDS * 1000 if options.stay else plan.end
        period = (plan.measure_from, plan.measure_until, self._end)
        run = Run(plan.name, plan.stack, plan.seed, "emulate", *period)
        self._observer = Observer(run, out, plan.flows)
        self._clock = Clock()
        self._world = World(plan)
        self._load = Load()
        self._changing = asyncio.Lock()
        self._over = asyncio.Event()
        self._failure: Exception | None = None
        daemons = sum(not node.sleep for node in plan.nodes)
        self._crowded = daemons > _CROWD_PER_PROCESSOR * (os.cpu_count() or 1)
        self._stage = Stage(out, new_key(), medium, self._clock, self._observer, Meter(plan))
        self._frames = Frames(plan, self._stage, options.capture)
        self._actors = self._cast()
        self._powered = {
            node: actor for node, actor in self._actors.items() if isinstance(actor, DaemonActor)
        }
        live_page.write_roster(plan, out, options)

    def run(self) -> dict[str, Any]:
        with closing(self._frames):
            programs = asyncio.run(self._play())
        if programs is None:
            raise KeyboardInterrupt
        run = self._observer.run
        self._observer.links(self._world.link_changes(run.end))
        # A publish that was planned for the period's last instant belongs to it, though a bit late.
        last_publish = int(max(actor.last_publish for actor in self._actors.values()))
        self._observer.run = replace(run, stop=max(run.stop, last_publish + 1))
        self._load.capture_drops = self._medium.missed()
        return self._observer.finish(
            medium=self._medium.name,
            cut_short=run.end < self._plan.end,
            programs=programs,
            **self._load.report(),
            **self._stage.meter.metrics(),
        )

    def _cast(self) -> dict[int, Actor]:
        parts: defaultdict[int, list[Action]] = defaultdict(list)
        for action in self._plan.actions:
            parts[action.node].append(action)
        niceness = _COMMAND_NICENESS_IN_A_CROWD if self._crowded else _COMMAND_NICENESS
        stage, medium = self._stage, self._medium

        def actor(node: NodeSpec) -> Actor:
            if node.sleep:
                return LeafActor(node, parts[node.id], stage)
            state = self._out / "nodes" / str(node.id)
            daemon = Daemon(node, state, stage.key, medium, live_page.flags(state, self._options))
            program = Program(self._plan, node, state, medium, niceness)
            return DaemonActor(node, parts[node.id], stage, daemon, program)

        return {node.id: actor(node) for node in self._plan.nodes}

    async def _play(self) -> dict[str, list[int]] | None:
        """What was left of the nodes' commands; None if the run was stopped before it began."""
        actors, powered = self._actors.values(), self._powered.values()
        for stop in self._supervision.stops:
            asyncio.get_running_loop().add_reader(stop, self._stop)
        listener = control.listen(self._supervision.folder, self._out)
        await self._medium.connect(self._world.hearing(0))
        self._show_positions(0)
        await self._start_nodes()
        if self._clock.stopped.is_set():
            return None
        # When a crowd of daemons wakes at once, an equal share is too little to move the network.
        if self._crowded:
            for each in powered:
                each.daemon.give_way()
        for each in powered:  # Each start blocks for a moment, which the run's time must not count.
            each.program.start()
        self._clock.restart()
        for actor in actors:
            actor.announce(0)
            if actor.spec.sleep:  # This never waits, so a leaf has its filter before it can wake.
                await actor.perform_opening(self._load.actions)
        with closing(await control.serve(listener, self._answer)):
            await _together([self._move(), self._measure_cpu(), self._perform()])
        self._check()
        programs = unfinished({node: each.program for node, each in self._powered.items()})
        # All commands before any node, so that none fails for want of one.
        await _together(each.program.end(signal.SIGTERM) for each in powered)
        await _together(actor.stop() for actor in actors)
        self._report_frames()
        return programs

    async def _perform(self) -> None:
        actors, lateness = self._actors.values(), self._load.actions
        # However slow the start, no event may overtake the first subscriptions.
        await _together(actor.perform_opening(lateness) for actor in actors)
        await _together(actor.perform(lateness) for actor in actors)

    def _stop(self) -> None:
        for stop in self._supervision.stops:
            asyncio.get_running_loop().remove_reader(stop)
        self._clock.stopped.set()

    async def _start_nodes(self) -> None:
        plan, nodes, medium = self._plan, count(len(self._actors), "node"), self._medium.name
        say(f"Emulating {plan.name} with {plan.stack}: {nodes}, on the {medium} medium")
        began = time.monotonic()
        # A few at a time: all at once is no faster, and starves those that are already running.
        turns = asyncio.Semaphore(2 * (os.cpu_count() or 1))

        async def start(actor: DaemonActor) -> None:
            async with turns:
                if not self._clock.stopped.is_set():
                    await actor.start()

        await _together(map(start, self._powered.values()))
        if not self._clock.stopped.is_set():
            say(f"  ready in {time.monotonic() - began:.1f} s")

    async def _answer(self, request: Message) -> Message:
        if request["op"] == "abandon":
            self._failure = Refused(request["reason"])
            return {}
        if request["op"] == "wait":
            await self._over.wait()
        if self._over.is_set():
            raise ConnectionError
        parts = self._plan, self._world, self._medium, self._actors, self._clock
        try:
            return await Remote(*parts, self._put_in_force).answer(request)
        except OSError as error:  # A node that won't restart fails the run, whoever asked.
            self._failure = error
            raise ConnectionError from None

    async def _move(self) -> None:
        next_positions = 0
        with Progress() as progress:
            async for at in steps(self._clock, self._end, self._load.topology):
                await self._put_in_force()
                self._report_frames()
                if at >= next_positions:
                    if self._options.progress:
                        progress.show(self._how_far(at), at_once=not next_positions)
                    next_positions = (at // _POSITIONS_EVERY_MS + 1) * _POSITIONS_EVERY_MS
                    self._observer.positions(at, self._world.positions(at))
                    self._show_positions(at)
                    self._check()
        if self._clock.stopped.is_set():
            self._observer.end_at(min(self._clock.now() + 1, self._end))
        self._over.set()  # Nothing may arrive while the nodes are being stopped one by one.
        await self._put_in_force()

    def _how_far(self, at: int) -> str:
        plan, frames = self._plan, count(self._frames.count, "frame")
        if at >= plan.end:
            return f"  {at // 1000} s, staying until Ctrl-C: {frames}"
        phase = "measuring" if at < plan.measure_until else "draining"
        phase = "warming up" if at < plan.measure_from else phase
        return f"  {at // 1000} of {plan.end / 1000:g} s, {phase}: {frames}"

    async def _put_in_force(self) -> None:
        async with self._changing:
            if self._over.is_set():
                await self._medium.connect({})
                return
            now = int(self._clock.now())
            self._world.note_links(now)
            await self._medium.connect(self._world.hearing(now // STEP_MS * STEP_MS))

    def _show_positions(self, at: int) -> None:
        if self._options.gateway:
            for node, place in self._world.positions(at).items():
                if node in self._powered:
                    live_page.write_position(self._powered[node].daemon.state, place)

    def _report_frames(self) -> None:
        self._frames.collect()
        if not any(actor.starting for actor in self._powered.values()):
            self._frames.report()

    def _check(self) -> None:
        if self._failure is not None:
            raise self._failure
        for actor in self._actors.values():
            actor.check()

    async def _measure_cpu(self) -> None:
        if await self._clock.until(self._plan.measure_from):
            meter = CpuMeter()
            await self._clock.until(self._plan.measure_until)
            if self._clock.now() - self._plan.measure_from >= _SHORTEST_METERING_MS:
                self._load.cpu = meter.share()


async def _together(jobs: Iterable[Coroutine[Any, Any, None]]) -> None:
    """The first failure ends them all, and is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(job)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
