"""A user's own router and trace, named in a scenario or by an override."""

import pytest

from own_stacks import NEARBY, forgotten
from roamcast.errors import Refused
from roamcast_tools.scenario import build, load
from roamcast_tools.sim import simulate
from roamcast_tools.study.sweep.grid import lay_out

SCENARIO = """
warmup = 4
duration = 1
drain = 1
topology = {model = "line", nodes = 5}
[workload]
model = "custom"
subscribe = [{filter = "n >= 0"}]
publish = [{nodes = [0], rate = 3, fields = {n = 1}}]
[stack]
name = "Nearby.py"
hops = 3
"""


@pytest.fixture
def scenario(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study").mkdir()
    (tmp_path / "study/Nearby.py").write_text(NEARBY)
    (tmp_path / "study/line.toml").write_text(SCENARIO)
    with forgotten():
        yield "study/line.toml"


def run(scenario, *overrides):
    result = simulate(build(load(scenario, overrides)))
    return result["stack"], result["delivery"]


def test_the_router_beside_a_scenario_decides_how_far_events_go(scenario):
    assert run(scenario) == ("Nearby.py", 0.75)
    assert run(scenario, "stack.hops=1") == ("Nearby.py", 0.25)
    assert run(scenario, "stack.name=flood") == ("flood", 1)


def test_an_override_finds_a_file_beside_the_scenario_or_else_here(scenario, tmp_path):
    (tmp_path / "Nearby.py").write_text("the one beside the scenario wins")
    assert run(scenario, "stack.name=Nearby.py") == ("Nearby.py", 0.75)
    (tmp_path / "here.py").write_text(NEARBY)
    assert run(scenario, "stack.name=here.py") == ("here.py", 0.75)
    (tmp_path / "mine.csv").write_text("node,x,y\n7,0,0\n9,5,5\n")
    plan = build(load("walk", ["topology.model=trace", "topology.file=mine.csv"]))
    assert [node.id for node in plan.nodes] == [7, 9]


def test_a_missing_file_is_refused_with_its_line(scenario, tmp_path):
    (tmp_path / "study/Nearby.py").unlink()
    with pytest.raises(Refused, match=r"line 11: stack\.name: .*study/Nearby\.py: No such file"):
        load(scenario)


def test_an_exception_in_the_router_is_blamed_on_its_line(scenario):
    failing = "workload.publish.0.fields.n=0"
    with pytest.raises(Refused, match=r"study/Nearby\.py, line 8: ZeroDivisionError"):
        run(scenario, failing)
    grid = lay_out(scenario, [failing], 1)
    with pytest.raises(Refused, match=r"n=0 seed=1: Nearby\.py, line 8: ZeroDivisionError"):
        grid.tasks["0",][0].run(grid.files)


def test_a_sweep_ships_the_router_and_an_edit_repeats_only_its_runs(scenario, tmp_path):
    before = lay_out(scenario, ["stack.name=flood,Nearby.py"], 1)
    (tmp_path / "study/Nearby.py").write_text(NEARBY.replace(" < ", " <= "))
    after = lay_out(scenario, ["stack.name=flood,Nearby.py"], 1)
    (tmp_path / "study/Nearby.py").unlink()
    assert before.tasks["flood",] == after.tasks["flood",]
    [old], [new] = before.tasks["Nearby.py",], after.tasks["Nearby.py",]
    assert old.id != new.id
    assert (old.run(before.files)["delivery"], new.run(after.files)["delivery"]) == (0.75, 1)
