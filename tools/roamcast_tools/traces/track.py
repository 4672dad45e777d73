"""One node's path through the plane."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

Point = tuple[float, float]
Period = tuple[float, float]
"""From the first time until just before the second."""

ALWAYS = ((-math.inf, math.inf),)


@dataclass
class Track:
    """Straight lines between timed points, in any unit of time.

    The node waits at the first point until its time, and stays at the last. Two points with one
    time are a jump.
    """

    times: list[float] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)
    stays: Sequence[Period] = ALWAYS
    """When the node exists, in order."""

    def exists(self, time: float) -> bool:
        return any(start <= time < end for start, end in self.stays)

    def add(self, time: float, point: Point) -> None:
        self.times.append(time)
        self.points.append(point)

    def at(self, time: float) -> Point:
        return self._toward(bisect_right(self.times, time), time)

    def just_before(self, time: float) -> Point:
        """The same as `at`, except at a jump."""
        return self._toward(bisect_left(self.times, time), time)

    def _toward(self, index: int, time: float) -> Point:
        if index == 0:
            return self.points[0]
        if index == len(self.times):
            return self.points[-1]
        (x0, y0), (x1, y1) = self.points[index - 1], self.points[index]
        share = (time - self.times[index - 1]) / (self.times[index] - self.times[index - 1])
        return x0 + (x1 - x0) * share, y0 + (y1 - y0) * share

    def between(self, start: float, end: float) -> "Track":
        """The part from `start` to `end`, with a point at each."""
        inside = slice(bisect_right(self.times, start), bisect_left(self.times, end))
        return Track(
            [start, *self.times[inside], end],
            [self.at(start), *self.points[inside], self.just_before(end)],
            self.stays,
        )

    def later(self, by: float) -> "Track":
        stays = tuple((comes + by, goes + by) for comes, goes in self.stays)
        return Track([time + by for time in self.times], self.points, stays)

    def stop_at(self, time: float) -> None:
        """Forgets all that comes after `time`."""
        here = self.at(time)
        later = bisect_right(self.times, time)
        del self.times[later:], self.points[later:]
        if not self.times or self.times[-1] < time:
            self.add(time, here)

    def length(self) -> float:
        return sum(math.dist(here, there) for here, there in pairwise(self.points))
