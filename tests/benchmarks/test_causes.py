import pytest
from benchmarks.causes import Causes
from benchmarks.unicast import wherever_it_can

from roamcast_tools.observe.delivery import percentiles
from roamcast_tools.scenario import build, load
from roamcast_tools.sim import simulate

SHORT = ("warmup=10", "duration=10", "drain=5", "topology.nodes=15", "topology.area=500")


def plan(*overrides):
    return build(load("walk", [*SHORT, *overrides]))


def test_the_causes_add_up_to_the_latency_and_airtime_of_an_unchanged_run():
    causes = Causes(plan("topology.speed=10"))
    result = causes.run()
    assert result.items() >= simulate(plan("topology.speed=10")).items()
    assert percentiles([pair.total() for pair in causes.waits()]) == result["latency_ms"]
    assert sum(result["airtime_by_use_ms"].values()) == pytest.approx(result["airtime_ms"])
    assert result["tail_ms"]["stale_route"] > 0


def test_where_nothing_moves_no_route_is_stale_and_where_nothing_is_lost_none_is_retried():
    lossy = Causes(plan("topology.model=static")).run()
    assert lossy["tail_ms"]["evidence"] > lossy["tail_ms"]["stale_route"] == 0
    clear = Causes(plan("topology.model=static", "radio.loss=0", "radio.collisions=false")).run()
    assert clear["tail_ms"]["evidence"] == 0
    assert clear["airtime_by_use_ms"]["retries"] < lossy["airtime_by_use_ms"]["retries"] / 10


def test_the_trial_of_unicast_uses_it_and_delivers():
    result = wherever_it_can(plan())
    assert result["by_kind"]["mac_ack"]["frames"] > 10
    assert result["connected_delivery"] == 1
