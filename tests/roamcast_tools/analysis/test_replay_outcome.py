import pytest

from roamcast_tools.analysis.replay.outcome import Outcome
from roamcast_tools.common.estimates import Interval

SEVERAL = Outcome([0.8, 0.82, 0.84], Interval(0.82, 0.72, 0.92))


def test_the_interval_is_told_beside_the_original():
    replays, original = SEVERAL.told(0.75)
    assert "3 replays deliver 82.0%" in replays and "72.0% to 92.0%" in replays
    assert original == "the original delivered 75.0%"


@pytest.mark.parametrize(("original", "warned"), [(0.7, True), (0.95, True), (None, False)])
def test_an_original_outside_the_interval_is_warned_of(original, warned):
    assert any(line.startswith("warning") for line in SEVERAL.told(original)) == warned


def test_too_few_runs_give_no_interval_and_no_warning():
    assert list(Outcome([], Interval(None)).told(0.5)) == []
    assert "no event" in next(Outcome([None, None], Interval(None)).told(None))
    one, _ = Outcome([0.8], Interval(0.8)).told(0.5)
    assert "two or more" in one
