"""Topology discovery and the k trees without frames, for networks of the thesis's size.

Both are the real protocols. Their messages take a random time and are never lost.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from random import Random
from types import SimpleNamespace
from typing import Any

from roamcast.overlay.multipath.forest import Forest
from roamcast_tools.scenario.underlay import Underlay, link
from roamcast_tools.sim.clock import Scheduler
from roamcast_tools.sim.light import LightNetwork

Pair = tuple[int, int]

_DISCOVERY = {"overlay": "roamcast.overlay.discovery:Discovery", "refresh": 3_600_000}
_APART = 500  # ms between two peers' arrivals


def discover(
    underlay: Underlay, form: str, asks: Mapping[int, Iterable[int]], seed: int
) -> tuple[set[Pair], list[Pair]]:
    """Each peer in turn asks some others for a link. Gives the overlay, and the traceroutes."""
    network = LightNetwork("multipath-ip", seed, (), discovery=form, **_DISCOVERY)
    traced = []

    def trace(peer: int, other: int, done: Callable[[list[bytes]], None]) -> None:
        traced.append((peer, other))
        done(underlay.trace(peer, other))

    for peer in asks:
        network.link.links[0].trace = partial(trace, peer)
        network.join(peer)
        node: Any = network.nodes[peer]
        node.journal = SimpleNamespace(count=node.drop)
        node.overlay.on_link = lambda *_: None
    for peer, others in asks.items():
        for other in others:
            network.nodes[peer].overlay.join(other)
        network.run(_APART)
    network.run(60_000)
    ends = {
        (peer, other.address)
        for peer, node in network.nodes.items()
        for family in node.overlay.families.values()
        for other in family.peers()
    }
    return {(a, b) for a, b in ends if a < b and (b, a) in ends}, traced


def grow(weights: Mapping[Pair, bytes], count: int, random: Random) -> list[set[Pair]]:
    """The trees that the nodes build, each starting at a time of its own."""
    scheduler = Scheduler()
    busy: defaultdict[Pair, int] = defaultdict(int)  # until when: a link keeps its order
    local: defaultdict[int, dict[int, bytes]] = defaultdict(dict)
    for (a, b), weight in weights.items():
        local[a][b] = local[b][a] = weight

    def send(sender: int, to: int, message: list[Any]) -> None:
        busy[sender, to] = max(busy[sender, to], scheduler.now + round(random.expovariate(0.02)))
        scheduler.at(busy[sender, to], arrive, sender, to, message)

    def arrive(sender: int, to: int, message: list[Any]) -> None:
        if not forests[to].receive(sender, message):
            raise RuntimeError(f"node {to} has no room for a message of {sender}")

    forests = {node: Forest(count, partial(send, node)) for node in local}
    for node, forest in forests.items():
        scheduler.at(random.randrange(500), forest.start, local[node])
    scheduler.run_until(2**62)
    return [
        {link(node, peer) for node, forest in forests.items() for peer in forest.trees[tree]}
        for tree in range(count)
    ]
