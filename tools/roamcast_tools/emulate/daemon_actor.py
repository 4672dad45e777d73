"""The actor of a powered node: a daemon, and the scenario's command beside it."""

import asyncio
import signal
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from zlib import crc32

from roamcast_host.protocol import Event
from roamcast_tools.emulate.actor import Actor
from roamcast_tools.emulate.daemon import Daemon
from roamcast_tools.emulate.program import Program
from roamcast_tools.emulate.stage import Stage
from roamcast_tools.observe.energy import MS
from roamcast_tools.scenario.plan import Action, NodeSpec, Publish, Reboot


class DaemonActor(Actor):
    def __init__(
        self,
        spec: NodeSpec,
        actions: Sequence[Action],
        stage: Stage,
        daemon: Daemon,
        program: Program,
    ) -> None:
        super().__init__(spec, actions, stage)
        self.daemon = daemon
        self.program = program
        self.starting = False
        """While this is true, the node may send frames of a boot that the observer doesn't know."""
        self._readers: list[asyncio.Task[None]] = []
        # Only a named subscription outlives a reboot, and it costs a disk write for each event.
        self._named = any(isinstance(each, Reboot) and each.keep_state for each in actions)
        self._wipes = 0
        self._booted = 0.0
        self._filters: Counter[str] = Counter()
        self._handed: set[tuple[str, str]] = set()

    async def start(self) -> None:
        self.starting = True
        self.boot = (await self.daemon.start())["boot"]

    def announce(self, at: float) -> None:
        assert self.boot is not None
        self._observer.boot(at, self.spec.id, self.boot, self.spec.radios(), self._clock.origin)
        self._booted, self.starting = at, False

    def check(self) -> None:
        self.daemon.check()  # First, since a command may fail for want of its node.
        self.program.check()

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        async with super()._turn():
            try:
                yield
            except ConnectionError:
                await self.daemon.explain_silence()
                raise

    async def _publish(self, action: Publish, expires: int, at: float) -> None:
        assert self.boot is not None
        attrs = dict(action.attrs)
        event = await self.daemon.client.publish(
            attrs,
            action.keep / 1000,
            wait=False,
            urgent=action.urgent,
            expires=expires / 1000,
            latest=action.latest,
        )
        self._observer.publish(at, self.spec.id, self.boot, event, attrs, **action.labels())

    async def _subscribe(self, text: str) -> None:
        assert self.boot is not None
        name = self._name(text)
        sub, events = await self.daemon.subscribe(text, name if self._named else None)
        self._observer.subscribe(self._stage.now_or_end(), self.spec.id, self.boot, sub, text, name)
        self._readers.append(asyncio.create_task(self._read(events, self.boot, sub, name)))

    def _name(self, text: str) -> str:
        """The same in every boot that has the same saved state."""
        self._filters[text] += 1
        return f"{self._wipes}-{crc32(text.encode()):08x}-{self._filters[text]}"

    async def _read(self, events: AsyncIterator[Event], boot: str, sub: int, name: str) -> None:
        async for event in events:
            # After a crash a node offers again, and says so, what it never saw acknowledged.
            if not (event.redelivered and (name, event.id) in self._handed):
                now = self._clock.now()
                self._observer.deliver(now, self.spec.id, boot, sub, event.id, event.late)
                self._stage.meter.delivered(event.id, int(now), event.age_ms)
            if self._named:
                self._handed.add((name, event.id))

    async def _end(self, crashed: bool) -> None:
        self._observer.drops((await self.daemon.client.status())["drops"])
        if crashed:
            await self.program.end(signal.SIGKILL)
            self._observer.halt(self._stage.now_or_end(), self.spec.id)
        powered = self._stage.now_or_end() - self._booted
        self._stage.meter.accounts[self.spec.id].powered += int(powered * MS)
        self.boot = None
        await self.daemon.end(signal.SIGKILL if crashed else signal.SIGTERM)
        await asyncio.gather(*self._readers)
        self._readers.clear()

    async def _start_again(self, keep_state: bool) -> None:
        if not keep_state:
            self.daemon.forget()
            self._wipes += 1
        self._filters.clear()
        await self.start()
        self.program.start()
