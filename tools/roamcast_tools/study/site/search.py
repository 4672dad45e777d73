"""Finds the places at which fixed relays join the most pairs of nodes for the longest.

One relay is placed by branch and bound: a square can gain no more than a relay at its centre with
half the diagonal added to its range, and the most promising squares are quartered. That finds a
gap which can only just be bridged, where a grid would miss it.

Several are placed one after another, except that a gap too wide for one is tried with a chain.
Then each is moved to the best place given the others, and seeded pushes shake them out of a local
optimum. The problem is NP-hard, so that may not be the best of all. The search looks at a sample of
moments; `survey` measures what it finds.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
from scipy.spatial.distance import cdist

from roamcast_tools.study.site.ground import Flags, Floats, Site
from roamcast_tools.study.site.groups import Groups, Numbers, components
from roamcast_tools.traces.track import Point

MAX_RELAYS = 20

_POINTS = 16_000  # a node at a moment is one
_MOMENTS = (50, 1000)
_SAFE = 0.999  # of the range, so that rounding a place breaks no link
_HALVINGS, _ROUGH_HALVINGS = 10, 5  # from squares as wide as the range
_KEPT = 16  # squares at each halving, for their promise and as many again for their gain
_AT_ONCE = 64
_CHAIN_MOMENTS, _CHAINS_EACH = 16, 4
_PASSES = 3
_FEW_POINTS = 1000
_SHAKES, _PUSHES = 60, (0.2, 0.5, 1.5)  # in ranges
_QUARTERS = np.array(list(product((-0.25, 0.25), repeat=2)))
_AROUND = np.array(list(product((-1, 0, 1), repeat=2)))


@dataclass(frozen=True)
class _Sample:
    """The points that a relay could link to, in order of moment and then of group."""

    places: Floats
    moments: Numbers
    groups: Numbers
    sizes: Numbers
    """By group: how many of its nodes count."""
    forwards: Flags
    reach: float

    def pairs(self) -> int:
        return int((self.sizes * (self.sizes - 1)).sum()) // 2

    def merit(self, relays: Sequence[Point]) -> tuple[int, int]:
        """More pairs are better, and then fewer relays."""
        return self.with_relays(relays).pairs(), -len(relays)

    def with_relays(self, relays: Sequence[Point]) -> "_Sample":
        """A relay is a further point at each moment, which merges the groups that it hears."""
        if not relays:
            return self
        each, index = np.unique(self.moments, return_inverse=True)
        own = len(self.sizes) + np.arange(len(relays) * len(each)).reshape(len(relays), -1)
        reach = self.reach * (1 + 1e-12)
        hears = cdist(relays, self.places) <= reach
        if not self.forwards.all():  # a leaf takes one relay, and only if it has nobody yet
            hears &= self.forwards | ((hears.cumsum(axis=0) == 1) & (self.sizes[self.groups] == 1))
        relay, point = np.nonzero(hears)
        one, other = np.nonzero(cdist(relays, relays) <= reach)
        merged = components(
            len(self.sizes) + own.size,
            np.append(own[relay, index[point]], own[one]),
            np.append(self.groups[point], own[other]),
        )
        return _ordered(
            np.concatenate([self.places, np.repeat(relays, len(each), axis=0)]),
            np.append(self.moments, np.tile(each, len(relays))),
            merged[np.append(self.groups, own)],
            np.bincount(merged, np.pad(self.sizes, (0, own.size))).astype(np.int64),
            np.pad(self.forwards, (0, own.size), constant_values=True),
            self.reach,
        )

    def worth_joining(self) -> "_Sample":
        """Only points that would bring a relay something, at moments when there are two groups."""
        size = self.sizes[self.groups]
        useful = (size > 0) & (self.forwards | (size == 1))
        _, first = np.unique(self.groups[useful], return_index=True)
        split = np.bincount(self.moments[useful][first], minlength=self.moments.max() + 1) > 1
        return self.part(useful & split[self.moments])

    def thinned(self, points: int) -> "_Sample":
        """About so many points, from moments evenly apart."""
        moments = np.unique(self.moments)[:: max(len(self.places) // points, 1)]
        part = self.part(np.isin(self.moments, moments))
        kept, groups = np.unique(part.groups, return_inverse=True)
        return replace(part, groups=groups, sizes=self.sizes[kept])

    def part(self, chosen: Flags) -> "_Sample":
        places, moments, groups = self.places[chosen], self.moments[chosen], self.groups[chosen]
        return _Sample(places, moments, groups, self.sizes, self.forwards[chosen], self.reach)


def _ordered(
    places: Floats, moments: Numbers, groups: Numbers, sizes: Numbers, forwards: Flags, reach: float
) -> _Sample:
    order = np.lexsort((groups, moments))
    return _Sample(places[order], moments[order], groups[order], sizes, forwards[order], reach)


def best_places(site: Site, groups: Groups, count: int) -> list[Point]:
    """The most useful first. Where fewer do as well, the rest are spares."""
    sample = _sample(site, groups)
    if not len(sample.places):
        return []
    relays = _improved(sample, _one_after_another(sample, count))
    if count > 1 and relays and len(sample.with_relays(relays).worth_joining().places):
        shaken = _shaken(sample.thinned(_FEW_POINTS), _filled(sample, relays, count))
        relays = max(relays, _improved(sample, shaken), key=sample.merit)
    ranked: list[Point] = []
    while relays:
        ranked.append(max(relays, key=lambda relay: sample.merit([*ranked, relay])))
        relays.remove(ranked[-1])
    return _filled(sample, ranked, count)


def _sample(site: Site, groups: Groups) -> _Sample:
    reach, in_hearing = site.radio()
    count = int(np.clip(_POINTS // len(site.ids), *_MOMENTS))
    start, stop = groups.edges[[0, -1]]
    times = start + (np.arange(count) + 0.5) * (stop - start) / count
    at = groups.moments(times)
    # Two samples may fall in one of the groups' moments, and each needs labels of its own.
    apart = groups.labels[at] + np.arange(count)[:, None] * groups.labels.size
    labels = np.unique(apart, return_inverse=True)[1].reshape(apart.shape)
    sizes = np.bincount(labels.flat, groups.present[at].flat).astype(np.int64)
    places = site.places(times)
    moment, node = np.nonzero(groups.running[at] & in_hearing & ~np.isnan(places[..., 0]))
    forwards = ~site.asleep[node]
    return _ordered(places[moment, node], moment, labels[moment, node], sizes, forwards, reach)


def _one_after_another(sample: _Sample, count: int) -> list[Point]:
    best: dict[int, list[Point]] = {0: []}  # by the number of relays
    for number in range(count):
        if (placed := best.get(number)) is not None:
            rest = sample.with_relays(placed).worth_joining()
            for added in (_best_place(rest), *_chains(rest, count - number)):
                relays = [*placed, *added]
                if sample.merit(relays) > sample.merit(best.get(len(relays), placed)):
                    best[len(relays)] = relays
    return max(best.values(), key=sample.merit)


def _improved(sample: _Sample, relays: list[Point]) -> list[Point]:
    """Each relay in turn is moved to the best place given the others, or left out if none helps."""
    for _ in range(_PASSES if len(relays) > 1 else 0):
        before = sample.merit(relays)
        for _ in range(len(relays)):
            _, *others = relays
            moved = [*others, *_best_place(sample.with_relays(others).worth_joining())]
            relays = max(moved, [*others, relays[0]], key=sample.merit)
        if sample.merit(relays) == before:
            break
    return relays


def _shaken(sample: _Sample, relays: list[Point]) -> list[Point]:
    """Relays that only just hear each other can't move alone, so one is pushed and one follows."""
    random, best = np.random.default_rng(0), sample.merit(relays)
    for _ in range(_SHAKES):
        pushed, *others = (relays[at] for at in random.permutation(len(relays)))
        step = sample.reach * random.choice(_PUSHES) * random.normal(size=2)
        pushed = _rounded(pushed + step, sample.reach)
        follower, *others = sorted(others, key=partial(math.dist, pushed))
        for _ in range(2):  # then the first follows in turn
            rest = sample.with_relays([*others, pushed]).worth_joining()
            [follower] = _best_place(rest, _ROUGH_HALVINGS, toward=pushed) or [follower]
            pushed, follower = follower, pushed
        if (merit := sample.merit([*others, pushed, follower])) >= best:
            best, relays = merit, [*others, pushed, follower]
    return relays


