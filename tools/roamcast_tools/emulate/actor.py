"""Carries out one node's part of a plan on its daemon, and tells the observer what came of it."""

import asyncio
import math
import signal
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from zlib import crc32

from roamcast.errors import Busy, Refused
from roamcast_host.protocol import Event
from roamcast_tools.emulate.clock import Clock
from roamcast_tools.emulate.daemon import Daemon
from roamcast_tools.emulate.load import Lateness
from roamcast_tools.emulate.program import Program
from roamcast_tools.observe import Observer
from roamcast_tools.scenario.backlog import Backlog
from roamcast_tools.scenario.plan import Action, Crash, NodeSpec, Publish, Reboot, Subscribe

_BUSY_MS = 20


@contextmanager
def _blamed_on(action: Action) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        raise Refused(f"node {action.node} at {action.at / 1000:g} s: {error}") from None


@dataclass(eq=False)
class Actor:
    """Each node has its own, so that one that is busy or rebooting holds up no other."""

    spec: NodeSpec
    actions: Sequence[Action]
    daemon: Daemon
    program: Program
    clock: Clock
    observer: Observer

    def __post_init__(self) -> None:
        self.boot: str | None = None
        """None while the node is down."""
        self.starting = False
        """While this is true, the node may send frames of a boot that the observer doesn't know."""
        self.last_publish = 0.0
        self._readers: list[asyncio.Task[None]] = []
        # Only a named subscription outlives a reboot, and it costs a disk write for each event.
        self._named = any(isinstance(each, Reboot) and each.keep_state for each in self.actions)
        self._busy = asyncio.Lock()  # The plan and a hand on the controls take turns.
        self._planned_filters: list[str] = []
        self._waiting = Backlog(self.observer.unpublished)
        self._wipes = 0
        self._free_from = 0.0
        self._filters: Counter[str] = Counter()
        self._handed: set[tuple[str, str]] = set()

    async def start(self) -> None:
        self.starting = True
        self.boot = (await self.daemon.start())["boot"]

    def announce(self, at: float) -> None:
        """Tells the observer of the boot that `start` began."""
        assert self.boot is not None
        links = [(link.name, link.bitrate if link.broadcast else None) for link in self.spec.links]
        self.observer.boot(at, self.spec.id, self.boot, links, offset=self.clock.origin)
        self.starting = False

    def check(self) -> None:
        self.daemon.check()  # First, since a command may fail for want of its node.
        self.program.check()

    async def perform(self, lateness: Lateness) -> None:
        for action in self.actions:
            await self._retry_until(action.at)
            if not await self.clock.until(action.at):
                break
            async with self._turn():
                # To wait for a reboot or for a full queue is the node's doing, not the machine's.
                lateness.add(self.clock.now() - max(action.at, self._free_from))
                backed_up = self._waiting.size
                with _blamed_on(action):
                    await self._do(action)
                await self._publish_waiting()
                if backed_up:
                    self._free_from = self.clock.now()
        await self._retry_until(math.inf)
        self._waiting.give_up()

    async def kill(self) -> None:
        """Outside the plan, which goes on: what it would publish here meanwhile is lost."""
        async with self._turn():
            await self._crash()

    async def restart(self, keep_state: bool) -> None:
        """Outside the plan, so the plan's subscriptions have to be repeated."""
        async with self._turn():
            await self._reboot(keep_state)
            for text in self._planned_filters:
                await self._subscribe(text)

    async def stop(self) -> None:
        async with self._turn():
            if self.boot is not None:
                await self._note_drops()
                await self._end(signal.SIGTERM)

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        async with self._busy:
            try:
                yield
            except ConnectionError:
                await self.daemon.explain_silence()
                raise

    async def _do(self, action: Action) -> None:
        match action:
            case Publish():
                self._waiting.add(action, int(self.clock.now()))
            case Subscribe():
                self._planned_filters.append(action.filter)
                await self._subscribe(action.filter)
            case Crash():
                await self._crash()
            case Reboot():
                self._planned_filters.clear()  # The plan repeats them.
                await self._reboot(action.keep_state)

    async def _retry_until(self, at: float) -> None:
        """Keeps offering what waits, but holds up no action: it may be an urgent event."""
        while self._waiting.size and (due := self.clock.now() + _BUSY_MS) < at:
            if not await self.clock.until(due):
                return
            async with self._turn():
                await self._publish_waiting()
                self._free_from = self.clock.now()

    async def _publish_waiting(self) -> None:
        while first := self._waiting.first(int(sent := self.clock.now())):
            if self.boot is None or sent >= self.observer.run.end:
                break
            action, expires = first
            attrs = dict(action.attrs)
            try:
                with _blamed_on(action):
                    event = await self.daemon.client.publish(
                        attrs,
                        action.keep / 1000,
                        wait=False,
                        urgent=action.urgent,
                        expires=expires / 1000,
                        latest=action.latest,
                    )
            except Busy:
                if sent < self.observer.run.stop:
                    return
                break
            self._waiting.pop()
            self.observer.publish(sent, self.spec.id, self.boot, event, attrs, **action.labels())
            self.last_publish = sent
        self._waiting.give_up()

    async def _subscribe(self, text: str) -> None:
        if self.boot is None:
            return
        name = self._name(text)
        sub, events = await self.daemon.subscribe(text, name if self._named else None)
        self.observer.subscribe(self._now_or_end(), self.spec.id, self.boot, sub, text, name)
        self._readers.append(asyncio.create_task(self._read(events, self.boot, sub, name)))

    def _name(self, text: str) -> str:
        """The same in every boot that has the same saved state."""
        self._filters[text] += 1
        return f"{self._wipes}-{crc32(text.encode()):08x}-{self._filters[text]}"

    async def _read(self, events: AsyncIterator[Event], boot: str, sub: int, name: str) -> None:
        async for event in events:
            # After a crash a node offers again, and says so, what it never saw acknowledged.
            if not (event.redelivered and (name, event.id) in self._handed):
                self.observer.deliver(
                    self.clock.now(), self.spec.id, boot, sub, event.id, event.late
                )
            if self._named:
                self._handed.add((name, event.id))

    async def _crash(self) -> None:
        if self.boot is None:
            return
        self._waiting.give_up()
        await self._note_drops()
        await self.program.end(signal.SIGKILL)
        self.observer.halt(self._now_or_end(), self.spec.id)
        await self._end(signal.SIGKILL)
        self._free_from = self.clock.now()

    async def _reboot(self, keep_state: bool) -> None:
        await self._crash()
        if not keep_state:
            self.daemon.forget()
            self._wipes += 1
        self._filters.clear()
        await self.start()
        self.program.start()
        self._free_from = self.clock.now()
        self.announce(self._now_or_end())

    def _now_or_end(self) -> float:
        """A slow reboot may outlast the run, and no interval may start after it stops."""
        return min(self.clock.now(), self.observer.run.end)

    async def _note_drops(self) -> None:
        self.observer.drops((await self.daemon.client.status())["drops"])

    async def _end(self, how: signal.Signals) -> None:
        self.boot = None
        await self.daemon.end(how)
        await asyncio.gather(*self._readers)
        self._readers.clear()
