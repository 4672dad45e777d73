"""Carries out one node's part of a plan, on a daemon or a leaf."""

import asyncio
import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager

from roamcast.errors import Busy, Refused
from roamcast_tools.emulate.load import Lateness
from roamcast_tools.emulate.stage import Stage
from roamcast_tools.scenario.backlog import Backlog
from roamcast_tools.scenario.plan import Action, Crash, NodeSpec, Publish, Reboot, Subscribe

_BUSY_MS = 20


@contextmanager
def _blamed_on(action: Action) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        raise Refused(f"node {action.node} at {action.at / 1000:g} s: {error}") from None


class Actor(ABC):
    """Each node has its own, so that one that is busy or rebooting holds up no other.

    A subclass works the node, and tells the observer what came of it.
    """

    def __init__(self, spec: NodeSpec, actions: Iterable[Action], stage: Stage) -> None:
        self.spec = spec
        self.boot: str | None = None
        """None while the node is down."""
        self.last_publish = 0.0
        self._actions = deque(actions)
        self._stage = stage
        self._clock = stage.clock
        self._observer = stage.observer
        self._busy = asyncio.Lock()  # The plan and a hand on the controls take turns.
        self._planned_filters: list[str] = []
        self._waiting = Backlog(stage.observer.unpublished)
        self._free_from = 0.0

    @abstractmethod
    def announce(self, at: float) -> None:
        """Tells the observer that the node has booted."""

    @abstractmethod
    def check(self) -> None:
        """Raises what has gone wrong in the background."""

    async def perform_opening(self, lateness: Lateness) -> None:
        """Only the subscriptions with which the plan begins."""
        while self._actions and isinstance(self._actions[0], Subscribe) and not self._actions[0].at:
            await self._take(self._actions.popleft(), lateness)

    async def perform(self, lateness: Lateness) -> None:
        for action in self._actions:
            await self._retry_until(action.at)
            if not await self._clock.until(action.at):
                break
            await self._take(action, lateness)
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
                await self._end(crashed=False)

    @abstractmethod
    async def _publish(self, action: Publish, expires: int, at: float) -> None:
        """Raises Busy if the node can't take it yet."""

    @abstractmethod
    async def _subscribe(self, text: str) -> None: ...

    @abstractmethod
    async def _end(self, crashed: bool) -> None: ...

    @abstractmethod
    async def _start_again(self, keep_state: bool) -> None:
        """All of a reboot that comes before `announce`."""

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        async with self._busy:
            yield

    async def _take(self, action: Action, lateness: Lateness) -> None:
        async with self._turn():
            # To wait for a reboot or for a full queue is the node's doing, not the machine's.
            lateness.add(self._clock.now() - max(action.at, self._free_from))
            backed_up = self._waiting.size
            with _blamed_on(action):
                await self._do(action)
            await self._publish_waiting()
            if backed_up:
                self._free_from = self._clock.now()

    async def _do(self, action: Action) -> None:
        match action:
            case Publish():
                self._waiting.add(action, int(self._clock.now()))
            case Subscribe():
                self._planned_filters.append(action.filter)
                if self.boot is not None:
                    await self._subscribe(action.filter)
            case Crash():
                await self._crash()
            case Reboot():
                self._planned_filters.clear()  # The plan repeats them.
                await self._reboot(action.keep_state)

    async def _retry_until(self, at: float) -> None:
        """Keeps offering what waits, but holds up no action: it may be an urgent event."""
        while self._waiting.size and (due := self._clock.now() + _BUSY_MS) < at:
            if not await self._clock.until(due):
                return
            async with self._turn():
                await self._publish_waiting()
                self._free_from = self._clock.now()

    async def _publish_waiting(self) -> None:
        while first := self._waiting.first(int(sent := self._clock.now())):
            if self.boot is None or sent >= self._observer.run.end:
                break
            action, expires = first
            try:
                with _blamed_on(action):
                    await self._publish(action, expires, sent)
            except Busy:
                if sent < self._observer.run.stop:
                    return
                break
            self._waiting.pop()
            self.last_publish = sent
        self._waiting.give_up()

    async def _crash(self) -> None:
        if self.boot is not None:
            self._waiting.give_up()
            await self._end(crashed=True)
            self._free_from = self._clock.now()

    async def _reboot(self, keep_state: bool) -> None:
        await self._crash()
        await self._start_again(keep_state)
        self._free_from = self._clock.now()
        self.announce(self._stage.now_or_end())
