"""The host of a node that takes time: the firmware's loop, in simulated time.

The loop takes one frame from the radio's buffer, gives the driver a turn, and takes the next. A
turn runs the timers and builds every frame that is due, and only then hands them to the radio. So
nothing heard during a backoff can change or withdraw a frame. With nothing to do the loop sleeps,
and it looks at its buffer and its alarm only on a tick.
"""

from collections import deque
from collections.abc import Callable
from random import Random

from roamcast.link import Link
from roamcast_tools.scenario.plan import NodeSpec
from roamcast_tools.sim.clock import MS
from roamcast_tools.sim.station import Addressed, Disk, Station, StationPort, World

TICK = 10 * MS
BUFFER = 3600  # the firmware's `rxbuf`
BURST = 32  # the driver's frames per link and turn
_BUFFERED_HEADER = 14
_RADIO_QUEUE = 32  # frames that Wi-Fi holds; with no room, `send` blocks the loop
_SENDING = 3500 / 8000  # against receiving, going by the bytes that each allocates


class BoardStation(Station):
    def __init__(self, spec: NodeSpec, world: World, disk: Disk, random: Random) -> None:
        self._receiving = round(spec.processing_ms * MS)
        self._building = round(self._receiving * _SENDING)
        self._phase = random.randrange(TICK)  # boards don't tick in step
        self._buffer: deque[tuple[Link, bytes, int, int | None]] = deque()
        self._buffered = 0
        self._outgoing: deque[tuple[StationPort, Addressed]] = deque()
        self._blocked = False
        self._woken = False
        self._deadline = 0
        self._sleeps_until: float | None = float("inf")  # None while the loop runs
        self._steps = 0  # only the step that was planned last is taken
        super().__init__(spec, world, disk, random)

    def settle(self, earliest: int = 0) -> None:
        """The app has run, so the loop is awake, and the driver's turn is next."""
        self._woken = True
        self._wake_by(self._scheduler.now)
        self._publish_waiting(self.now())
        self._flush()

    def stop(self) -> None:
        self._flush()  # or the log would lack what the counters have
        self._steps += 1
        self._sleeps_until = None
        super().stop()

    def receive(self, link: Link, frame: bytes, sender: int, signal: int | None) -> None:
        size = len(frame) + _BUFFERED_HEADER
        # A scenario's frames may be larger than any that a real buffer has to hold.
        if self._buffer and self._buffered + size > BUFFER:
            self.node.drop("radio_overrun")
            return
        self._buffer.append((link, frame, sender, signal))
        self._buffered += size
        self._wake_by(self._tick(self._scheduler.now))

    def next_frame(self, port: StationPort) -> Addressed | None:
        return port.built.popleft() if port.built else None

    def after_pull(self, port: StationPort) -> None:
        if port.built:
            port.request()
        if self._blocked:
            self._plan(self._scheduler.now, self._send)

    def _poll(self) -> None:
        self._sleeps_until = None
        now = self._scheduler.now
        if self._buffer:
            link, frame, sender, signal = self._buffer.popleft()
            self._buffered -= len(frame) + _BUFFERED_HEADER
            self.node.receive(link, frame, self.now(), sender, signal)
            self._plan(now + self._receiving, self._turn)
        elif self._woken or self._deadline <= self.now():
            self._turn()
        else:
            self._sleeps_until = self._tick(self._clock.when(self._deadline))
            self._plan(self._sleeps_until, self._poll)

    def _turn(self) -> None:
        node, now = self.node, self.now()
        self._woken = False
        if node.deadline() <= now:
            node.advance(now)
        for port in self._ports:
            for _ in range(BURST):
                due = port.link.due()
                if due is None or due > now or not (built := port.build(now)):
                    break
                self._outgoing.append((port, built))
        if self._outgoing:
            self._plan(self._scheduler.now + len(self._outgoing) * self._building, self._send)
        else:
            self._send()

    def _send(self) -> None:
        if self._waiting.size:
            waiting = self._waiting.size
            self._publish_waiting(self.now())
            self._woken |= self._waiting.size < waiting
        self._flush()
        while self._outgoing:
            port, built = self._outgoing[0]
            self._blocked = len(port.built) >= _RADIO_QUEUE
            if self._blocked:
                return
            self._outgoing.popleft()
            port.built.append(built)
            port.request()
        dues = [due for port in self._ports if (due := port.link.due()) is not None]
        # The driver's alarm is never set for less than a millisecond.
        self._deadline = max(min([self.node.deadline(), *dues]), self.now() + 1)
        self._poll()

    def _flush(self) -> None:
        self._store()
        if self.node.deliveries:
            self._deliver()

    def _tick(self, time: int) -> int:
        """The first at or after this time."""
        return time + (self._phase - time) % TICK

    def _wake_by(self, time: int) -> None:
        if self._sleeps_until is not None and time < self._sleeps_until:
            self._sleeps_until = time
            self._plan(time, self._poll)

    def _plan(self, time: int, step: Callable[[], None]) -> None:
        self._steps += 1
        self._scheduler.at(time, self._take, self._steps, step)

    def _take(self, number: int, step: Callable[[], None]) -> None:
        if number == self._steps:
            step()
