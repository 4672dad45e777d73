import pytest

from roamcast.errors import Refused
from roamcast_tools.scenario import build, load
from roamcast_tools.scenario.plan import Edge, Publish
from roamcast_tools.study.sweep.grid import lay_out

SCENARIO = """
duration = 30
topology = {model = "measured", file = "links.csv", ids = [9]}
workload = {model = "recorded", file = "events.jsonl"}
radio = {}
script = [{at = 0, do = "subscribe", nodes = [2], filter = "TRUE"}]
"""
LINKS = (
    "start,stop,sender,receiver,delivery,signal\n0,25,1,2,1,-60\n5,30,2,1,0.6,\n20,30,2,1,0.4,\n"
)
EVENT = '{"v": 1, "at": 8.5, "node": 1, "keep": 2, "attrs": {"raw": {"$bytes": "AAE="}}}\n'


def saved(folder, links=LINKS, events=EVENT):
    for name, text in {"s.toml": SCENARIO, "links.csv": links, "events.jsonl": events}.items():
        (folder / name).write_bytes(text.encode())
    return folder / "s.toml"


@pytest.mark.parametrize("as_saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_links_and_events_are_as_measured(tmp_path, as_saved):
    plan = build(load(saved(tmp_path, as_saved(LINKS), as_saved(EVENT))))
    assert [node.id for node in plan.nodes] == [1, 2, 9]
    assert plan.actions[-1] == Publish(8500, 1, {"raw": b"\0\1"}, 2000)
    assert plan.topology.hearers(1, "radio", 24_999) == [(2, 1, -60)]
    heard = [plan.topology.hearers(2, "radio", t) for t in (4999, 5000, 20_000)]
    assert heard == [[], [(1, 0.6, None)], [(1, 0.4, None)]]
    edge = Edge("radio", 1, 2)
    assert list(plan.topology.changes(plan.end)) == [(5000, edge, True), (20_000, edge, False)]


def test_seeds_take_several_files_of_links_in_turn(tmp_path):
    scenario = saved(tmp_path)
    scenario.write_text(SCENARIO.replace('"links.csv"', '["links.csv", "deaf.csv"]'))
    (tmp_path / "deaf.csv").write_text(LINKS.replace("1,2,1,-60", "1,2,0,-60"))
    grid = lay_out(str(scenario), ["stack.name=flood"], 3)
    assert [task.run(grid.files)["delivered"] for task in grid.tasks["flood",]] == [1, 0, 1]


def test_a_sweep_ships_both_files(tmp_path):
    grid = lay_out(str(saved(tmp_path)), ["stack.name=flood"], 1)
    [task] = grid.tasks["flood",]
    assert task.run(grid.files)["wanted"] == 1


@pytest.mark.parametrize(
    ("links", "events", "message"),
    [
        (LINKS + "0,1,1,2,60,\n", EVENT, "links.csv, line 5: delivery must be from 0 to 1"),
        (LINKS + "9,1,1,2,1,\n", EVENT, "line 5: start must be from 0 to stop"),
        (LINKS.replace("signal", "link"), EVENT, "no link is named '-60'"),
        ("a,b\n", EVENT, "there is no header like start,stop"),
        (LINKS, EVENT + "{", "events.jsonl, line 2: not JSON"),
        (LINKS, EVENT.replace('"v": 1', '"v": 2, "new": 1'), "newer format"),
        (LINKS, EVENT.replace('"node": 1', '"node": 4'), "line 1: there is no node 4"),
        (LINKS, EVENT.replace("8.5", '"soon"'), "line 1: at: "),
        (LINKS, '{"at": 1, "node": 1, "attrs": {"a": null}}', "events.jsonl, line 1: "),
    ],
)
def test_a_mistake_is_refused_with_its_line(tmp_path, links, events, message):
    with pytest.raises(Refused, match=message):
        build(load(saved(tmp_path, links, events)))


def test_an_event_keeps_its_flow_and_its_kinds_of_delivery(tmp_path):
    labels = '"flow": "f", "urgent": true, "expires": 0.5, "latest": "x", "keep"'
    plan = build(load(saved(tmp_path, events=EVENT.replace('"keep"', labels))))
    assert plan.actions[-1] == Publish(8500, 1, {"raw": b"\0\1"}, 2000, True, 500, "x", "f")
