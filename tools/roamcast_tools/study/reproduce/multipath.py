"""Quist, "Underlay Aware Approach to Provide Reliable and Timely Dissemination of Events in a
Publish Subscribe System" (2011), chapter 7.

Discovery and the trees run at the thesis's size, 250 peers on 1,640 routers, but without frames. As
there, each peer is handed its sample and a link's weight is its true loss. The figures are for one
graph of each kind and 1,000 pairs of peers, where the thesis has 15 runs and all pairs. The event
ratio comes from whole nodes that measure their own links, and there are 25 of those.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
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
        underlay = self.model.underlay(seed)
        peers, random = range(len(underlay.homes)), stream(seed, "pairs")
        senders = random.sample(peers, min(len(peers), 50))
        pairs = [(a, b) for a in senders for b in _others(random, peers, a, 20)]
        direct = [underlay.route(*pair) for pair in pairs]
        result: Result = {
            "routers": fmean(len(route.routers) for route in direct),
            "direct": fmean(route.delivery for route in direct),
        }
        # The thesis's baseline has 15 peers at each node, which may count both ends of a link.
        halved = replace(self, asked=(self.asked + 1) // 2)
        result["sparse"] = halved._measure(underlay, "none", pairs, seed)
        return result | {form: self._measure(underlay, form, pairs, seed) for form in FORMS}

    def _asks(self, underlay: Underlay, form: str, peer: int, random: Random) -> Sequence[int]:
        peers = range(len(underlay.homes))
        if form == "landmark":
            return [landmark for landmark in peers[: self.asked] if landmark != peer]
        sample = _others(random, peers, peer, self.asked + _SPARE)
        if form == "nearest":
            sample.sort(key=lambda other: underlay.route(peer, other).delay)
        return sample[: self.asked]

    def _measure(self, underlay: Underlay, form: str, pairs: list[Pair], seed: int) -> Result:
        random = stream(seed, "samples")
        asks = {p: self._asks(underlay, form, p, random) for p in range(len(underlay.homes))}
        links, traced = discover(underlay, form, asks, seed)
        weights = {link: _weight(underlay, *link) for link in sorted(links)}
        trees = [Wiring(tree) for tree in grow(weights, TREES, random)]
        ways = {a: [tree.paths(a) for tree in trees] for a in {a for a, _ in pairs}}
        paths = [[way[b] for way in ways[a]] for a, b in pairs]
        return {
            "discovered": diversity.link_discovery(underlay, traced),
            "stretch": diversity.stretch(underlay, links, pairs),
            "resilience": fmean(diversity.resilience(underlay, each) for each in paths),
            "reliability": [
                fmean(diversity.joint_reliability(underlay, each[:count]) for each in paths)
                for count in range(1, TREES + 1)
            ],
        }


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

CASES: dict[object, Runnable] = {name: Overlays(model) for name, model in MODELS.items()}
CASES |= {
    (form, trees): Case(SCENARIO, {"stack.discovery": form, "stack.trees": trees})
    for form, trees in WHOLE
}


def claims(results: Mapping[object, Result]) -> Iterator[Claim]:
    for name in MODELS:
        yield from _underlay_claims(name, results[name])
    for form, trees in sorted(WHOLE):
        ratio = results[form, trees]["delivery"] or 0
        yield Claim(f"25 whole nodes, {form}, k = {trees}: event ratio", None, ratio)


def _underlay_claims(name: str, result: Result) -> Iterator[Claim]:
    gain, routers, direct = _PAPER[name]
    yield Claim(f"{name}: routers on a route", routers, round(result["routers"], 2), unit="count")
    yield Claim(f"{name}: a route's reliability", direct, result["direct"])
    for form in FORMS[:-1]:
        measured = result[form]["reliability"][0] / result["none"]["reliability"][0] - 1
        what = f"{name}, {form}: gain over a random overlay, k = 1"
        yield (
            Claim(what, gain, measured, gain)
            if form == "landmark"
            else Claim(what, None, measured, 0)
        )
    measured = result["landmark"]["reliability"][0] / result["sparse"]["reliability"][0] - 1
    yield Claim(f"{name}, landmark: gain over one with half the links", None, measured)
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
