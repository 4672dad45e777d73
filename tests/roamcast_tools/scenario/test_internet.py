import networkx
import pytest

from roamcast.errors import Refused
from roamcast_tools.scenario.internet import TransitStub, TwoLevel
from roamcast_tools.sim.simulation import Simulation
from roamcast_tools.study.reproduce.experiment import Case
from roamcast_tools.study.reproduce.multipath import SCENARIO

SMALL = {"topology.domains": 1, "topology.transit": 3, "topology.size": 3, "topology.peers": 6}


@pytest.mark.parametrize(
    ("model", "routers"), [(TransitStub(peers=20), 100), (TwoLevel(peers=20), 1640)]
)
def test_an_underlay_is_connected_and_its_routes_are_the_same_both_ways(model, routers):
    underlay = model.underlay(1)
    graph = networkx.Graph(list(underlay.delays))
    assert len(graph) == routers and networkx.is_connected(graph)
    assert len(set(underlay.homes)) == 20
    assert all(0.85 <= chance <= 1 for chance in underlay.reliability.values())
    for other in range(1, 20):
        assert underlay.route(0, other).routers == underlay.route(other, 0).routers[::-1]
    assert model.underlay(1).delays == underlay.delays != model.underlay(2).delays


def test_preferential_attachment_makes_hubs():
    graph = networkx.Graph(list(TwoLevel(domains=1, size=1000).underlay(1).delays))
    assert graph.number_of_edges() == 1997
    assert max(degree for _, degree in graph.degree) > 40


def test_silent_routers_are_blank_in_a_trace():
    underlay = TransitStub(peers=2, silent=1).underlay(1)
    assert underlay.trace(0, 1) == [b""] * len(underlay.route(0, 1).routers)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"topology.peers": 1601}, "only 1,600 routers"),
        ({"topology.domains": 100}, "41,000 routers"),
        ({"topology.size": 100}, "links"),
        ({"radio.range": 10}, "no radio"),
    ],
)
def test_an_impossible_underlay_is_refused(settings, cause):
    with pytest.raises(Refused, match=cause):
        Case(SCENARIO, settings).plan(1)


@pytest.mark.parametrize("lossy", ["true", "false"])
def test_nodes_trace_the_underlay_and_lose_frames_by_it(lossy):
    settings = SMALL | {"topology.lossy": lossy, "warmup": 15, "duration": 3, "stack.trees": 1}
    simulation = Simulation(Case(SCENARIO, settings).plan(1))
    result = simulation.run()
    assert simulation.stations[0].node.journal.counters["traces"] == 5
    assert (result["delivery"] == 1) == (lossy == "false") == (not result["receptions"]["lost"])
    assert result["latency_ms"]["p50"] > 10
