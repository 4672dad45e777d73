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


@pytest.mark.slow
def test_discovery_raises_reliability_and_so_does_each_tree():
    result = multipath.Overlays(TwoLevel(domains=10, size=20, peers=80), asked=5).run(1)
    for form in multipath.FORMS:
        reliability = result[form]["reliability"]
        assert reliability == sorted(set(reliability))
        assert form == "none" or reliability[0] > result["none"]["reliability"][0]
    claims = {each.claim: each for each in multipath._underlay_claims("two-level", result)}
    gain = claims["two-level, landmark: gain over a random overlay, k = 1"]
    assert gain.holds == (gain.measured >= 1) and gain.measured > 0
