"""Topology models that are random graphs, for the papers' wired experiments."""

from random import Random

from .chance import stream
from .layout import Layout, Setting, lossless
from .limits import MAX_DEGREE
from .schema import Mistake, Section, key, whole
from .values import node_count


class Regular(Section):
    """A connected random graph in which every node has `degree` links."""

    nodes: int = key(node_count)
    degree: int = key(whole(1, MAX_DEGREE))

    def __post_init__(self) -> None:
        if self.degree >= self.nodes or self.degree * self.nodes % 2:
            raise Mistake("must be less than nodes, and one of the two must be even", "degree")
        if self.degree == 1 and self.nodes > 2:
            raise Mistake("must be at least 2 to connect more than two nodes", "degree")

    def layout(self, setting: Setting) -> Layout:
        edges = self._edges(stream(setting.seed, "graph"))
        return Layout(range(self.nodes), graph=lossless(edges))

    def _edges(self, random: Random) -> list[tuple[int, int]]:
        import networkx  # slow to import, and no other model needs it

        if self.degree == 2:  # only a ring is connected, and drawing would seldom give one
            ring = random.sample(range(self.nodes), self.nodes)
            return list(zip(ring, [*ring[1:], ring[0]], strict=True))
        # Drawing a dense graph keeps running into dead ends, so draw what it lacks.
        sparse = min(self.degree, self.nodes - 1 - self.degree)
        while True:
            graph = networkx.empty_graph(self.nodes)
            graph.update(networkx.random_regular_graph(sparse, self.nodes, seed=random))
            if sparse != self.degree:
                graph = networkx.complement(graph)
            if networkx.is_connected(graph):
                return list(graph.edges)


class Tree(Section):
    """Each node joins a random earlier one that has fewer than `degree` links."""

    nodes: int = key(node_count)
    degree: int = key(whole(2, MAX_DEGREE), 4)

    def layout(self, setting: Setting) -> Layout:
        random = stream(setting.seed, "graph")
        degrees = [0] + [1] * (self.nodes - 1)
        with_room = [0]
        edges = []
        for node in range(1, self.nodes):
            index = random.randrange(len(with_room))
            parent = with_room[index]
            edges.append((parent, node))
            degrees[parent] += 1
            if degrees[parent] == self.degree:
                del with_room[index]
            with_room.append(node)
        return Layout(range(self.nodes), graph=lossless(edges))
