"""Short seeded runs that guard what benchmarks/stacks.py measures in full."""

import pytest

from roamcast_tools.scenario import build, load
from roamcast_tools.sim import simulate

pytestmark = pytest.mark.slow


def run(scenario, *overrides):
    return simulate(build(load(scenario, ["seed=3", "warmup=20", "drain=5", *overrides])))


@pytest.mark.parametrize(
    ("scenario", "delivery", "airtime", "p95"),
    [("walk", 0.99, 0.35, 250), ("drive", 0.98, 0.55, 600), ("sensors", 0.999, 0.15, 450)],
)
def test_adaptive_delivers_soon_on_a_fraction_of_floodings_airtime(
    scenario, delivery, airtime, p95
):
    adaptive = run(scenario, "duration=20")
    flood = run(scenario, "duration=20", "stack.name=flood")
    assert adaptive["connected_delivery"] >= delivery
    assert adaptive["airtime_ms"] <= airtime * flood["airtime_ms"]
    assert adaptive["latency_ms"]["p95"] <= p95
    assert adaptive["duplicates"] == adaptive["unwanted"] == 0
    assert flood["by_kind"]["event"]["airtime_ms"] >= 0.95 * flood["airtime_ms"]


def test_past_the_channels_capacity_publish_waits_and_what_it_accepted_arrives():
    result = run("walk", "duration=5", "workload.rate=640")
    assert result["unpublished"] > 2 * result["events"] > 2 * 5 * 50
    assert result["connected_delivery"] >= 0.99
    assert result["latency_ms"]["p95"] < 4000


def test_forty_nodes_in_a_lossy_cell_send_fewer_than_three_control_frames_a_second_each():
    cell = ("topology.model=static", "topology.nodes=40", "topology.area=50", "radio.loss=0.3")
    result = run("walk", *cell, "warmup=0", "duration=30")
    assert result["frames"] - result["event_frames"] < 3 * 40 * 35
    assert result["connected_delivery"] >= 0.99


def test_a_fleet_in_which_every_board_subscribes_costs_a_fifth_of_flooding():
    adaptive = run("fleet", "duration=20")
    flood = run("fleet", "duration=20", "stack.name=flood")
    assert adaptive["connected_delivery"] >= 0.999
    assert adaptive["airtime_ms"] <= 0.20 * flood["airtime_ms"]
