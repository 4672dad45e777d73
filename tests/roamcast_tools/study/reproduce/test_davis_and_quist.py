import pytest

from roamcast.filters.interest import ALL_EVENTS
from roamcast.routing.propagation.branch import Filters
from roamcast_tools.scenario.internet import TwoLevel
from roamcast_tools.scenario.underlay import Underlay
from roamcast_tools.study.reproduce import diversity, filter_propagation, multipath
from roamcast_tools.study.reproduce.filter_propagation import Run


def test_each_of_the_39_expressions_matches_a_quarter():
    cells = list(filter_propagation.expressions().values())
    assert len(set(cells)) == 39 and {len(each) for each in cells} == {128}


@pytest.mark.slow
def test_filters_converge_to_the_central_tables_on_100_nodes():
    result = Run(10, 20, period=250, length=3000, skip=2000).run(1)
    assert result["converged"] <= 2
    assert result["exact"] == result["shortest"] == result["delivery"] == 1
    assert result["perfect"] <= result["propagation"] < result["at the subscriber"] / 2


def test_tables_that_are_too_wide_do_not_pass_for_converged(monkeypatch):
    monkeypatch.setattr(Filters, "union", lambda *_: ALL_EVENTS)
    result = Run(1, 10, period=250, length=1500).run(1)
    assert result["exact"] == 0 and result["propagation"] > result["at the subscriber"]


class Even(dict):
    def __missing__(self, part):
        return 0.9 if isinstance(part[0], int) else 1


def test_the_metrics_on_a_triangle_with_a_tail():
    delays = {(0, 1): 1, (1, 2): 1, (0, 2): 1.5, (2, 3): 1}
    underlay = Underlay(delays, [0, 1, 2, 3], Even())
    apart, joined = [[0, 2], [0, 1, 2]], [[0, 3], [0, 1, 3]]
    assert diversity.joint_reliability(underlay, apart) == pytest.approx(1 - 0.1 * 0.19)
    assert diversity.joint_reliability(underlay, joined) == pytest.approx(0.9 * (1 - 0.1 * 0.19))
    assert diversity.joint_reliability(underlay, [[0, 2], [0, 2]]) == pytest.approx(0.9)
    assert [diversity.resilience(underlay, paths) for paths in (apart, joined)] == [2, 1]
    assert diversity.link_discovery(underlay, [(0, 3)]) == 0.5
    assert diversity.stretch(underlay, [(0, 1), (1, 2)], [(0, 2)]) == pytest.approx(2 / 1.5)


def test_a_path_pays_for_each_crossing_of_a_link():
    star = Underlay({(0, 3): 1, (1, 3): 1, (2, 3): 1}, [0, 1, 2], Even())
    assert diversity.joint_reliability(star, [[0, 1, 2]]) == pytest.approx(0.9**4)
    assert diversity.joint_reliability(star, [[0, 1, 2], [0, 2]]) == pytest.approx(0.9**2)


@pytest.mark.slow
def test_discovery_raises_reliability_and_so_does_each_tree():
    result = multipath.Overlays(TwoLevel(domains=10, size=20, peers=80), asked=5).run(1)
    for form in multipath.FORMS:
        reliability = result[form]["reliability"]
        assert reliability == sorted(set(reliability))
        assert form == "none" or reliability[0] > result["none"]["reliability"][0]


def test_the_gain_pools_the_runs_and_is_scaled_to_the_loss_of_table_7_2():
    result = {"routers": [9, 9], "direct": [0.5388**0.5] * 2, "landmark": [[0.8], [0.4]]}
    result |= {"none": [[0.2], [0.3]], "sparse": [[0.1], [0.2]]}
    _, _, gain, *others = multipath.gain_claims("two-level", result)
    assert gain.holds and gain.measured == pytest.approx(1.4)
    expected = [1 / 3, 3, 3, 0.8 / 0.13 - 1, 0.8 / 0.05 - 1]
    assert [each.measured for each in others] == pytest.approx(expected)


def test_landmarks_gain_in_each_run():
    result = multipath.Gains(TwoLevel(domains=6, size=10, peers=40), asked=4, runs=2).run(1)
    _, _, gain, worst, best, *_ = multipath.gain_claims("two-level", result)
    assert 0 < worst.measured < gain.measured < best.measured
