"""Short runs of benchmarks/unstated.py: each replaced step still takes effect."""

from dataclasses import replace

import pytest
from benchmarks import unstated

from roamcast_tools.study.reproduce import epidemic, semiprobabilistic
from roamcast_tools.study.reproduce.filter_propagation import Run
from roamcast_tools.study.reproduce.semiprobabilistic import Setting

pytestmark = pytest.mark.slow


def small(case, nodes):
    return replace(case, settings={**case.settings, "topology.nodes": nodes, "warmup": 4})


def test_a_publisher_on_every_link_starts_more_walks():
    walk = small(semiprobabilistic.case(Setting(5, 0.25, 0), 100), 40)
    assert unstated.every_link(walk, 1)["frames"] > 1.5 * unstated.unchanged(walk, 1)["frames"]


def test_ranked_ties_save_frames():
    case = small(semiprobabilistic.case(Setting(7, 0.3, 2), 40), 60)
    assert unstated.ranked(case, 1)["frames"] < unstated.unchanged(case, 1)["frames"]


def test_direct_requests_and_answers_recover_more():
    case = small(epidemic.push(0.2, retries=0, seconds=0.5), 25)
    assert unstated.direct(case, 1)["delivery"] > case.run(1)["delivery"] + 0.02


def test_a_known_tree_floods_with_one_copy_and_one_filter_a_node():
    result = unstated.known_children(Run(1, 10, period=100, length=2000), 1)
    assert result["delivery"] == 1
    assert 20 * (result["propagation"] - result["perfect"]) < 2.5 * 99
