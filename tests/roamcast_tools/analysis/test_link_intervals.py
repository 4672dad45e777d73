"""A replay's links, from logs of frames that are drawn with a known chance."""

from collections import defaultdict
from random import Random

import numpy
import pytest

from roamcast_tools.analysis.replay import link_intervals
from roamcast_tools.analysis.replay.media import Medium

LENGTH = 100  # seconds
DRAWS = 10


class Report:
    """Nodes from 1 each have a link to node 0, whose chance both ways is a function of time."""

    def __init__(self, links, rate=2, levels=None, gaps=()):
        self.summary = {"period_ms": {"begin": 0, "end": 1000 * LENGTH}}
        self.boots = {
            (node, "b"): {"node": node, "boot": "b", "level": (levels or {}).get(node, "full")}
            | {"logged_from": 0, "logged_until": 1000 * LENGTH}
            for node in range(len(links) + 1)
        }
        self.tables = {"links": [{"link": "air", "sent": 1}], "contacts": [], "gaps": gaps}
        self.logs, random, admitted = defaultdict(list), Random(1), set()
        for counter in range(rate * LENGTH):
            t = 1000 * counter // rate
            for node in range(len(links) + 1):
                self.log("tx", node, node, counter, t)
            for node, chance in enumerate((link(t / 1000) for link in links), 1):
                for way in ((node, 0), (0, node)):
                    if random.random() < chance and (node in admitted or random.random() < chance):
                        admitted.add(node)
                        self.log("rx", *way, counter, t)

    def log(self, way, node, sender, counter, t):
        level = self.boots[node, "b"]["level"]
        lost = any(g["node"] == node and g["start"] <= t < g["stop"] for g in self.tables["gaps"])
        if not lost and (level == "full" or (level == "brief" and counter % 32 == 0)):
            signal = -60 - t / 10_000 if way == "rx" else None
            record = {"frame": f"{sender}-b-0-{counter}", "link": "air", "t": t, "signal": signal}
            self.logs[way, node].append(record)

    def rows(self, table):
        return self.tables[table]

    def records(self, way, node, boot):
        return self.logs[way, node]


def drawn(report):
    return list(link_intervals.drawn(report, [Medium("radio", 250, 10**6, {"air"}, set())], DRAWS))


def played(report):
    """Shares by sender, receiver, draw and second."""
    shares = numpy.zeros((len(report.boots), len(report.boots), DRAWS, LENGTH))
    for draw, intervals in enumerate(drawn(report)):
        for start, stop, sender, receiver, _, share, _ in intervals:
            shares[sender, receiver, draw, start // 1000 : stop // 1000] = share
    return shares


def steady(chance):
    return lambda t: chance


def test_a_weak_link_is_not_taken_for_its_lucky_moments():
    shares = played(Report([steady(0.15)] * 20 + [steady(0.9)] * 5))[1:21, 0]
    assert shares.mean() == pytest.approx(0.15, abs=0.02)
    assert (shares > 0).mean() > 0.9 and (shares > 0.4).mean() < 0.03


def test_a_fading_link_is_followed_down_into_its_silence():
    shares = played(Report([lambda t: max(0, 0.9 - t / 80)] * 10))[1:, 0].mean(axis=(0, 1))
    assert shares[10:70:10] == pytest.approx(0.9 - numpy.arange(10, 70, 10) / 80, abs=0.08)
    assert shares[80:].mean() < 0.01


def test_a_sharp_contact_keeps_its_edges_though_a_strangers_frames_are_not_logged():
    shares = played(Report([lambda t: 0.9 * (30 <= t < 60)] * 10))[1:, 0].mean(axis=(0, 1))
    assert shares[31:59] == pytest.approx(0.9, abs=0.05)
    # Before the contact, the logs show only that round trips failed.
    assert max(shares[:28]) ** 2 < 0.01 and max(shares[62:]) < 0.05


def test_each_link_keeps_its_own_share():
    shares = played(Report([steady(0.5), steady(0.9), steady(1)] * 4))[1:, 0]
    assert [shares[n::3].mean() for n in range(3)] == pytest.approx([0.5, 0.9, 1], abs=0.04)


def test_draws_differ_more_where_fewer_frames_were_sent():
    links = [steady(chance) for chance in (0.3, 0.4, 0.5, 0.6, 0.7)]
    few, many = (played(Report(links, rate))[1:, 0].mean(-1).std(-1).mean() for rate in (1, 20))
    assert few > 1.5 * many > 0


def test_a_brief_log_is_not_taken_for_a_poor_link():
    shares = played(Report([steady(0.9)] * 4, rate=20, levels={0: "brief"}))
    assert [shares[1:, 0].mean(), shares[0, 1:].mean()] == pytest.approx([0.9, 0.9], abs=0.05)


def test_a_hole_in_a_log_is_not_taken_for_a_break():
    hole = {"node": 0, "boot": "b", "kind": "middle", "start": 40_000, "stop": 60_000}
    assert played(Report([steady(0.9)] * 4, gaps=[hole]))[1:, 0, :, 40:60].mean() > 0.8


def test_a_node_without_a_log_hears_as_it_was_heard():
    shares = played(Report([steady(0.7)] * 2, levels={2: None}))
    assert (shares[0, 2] == shares[2, 0]).all() and not shares[1, 2].any()
    assert shares[2, 0].mean() == pytest.approx(0.7, abs=0.08)


def test_the_signal_is_followed_and_a_malformed_frame_is_passed_over():
    report = Report([steady(1)])
    clean = drawn(report)
    report.logs["rx", 0] += [{"frame": frame, "link": "air", "t": 0} for frame in (None, "x-1")]
    assert drawn(report) == clean
    for each in clean[0]:
        assert each.signal == pytest.approx(-60 - (each.start + each.stop) / 20_000, abs=1)


def test_a_run_too_large_for_one_batch_gives_like_shares(monkeypatch):
    for name, value in {"_MOST_CHANCES": 1, "_FIT_STEPS": 30, "_MOST_STEPS": 50}.items():
        monkeypatch.setattr(link_intervals, name, value)
    shares = played(Report([steady(0.5), steady(0.9)] * 2))[1:, 0]
    assert shares.mean(axis=(1, 2)) == pytest.approx([0.5, 0.9] * 2, abs=0.08)


def test_a_wire_passes_every_frame_of_its_contact():
    report = Report([], rate=0)
    row = {"sender": 1, "sender_boot": "b", "receiver": 0, "receiver_boot": "b", "link": "air"}
    report.tables["links"] = [row | {"sent": None, "spell": 1, "start": 9000, "stop": 12_000}]
    report.tables["contacts"] = [{"a": 0, "b": 1, "start": 5000, "stop": 20_000}]
    both_ways = [(5000, 20_000, *ends, "radio", 1, None) for ends in ((1, 0), (0, 1))]
    assert drawn(report) == [both_ways] * DRAWS
