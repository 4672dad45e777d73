"""Contacts, and the paths over them. This runs on the executors, a pair or a bucket at a time."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from statistics import fmean
from typing import Any, NamedTuple

# A link is broken by a silence of at least this long, in which this many frames were missed, and
# their product: chance or a burst of collisions does either, but seldom both.
BREAK_MS, BREAK_FRAMES, BREAK_PRODUCT = 2000, 3, 20_000
_FORGOTTEN_MS = 100_000  # of silence, after which a node itself gives up on a neighbour
_STARTING_MS = 1000  # within which a node that boots finds those in range
_ADMISSION_MS = 400  # before a neighbour's first logged frame, its others go unlogged


class LinkInterval(NamedTuple):
    """A time in which one node kept hearing another, on one link."""

    start: int
    stop: int
    sender: int
    link: str
    first: int
    last: int
    """The counters of the first and last frame heard."""
    stride: int
    """The hearer logs one frame in so many."""
    heard: int
    sent: int | None
    """None where the counter also serves other peers, and so doesn't tell."""
    around: Sequence[int]
    """When the sender sent the few frames before and after it, as far as its log says."""
    floor: int
    ceiling: int
    """Both boots ran from the floor to the ceiling."""

    @property
    def spacing(self) -> float:
        return max(1000 * self.stride, (self.stop - self.start) / (self.sent or self.heard))


class Contact(NamedTuple):
    a: int
    b: int
    start: int
    stop: int
    two_way: bool


def contacts(a: int, b: int, rows: Iterable[Any], logs: int) -> list[Contact]:
    """Joins the intervals of two nodes, which have so many `logs` between them."""
    found: list[Contact] = []
    for intervals in _unbroken(sorted(LinkInterval(*row) for row in rows)):
        start, stop = _edges(intervals)
        two_way = sum(_passes_half(intervals, sender) for sender in (a, b)) >= logs
        if found and start <= found[-1].stop:
            start = found.pop().start if found[-1].two_way == two_way else found[-1].stop
        if start < stop:
            found.append(Contact(a, b, start, stop, two_way))
    return found


def _unbroken(intervals: Sequence[LinkInterval]) -> Iterator[list[LinkInterval]]:
    """Splits them wherever a silence both ways is a break."""
    ahead: dict[tuple[int, str], deque[LinkInterval]] = defaultdict(deque)
    for interval in intervals:
        ahead[interval.sender, interval.link].append(interval)
    latest: dict[tuple[int, str], LinkInterval] = {}
    group: list[LinkInterval] = []
    stop = intervals[0].stop
    for interval in intervals:
        silence = interval.start - stop
        ways = [(last, ahead[way][0]) for way, last in latest.items() if ahead[way]]
        rebooted = group and interval.floor >= group[-1].ceiling
        if rebooted or (group and _breaks(silence, ways, interval.stride)):
            yield group
            group = []
        group.append(interval)
        latest[interval.sender, interval.link] = ahead[interval.sender, interval.link].popleft()
        stop = max(stop, interval.stop)
    yield group


def _breaks(silence: int, ways: Sequence[tuple[LinkInterval, LinkInterval]], stride: int) -> bool:
    """`ways` has the intervals before and after the silence, of each node that was heard again."""
    if silence < BREAK_MS:
        return False
    if not ways or silence > _FORGOTTEN_MS * stride:
        return True
    missed = 0.0
    for before, after in ways:
        frames = 0 if after.sent is None else (after.first - before.last) // after.stride - 1
        resumed = max(before.around, default=before.stop)
        # What it sent just before it was heard again may only have gone unlogged, for admission.
        if frames <= 0 or after.start - resumed < _STARTING_MS:
            return False  # this way was never tried, and the other alone may be a poor link
        missed += frames * silence / max(1, after.start - before.stop)
    return round(missed) >= BREAK_FRAMES and missed * silence >= BREAK_PRODUCT


def _edges(intervals: Sequence[LinkInterval]) -> tuple[int, int]:
    """Each lies midway between a frame that was heard and the nearest that was not."""
    first, last = intervals[0], max(intervals, key=lambda interval: interval.stop)
    missed = [t for interval in intervals for t in interval.around]
    before = max(
        (t for t in missed if t < first.start - _ADMISSION_MS), default=first.start - first.spacing
    )
    after = min((t for t in missed if t > last.stop), default=last.stop + last.spacing)
    just_started = first.start - first.floor < _STARTING_MS or before <= first.floor
    return (
        first.floor if just_started else round((before + first.start) / 2),
        last.ceiling if after >= last.ceiling else round((last.stop + after) / 2),
    )


def _passes_half(intervals: Iterable[LinkInterval], sender: int) -> bool:
    """Averaged over time and not over frames, as retries come thickest in a bad spell."""
    own = [interval for interval in intervals if interval.sender == sender]
    if not own:
        return False
    stops = [own[0].start - own[0].spacing, *(interval.stop for interval in own)]
    shares = [interval.heard / (interval.sent or interval.heard) for interval in own]
    return fmean(shares, [max(1, stop - before) for before, stop in pairwise(stops)]) >= 0.5


class Graph:
    """The contacts of a bucket of time."""

    def __init__(self, rows: Iterable[Any] | None) -> None:
        self._around = defaultdict(list)
        for a, b, start, stop, two_way in rows or ():
            self._around[a].append((b, start, stop, two_way))
            self._around[b].append((a, start, stop, two_way))
        self.distances = lru_cache(maxsize=64)(self._distances)

    def neighbours(self, node: int, t: int) -> list[int]:
        return [peer for peer, start, stop, _ in self._around[node] if start <= t < stop]

    def _distances(self, node: int, t: int, weak: bool = True) -> dict[int, int]:
        """The hops to each node that has a path, over two-way links or `weak` ones too."""
        hops, queue = {node: 0}, [node]
        for near in queue:
            for peer, start, stop, two_way in self._around[near]:
                if peer not in hops and start <= t < stop and (weak or two_way):
                    hops[peer] = hops[near] + 1
                    queue.append(peer)
        return hops


def paths(contacts: Any, events: Iterable[Any]) -> list[tuple[str, list[Any]]]:
    """For each node that wanted an event: its hops over two-way links, and if any led there."""
    graph, found = Graph(contacts), []
    for event, source, t, nodes in events:
        hops = graph.distances(source, t, False)
        weak = hops if hops.keys() >= set(nodes) else graph.distances(source, t)
        found.append((event, [(node, hops.get(node), node in weak) for node in nodes]))
    return found


def partitions(contacts: Any, lives: Any, moments: Iterable[int]) -> Sequence[tuple[int, ...]]:
    """At each moment: the running nodes, the groups that they form, and the size of the largest."""
    graph, found = Graph(contacts), []
    for t in moments:
        running = {node for node, start, stop in lives or () if start <= t < stop}
        sizes, left = [], set(running)
        while left:
            group = graph.distances(left.pop(), t, False).keys() & running
            sizes.append(len(group))
            left -= group
        found.append((t, len(running), len(sizes), max(sizes, default=0)))
    return found


def parted(contacts: Sequence[Contact], a: int, b: int, t: int, weak: bool) -> int | None:
    """When the last path broke between two nodes that have none at `t`. None if they never had."""
    graph = Graph(contacts)
    side = graph.distances(a, t, weak)
    for contact in sorted(contacts, key=lambda each: -each.stop):
        if contact.stop <= t and (contact.a in side) != (contact.b in side):
            side = graph.distances(a, contact.stop - 1, weak)
            if b in side:
                return contact.stop
    return None
