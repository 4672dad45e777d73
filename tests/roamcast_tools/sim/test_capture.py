"""A radio with path loss. Margins are dB over the sensitivity, at node 0, which stands at 0, 0."""

import math
from random import Random

import pytest

from probes import AIRTIME, SECOND, Backoffs, Probe
from roamcast_tools.sim.clock import Scheduler
from roamcast_tools.sim.simulation import standard_medium
from scenarios import RADIO, plan_of

STEADY = "path_loss = {shadowing = 0, asymmetry = 0, fading = 0.01}"


@pytest.fixture
def around(tmp_path):
    """Makes a medium with senders spread evenly around node 0. No backoff has any slots."""

    def make(margins, *overrides, random=None):
        rows = ["node,x,y", "0,0,0"]
        for index, margin in enumerate(margins):
            distance, angle = 100 * 10 ** (-margin / 30), math.tau * index / len(margins)
            rows.append(
                f"{index + 1},{distance * math.cos(angle):.4f},{distance * math.sin(angle):.4f}"
            )
        (tmp_path / "places.csv").write_text("\n".join(rows))
        text = f'[topology]\nmodel = "positions"\nfile = "places.csv"\n{RADIO}{STEADY}'
        plan = plan_of(tmp_path, text, *overrides, duration=800)
        air = standard_medium(
            plan.links[0], plan.topology, Scheduler(), random or Backoffs([0] * 9)
        )
        return air, [Probe(air, node.id) for node in plan.nodes]

    return make


def heard_of(air, probes):
    """Whom node 0 hears when all the others send at once."""
    for probe in probes[1:]:
        probe.send()
    air.scheduler.run_until(SECOND)
    return [sender for _, sender in probes[0].heard]


@pytest.mark.parametrize(
    ("margins", "heard"),
    [
        ([30, 19.5], [1]),
        ([19.5, 30], [2]),
        ([30, 20.5], []),
        ([30, 17.5], [1]),
        ([30, 17.5, 17.5], []),  # interference adds up
        ([2], [1]),
        ([2, -11], []),  # the noise adds to a frame that can't even be sensed
        ([2, -14], [1]),
        ([2, -14, -14], []),
    ],
)
def test_a_frame_must_be_10_db_above_all_the_others_and_the_noise(around, margins, heard):
    assert heard_of(*around(margins)) == heard


def test_the_threshold_is_the_scenarios(around):
    air, probes = around([30, 25], "radio.path_loss.capture=4")
    assert heard_of(air, probes) == [1]


@pytest.mark.parametrize(
    ("lag", "heard"), [(1 - AIRTIME, []), (AIRTIME - 1, []), (AIRTIME, [1, 2]), (-AIRTIME, [2, 1])]
)
def test_interference_spoils_a_frame_at_any_point_of_its_length(around, lag, heard):
    air, (middle, left, right) = around([2, 2], "radio.path_loss.sensing=0")
    air.scheduler.at(AIRTIME, left.send)
    air.scheduler.at(AIRTIME + lag, right.send)
    air.scheduler.run_until(SECOND)
    assert [sender for _, sender in middle.heard] == heard
    assert air.collided == 2 - len(heard)


def test_frames_that_are_never_on_the_air_together_do_not_add_up(around):
    air, (middle, long, first, second) = around([2, -14, -14], "radio.path_loss.sensing=0")
    long.send(bytes(1000))
    first.send()
    air.scheduler.at(2 * AIRTIME, second.send)
    air.scheduler.run_until(SECOND)
    assert len(middle.heard) == 1 and second.sent[0] < middle.heard[0][0]


def test_a_sender_hears_nothing_however_strong(around):
    air, probes = around([60])
    probes[0].send()
    assert (heard_of(air, probes), air.collided) == ([], 2)


@pytest.mark.parametrize(
    ("margins", "defers"), [([-9.5], True), ([-10.5], False), ([-12.5, -12.5], True)]
)
def test_frames_too_weak_to_receive_are_sensed_down_to_10_db_together(around, margins, defers):
    air, probes = around(margins)
    air.scheduler.at(500, probes[0].send)
    assert heard_of(air, probes) == []
    assert probes[0].sent == [50 + AIRTIME + 50 if defers else 550]


@pytest.mark.parametrize(("sensing", "heard"), [(10, 2), (0, 0)])
def test_sensing_saves_a_pair_that_cannot_hear_each_other(around, sensing, heard):
    air, (middle, left, right) = around([1, 1], f"radio.path_loss.sensing={sensing}")
    left.send()
    air.scheduler.at(500, right.send)
    air.scheduler.run_until(SECOND)
    assert (len(middle.heard), left.heard, right.heard) == (heard, [], [])


def test_nothing_is_sensed_or_interferes_across_a_partition(around):
    cut = 'script=[{at = 0, do = "partition", nodes = [2]}]'
    assert heard_of(*around([5, 5], cut)) == [1]


@pytest.mark.parametrize("burst", [0, 0.02])
def test_a_lone_frame_arrives_as_often_as_fading_and_loss_allow(around, burst):
    settings = ("radio.path_loss.fading=2", "radio.loss=0.2", f"radio.burst={burst}")
    air, (hearer, sender) = around([2], *settings, random=Random(1))
    for number in range(8000):
        air.scheduler.at(number * 100_000, sender.send)
    air.scheduler.run_until(800 * SECOND)
    assert len(hearer.heard) / 8000 == pytest.approx(0.841 * 0.8, abs=0.015)
    assert (air.received + air.lost, air.collided) == (8000, 0)


def test_unicast_is_acknowledged_through_a_weak_interferer(around):
    air, (addressee, sender, other) = around([30, 5])
    sender.send(address=0)
    other.send()
    air.scheduler.run_until(SECOND)
    assert ([outcome[1:] for outcome in sender.outcomes], len(addressee.heard)) == ([(True, 1)], 1)
