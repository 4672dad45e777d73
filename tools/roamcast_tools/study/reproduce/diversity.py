"""How well an overlay and its trees use an underlay: sections 7.2 and 7.3 of Quist's thesis."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations, pairwise
from math import prod
from statistics import fmean

import networkx

from roamcast_tools.scenario.underlay import Part, Underlay

Pair = tuple[int, int]
Path = Sequence[int]
"""Peers, from the sender to the receiver."""


def link_discovery(underlay: Underlay, traced: Iterable[Pair]) -> float:
    """The share of the links between any two peers that some traceroute has crossed."""
    everybody = combinations(range(len(underlay.homes)), 2)
    return len(_links(underlay, traced)) / len(_links(underlay, everybody))


def stretch(underlay: Underlay, overlay: Iterable[Pair], pairs: Iterable[Pair]) -> float:
    """The least delay through the overlay over that of the direct route, without last miles."""
    graph = networkx.Graph((a, b, {"weight": underlay.route(a, b).delay}) for a, b in overlay)
    pairs = list(pairs)
    starts = {a for a, _ in pairs}
    delays = {a: networkx.single_source_dijkstra_path_length(graph, a) for a in starts}
    return fmean(delays[a][b] / underlay.route(a, b).delay for a, b in pairs)


def resilience(underlay: Underlay, paths: Sequence[Path]) -> int:
    """The fewest links between routers whose failure cuts all the paths."""
    cuts: defaultdict[Part, set[int]] = defaultdict(set)
    for number, path in enumerate(paths):
        for link in _links(underlay, pairwise(path)):
            cuts[link].add(number)
    kinds = {frozenset(numbers) for numbers in cuts.values()}
    for count in range(1, len(paths)):
        if any(len(frozenset().union(*some)) == len(paths) for some in combinations(kinds, count)):
            return count
    return len(paths)


def joint_reliability(underlay: Underlay, paths: Sequence[Path]) -> float:
    """The chance that at least one of the paths works, by inclusion and exclusion (2.1.2).

    A path's own chance is the product of its overlay links', as in chapter 3. So it pays twice for
    a router that it crosses twice, while several paths share one crossing.
    """
    needs = {_crossings(underlay, path) for path in paths}
    return -sum(
        (-1.0) ** count * prod(underlay.reliability[part] for part, _ in frozenset().union(*some))
        for count in range(1, len(needs) + 1)
        for some in combinations(needs, count)
    )


def _crossings(underlay: Underlay, path: Path) -> frozenset[tuple[Part, int]]:
    """Each part that a path depends on, numbered for each time that it does."""
    times: Counter[Part] = Counter(("peer", peer) for peer in path[1:])
    for hop in pairwise(path):
        times.update(underlay.route(*hop).parts)
    return frozenset((part, number) for part, count in times.items() for number in range(count))


def _links(underlay: Underlay, pairs: Iterable[Pair]) -> set[Part]:
    return {p for pair in pairs for p in underlay.route(*pair).parts if isinstance(p[0], int)}
