import pytest

from roamcast_tools.common.estimates import critical_t, estimate


@pytest.mark.parametrize(
    ("freedom", "tabled"),
    [(1, 12.706), (2, 4.303), (3, 3.182), (4, 2.776), (9, 2.262), (30, 2.042), (1000, 1.962)],
)
def test_critical_values_are_those_of_the_printed_tables(freedom, tabled):
    assert critical_t(freedom) == pytest.approx(tabled, abs=0.0005)


def test_the_margin_is_t_times_the_standard_error_of_the_known_values():
    assert estimate([1, None, 2, 3]) == pytest.approx((2, 4.303 / 3**0.5), abs=0.001)


def test_too_few_values_give_no_interval():
    assert estimate([7, None]) == (7, None)
    assert estimate([None]) == (None, None)
