"""Topology models shaped like the Internet, after the generators that Davis and Quist use.

Without `peers` the routers are the nodes, joined by wires. With `peers` they are an underlay.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from random import Random
from typing import NamedTuple

from roamcast_tools.traces.limits import MAX_NODES

from .chance import stream
from .layout import Layout, Setting, lossless
from .schema import Mistake, Section, flag, key, whole
from .underlay import Part, Underlay, link
from .values import node_count, share

_LEAST_RELIABLE = 0.85
_MOST_LINKS = 200_000


class _Grade(NamedTuple):
    shape: int
    """Of the Pareto distribution of reliability: table 7.1 of Quist's thesis."""
    delay: tuple[float, float] = (0, 0)


_LOCAL, _BORDER, _TRANSIT = _Grade(50, (1, 5)), _Grade(80, (5, 10)), _Grade(100, (10, 30))
_PEER, _ACCESS = _Grade(100), _Grade(200)

_Wire = tuple[int, int, _Grade]


class _Internet(Section):
    peers: int | None = key(node_count, None)
    landmarks: int = key(whole(1, 32), 1)
    silent: float = key(share, 0)
    lossy: bool = key(flag, True)

    def routers(self) -> tuple[range, range]:
        """The transit routers, and those that can have a peer."""
        raise NotImplementedError

    def wires(self, random: Random) -> Iterator[_Wire]:
        raise NotImplementedError

    def __post_init__(self) -> None:
        _, edge = self.routers()
        if not 2 <= edge.stop <= MAX_NODES:
            raise Mistake(f"it makes {edge.stop:,} routers, and needs from 2 to {MAX_NODES:,}")
        if (self.peers or 0) > len(edge):
            raise Mistake(f"only {len(edge):,} routers can have a peer", "peers")

    def layout(self, setting: Setting) -> Layout:
        if self.peers is None:
            wires = self.wires(stream(setting.seed, "graph"))
            return Layout(range(self.routers()[1].stop), graph=lossless(w[:2] for w in wires))
        peers = range(self.peers)
        pairs = [(a, b) for a in peers[: self.landmarks] for b in peers if a < b]
        return Layout(peers, graph=lossless(pairs), underlay=self.underlay(setting.seed))

    def underlay(self, seed: int) -> Underlay:
        transit, edge = self.routers()
        wires = {link(a, b): grade for a, b, grade in self.wires(stream(seed, "graph"))}
        random = stream(seed, "underlay")
        delays = {pair: random.uniform(*grade.delay) for pair, grade in wires.items()}
        homes = random.sample(edge, self.peers or 0)
        grades: list[tuple[Part, _Grade]] = list(wires.items())
        grades += [(("router", n), _TRANSIT if n in transit else _LOCAL) for n in range(edge.stop)]
        for n in range(len(homes)):
            grades += [(("peer", n), _PEER), (("access", n), _ACCESS)]
        odds = {part: _reliability(random, grade) if self.lossy else 1 for part, grade in grades}
        hushed = stream(seed, "silent").sample(range(edge.stop), round(self.silent * edge.stop))
        return Underlay(delays, homes, odds, frozenset(hushed), self.landmarks)


def _reliability(random: Random, grade: _Grade) -> float:
    """A Pareto variate starts at 1, so this is its mirror image."""
    while (drawn := 2 - random.paretovariate(grade.shape)) < _LEAST_RELIABLE:
        pass
    return drawn


class TransitStub(_Internet):
    """As GT-ITM's: transit domains, all joined, with stub domains on each of their routers."""

    domains: int = key(whole(1, 100), 1)
    transit: int = key(whole(1, 100), 4)
    stubs: int = key(whole(1, 100), 3)
    size: int = key(whole(1, 100), 8)
    density: float = key(share, 0.4)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.routers()[1].stop * max(self.size, self.transit) * self.density > 2 * _MOST_LINKS:
            raise Mistake(f"the limit is about {_MOST_LINKS:,} links", "density")

    def routers(self) -> tuple[range, range]:
        core = self.domains * self.transit
        return range(core), range(core, core * (1 + self.stubs * self.size))

    def wires(self, random: Random) -> Iterator[_Wire]:
        core, edge = self.routers()
        domains = _split(core, self.transit)
        for domain in domains:
            yield from self._domain(random, domain, _TRANSIT)
        for one, other in combinations(domains, 2):
            yield random.choice(one), random.choice(other), _TRANSIT
        for number, stub in enumerate(_split(edge, self.size)):
            yield from self._domain(random, stub, _LOCAL)
            yield core[number // self.stubs], random.choice(stub), _BORDER

    def _domain(self, random: Random, routers: range, grade: _Grade) -> Iterator[_Wire]:
        """A random tree keeps it connected, and any other pair is joined by chance."""
        tree = {(random.choice(routers[:at]), routers[at]) for at in range(1, len(routers))}
        for pair in combinations(routers, 2):
            if pair in tree or random.random() < self.density:
                yield *pair, grade


class TwoLevel(_Internet):
    """As BRITE's top-down model: preferential attachment among domains, and within each."""

    domains: int = key(whole(1, 1000), 20)
    size: int = key(whole(1, 1000), 82)
    degree: int = key(whole(1, 10), 2)

    def routers(self) -> tuple[range, range]:
        return range(0), range(self.domains * self.size)

    def wires(self, random: Random) -> Iterator[_Wire]:
        domains = _split(self.routers()[1], self.size)
        for one, other in self._attached(random, self.domains):
            yield random.choice(domains[one]), random.choice(domains[other]), _BORDER
        for domain in domains:
            for a, b in self._attached(random, self.size):
                yield domain[a], domain[b], _LOCAL

    def _attached(self, random: Random, count: int) -> Iterator[tuple[int, int]]:
        """Each newcomer links to `degree` others, picked in proportion to the links they have."""
        ends = [0]
        for new in range(1, count):
            picked: set[int] = set()
            while len(picked) < min(self.degree, new):
                picked.add(random.choice(ends))
            for old in sorted(picked):
                ends += [old, new]
                yield old, new


def _split(routers: range, size: int) -> Sequence[range]:
    return [routers[at : at + size] for at in range(0, len(routers), size)]