def _filled(sample: _Sample, relays: list[Point], count: int) -> list[Point]:
    while len(relays) < count:
        useful = _best_place(sample.with_relays(relays).worth_joining())
        relays = [*relays, *(useful or [_spare(sample, relays)])]
    return relays


def _best_place(
    sample: _Sample, halvings: int = _HALVINGS, toward: Point | None = None
) -> list[Point]:
    """None, if no place gains.

    Of places that gain as much it is that whose longest link is shortest, or the nearest `toward`
    another relay, which may bring the two to a link.
    """
    if not len(sample.places):
        return []
    width = sample.reach
    occupied = np.unique(np.floor(sample.places / width), axis=0)
    centres = (np.unique((occupied[:, None] + _AROUND).reshape(-1, 2), axis=0) + 0.5) * width
    best = 0.0, 0.0, (0.0, 0.0)
    for _ in range(halvings + 1):
        batches = np.array_split(centres, math.ceil(len(centres) / _AT_ONCE))
        gain, longest, promise = np.hstack([_gains(sample, each, width) for each in batches])
        if toward:
            [longest] = cdist([toward], centres)
        by_gain = np.lexsort((longest, -gain))[:_KEPT]
        top = by_gain[0]
        best = max(best, (gain[top], -longest[top], _rounded(centres[top], sample.reach)))
        kept = np.union1d(by_gain, np.lexsort((-gain, -promise))[:_KEPT])
        centres = (centres[kept, None] + _QUARTERS * width).reshape(-1, 2)
        width /= 2
    return [best[2]] if best[0] else []


