"""Quist, "Underlay Aware Approach to Provide Reliable and Timely Dissemination of Events in a
Publish Subscribe System" (2011), chapter 7.

Discovery and the trees run at the thesis's size, 250 peers on 1,640 routers, but without frames. As
there, each peer is handed its sample and a link's weight is its true loss. A graph is judged by
1,000 pairs of peers, where the thesis has all. The landmarks' gain differs widely between graphs,
so it is taken over 15 runs, as there; the other figures are for one graph of each kind. The event
ratio comes from whole nodes that measure their own links, and there are 25 of those.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import log
from pathlib import Path
from random import Random
from statistics import fmean

from roamcast_tools.scenario.chance import stream
from roamcast_tools.scenario.internet import TransitStub, TwoLevel
from roamcast_tools.scenario.underlay import Underlay
from roamcast_tools.sim.forests import Pair, discover, grow
from roamcast_tools.sim.rewiring import Wiring
from roamcast_tools.study.reproduce import diversity
from roamcast_tools.study.reproduce.experiment import Case, Claim, Result, Runnable

SCENARIO = Path(__file__).with_suffix(".toml")
FORMS = ("landmark", "random", "nearest", "none")
TREES = 4
_SPARE = 10  # peers in the sample beyond the nearest


@dataclass(frozen=True)
class Overlays:
    """Each form of discovery on one underlay. `asked` is the landmarks, or a peer's sample."""

    model: TransitStub | TwoLevel
    asked: int = 15

    def run(self, seed: int) -> Result:
        graph = _Graph(self.model, seed)
        return {form: self._measure(graph, form) for form in FORMS}

    def _measure(self, graph: "_Graph", form: str) -> Result:
        underlay = graph.underlay
        links, traced, paths = graph.build(form, self.asked, TREES)
        return {
            "discovered": diversity.link_discovery(underlay, traced),
            "stretch": diversity.stretch(underlay, links, graph.pairs),
            "resilience": fmean(diversity.resilience(underlay, each) for each in paths),
            "reliability": [
                fmean(diversity.joint_reliability(underlay, each[:count]) for each in paths)
                for count in range(1, TREES + 1)
            ],
        }


