"""Time and chance as the host hands them in: timers, jitter, Trickle and wrapping numbers."""

from heapq import heapify, heappop, heappush

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Protocol

    class Random(Protocol):
        def getrandbits(self, __bits: int) -> int: ...

    Timer = list[Any]  # [when, serial, action]: a list, so that the heap orders it natively


def newer(this: int, that: int) -> bool:
    """Whether one 16-bit counter is ahead of another, across the wrap."""
    return 0 < (this - that) & 0xFFFF < 0x8000


def cancel(timer: "Timer | None") -> None:
    if timer:
        timer[2] = None


class Clock:
    """The present in integer milliseconds, and what is to happen later."""

    def __init__(self, now: int, random: "Random") -> None:
        self.now = now
        self.random = random
        self.timers: "list[Timer]" = []
        self.serial = 0  # timers that fall together fire in the order that they were set
        self.crowded = 16  # timers, at which to clear out those that are cancelled

    def between(self, low: int, high: int) -> int:
        """A random integer from `low` to `high`, both included."""
        return low + self.random.getrandbits(24) % (high - low + 1)

    def after(self, delay: int, action: "Callable[[], None]") -> "Timer":
        self.serial += 1
        timer = [self.now + delay, self.serial, action]
        if len(self.timers) >= self.crowded:
            self.timers = [each for each in self.timers if each[2]]
            heapify(self.timers)
            self.crowded = 2 * len(self.timers) + 8
        heappush(self.timers, timer)
        return timer

    def every(self, period: int, action: "Callable[[], None]") -> None:
        def repeat() -> None:
            self.after(period, repeat)
            action()

        # Nodes that are switched on together must not stay in step.
        self.after(self.between(period // 2, period), repeat)

    def deadline(self) -> int:
        timers = self.timers
        while timers and not timers[0][2]:
            heappop(timers)
        return timers[0][0] if timers else self.now + 60_000

    def run(self) -> None:
        while self.deadline() <= self.now:
            heappop(self.timers)[2]()


class Trickle:
    """Fires at an interval that doubles while nothing happens (RFC 6206, without suppression).

    The next firing is never more than `interval` away, so that a node can promise it to others.
    """

    def __init__(
        self, clock: Clock, shortest: int, longest: int, action: "Callable[[], None]"
    ) -> None:
        self.clock = clock
        self.shortest = shortest
        self.longest = longest
        self.action = action
        self.interval = shortest
        self._schedule()

    def reset(self, interval: int = 0) -> None:
        """Something happened: go back to the shortest interval, or to the one given."""
        self.interval = min(self.interval, interval or self.shortest)
        if self.timer[0] > self.clock.now + self.interval:
            cancel(self.timer)
            self._schedule()

    def bound(self, shortest: int, longest: int) -> None:
        self.shortest, self.longest = shortest, longest
        if self.timer[0] > self.clock.now + longest:
            self.reset(longest)

    def nudge(self) -> None:
        """Something minor happened: fire soon, and speed up only if that keeps happening."""
        interval = self.interval // 2
        self.reset()
        self.interval = max(self.interval, interval)

    def hasten(self) -> None:
        """Fires now if it would soon."""
        if self.timer[0] - self.clock.now < self.interval // 4:
            cancel(self.timer)
            self._fire()

    def _schedule(self) -> None:
        delay = self.clock.between(self.interval * 3 // 4, self.interval)
        self.timer = self.clock.after(delay, self._fire)

    def _fire(self) -> None:
        self.interval = min(2 * self.interval, self.longest)
        self._schedule()
        self.action()
