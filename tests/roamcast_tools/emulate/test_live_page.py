from types import SimpleNamespace

import pytest

from roamcast_host import roster
from roamcast_tools.emulate import live_page
from roamcast_tools.emulate.options import Options


@pytest.mark.parametrize(
    ("group", "name"),
    [("pré\xa0nord", "pré\xa0nord 1"), ("👩\u200d🌾", "👩\u200d🌾 1"), ("a\x1b[2J", None)],
)
def test_a_node_has_its_groups_name_if_a_roster_allows_that(tmp_path, group, name):
    state = tmp_path / "nodes/1"
    state.mkdir(parents=True)
    plan = SimpleNamespace(nodes=[SimpleNamespace(id=1, group=group)])
    live_page.write_roster(plan, tmp_path, Options())
    assert roster.find(None, state)[1].name == name
