"""The routers beneath a network of peers, as in chapter 3 of Quist's thesis.

Routers, links and peers fail by chance, each by itself and anew for every frame.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from math import prod
from typing import NamedTuple

Part = tuple[str, int] | tuple[int, int]
"""`("router", n)`, `("peer", n)`, `("access", n)` for a peer's last mile, or a link's routers."""


class Route(NamedTuple):
    routers: Sequence[int]
    delay: float
    """Milliseconds between the first router and the last."""
    parts: frozenset[Part]
    """All that a frame depends on, but for the two peers themselves."""
    delivery: float
    """The chance that those work, and the receiver too."""


def link(a: int, b: int) -> tuple[int, int]:
    return min(a, b), max(a, b)


@dataclass(eq=False)
class Underlay:
    """Frames take the route of least delay. The first `landmarks` peers are the bootstrap."""

    delays: Mapping[tuple[int, int], float]
    homes: Sequence[int]
    reliability: Mapping[Part, float]
    silent: frozenset[int] = frozenset()
    landmarks: int = 1

    def __post_init__(self) -> None:
        import networkx  # slow to import

        graph = networkx.Graph((a, b, {"weight": delay}) for (a, b), delay in self.delays.items())
        self._ways = cache(lambda home: networkx.dijkstra_predecessor_and_distance(graph, home))
        self.route = cache(self._route)

    def _route(self, peer: int, other: int) -> Route:
        start, routers = self.homes[peer], [self.homes[other]]
        before, delays = self._ways(start)
        while routers[0] != start:
            routers.insert(0, before[routers[0]][0])
        parts: list[Part] = [("access", peer), ("access", other)]
        parts += [("router", router) for router in routers]
        parts += [link(a, b) for a, b in pairwise(routers)]
        delivery = prod(self.reliability[part] for part in [*parts, ("peer", other)])
        return Route(routers, delays[routers[-1]], frozenset(parts), delivery)

    def trace(self, peer: int, other: int) -> list[bytes]:
        """What a traceroute shows."""
        routers = self.route(peer, other).routers
        return [b"" if router in self.silent else router.to_bytes(4, "big") for router in routers]
