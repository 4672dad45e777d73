"""How well an overlay and its trees use an underlay: sections 7.2 and 7.3 of Quist's thesis."""

from collections import defaultdict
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
    """The chance that at least one of the paths works, by inclusion and exclusion (2.1.2)."""
    needs = {_parts(underlay, path) for path in paths}
    return -sum(
        (-1.0) ** count * prod(underlay.reliability[part] for part in frozenset().union(*some))
        for count in range(1, len(needs) + 1)
        for some in combinations(needs, count)
    )


def _parts(underlay: Underlay, path: Path) -> frozenset[Part]:
    peers: frozenset[Part] = frozenset(("peer", peer) for peer in path[1:])
    return peers.union(*(underlay.route(*hop).parts for hop in pairwise(path)))


def _links(underlay: Underlay, pairs: Iterable[Pair]) -> set[Part]:
    return {p for pair in pairs for p in underlay.route(*pair).parts if isinstance(p[0], int)}
