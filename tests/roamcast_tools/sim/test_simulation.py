"""Real nodes on hand-made plans."""

import json
from dataclasses import replace

import pytest

from plans import RADIO, WIRES, Fixed, plan_of
from roamcast.errors import Busy, Refused
from roamcast_tools.scenario.plan import Crash, Publish, Reboot, Subscribe
from roamcast_tools.sim import Simulation, simulate
from roamcast_tools.sim.clear_air import ClearAir

LINE = Fixed(radio=[(0, 1), (1, 2)])
WANT = Subscribe(0, 2, "n >= 0")


def readings(*seconds):
    return [Publish(second * 1000, 0, {"n": second}) for second in seconds]


def records(out, pattern, kind):
    lines = [line for path in sorted(out.glob(pattern)) for line in path.read_text().splitlines()]
    return [record for record in map(json.loads, lines) if record["type"] == kind]


def logged(out, node, kind):
    return records(out, f"nodes/{node}/log/*.jsonl", kind)


def watch(simulation):
    seen = []
    simulation.on_delivery.append(lambda station, delivery: seen.append(delivery.attrs["n"]))
    return seen


@pytest.mark.parametrize("stack", ["flood", "adaptive"])
@pytest.mark.parametrize("link", [RADIO, replace(RADIO, collisions=False), WIRES])
def test_events_cross_a_line_on_every_medium(stack, link):
    line = Fixed(**{link.name: [(0, 1), (1, 2)]})
    result = simulate(plan_of(line, [WANT, *readings(11, 12, 13)], [link], stack))
    assert (result["wanted"], result["delivered"], result["duplicates"]) == (3, 3, 0)
    assert (result["airtime_ms"] is None) == (link is WIRES)


def test_a_bridge_forwards_between_links_that_do_not_hear_each_other(tmp_path):
    links = [RADIO, replace(RADIO, name="slow", mtu=250, bitrate=250_000)]
    plan = plan_of(Fixed(radio=[(0, 1)], slow=[(1, 2)]), [WANT, *readings(11)], links)
    assert simulate(plan, tmp_path)["delivered"] == 1
    assert {record["link"] for record in logged(tmp_path, 2, "rx")} == {"slow"}


def test_logs_change_nothing_and_agree_with_the_result(tmp_path):
    plan = plan_of(LINE, [WANT, *readings(11, 12)], stack="adaptive")
    result = simulate(plan, tmp_path)
    assert result == simulate(plan) == json.loads((tmp_path / "result.json").read_text())
    sent = [record for record in logged(tmp_path, "*", "tx") if record["t"] >= 10_000]
    assert result["frames"] == len(sent)
    assert result["airtime_ms"] == pytest.approx(
        sum(0.192 + (36 + record["size"]) * 0.008 for record in sent)
    )


def test_frames_are_sealed():
    frames = []

    class Sniffer(ClearAir):
        def arrive(self, frame, sender, hearers):
            frames.append(frame)
            super().arrive(frame, sender, hearers)

    plan = plan_of(LINE, [WANT, Publish(11_000, 0, {"n": 1, "text": "in plain sight"})])
    assert Simulation(plan, medium=Sniffer).finish()["delivered"] == 1
    assert frames
    assert not any(b"in plain sight" in frame for frame in frames)


def test_a_crashed_relay_cuts_the_path_until_it_is_back(tmp_path):
    script = [WANT, Crash(12_000, 1), Reboot(20_000, 1, keep_state=False), *readings(11, 13, 28)]
    result = simulate(plan_of(LINE, script), tmp_path)
    assert (result["wanted"], result["delivered"], result["connected_delivery"]) == (3, 2, 1.0)
    assert len({record["boot"] for record in logged(tmp_path, 1, "boot")}) == 2
    assert not [record for record in logged(tmp_path, 1, "rx") if 12_000 <= record["t"] < 20_000]


@pytest.mark.parametrize("keep_state", [True, False])
def test_a_kept_event_outlives_a_reboot_only_with_the_saved_state(keep_state):
    script = [
        Publish(11_000, 0, {"n": 1}, keep=60_000),
        Crash(2000, 1),
        Crash(12_000, 0),
        Reboot(13_000, 0, keep_state),
        Reboot(14_000, 1, keep_state=False),
    ]
    result = simulate(plan_of(LINE, [WANT, *script], stack="adaptive"))
    assert (result["wanted"], result["delivered"]) == (1, int(keep_state))


@pytest.mark.parametrize(("keep_state", "names"), [(True, 2), (False, 4)])
def test_a_restored_subscription_keeps_its_name(tmp_path, keep_state, names):
    again = replace(WANT, at=6000, durable=keep_state)
    script = [WANT, WANT, Crash(5000, 2), Reboot(6000, 2, keep_state), again, again]
    simulate(plan_of(LINE, script), tmp_path)
    subscriptions = records(tmp_path, "truth.jsonl", "truth.subscription")
    assert [each["stop"] for each in subscriptions] == [5000, 5000, 40_000, 40_000]
    assert len({each["name"] for each in subscriptions}) == names


def test_nodes_log_by_their_own_clocks_and_the_result_by_the_true_one(tmp_path):
    clocks = {0: (3_600_000, 0.01), 2: (50, -0.01)}
    result = simulate(plan_of(LINE, [WANT, *readings(20)], clocks=clocks), tmp_path)
    latency = result["latency_ms"]["p50"]
    assert 0 < latency < 200
    assert logged(tmp_path, 0, "publish")[0]["t"] == 3_600_000 + 20_200
    arrival = logged(tmp_path, 2, "deliver")[0]["t"]
    assert arrival == pytest.approx(50 + (20_000 + latency) * 0.99, abs=1)


def busy_until(simulation, t):
    node = simulation.stations[0].node
    accept = node.publish

    def publish(attrs, now, *rest, **options):
        if now < t:
            raise Busy("full")
        return accept(attrs, now, *rest, **options)

    node.publish = publish


def test_a_publish_waits_in_order_while_its_node_is_busy():
    simulation = Simulation(plan_of(LINE, [Subscribe(0, 0, "n >= 0"), *readings(11, 12, 25)]))
    seen = watch(simulation)
    busy_until(simulation, 15_000)
    simulation.run_until(15_000)
    assert seen == []
    result = simulation.finish()
    assert (seen, result["events"], result["unpublished"]) == ([11, 12, 25], 3, 0)


def test_a_publish_that_misses_the_measured_period_is_reported():
    simulation = Simulation(plan_of(LINE, [WANT, *readings(11, 12)]))
    busy_until(simulation, 30_000)
    result = simulation.finish()
    assert (result["events"], result["unpublished"], result["event_frames"]) == (0, 2, 0)


def test_a_harness_can_act_in_the_middle_of_a_run():
    simulation = Simulation(plan_of(LINE, [WANT]))
    seen = watch(simulation)
    simulation.run_until(15_000)
    simulation.perform(Publish(0, 1, {"n": 7}))
    assert simulation.finish()["delivered"] == 1
    assert seen == [7]


def test_an_event_that_the_node_refuses_is_placed_in_the_plan():
    with pytest.raises(Refused, match=r"handmade: node 0 at 11\.5 s: "):
        simulate(plan_of(LINE, [Publish(11_500, 0, {"blob": bytes(5000)})]))
