"""Nodes that take time."""

from dataclasses import replace
from itertools import pairwise

import pytest

import scenarios
from needs import ROOT
from plans import RADIO, WIRES, Fixed, plan_of
from roamcast.errors import Refused
from roamcast_runtime import driver
from roamcast_tools.scenario.plan import Crash, Publish, Subscribe
from roamcast_tools.sim import Simulation, board
from roamcast_tools.sim.station import StationPort

every_medium = pytest.mark.parametrize("link", [RADIO, replace(RADIO, collisions=False), WIRES])


class Watched(StationPort):
    """Notes the microsecond of each step of a frame."""

    def __init__(self, station, link, medium):
        super().__init__(station, link, medium)
        self.builds, self.pulls, self.arrivals, self.reads = [], [], [], []
        receive = station.node.receive

        def read(*arguments):
            self.reads.append(medium.scheduler.now)
            receive(*arguments)

        station.node.receive = read

    def build(self, now):
        self.builds.append(self.medium.scheduler.now)
        return super().build(now)

    def pull(self):
        self.pulls.append(self.medium.scheduler.now)
        return super().pull()

    def receive(self, frame, sender, signal):
        self.arrivals.append(self.medium.scheduler.now)
        super().receive(frame, sender, signal)


def pair(actions, link=RADIO, processing_ms=8):
    """Node 0 takes no time, and node 1 does. Gives the run, and node 1's port."""
    plan = plan_of(Fixed(**{link.name: [(0, 1)]}), actions, [link])
    nodes = (plan.nodes[0], replace(plan.nodes[1], processing_ms=processing_ms))
    run = Simulation(replace(plan, nodes=nodes), port=Watched)
    return run, run.media[link.name].ports[1]


def burst(count, node=0):
    return [Publish(15_000, node, {"n": 1, "padding": bytes(1000)})] * count


@every_medium
def test_an_idle_board_reads_a_frame_on_its_next_tick_and_delivers_8_ms_later(link):
    events = [Publish(t, 0, {"n": t}) for t in range(11_000, 29_000, 503)]
    run, port = pair([Subscribe(0, 1, "n > 0"), *events], link)
    delivered = []
    run.on_delivery.append(lambda *_: delivered.append(run.scheduler.now))
    run.run()
    reads = [max(read for read in port.reads if read < time) for time in delivered]
    assert len(delivered) == len(events)
    assert min(time - read for time, read in zip(delivered, reads, strict=True)) == 8000
    assert len({read % 10_000 for read in reads}) == 1
    waits = [read - port.arrivals[port.reads.index(read)] for read in reads]
    assert min(waits) < 2000 < 8000 < max(waits) < 10_000


def test_a_busy_board_reads_one_frame_after_another_without_waiting_for_ticks():
    run, port = pair(burst(3), WIRES)
    run.run()
    reads = [read for read in port.reads if 15_000_000 <= read < 15_100_000]
    assert [later - earlier for earlier, later in pairwise(reads)] == [8000, 8000]


def test_frames_that_the_buffer_has_no_room_for_are_counted_as_overruns():
    run, port = pair(burst(10), WIRES)
    drops = run.run()["drops"]
    assert drops["radio_overrun"] == 10 - 3600 // 1060 == len(port.arrivals) - len(port.reads)


def test_a_turn_builds_all_its_frames_before_the_first_backs_off():
    run, port = pair(burst(3, node=1))
    run.run()
    assert port.builds.count(15_000_000) == 3
    first, second, third = [pull for pull in port.pulls if pull > 15_000_000][:3]
    assert 50 <= first - (15_000_000 + 3 * 3500) <= 50 + 31 * 20
    assert 8000 < second - first < 10_000 and 8000 < third - second < 10_000


def test_a_full_radio_blocks_the_loop_and_loses_nothing(monkeypatch):
    monkeypatch.setattr(board, "_RADIO_QUEUE", 2)
    run, port = pair([Subscribe(0, 0, "n = 1"), *burst(6, node=1)], processing_ms=0.1)
    run.run_until(15_005)
    assert len(port.built) == 2
    assert run.finish()["delivered"] == 6


def test_a_crash_loses_the_frames_that_were_being_built():
    run, port = pair([*burst(3, node=1), Crash(15_005, 1)])
    assert run.run()["event_frames"] == 0
    assert max(port.builds) == 15_000_000


def test_the_sizes_are_the_firmwares():
    assert board.BURST == driver.BURST
    source = (ROOT / "firmware/roamcast_firmware/radio.py").read_text()
    assert f"\n_BUFFER = {board.BUFFER} " in source


@pytest.mark.parametrize(
    ("overrides", "times"),
    [
        ([], [8, 0]),
        (["stack.profile=board"], [8, 8]),
        (["stack.processing_ms=0"], [0, 0]),
        (["stack.processing_ms=2.5", "groups.a.processing_ms=0"], [0, 2.5]),
        (["stack.processing_ms=3", "stack.name=flood"], [3, 3]),
    ],
)
def test_the_time_is_the_groups_or_else_the_stacks_or_else_the_profiles(tmp_path, overrides, times):
    text = scenarios.line(2) + '[groups.a]\nids = [0]\nprofile = "board"'
    plan = scenarios.plan_of(tmp_path, text, *overrides)
    assert [node.processing_ms for node in plan.nodes] == times


def test_a_negative_time_is_refused(tmp_path):
    with pytest.raises(Refused, match=r"processing_ms.*from 0 to 1,000"):
        scenarios.plan_of(tmp_path, scenarios.line(2), "stack.processing_ms=-1")
