"""A leaf in real time, with the same link to the medium as a daemon has."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from random import SystemRandom

from roamcast_host.keys import Cipher
from roamcast_radio import Radio
from roamcast_tools.emulate.stage import Stage
from roamcast_tools.observe.energy import MS
from roamcast_tools.observe.leaf import LeafHost
from roamcast_tools.observe.log import Log
from roamcast_tools.scenario.plan import NodeSpec


class EmulatedLeaf(LeafHost):
    def __init__(
        self, spec: NodeSpec, stage: Stage, radio: Radio, flash: dict[bytes, bytes], at: float
    ) -> None:
        ciphers = [Cipher(stage.key)]
        log = partial(Log, stage.out, batch=1)  # It may be read during the run.
        super().__init__(spec, flash, SystemRandom(), ciphers, stage.observer, stage.meter, log)
        self.failure: Exception | None = None
        self._stage = stage
        self._radio = radio
        self._loop = asyncio.get_running_loop()
        self._alarm: asyncio.TimerHandle | None = None
        self._power_on(int(at * MS), stage.clock.origin, 0)

    def _time(self) -> int:
        return int(self._stage.now_or_end() * MS)

    def _now(self) -> int:
        return int(self._loop.time() * 1000)  # CLOCK_MONOTONIC, as for the daemons

    def _switch_radio(self, on: bool) -> None:
        # The socket stays open through sleep: to close a raw one would block the whole run.
        if on:
            for _ in self._waiting_frames():
                pass
            self._radio.watch(self._loop, partial(self._attempt, self._listen))
        else:
            self._radio.unwatch()

    def _set_alarm(self, at: int | None) -> None:
        if self._alarm:
            self._alarm.cancel()
        if at is not None:
            self._alarm = self._loop.call_at(at / 1000, self._attempt, self._ring)

    def _attempt(self, step: Callable[[], None]) -> None:
        """The loop would only print what a callback raises."""
        try:
            step()
        except Exception as error:
            self.failure = error

    def _ring(self) -> None:
        if self._stage.has_ended():
            return
        if not self._leaf:
            self._settle(self._wake())
        elif frame := self._call():
            with suppress(OSError):  # It costs a frame, as on any link.
                self._radio.send(frame, None)

    def _listen(self) -> None:
        for frame in self._waiting_frames():
            self._hear(frame)

    def _waiting_frames(self) -> Iterator[bytes]:
        with suppress(OSError):
            while True:
                if heard := self._radio.receive():
                    yield heard[0]
