"""A replay's links, from rows of frames that are drawn with a known chance."""

from itertools import groupby
from random import Random
from statistics import NormalDist, fmean, pstdev
from types import SimpleNamespace

import pytest

from roamcast_tools.analysis.replay import link_intervals
from roamcast_tools.analysis.replay.media import Medium
from roamcast_tools.analysis.replay.shares import Sample, Shares

LENGTH = 120  # seconds, in each of which a frame is sent


def by_signal(signal):
    return NormalDist(-90, 2).cdf(signal)


def rows_of(sender, signal_at, chance, random):
    """As in the table `links`: a silence of 5 s ends a spell, and a row stays within 10 s."""
    heard, spell = [], 0
    for t in range(LENGTH):
        if random.random() < chance(signal_at(t)):
            spell += bool(heard) and t - heard[-1][0] > 5
            heard.append((t, spell))
    for (_, spell), group in groupby(heard, lambda frame: (frame[0] // 10, frame[1])):
        times = [t for t, _ in group]
        first, last = times[0], times[-1]
        yield {
            **{"sender": sender, "sender_boot": "b", "receiver": 0, "receiver_boot": "b"},
            **{"port": 0, "link": "air", "spell": spell, "first": first, "last": last},
            **{"start": 1000 * first, "stop": 1000 * last, "signal": fmean(map(signal_at, times))},
            **{"heard": len(times), "sent": last - first + 1},
        }


def replayed(links, unlogged=()):
    """For each of these (signal over time, chance by signal), its share in each second."""
    random = Random(1)
    rows = [row for n, link in enumerate(links, 1) for row in rows_of(n, *link, random)]
    boots = {(n, "b"): {"level": "full"} for n in range(len(links) + 1) if n not in unlogged}
    report = SimpleNamespace(rows={"links": rows, "contacts": []}.get, boots=boots)
    played = {}
    for interval in sorted(
        link_intervals.measured(report, [Medium("radio", 250, 10**6, {"air"}, set())])
    ):
        shares = played.setdefault((interval.sender, interval.receiver), [0] * LENGTH)
        for t in range(LENGTH):
            if interval.start <= 1000 * t < interval.stop:
                shares[t] = interval.delivery
    return played


def steady(signal, chance=by_signal):
    return lambda t: signal, chance


OTHERS = [steady(signal) for signal in range(-94, -84) for _ in range(5)]


def test_a_weak_link_is_not_taken_for_its_lucky_moments():
    played = replayed([steady(-92)] * 200 + OTHERS)
    shares = [share for n in range(1, 201) for share in played[n, 0]]
    present = [share for share in shares if share]
    assert len(present) > 0.9 * len(shares)
    assert fmean(present) == pytest.approx(by_signal(-92), abs=0.02)
    assert pstdev(present) < 0.03


def test_a_fading_link_follows_its_signal():
    def fading(t):
        return -84 - t / 15

    shares = replayed([(fading, by_signal), *OTHERS])[1, 0]
    for t in range(0, 110, 10):
        assert shares[t] == pytest.approx(by_signal(fading(t)), abs=0.08)


def test_where_the_signal_tells_nothing_each_link_keeps_its_own_share():
    played = replayed([steady(-70, lambda _, chance=chance: chance) for chance in (0.5, 0.95) * 10])
    poor, good = (fmean(fmean(played[n, 0]) for n in range(first, 21, 2)) for first in (1, 2))
    assert (poor, good) == (pytest.approx(0.5, abs=0.07), pytest.approx(0.95, abs=0.05))


def test_a_node_without_a_log_hears_as_it_was_heard():
    played = replayed([steady(-88), steady(-88)], unlogged=[2])
    assert played.keys() == {(1, 0), (2, 0), (0, 2)} and played[0, 2] == played[2, 0]


def test_with_nothing_but_heard_frames_a_link_passes_all():
    shares = Shares([Sample(0, 0, -80)])
    assert shares.usual(-80) + shares.departure([Sample(0, 0, -80)]) == 1
