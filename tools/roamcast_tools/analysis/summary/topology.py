"""The network at each of a run's moments, for the report's time slider."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import networkx

from roamcast_tools.analysis.schemas import Rows
from roamcast_tools.analysis.summary import aggregates
from roamcast_tools.analysis.timing.timeline import Timeline

Point = tuple[float, float]


class Moment(NamedTuple):
    second: float
    running: list[int]
    edges: list[list[int]]
    """Two nodes, and 1 if their link is two-way."""
    places: dict[int, Point]
    wanted: dict[int, tuple[int, int]]
    """For each subscriber, the events that it got and that it wanted."""


@dataclass(frozen=True)
class Topology:
    nodes: list[int]
    moments: list[Moment]
    to_scale: bool
    guessed: bool = False
    """Whether some nodes of a drawing to scale have no known position."""

    def laid_out(self) -> "Topology":
        """By links alone, so that nodes which were often in contact stand close."""
        places = _layout(self, {})
        moments = [moment._replace(places=places) for moment in self.moments]
        return replace(self, moments=moments, to_scale=False)


def assemble(found: dict[str, Rows], timeline: Timeline) -> Topology | None:
    if "edges" not in found:
        return None
    width, moments = aggregates.moment_ms(timeline), []
    edges = {row["moment"]: row["edges"] for row in found["edges"]}
    for number in range(aggregates.moments(timeline)):
        t = min(timeline.start + number * width + width // 2, timeline.stop - 1)
        running = sorted({boot.node for boot in timeline.boots if boot.start <= t < boot.stop})
        moments.append(Moment((t - timeline.start) / 1000, running, edges.get(number, []), {}, {}))
    for row in found["places"]:
        moments[row["moment"]].places[row["node"]] = row["x"], row["y"]
    for row in found["missing"]:
        if row["moment"] is not None:
            moments[row["moment"]].wanted[row["node"]] = row["delivered"], row["wanted"]
    topology = Topology(sorted({boot.node for boot in timeline.boots}), moments, True)
    placed = {node: moments[0].places[node] for node in topology.nodes if node in moments[0].places}
    if 2 * len(placed) <= len(topology.nodes):
        return topology.laid_out()
    guessed = _layout(topology, placed) if len(placed) < len(topology.nodes) else {}
    moments = [moment._replace(places=guessed | moment.places) for moment in moments]
    return replace(topology, moments=moments, guessed=bool(guessed))


def _layout(topology: Topology, fixed: dict[int, Point]) -> dict[int, Point]:
    graph = networkx.Graph()
    graph.add_nodes_from(topology.nodes)
    for moment in topology.moments:
        for a, b, _ in moment.edges:
            weight = graph.get_edge_data(a, b, {}).get("weight", 0) + 1 / len(topology.moments)
            graph.add_edge(a, b, weight=weight)
    if fixed:
        return _among(graph, fixed)
    # A faint pull between all keeps separate groups from flying to the edges.
    graph.add_edges_from(list(networkx.non_edges(graph)), weight=0.2 / len(graph))
    laid = networkx.spring_layout(graph, seed=1, iterations=200, scale=500)
    return {node: (float(x), float(y)) for node, (x, y) in laid.items()}


def _among(graph: networkx.Graph, fixed: dict[int, Point]) -> dict[int, Point]:
    """Puts each node without a position amid its neighbours that have one."""
    guessed = {}
    for node in graph.nodes - fixed.keys():
        near = [fixed[peer] for peer in graph[node] if peer in fixed]
        xs, ys = zip(*near or fixed.values(), strict=True)
        guessed[node] = sum(xs) / len(xs) + 10, sum(ys) / len(ys) + 10  # beside a lone neighbour
    return guessed
