"""Relays, fixed positions beside tracks, shifted tracks, and the choice of who does what."""

import pytest

from roamcast.errors import Refused
from roamcast_tools.scenario import build, load
from roamcast_tools.scenario.plan import Publish, Subscribe
from roamcast_tools.study.sweep.grid import lay_out
from roamcast_tools.traces.gps import project, unproject
from scenarios import RADIO, actions, line, pairs, plan_of

PATTERNS = """[workload]
model = "patterns"
rate = 1
subscribers = 0.5
patterns = 1
per_subscriber = 1
per_event = 1
"""
FILES = {
    "anna.csv": "time,lat,lon\n2026-05-04T10:00:00Z,60,10\n2026-05-04T10:01:40Z,60.001,10\n",
    "ben.csv": "time,lat,lon\n2026-05-04T11:00:00Z,60,10.001\n2026-05-04T11:01:40Z,60,10.002\n",
    "degrees.csv": "lat,lon\n59.999,10\n60,9.999\n",
    "metres.csv": "node,x,y\n9,5,-5\n",
    "plain.csv": "node,time,x,y\n9,0,0,0\n9,100,100,0\n10,0,0,0\n10,100,0,100\n",
}


@pytest.fixture
def traced(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)

    def plan(files, *overrides):
        listed = [f"{name}.csv" for name in files.split()]
        topology = f'[topology]\nmodel = "trace"\nfile = {listed}\n'
        return plan_of(tmp_path, topology + RADIO, *overrides)

    return plan


def where(plan, at=0):
    return {n: (round(x), round(y)) for n, (x, y) in plan.topology.positions(at).items()}


@pytest.mark.parametrize("name", ["demo", "rovers", "fleet"])
def test_adding_relays_changes_nothing_else(name):
    before, after = build(load(name)), build(load(name, ["relays.at=[{x=1,y=2},{x=3,y=4}]"]))
    last = before.nodes[-1].id
    assert (after.actions, after.nodes[:-2]) == (before.actions, before.nodes)
    assert where(after, 40_000) == where(before, 40_000) | {last + 1: (1, 2), last + 2: (3, 4)}


def test_a_relay_links_and_count_takes_the_first(tmp_path):
    text = (
        "command = ['app']\nrelays.at = [{x = 75, y = 0}, {x = 9, y = 9}]\n" + line(2, 150) + RADIO
    )
    plan = plan_of(tmp_path, text, "relays.count=1", "relays.profile=board")
    assert pairs(plan) == {(0, 2), (1, 2)}
    assert [(node.profile, node.command) for node in plan.nodes[1:]] == [
        ("host", ("app",)),
        ("board", ()),
    ]
    assert pairs(plan_of(tmp_path, text, "relays.count=0")) == set()


def test_fixed_positions_join_tracks_in_degrees_or_metres_and_move_no_origin(traced):
    assert where(traced("degrees anna metres"), 100_000) == {
        0: (0, 111),
        1: (0, -111),
        2: (-56, 0),
        9: (5, -5),
    }
    relayed = traced("anna", "relays.file=degrees.csv", "relays.at=[{lat = 60.001, lon = 10}]")
    assert where(relayed) == {0: (0, 0), 1: (0, -111), 2: (-56, 0), 3: (0, 111)}


def test_a_shift_brings_logs_together_and_leaves_the_others_as_they_were(traced):
    with pytest.raises(Refused, match="never overlap"):
        traced("anna ben")
    assert where(traced("anna ben", "topology.shift.1=-3550"), 100_000) == {0: (0, 111), 1: (84, 0)}
    assert where(traced("plain", "topology.shift={10 = 30}"), 50_000) == {9: (50, 0), 10: (0, 20)}


def test_patterns_can_name_who_publishes_and_subscribes(tmp_path):
    text = line(6) + RADIO + PATTERNS + "[groups.base]\nids = [4]"
    plan = plan_of(tmp_path, text, "workload.subscribers=base", "workload.publishers=[1, 2]")
    assert [each.node for each in actions(plan, Subscribe)] == [4]
    assert {each.node for each in actions(plan, Publish)} == {1, 2}
    with pytest.raises(Refused, match=r"workload\.publishers: there is no node 8"):
        plan_of(tmp_path, text, "workload.publishers=[8]")


def test_a_sweep_ships_the_relays_file(traced, tmp_path):
    traced("anna")
    grid = lay_out(
        str(tmp_path / "test.toml"), ["relays.count=0,2"], 1, ["relays.file=degrees.csv"]
    )
    (tmp_path / "degrees.csv").unlink()
    none, two = (tasks[0].run(grid.files)["frames"] for tasks in grid.tasks.values())
    assert two > none


@pytest.mark.parametrize(
    ("files", "override", "cause"),
    [
        (
            "plain degrees",
            "seed=1",
            "degrees.csv: this is in degrees, and the other nodes are in m",
        ),
        ("plain metres", "seed=1", "metres.csv: another file has a node 9 too"),
        ("plain anna", "seed=1", "give this file alone"),
        ("plain", "topology.shift.3=1", "no track of node 3 to shift; the ids run from 9 to 10"),
        ("plain", "topology.shift.anna=1", "is no node's id"),
        ("plain", "relays.at=[{lat = 1, lon = 1}]", r"relays\.at\.0: this is in degrees"),
        ("plain", "relays.at=[{x = 1, lon = 1}]", "needs either x and y"),
        ("plain", "relays.file=plain.csv", "no list of fixed positions"),
        ("plain", "relays.count=1", "at most the number of places, which is 0"),
        ("plain", "relays.links=['lora']", "no link is named 'lora'"),
    ],
)
def test_a_mistake_is_named(traced, files, override, cause):
    with pytest.raises(Refused, match=cause):
        traced(files, override)


def test_relays_need_positions_and_a_radio(tmp_path):
    with pytest.raises(Refused, match="need a topology with positions"):
        build(load("regular", ["relays.at=[{x=0,y=0}]"]))
    with pytest.raises(Refused, match=r"need a \[radio\]"):
        plan_of(tmp_path, line(2), "relays.at=[{x=0,y=0}]")


@pytest.mark.parametrize("origin", [(0, 0), (45.5, 9.2), (-78, 179.9)])
def test_metres_go_back_to_the_degrees_that_they_came_from(origin):
    point = 30_000, -20_000
    assert project(unproject(point, origin), origin) == pytest.approx(point, abs=1e-4)
