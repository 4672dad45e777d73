"""Kinds of delivery on simulated nodes."""

from dataclasses import replace

import pytest

from plans import Fixed, plan_of
from roamcast.errors import Refused
from roamcast_tools.scenario import build, load
from roamcast_tools.scenario.plan import Publish, Subscribe
from roamcast_tools.sim import Simulation, simulate

PAIR = Fixed(radio=[(0, 1)])


@pytest.mark.parametrize("processing_ms", [0, 8])
def test_a_busy_publisher_lets_urgent_events_by_and_drops_outdated_ones(processing_ms):
    events = [Publish(11_000, 0, {"n": 0, "pad": bytes(1000)}, flow="bulk")] * 150
    events += [Publish(11_001, 0, {"n": n}, latest="x", flow="place") for n in (1, 2, 3)]
    events += [Publish(11_001, 0, {"n": 4}, expires=5, flow="brief")]
    events += [Publish(11_002, 0, {"n": 5}, urgent=True, flow="stop")]
    plan = plan_of(PAIR, [Subscribe(0, 1, "n >= 0"), *events], stack="adaptive")
    nodes = tuple(
        replace(node, profile="board", processing_ms=processing_ms) for node in plan.nodes
    )
    simulation, seen = Simulation(replace(plan, nodes=nodes)), []
    simulation.on_delivery.append(lambda _, delivery: seen.append(delivery))
    result = simulation.run()
    stop, place = (delivery for delivery in seen if delivery.attrs["n"])
    assert (stop.attrs["n"], place.attrs["n"]) == (5, 3)
    assert stop.urgent
    assert place.latest
    assert seen.index(stop) < 10
    assert (result["unpublished"], result["flows"]["bulk"]["delivered"]) == (3, 150)
    assert result["late"] == sum(delivery.late for delivery in seen)
    assert result["late"] or processing_ms  # a board's radio already has what it accepted


def test_an_event_that_takes_too_long_is_counted_as_expired():
    events = [Publish(11_000, 0, {"pad": bytes(1000)})] * 3
    events += [Publish(11_000, 0, {}, expires=ms) for ms in (1, 5000)]
    result = simulate(plan_of(PAIR, [Subscribe(0, 1, "TRUE"), *events]))
    assert [result[key] for key in ("wanted", "delivered", "expired")] == [5, 4, 1]


def test_a_leaf_has_flows_but_no_kinds_of_delivery():
    plan = plan_of(PAIR, [Publish(11_000, 0, {}, flow="soil")])
    plan = replace(plan, nodes=(replace(plan.nodes[0], sleep=60), plan.nodes[1]))
    assert simulate(plan)["flows"]["soil"]["events"] == 1
    with pytest.raises(Refused, match=r"node 0 at 11 s: a leaf's .* `latest`"):
        simulate(replace(plan, actions=(Publish(11_000, 0, {}, latest="x"),)))


def test_rovers_has_three_flows_of_which_one_is_a_value():
    flows = simulate(build(load("rovers", ["warmup=6", "duration=2", "drain=1"])))["flows"]
    events = {name: flow["events"] for name, flow in flows.items()}
    assert events == {"position": 60, "scan": 12, "stop": 1}
    assert [name for name in flows if "value_age_ms" in flows[name]] == ["position"]
