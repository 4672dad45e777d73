"""Frey, "Publish Subscribe on Large-Scale Dynamic Topologies" (2006): LSTree under catastrophic
failure (section 10.4), DHTree's shape (11.2.4 and 11.3) and WiTree among walkers (chapter 16).

LSTree has a tenth of the thesis's nodes here; benchmarks/lstree.py has them all. WiTree has half
the thesis's measured time, a tenth of its warm-up, and few events.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from roamcast_tools.sim.light import LightNetwork
from roamcast_tools.study.reproduce.experiment import Case, Claim, Result, Runnable

_REFRESH = 250_000  # ms between a node's exchanges of its Global cache
_RATE = 2  # events a second: enough to sample delivery, which depends on the links and not the load
_BUSY_RATE = 10  # that of the scenario `walk`. The thesis tries 1 to 300, and names no default
_FLOOD = {"name": "flood"}

# The hosts of figure 11.2 after each change, and the links that the text gives.
EXAMPLE = (
    ({5, 9, 11, 13, 15}, {(5, 9), (9, 13), (11, 13), (13, 15)}),
    ({4, 5, 9, 11, 13, 15}, {(4, 5), (4, 9), (9, 13), (11, 13), (13, 15)}),
    ({4, 5, 9, 11, 15}, {(4, 5), (4, 9), (9, 15), (11, 15)}),
)


def catastrophe(nodes: int, seed: int, order: str = "RDGM") -> Result:
    """All join through the first node, and never greet it again. Then a quarter fail at once."""
    network = LightNetwork("lstree", seed, [], order=order, refresh=_REFRESH)
    for address in range(nodes):
        network.bootstrap = [0]
        network.join(address)
        network.bootstrap = []
        network.run(20)
    network.run(3 * _REFRESH)
    whole_before = network.is_one_tree()
    for address in network.random.sample(range(nodes), nodes // 4):
        network.fail(address)
    network.run(_REFRESH)
    degrees = [len(node.overlay.peers) for node in network.nodes.values()]
    return {
        "reconnected": whole_before and network.is_one_tree(),
        "degree": max(degrees),
        "over_limit": sum(degree > network.options["max_degree"] for degree in degrees),
    }


@dataclass(frozen=True)
class Catastrophes:
    nodes: int = 1000
    runs: int = 10

    def run(self, seed: int) -> Result:
        seeds = range(seed * self.runs, (seed + 1) * self.runs)
        results = [catastrophe(self.nodes, each) for each in seeds]
        return {
            "reconnected": sum(result["reconnected"] for result in results) / self.runs,
            "within": sum(not result["over_limit"] for result in results) / self.runs,
        }


@dataclass(frozen=True)
class Shapes:
    """DHTree's worked example; then hosts come and go on 255 keys, watched all the while."""

    hosts: int = 100
    changes: int = 30

    def run(self, seed: int) -> Result:
        network = LightNetwork("dhtree", seed, [9], bits=4)
        matched = 0
        for hosts, links in EXAMPLE:
            self._settle(network, hosts)
            matched += network.links() == links
        network = LightNetwork("dhtree", seed, [], bits=8)
        keys = network.random.sample(range(1, 256), self.hosts + self.changes)
        trees = degree = 0
        for first in range(self.changes + 1):
            network.bootstrap = [keys[first]]
            degree = max(degree, self._settle(network, set(keys[first : first + self.hosts])))
            trees += network.is_one_tree()
        return {"matched": matched, "degree": degree, "trees": trees / (self.changes + 1)}

    def _settle(self, network: LightNetwork, hosts: set[int]) -> int:
        """Gives the greatest degree that was seen meanwhile."""
        newcomers = sorted(hosts - network.nodes.keys())
        for host in sorted(network.nodes.keys() - hosts):
            network.fail(host)
        for host in newcomers:
            network.join(host, key=host)
        degree = 0
        for _ in range(600 if len(newcomers) > 1 else 200):
            network.run(100)
            degree = max(degree, network.degree())
        return degree


def walk(nodes: int, rate: int = _RATE, seconds: int = 100, **stack: str) -> Case:
    settings: dict[str, object] = {f"stack.{key}": value for key, value in stack.items()}
    settings |= {"topology.nodes": nodes, "radio.loss": 0, "workload.rate": rate}
    return Case("walk", settings | {"warmup": 20, "duration": seconds, "drain": 5})


SIZES = (100, 75, 50, 25, 10)  # the longest first, so that the cores finish together
REPAIRS = {
    "Strawman": {"name": "witree", "router": "tree"},
    "deferred": {"name": "witree", "router": "tree.timed"},
    "informed": {"name": "witree", "router": "tree.informed"},
}
OTHERS = {"informed with push": REPAIRS["informed"] | {"recovery": "push"}, "flooding": _FLOOD}

CASES: dict[tuple[str, int], Runnable] = {
    (name, nodes): walk(nodes, _RATE, 100, **stack)
    for nodes in SIZES
    for name, stack in (REPAIRS | OTHERS if nodes in (50, 100) else REPAIRS).items()
}
CASES |= {
    ("informed, busy", 50): walk(50, _BUSY_RATE, 40, **REPAIRS["informed"]),
    ("flooding, busy", 50): walk(50, _BUSY_RATE, 40, **_FLOOD),
    ("LSTree", 0): Catastrophes(),
    ("DHTree", 0): Shapes(),
}


def claims(results: Mapping[tuple[str, int], Result]) -> Iterator[Claim]:
    large, shapes = results["LSTree", 0], results["DHTree", 0]
    yield Claim("LSTree, a tenth the size: runs that reconnect", 0.9, large["reconnected"], 0.9)
    yield Claim("LSTree, a tenth the size: runs with no degree over 5", 0.9, large["within"], 0.9)
    yield Claim("DHTree: topologies of the example", 3, shapes["matched"], 3, 3, "count")
    yield Claim("DHTree: greatest degree", 3, shapes["degree"], None, 3, "count")
    yield Claim("DHTree: changes that end in one tree", 1, shapes["trees"], 1, 1)
    yield from _witree_claims(results)


def _witree_claims(results: Mapping[tuple[str, int], Result]) -> Iterator[Claim]:
    for name in REPAIRS:
        paper = 0.7 if name == "Strawman" else 0.85
        peak = max(results[name, nodes]["delivery"] or 0 for nodes in SIZES)
        yield Claim(f"WiTree, {name}: peak delivery", paper, peak, paper - 0.05, paper + 0.05)

    def cost(name: str, nodes: int, flooding: str = "flooding") -> float:
        return float(results[name, nodes]["airtime_ms"] / results[flooding, nodes]["airtime_ms"])

    busy = cost("informed, busy", 50, "flooding, busy")
    what = "WiTree, {}, {} nodes, {} events a second: share of flooding's airtime".format
    yield Claim(what("informed", 50, _BUSY_RATE), None, busy, None, 0.5)
    for nodes in (50, 100):
        for name in ("informed", "informed with push"):
            yield Claim(what(name, nodes, _RATE), None, cost(name, nodes))
    for nodes in sorted(SIZES):
        for name in REPAIRS | OTHERS:
            if (name, nodes) in results:
                delivery = results[name, nodes]["delivery"] or 0
                yield Claim(f"{nodes} walkers, {name}: delivery", None, delivery)