@dataclass(frozen=True)
class Gains:
    """The reliability of each pair, in each of many graphs: directly, and in one tree."""

    model: TransitStub | TwoLevel
    asked: int = 15
    runs: int = 15

    def run(self, seed: int) -> Result:
        seeds = range(seed * self.runs, (seed + 1) * self.runs)
        results = [self._measure(_Graph(self.model, each)) for each in seeds]
        return {key: [result[key] for result in results] for key in results[0]}

    def _measure(self, graph: "_Graph") -> Result:
        def reliabilities(form: str, asked: int) -> list[float]:
            *_, paths = graph.build(form, asked, 1)
            return [diversity.joint_reliability(graph.underlay, each) for each in paths]

        direct = [graph.underlay.route(*pair) for pair in graph.pairs]
        return {
            "routers": fmean(len(route.routers) for route in direct),
            "direct": fmean(route.delivery for route in direct),
            "landmark": reliabilities("landmark", self.asked),
            "none": reliabilities("none", self.asked),
            # The thesis's baseline has 15 peers at each node, which may count both ends of a link.
            "sparse": reliabilities("none", (self.asked + 1) // 2),
        }


class _Graph:
    """An underlay, and the pairs of peers by which its overlays are judged."""

    def __init__(self, model: TransitStub | TwoLevel, seed: int) -> None:
        self.seed = seed
        self.underlay = model.underlay(seed)
        self.peers = range(len(self.underlay.homes))
        random = stream(seed, "pairs")
        self.senders = random.sample(self.peers, min(len(self.peers), 50))
        self.pairs = [(a, b) for a in self.senders for b in _others(random, self.peers, a, 20)]

    def build(
        self, form: str, asked: int, count: int
    ) -> tuple[set[Pair], list[Pair], list[list[diversity.Path]]]:
        """An overlay's links, its traceroutes, and each pair's path in each of its trees."""
        random = stream(self.seed, "samples")
        asks = {peer: self._asks(form, asked, peer, random) for peer in self.peers}
        links, traced = discover(self.underlay, form, asks, self.seed)
        weights = {link: _weight(self.underlay, *link) for link in sorted(links)}
        trees = [Wiring(tree) for tree in grow(weights, count, random)]
        ways = {a: [tree.paths(a) for tree in trees] for a in self.senders}
        return links, traced, [[way[b] for way in ways[a]] for a, b in self.pairs]

    def _asks(self, form: str, asked: int, peer: int, random: Random) -> Sequence[int]:
        if form == "landmark":
            return [landmark for landmark in self.peers[:asked] if landmark != peer]
        sample = _others(random, self.peers, peer, asked + _SPARE)
        if form == "nearest":
            sample.sort(key=lambda other: self.underlay.route(peer, other).delay)
        return sample[:asked]


def _others(random: Random, peers: range, peer: int, count: int) -> list[int]:
    return random.sample([other for other in peers if other != peer], min(count, len(peers) - 1))


def _weight(underlay: Underlay, a: int, b: int) -> bytes:
    failure = 1 - underlay.route(a, b).delivery * underlay.reliability["peer", a]
    return b"".join(number.to_bytes(4, "big") for number in (int(failure * 2**31), a, b))


MODELS: dict[str, TransitStub | TwoLevel] = {
    "transit-stub": TransitStub(domains=4, transit=10, stubs=4, size=10, density=1, peers=250),
    "two-level": TwoLevel(peers=250),
}
# The thesis's gain at one tree; and from its table 7.2, a route's routers and its reliability.
_PAPER = {"transit-stub": (0.37, 6.97, 0.8863), "two-level": (1.0, 13.49, 0.5388)}
WHOLE = [(form, trees) for trees in (3, 1) for form in ("landmark", "none")]

CASES: dict[object, Runnable] = {(name, "gains"): Gains(model) for name, model in MODELS.items()}
CASES |= {name: Overlays(model) for name, model in MODELS.items()}
CASES |= {
    (form, trees): Case(SCENARIO, {"stack.discovery": form, "stack.trees": trees})
    for form, trees in WHOLE
}


def claims(results: Mapping[object, Result]) -> Iterator[Claim]:
    for name in MODELS:
        yield from gain_claims(name, results[name, "gains"])
        yield from _form_claims(name, results[name])
    for form, trees in sorted(WHOLE):
        ratio = results[form, trees]["delivery"] or 0
        yield Claim(f"25 whole nodes, {form}, k = {trees}: event ratio", None, ratio)


def gain_claims(name: str, result: Result) -> Iterator[Claim]:
    paper, routers, direct = _PAPER[name]
    ours = fmean(result["direct"])
    length = round(fmean(result["routers"]), 2)
    yield Claim(f"{name}: routers on a route", routers, length, unit="count")
    yield Claim(f"{name}: a route's reliability", direct, ours)

    def gain(baseline: str, power: float = 1) -> float:
        landmark, other = (
            fmean(pair**power for run in result[key] for pair in run)
            for key in ("landmark", baseline)
        )
        return landmark / other - 1

    what = f"{name}, landmark: gain"
    yield Claim(f"{what} over a random overlay, k = 1", paper, gain("none"), paper)
    runs = [
        fmean(a) / fmean(b) - 1 for a, b in zip(result["landmark"], result["none"], strict=True)
    ]
    yield Claim(f"{what} in the worst run", None, min(runs))
    yield Claim(f"{what} in the best run", None, max(runs))
    yield Claim(f"{what} over one with half the links", None, gain("sparse"))
    # Raising every part's reliability to one power does the same to each path's, and moves no tree.
    power = log(direct) / log(ours)
    yield Claim(f"{what} at the thesis's loss", None, gain("none", power))
    yield Claim(f"{what} at that loss, over half the links", None, gain("sparse", power))


def _form_claims(name: str, result: Result) -> Iterator[Claim]:
    for form in ("random", "nearest"):
        gain = result[form]["reliability"][0] / result["none"]["reliability"][0] - 1
        yield Claim(f"{name}, {form}: gain over a random overlay, k = 1", None, gain, 0)
    for form in FORMS:
        what, figures = f"{name}, {form}", result[form]
        before = None
        for count, reliability in enumerate(figures["reliability"], 1):
            yield Claim(f"{what}: reliability, k = {count}", None, reliability, before)
            before = reliability + 0.001
        yield Claim(
            f"{what}: resilience, k = {TREES}", None, round(figures["resilience"], 2), unit="count"
        )
        yield Claim(f"{what}: stretch", None, round(figures["stretch"], 2), unit="count")
        if form != "none":
            yield Claim(f"{what}: links discovered", None, figures["discovered"])
