from collections import Counter
from random import Random

import pytest

from roamcast_tools.analysis.report import comparison, headlines
from roamcast_tools.analysis.report.figures import in_one_unit
from roamcast_tools.analysis.summary import intervals
from roamcast_tools.analysis.summary.findings import Column
from roamcast_tools.common.estimates import Interval


def test_intervals_cover_the_truth_though_losses_come_in_bursts():
    random, covered = Random(1), 0
    for _ in range(400):
        batches = [(sum(20 * (random.random() < 0.7) for _ in range(5)), 100) for _ in range(10)]
        _, low, high = intervals.share(batches)
        covered += low <= 0.7 <= high
    assert 0.92 <= covered / 400 <= 0.98


def test_no_loss_in_thirty_is_not_certainty():
    assert intervals.share([(3, 3)] * 10) == pytest.approx((1, 0.8865, 1), abs=1e-4)


def test_too_few_batches_give_no_interval_and_no_winner():
    assert intervals.share([(1, 2), (0, 0), (2, 2)]) == Interval(0.75)
    assert intervals.ratio([(5, 0)] * 10) == Interval(None)
    assert not Interval(0.1).apart_from(Interval(0.9, 0.8, 1))


@pytest.mark.parametrize(
    ("times", "spelled"),
    [
        ([9, 843, 21_300], ["9 ms", "843 ms", "21,300 ms"]),
        ([4509, 21_300, None], ["4.5 s", "21.3 s", "n/a"]),
        ([4.649, 12], ["4.65 ms", "12.00 ms"]),
    ],
)
def test_times_that_stand_together_share_a_unit(times, spelled):
    assert list(map(in_one_unit(times), times)) == spelled


def test_a_far_worse_third_is_not_put_down_to_chance():
    shares = {"a": (0.99, 0.98, 1), "b": (0.985, 0.97, 1), "c": (0.4, 0.35, 0.45)}
    blank = dict.fromkeys(comparison.METRICS, Interval(None))
    columns = [
        Column(name, 100, blank | {"delivery": Interval(*share)}, Counter())
        for name, share in shares.items()
    ]
    [line] = headlines.between(columns)
    assert line.detail == "a 99.0%, b 98.5%, c 40.0%."
