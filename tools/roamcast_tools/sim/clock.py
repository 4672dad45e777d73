"""Simulated time, which counts whole microseconds, and the nodes' imperfect clocks."""

from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from math import ceil
from typing import Any

MS = 1000


class Scheduler:
    """Runs callbacks in order of time, and those of one instant in the order they came."""

    def __init__(self) -> None:
        self.now = 0
        self._heap: list[tuple[int, int, Callable[..., None], tuple[Any, ...]]] = []
        self._order = count()

    def at(self, time: int, callback: Callable[..., None], *arguments: Any) -> None:
        heappush(self._heap, (time, next(self._order), callback, arguments))

    def run_until(self, time: int) -> None:
        """Runs every callback that is due before `time`."""
        heap = self._heap
        while heap and heap[0][0] < time:
            self.now, _, callback, arguments = heappop(heap)
            callback(*arguments)
        self.now = max(self.now, time)


class Clock:
    """A node's monotonic clock, in milliseconds."""

    def __init__(self, offset: int, drift: float) -> None:
        self._offset = offset
        self._pace = 1 + drift

    def read(self, time: int) -> int:
        return self._offset + int(time * self._pace) // MS

    def when(self, reading: int) -> int:
        """The time at which the clock comes to `reading`."""
        time = ceil((reading - self._offset) * MS / self._pace)
        # Rounding can leave it a microsecond short, and a node woken early would not act.
        return time if self.read(time) >= reading else time + 1
