"""Acknowledged unicast on both radios."""

from dataclasses import replace

import pytest

from plans import Fixed, plan_of
from probes import AIRTIME, SECOND, Backoffs, cell, network
from roamcast_tools.scenario import Publish
from roamcast_tools.scenario.energy import Currents
from roamcast_tools.sim import Simulation
from roamcast_tools.sim.air import Air
from roamcast_tools.sim.clear_air import ClearAir
from roamcast_tools.sim.station import StationPort

ACK = 10 + 192 + 14 * 8  # with the SIFS before it
radios = pytest.mark.parametrize("kind", [Air, ClearAir])


@radios
def test_only_the_addressee_gets_the_frame_and_acknowledges_after_sifs(kind):
    air, (sender, addressee, other) = network(kind, cell(3))
    sender.send(address=1)
    air.scheduler.run_until(SECOND)
    end = sender.sent[0] + AIRTIME
    assert (addressee.heard, other.heard, sender.heard) == ([(end, 0)], [], [])
    assert sender.outcomes == [(end + ACK, True, 1)]


@radios
def test_seven_attempts_in_doubling_windows_hold_up_the_next_frame(kind):
    random = Backoffs([0] * 9)
    air, (sender, hearer, _) = network(kind, [(0, 1), (1, 2)], random)
    sender.queue.append((b"next", None))
    sender.send(address=2)
    air.scheduler.run_until(SECOND)
    given_up = sender.sent[0] + 7 * (AIRTIME + ACK) + 6 * 50
    assert sender.outcomes == [(given_up, False, 7)]
    assert [each for each in random.windows if each > 32] == [64, 128, 256, 512, 1024, 1024]
    assert sender.sent[1] == given_up + (50 if kind is Air else 0)
    assert len(hearer.heard) == 1


@radios
def test_loss_strikes_both_ways_and_a_repeated_frame_arrives_once(kind):
    air, (sender, addressee) = network(kind, cell(2), delivery=0.5)
    sender.send(count=2000, address=1)
    air.scheduler.run_until(100 * SECOND)
    _, acknowledged, attempts = zip(*sender.outcomes, strict=True)
    assert len(attempts) == 2000
    assert len(addressee.heard) / 2000 == pytest.approx(1 - 0.5**7, abs=0.006)
    assert sum(acknowledged) / 2000 == pytest.approx(1 - 0.75**7, abs=0.02)
    assert sum(attempts) / 2000 == pytest.approx((1 - 0.75**7) / 0.25, rel=0.04)


def test_a_neighbour_that_cannot_hear_the_acknowledgement_keeps_quiet_for_it():
    air, (neighbour, sender, _) = network(Air, [(0, 1), (1, 2)], Backoffs([0, 1]))
    sender.send(address=2)
    neighbour.send()
    air.scheduler.run_until(SECOND)
    assert sender.outcomes == [(50 + AIRTIME + ACK, True, 1)]
    assert neighbour.sent == [50 + AIRTIME + ACK + 50 + 20]


def test_an_acknowledgement_can_collide():
    air, (neighbour, sender, addressee) = network(Air, [(0, 1), (1, 2)], Backoffs([0, 0, 0]))
    sender.send(address=2)
    neighbour.send(bytes(200))
    air.scheduler.run_until(SECOND)
    assert [outcome[1:] for outcome in sender.outcomes] == [(True, 2)]
    assert addressee.heard == [(50 + AIRTIME, 1)]


def test_a_frame_for_another_node_still_collides():
    air, (left, middle, right, _) = network(Air, [(0, 1), (1, 2), (2, 3)])
    left.send()
    right.send(address=3)
    air.scheduler.run_until(SECOND)
    assert (middle.heard, air.collided) == ([], 1)


@radios
def test_a_crash_ends_the_retries_and_the_next_boot_can_send(kind):
    air, (sender, hearer) = network(kind, cell(2))
    retries = []
    air.on_mac_frame = lambda *frame: retries.append(frame)
    sender.send(address=9)
    air.scheduler.run_until(1000)
    rebooted = type(sender)(air, 0)
    rebooted.send()
    air.scheduler.run_until(SECOND)
    assert (retries, sender.outcomes, rebooted.outcomes, len(hearer.heard)) == ([], [], [], 1)


def test_an_address_must_be_an_id():
    air, (sender, _) = network(Air, cell(2))
    sender.send(address=b"\1")
    with pytest.raises(TypeError, match="a node's id"):
        air.scheduler.run_until(SECOND)


@pytest.mark.parametrize("processing_ms", [0, 8])
def test_results_and_the_meter_count_retries_and_acknowledgements(processing_ms):
    attempts = []

    class ToTheOther(StationPort):
        def build(self, now):
            built = super().build(now)
            return built and (built[0], 1 - self.station.node.id)

        def on_outcome(self, frame, to, acknowledged, tries):
            attempts.append(tries)

    plan = plan_of(Fixed(0.7, radio=[(0, 1)]), [Publish(t, 0, {}) for t in range(0, 9000, 300)])
    nodes = tuple(replace(node, processing_ms=processing_ms) for node in plan.nodes)
    currents = Currents(battery_mah=1, sleep_ma=1, listen_ma=1, send_ma=1, boot_ma=1, boot_ms=1)
    plan = replace(plan, nodes=nodes, measure_from=0, currents=currents)
    result = Simulation(plan, port=ToTheOther).run()
    retries, acks = (result["by_kind"][kind] for kind in ("mac_retry", "mac_ack"))
    assert retries["frames"] == sum(attempts) - len(attempts) > 0
    assert result["frames"] == sum(attempts) + acks["frames"]
    assert acks["airtime_ms"] == pytest.approx(0.304 * acks["frames"])
    sending = sum(row["sending_ms"] for row in result["energy"]["nodes"])
    assert sending == pytest.approx(result["airtime_ms"], abs=0.11)
