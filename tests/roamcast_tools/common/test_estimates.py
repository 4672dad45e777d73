from random import Random

import pytest

from roamcast_tools.common.estimates import (
    critical_t,
    estimate,
    of_one_more,
    of_share,
    paired,
    verdict,
)


@pytest.mark.parametrize(
    ("freedom", "tabled"),
    [(1, 12.706), (2, 4.303), (3, 3.182), (4, 2.776), (9, 2.262), (30, 2.042), (1000, 1.962)],
)
def test_critical_values_are_those_of_the_printed_tables(freedom, tabled):
    assert critical_t(freedom) == pytest.approx(tabled, abs=0.0005)


def test_the_margin_is_t_times_the_standard_error_of_the_known_values():
    assert estimate([1, None, 2, 3]) == pytest.approx((2, 4.303 / 3**0.5), abs=0.001)


def test_a_prediction_interval_holds_one_more_sample_95_times_in_100():
    random = Random(1)
    found = [of_one_more([None, *(random.gauss() for _ in range(5))]) for _ in range(2000)]
    held = sum(abs(random.gauss() - mean) <= margin for mean, margin in found)
    assert held / 2000 == pytest.approx(0.95, abs=0.015)
    assert of_one_more([7]) == (7, None)


def test_too_few_values_give_no_interval():
    assert estimate([7, None]) == (7, None)
    assert estimate([None]) == (None, None)


def by_seed(*values):
    return dict(enumerate(values))


def test_a_stack_that_wins_every_seed_is_better_though_the_intervals_overlap():
    one, other = by_seed(0.99, 0.98, 0.88), by_seed(0.91, 0.88, 0.79)
    intervals = [of_share(*estimate(each.values()), 0) for each in (one, other)]
    assert not intervals[0].apart_from(intervals[1])
    found = paired(one, other)
    margin = 4.303 * 0.01 / 3**0.5
    assert found == pytest.approx((0.09, 0.09 - margin, 0.09 + margin, 3, 3, 0, 0), abs=1e-5)
    assert [verdict(found, "seed", more) for more in (True, False)] == ["better", "worse"]


def test_only_seeds_that_both_have_are_paired():
    assert paired({1: 5, 2: None, 3: 9, 4: 1}, {1: 4, 2: 0, 3: 7, 5: 0})[3:6] == (2, 2, 0)
    assert verdict(paired({1: 5}, {1: 4}), "round", True) == "needs more than one round"
    assert verdict(paired({1: 5}, {2: 4}), "round", True) == "unknown"


@pytest.mark.parametrize(("effect", "needed"), [(0.2, 199), (0.5, 34), (1, 10)])
def test_the_seeds_that_are_advised_are_those_of_the_tables_of_power(effect, needed):
    found = paired(by_seed(effect - 1, effect, effect + 1), by_seed(0, 0, 0))
    assert 3 + found.more == needed


def test_a_difference_that_is_nothing_or_next_to_it_gets_no_advice():
    nothing, slight = (paired(by_seed(0, 1, x), by_seed(1, 0, 0)) for x in (0, 0.01))
    assert (nothing.more, slight.more) == (None, None)
    assert verdict(paired(by_seed(1, 1), by_seed(1, 1)), "seed", True) == "equal in every seed"


def test_one_more_delivery_in_each_of_two_rounds_settles_nothing():
    assert not paired(by_seed(1, 1), by_seed(0.95, 0.95), grain=1 / 20).settled
    assert paired(by_seed(1, 1), by_seed(0.5, 0.5), grain=1 / 20).settled


@pytest.mark.parametrize(
    "shares", [(1, 1, 0.85), (0, 0, 0.1), (1, 1), (0, 0), (0, 1), (1, 1 - 1e-9)]
)
def test_a_shares_interval_stays_within_its_bounds_and_is_never_a_point(shares):
    value, low, high = of_share(*estimate(shares), 100)
    assert 0 <= low <= value <= high <= 1 and high - low > 0.03
