"""The distributed trees against a central Kruskal, on random graphs with random delays."""

import itertools
import random

import pytest
from networkx.utils import UnionFind

from roamcast.wire.multipath import weight
from roamcast_tools.sim.forests import grow


def kruskal(weights, count):
    trees = []
    for _ in range(count):
        order = sorted(weights, key=lambda link: (sum(link in t for t in trees), weights[link]))
        parts, tree = UnionFind(), set()
        for a, b in order:
            if parts[a] != parts[b]:
                parts.union(a, b)
                tree.add((a, b))
        trees.append(tree)
    return trees


@pytest.mark.parametrize("batch", range(4))
def test_the_trees_are_kruskals(batch):
    for seed in range(50 * batch, 50 * batch + 50):
        dice = random.Random(seed)
        nodes, density = range(dice.randint(2, 30)), dice.choice((0.08, 0.2, 0.6))
        worst = dice.choice((0, 2, 255))  # with few different losses, the ends break the ties
        weights = {
            (a, b): weight(dice.randint(0, worst), dice.randint(0, worst), bytes([a]), bytes([b]))
            for a, b in itertools.combinations(nodes, 2)
            if dice.random() < density
        }
        count = dice.randint(1, 4)
        assert grow(weights, count, dice) == kruskal(weights, count), seed
