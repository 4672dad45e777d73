"""The media against theory, with senders that have no protocol in them."""

from random import Random

import pytest

from probes import AIRTIME, SECOND, Backoffs, cell, network
from roamcast_tools.sim.air import Air
from roamcast_tools.sim.clear_air import ClearAir
from roamcast_tools.sim.medium import Wires


def test_a_frame_arrives_after_difs_backoff_and_airtime():
    air, (sender, hearer) = network(Air, [(0, 1)], Backoffs([7]))
    sender.send()
    air.scheduler.run_until(SECOND)
    assert hearer.heard == [(50 + 7 * 20 + 1280, 0)]


def test_backoff_freezes_while_the_air_is_busy_and_resumes_after_difs():
    air, (first, second, hearer) = network(Air, cell(3), Backoffs([3, 10]))
    first.send()
    second.send()
    air.scheduler.run_until(SECOND)
    assert first.sent == [50 + 3 * 20]
    assert second.sent == [first.sent[0] + AIRTIME + 50 + 7 * 20]
    assert [sender for _, sender in hearer.heard] == [0, 1]


def test_senders_that_pick_one_slot_collide_hear_nothing_and_never_retry():
    air, probes = network(Air, cell(3), Backoffs([5, 5]))
    probes[0].send()
    probes[1].send()
    air.scheduler.run_until(SECOND)
    assert [probe.sent for probe in probes] == [[150], [150], []]
    assert [probe.heard for probe in probes] == [[], [], []]
    assert (air.received, air.collided) == (0, 4)


@pytest.mark.parametrize(("lag", "heard"), [(0, 0), (AIRTIME - 1, 0), (AIRTIME, 2)])
def test_hidden_terminals_collide_only_where_and_while_they_overlap(lag, heard):
    pairs = [(0, 1), (1, 2), (2, 3)]
    air, (left, middle, right, beyond) = network(Air, pairs, Backoffs([0, 0]))
    left.send()
    air.scheduler.at(lag, right.send)
    air.scheduler.run_until(SECOND)
    assert len(middle.heard) == heard
    assert len(beyond.heard) == 1


def test_a_long_frame_spoils_every_short_one_beneath_it():
    air, (left, middle, right) = network(Air, [(0, 1), (1, 2)])
    left.send(bytes(1400))
    right.send(count=3)
    air.scheduler.run_until(SECOND)
    assert middle.heard == []


def test_a_hidden_pair_loses_frames_as_often_as_the_vulnerable_period_predicts():
    period, rounds, random = 10 * AIRTIME, 5000, Random(2)
    air, (left, middle, right) = network(Air, [(0, 1), (1, 2)])
    for start in range(0, rounds * 2 * period, 2 * period):
        air.scheduler.at(start + period // 2, left.send)
        air.scheduler.at(start + random.randrange(period), right.send)
    air.scheduler.run_until(rounds * 2 * period)
    assert 1 - len(middle.heard) / (2 * rounds) == pytest.approx(2 * AIRTIME / period, abs=0.015)


@pytest.mark.parametrize("kind", [Air, ClearAir, Wires])
def test_each_hearer_loses_frames_by_its_own_chance(kind):
    medium, (sender, one, other) = network(kind, cell(3), delivery=0.7)
    for number in range(4000):
        medium.scheduler.at(number * 10_000, sender.send)
    medium.scheduler.run_until(41 * SECOND)
    assert len(one.heard) / 4000 == pytest.approx(0.7, abs=0.02)
    assert len(set(one.heard) & set(other.heard)) / 4000 == pytest.approx(0.49, abs=0.02)
    assert medium.received + medium.lost == 8000


def test_without_collisions_frames_wait_only_for_their_own_sender():
    air, (first, second, hearer) = network(ClearAir, cell(3))
    first.send(count=2)
    second.send()
    air.scheduler.run_until(SECOND)
    assert hearer.heard == [(AIRTIME, 0), (AIRTIME, 1), (2 * AIRTIME, 0)]
    assert first.heard == [(AIRTIME, 1)]


def test_a_wire_reaches_the_addressed_end_or_every_end():
    wires, (hub, one, other) = network(Wires, [(0, 1), (0, 2)])
    hub.send(address=2)
    wires.scheduler.at(5000, hub.send)
    wires.scheduler.run_until(SECOND)
    assert one.heard == [(6000, 0)]
    assert other.heard == [(1000, 0), (6000, 0)]


@pytest.mark.parametrize("kind", [Air, ClearAir, Wires])
def test_a_node_that_went_down_neither_sends_nor_hears(kind):
    medium, (up, down) = network(kind, [(0, 1)])
    up.send()
    down.send()
    del medium.ports[1]
    medium.scheduler.run_until(SECOND)
    assert (len(up.sent), up.heard, down.sent, down.heard) == (1, [], [], [])
