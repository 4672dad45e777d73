"""Delivery by deadline, and the best that the links allowed: that of time-respecting paths."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

DEADLINES_S = (1, 10, 60, 300, 900, 3600, 21_600, 86_400)

Span = tuple[int, int, int, int]  # a link's two ends, its start and its stop
Journey = tuple[int, int, Sequence[int]]  # when an event was published, by whom, and for whom

_DOWN, _UP, _PUBLISH = range(3)  # in this order within a millisecond


def within(latencies: Sequence[int], wanted: int) -> dict[str, float | None]:
    counts = (sum(ms <= 1000 * seconds for ms in latencies) for seconds in DEADLINES_S)
    return shares(counts, wanted)


def shares(counts: Iterable[int], wanted: int) -> dict[str, float | None]:
    """By the deadline's seconds, from the pairs that arrived within each."""
    return {
        str(seconds): count / wanted if wanted else None
        for seconds, count in zip(DEADLINES_S, counts, strict=True)
    }


def least_delays(links: Iterable[Span], journeys: Sequence[Journey]) -> Iterator[int]:
    """For each pair that has one, the ms that its earliest time-respecting path takes.

    That is what flooding would take if links had no delay or loss, and nodes kept all for ever.
    One pass floods all the events together: a node holds a bit for each.
    """
    steps = [(t, _PUBLISH, source, number) for number, (t, source, _) in enumerate(journeys)]
    for a, b, start, stop in links if journeys else ():
        steps += [(start, _UP, a, b), (stop, _DOWN, a, b)]
    neighbours: defaultdict[int, set[int]] = defaultdict(set)
    holds: defaultdict[int, int] = defaultdict(int)  # the same throughout a connected group
    awaits: defaultdict[int, int] = defaultdict(int)
    for t, what, node, other in sorted(steps):
        if what == _DOWN:
            neighbours[node].discard(other)
            neighbours[other].discard(node)
            continue
        if what == _UP:
            neighbours[node].add(other)
            neighbours[other].add(node)
            events, ahead = holds[node] | holds[other], [node, other]
        else:
            for subscriber in journeys[other][2]:
                awaits[subscriber] |= 1 << other
            events, ahead = holds[node] | 1 << other, [node]
        for each in ahead:
            if holds[each] != events:
                holds[each] = events
                ahead += neighbours[each]
                arrived, awaits[each] = awaits[each] & events, awaits[each] & ~events
                yield from (t - journeys[number][0] for number in _bits(arrived))


def _bits(value: int) -> Iterator[int]:
    while value:
        yield (highest := value.bit_length() - 1)
        value ^= 1 << highest
