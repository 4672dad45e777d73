"""When nodes are near each other, solved from their motion rather than sampled.

Time is cut into windows in which a node typically covers half the reach. In each, a grid picks the
pairs that might meet, and a quadratic per stretch of straight motion gives the times at which they
do. So the cost per node follows the density, whatever the number of nodes.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import combinations, pairwise, product
from typing import NamedTuple

from roamcast.errors import Refused

from .limits import MAX_NEARBY_PAIRS
from .track import Point, Track

_MAX_WINDOWS = 20_000
_MAX_CELLS_PER_NODE = 64
_ROUNDING = 1 + 1e-12  # nodes placed exactly one range apart are in range


class Contact(NamedTuple):
    """Nodes `a` < `b` are linked at `start` <= t < `end`."""

    a: int
    b: int
    start: float
    end: float


def merged(contacts: Iterable[Contact]) -> list[Contact]:
    """Joins a pair's contacts where they touch or overlap. Each pair's come in order of start."""
    result: list[Contact] = []
    latest: dict[tuple[int, int], int] = {}
    for contact in contacts:
        index = latest.get(contact[:2])
        if index is None or contact.start > result[index].end:
            latest[contact[:2]] = len(result)
            result.append(contact)
        elif contact.end > result[index].end:
            result[index] = result[index]._replace(end=contact.end)
    return result


class Proximity:
    """The contacts of moving nodes from `start` on. They stand still after `end`.

    Two nodes are in contact within `radius(a, b)`, which defaults to `reach` and never exceeds it.
    """

    def __init__(
        self,
        tracks: Mapping[int, Track],
        start: float,
        end: float,
        reach: float,
        radius: Callable[[int, int], float] | None = None,
    ) -> None:
        self._tracks = {node: tracks[node].between(start, end) for node in sorted(tracks)}
        self._reach = reach * _ROUNDING
        self._radius = radius or (lambda a, b: reach)
        present = sum(_share_present(track, start, end) for track in tracks.values())
        travelled = sum(track.length() for track in self._tracks.values()) / max(present, 1)
        count = max(1, math.ceil(min(2 * travelled / reach, _MAX_WINDOWS)))
        self.windows = [start + (end - start) * index / count for index in range(count)]
        """When each window starts. The last one never ends."""
        self._ends = [*self.windows[1:], end + 1]

    def contacts(self) -> list[Contact]:
        return merged(each for index in range(len(self.windows)) for each in self.window(index))

    def window(self, index: int) -> Iterator[Contact]:
        """The contacts in one window, cut to fit it, in order of their nodes."""
        start, end = self.windows[index], self._ends[index]
        until = math.inf if end == self._ends[-1] else end
        parts = {
            node: track.between(start, end)
            for node, track in self._tracks.items()
            if any(comes < until and start < goes for comes, goes in track.stays)
        }
        for a, b in sorted(self._candidates(parts)):
            for first, last in _meetings(parts[a], parts[b], self._radius(a, b) * _ROUNDING):
                meeting = first, until if last == end else last
                for one, other in product(parts[a].stays, parts[b].stays):
                    starts, ends = zip(meeting, one, other, strict=True)
                    if max(starts) < min(ends):
                        yield Contact(a, b, max(starts), min(ends))

    def _candidates(self, parts: Mapping[int, Track]) -> set[tuple[int, int]]:
        """The pairs whose paths, widened by half the reach, pass through a common cell."""
        cells: dict[tuple[int, int], list[int]] = defaultdict(list)
        leapers = []  # a wild GPS fix can span more cells than there are nodes
        for node, part in parts.items():
            columns, rows = (self._cells(axis) for axis in zip(*part.points, strict=True))
            if len(columns) * len(rows) > _MAX_CELLS_PER_NODE:
                leapers.append(node)
                continue
            for cell in product(columns, rows):
                cells[cell].append(node)
        crowding = sum(math.comb(len(nodes), 2) for nodes in cells.values()) // 4
        if crowding + len(leapers) * len(parts) > MAX_NEARBY_PAIRS:
            raise Refused(
                f"more than {MAX_NEARBY_PAIRS:,} pairs of nodes are near each other at once: "
                "use fewer nodes, a larger area or a shorter range"
            )
        pairs = {pair for nodes in cells.values() for pair in combinations(nodes, 2)}
        pairs.update((min(a, b), max(a, b)) for a in leapers for b in parts if a != b)
        return pairs

    def _cells(self, coordinates: tuple[float, ...]) -> range:
        low, high = min(coordinates) / self._reach, max(coordinates) / self._reach
        return range(math.floor(low - 0.5), math.floor(high + 0.5) + 1)


def _share_present(track: Track, start: float, end: float) -> float:
    time = sum(max(min(goes, end) - max(comes, start), 0) for comes, goes in track.stays)
    return time / (end - start) if end > start else 1


def _meetings(one: Track, other: Track, radius: float) -> list[tuple[float, float]]:
    """When two tracks over the same period are within `radius` of each other."""
    meetings: list[tuple[float, float]] = []
    for start, end in pairwise(sorted({*one.times, *other.times})):
        before = _difference(one.at(start), other.at(start))
        after = _difference(one.just_before(end), other.just_before(end))
        enters, leaves = _inside(before, after, radius)
        if enters < leaves:
            first = start + (end - start) * enters
            last = end if leaves == 1 else start + (end - start) * leaves
            if meetings and meetings[-1][1] == first:
                first = meetings.pop()[0]
            meetings.append((first, last))
    return meetings


def _difference(one: Point, other: Point) -> Point:
    return one[0] - other[0], one[1] - other[1]


def _inside(before: Point, after: Point, radius: float) -> tuple[float, float]:
    """Which part of a line, as shares of its length, lies within `radius` of the origin."""
    starts_inside, ends_inside = math.hypot(*before) <= radius, math.hypot(*after) <= radius
    if starts_inside and ends_inside:
        return 0, 1
    (x, y), (dx, dy) = before, _difference(after, before)
    squared, along = dx * dx + dy * dy, x * dx + y * dy
    discriminant = along * along - squared * (x * x + y * y - radius * radius)
    if discriminant <= 0 or squared == 0:
        return 0, 0
    root = math.sqrt(discriminant)
    return (
        0 if starts_inside else max((-along - root) / squared, 0),
        1 if ends_inside else min((-along + root) / squared, 1),
    )