def _gains(sample: _Sample, centres: Floats, width: float) -> Floats:
    """Three rows: the pairs joined at each centre, its longest link, and its square's most."""
    reach = _SAFE * sample.reach
    furthest = reach + width / math.sqrt(2)
    low, high = centres.min(axis=0) - furthest, centres.max(axis=0) + furthest
    near = sample.part(((low <= sample.places) & (sample.places <= high)).all(axis=1))
    if not len(near.places):
        return np.zeros((3, len(centres)))
    firsts = np.flatnonzero(np.diff(near.groups, prepend=-1))
    moments = np.flatnonzero(np.diff(near.moments[firsts], prepend=-1))
    distances = np.minimum.reduceat(cdist(centres, near.places), firsts, axis=1)

    def joined(within: float) -> Numbers:
        sizes = (distances <= within) * near.sizes[near.groups[firsts]]
        total, squares = (np.add.reduceat(each, moments, axis=1) for each in (sizes, sizes**2))
        return np.asarray((total**2 - squares) // 2)

    pairs = joined(reach)
    links = np.maximum.reduceat(distances * (distances <= reach), moments, axis=1)
    longest = (links * (pairs > 0)).max(axis=1)
    return np.array([pairs.sum(axis=1), longest, joined(furthest).sum(axis=1)])


def _chains(sample: _Sample, most: int) -> Iterator[list[Point]]:
    """Relays spaced evenly across the gap between two groups, as it is at some moment."""
    moments, seen = np.unique(sample.moments), set()
    for moment in moments[:: max(len(moments) // _CHAIN_MOMENTS, 1)]:
        now = sample.part(sample.moments == moment)
        gaps = cdist(now.places, now.places)
        a, b = np.nonzero((now.groups[:, None] < now.groups) & (gaps <= (most + 1) * now.reach))
        relays = np.maximum(np.ceil(gaps[a, b] / now.reach).astype(int) - 1, 1)
        worth = now.sizes[now.groups[a]] * now.sizes[now.groups[b]] / relays
        order = np.lexsort((gaps[a, b], -worth))
        _, narrowest = np.unique(now.groups[[a[order], b[order]]], axis=1, return_index=True)
        for gap in order[np.sort(narrowest)[:_CHAINS_EACH]]:
            line = np.linspace(now.places[a[gap]], now.places[b[gap]], relays[gap] + 2)
            chain = tuple(_rounded(place, now.reach) for place in line[1:-1])
            if chain not in seen:
                seen.add(chain)
                yield list(chain)


def _spare(sample: _Sample, relays: Sequence[Point]) -> Point:
    """Amid the most nodes that are far from any relay."""
    places = sample.thinned(_FEW_POINTS).places
    far = cdist(places, relays).min(axis=1) if relays else np.ones(len(places))
    heard = cdist(places, places) <= sample.reach
    around = heard[(heard @ far).argmax()]
    return _rounded(np.average(places[around], axis=0, weights=far[around] + 1e-9), sample.reach)


def _rounded(place: Floats, reach: float) -> Point:
    """To a centimetre at a range of 100 m."""
    x, y = (round(float(each), 4 - math.floor(math.log10(reach))) + 0.0 for each in place)
    return x, y
