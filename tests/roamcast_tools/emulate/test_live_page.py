from dataclasses import replace

import pytest

from plans import Fixed, plan_of
from roamcast_host import roster
from roamcast_tools.emulate import live_page
from roamcast_tools.emulate.options import Options
from roamcast_tools.scenario import build, load


@pytest.mark.parametrize(
    ("group", "name"),
    [("pré\xa0nord", "pré\xa0nord 1"), ("👩\u200d🌾", "👩\u200d🌾 1"), ("a\x1b[2J", None)],
)
def test_a_node_has_its_groups_name_if_a_roster_allows_that(tmp_path, group, name):
    plan = plan_of(Fixed(radio=[(1, 2)]), [])
    plan = replace(plan, nodes=(replace(plan.nodes[0], group=group),))
    live_page.write_roster(plan, tmp_path, Options())
    assert roster.find(None, tmp_path / "nodes/1")[1].name == name


def test_the_first_powered_node_has_the_roster_which_marks_and_places_a_leaf(tmp_path):
    plan = build(load("grid", ["groups.sensors={ids=[0], sleep=60}"]))
    live_page.write_roster(plan, tmp_path, Options())
    entries = roster.find(None, tmp_path / "nodes/1")
    assert entries[0] == roster.Entry("sensors 0", lat=45, lon=-30, leaf=True)
    assert entries[1] == roster.Entry("node 1", state=str(tmp_path / "nodes/1"))
