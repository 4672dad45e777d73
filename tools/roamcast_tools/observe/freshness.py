"""What became of `latest` events: which were superseded, and how old the values held were."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from roamcast_tools.observe.ranks import by_nearest_rank
from roamcast_tools.observe.truth import Publish, Run, Subscription

Series = tuple[int, str]  # a publisher, and the name under which its events replace each other


class Arrival(NamedTuple):
    t: int
    publish: Publish
    subscription: Subscription


def series_of(publish: Publish) -> Series:
    return publish.node, publish.latest


def superseded(missed: Sequence[tuple[Publish, set[int]]]) -> Iterator[tuple[str, int]]:
    """Of `latest` events in order, each with who wanted it in vain, the superseded pairs."""
    owed: dict[Series, set[int]] = {}  # those who wanted every newer event, and got none
    for publish, nodes in reversed(missed):
        still = nodes & owed.get(series_of(publish), nodes)
        yield from ((publish.event, node) for node in nodes - still)
        owed[series_of(publish)] = still


def held_ages(arrivals: Iterable[Arrival], run: Run) -> dict[Series, list[range]]:
    """Each value's ages, one for each measured ms in which it was the newest at a subscriber."""
    holders: defaultdict[tuple[Series, int, str], list[Arrival]] = defaultdict(list)
    for arrival in sorted(arrivals, key=lambda arrival: arrival.t):
        _, publish, subscription = arrival
        if subscription.node != publish.node:
            held = holders[series_of(publish), subscription.node, subscription.boot]
            if not held or publish.t > held[-1].publish.t:
                held.append(arrival)
    ages = defaultdict(list)
    for (series, _, _), held in holders.items():
        ends = [*(arrival.t for arrival in held[1:]), run.stop]
        for (t, publish, subscription), end in zip(held, ends, strict=True):
            start, stop = max(t, publish.t, run.start), min(end, subscription.stop, run.stop)
            if start < stop:
                ages[series].append(range(start - publish.t, stop - publish.t))
    return ages


def percentiles_of_ranges(ranges: Sequence[range]) -> dict[str, int | None]:
    """Over all their members, which are too many to list."""
    steps = Counter(each.start for each in ranges)
    steps.subtract(each.stop for each in ranges)
    total, edges = sum(map(len, ranges)), sorted(steps.items())

    def at_rank(rank: int) -> int | None:
        depth = last = 0
        for value, step in edges:
            if rank < depth * (value - last):
                return last + rank // depth
            rank -= depth * (value - last)
            depth, last = depth + step, value
        return None

    return by_nearest_rank(total, at_rank)
