"""`roamcast plan`, on sites whose answers are worked out by hand."""

import csv
import json
import math
from pathlib import Path
from xml.etree import ElementTree

import pytest

from roamcast_tools.cli import main
from roamcast_tools.scenario import build, load
from roamcast_tools.sim import simulate
from roamcast_tools.study.site import groups

# At a range of 100, the walker is with the base for 10 s, east for 60 s and north for 30 s. One
# relay can serve only one of the two, and only from within 5 m of halfway.
WALKER = "time,x,y\n0,50,0\n10,50,0\n10.001,190,0\n70,190,0\n70.001,0,190\n100,0,190\n"
SCENARIO = """
duration = 100
topology = { model = "trace", file = ["walker.csv", "base.csv"] }
radio.range = 100
[workload]
model = "custom"
subscribe = [{ nodes = [1], filter = "TRUE" }]
publish = [{ nodes = [0], every = 0.5, fields = { n = 1 } }]
"""


@pytest.fixture
def plan(tmp_path, monkeypatch, capsys):
    """Writes the files that are given by name, and gives the JSON, or the refusal."""
    monkeypatch.chdir(tmp_path)
    Path("walker.csv").write_text(WALKER)
    Path("base.csv").write_text("x,y\n0,0\n")
    Path("site.toml").write_text(SCENARIO)

    def run(words, **files):
        for name, text in files.items():
            Path(name.replace("_", ".")).write_text(text)
        status = main(["plan", *words.split(), "--json"])
        printed = capsys.readouterr()
        assert status == (0 if printed.out else 2)
        return json.loads(printed.out) if printed.out else printed.err

    return run


def places(*points):
    return "x,y\n" + "".join(f"{x},{y}\n" for x, y in points)


def near(value, by=0.001):
    return pytest.approx(value, abs=by)


@pytest.mark.slow
def test_the_best_place_is_found_and_the_simulator_confirms_its_gain(plan):
    found = plan("walker.csv base.csv --range 100 --relays 1 --out plan")
    [relay] = found["relays"]
    assert math.dist((relay["x"], relay["y"]), (95, 0)) < 1
    assert (found["connected"], relay["connected"]) == (near(0.1), near(0.7))

    def run(*overrides):
        return simulate(build(load("site.toml", ["stack.name=flood", *overrides])))

    without, planned = run(), run("relays.file=plan/relays.csv")
    elsewhere = run("relays.at=[{x = 0, y = 95}]")
    assert without["wanted"] == planned["wanted"] == 200
    assert planned["delivery"] - without["delivery"] == near(relay["gain"], 0.03)
    assert elsewhere["delivery"] - without["delivery"] == near(0.3, 0.03)

    words = set(ElementTree.parse("plan/map.svg").getroot().itertext())
    assert {"Relay 1: +60.0", "A path for 10.0% of pairs and time, and 70.0% with 1 relay"} <= words


def test_outages_are_solved_from_the_motion_and_told_on_the_files_clock(plan):
    track = "node,time,x,y\n1,500,0,0\n2,500,50,0\n7,500,0,0\n7,600,400,0\n"
    found = plan("t.csv --range 100", t_csv=track)
    assert (found["connected"], found["whole"]) == (near((1 + 2 * 0.375) / 3), near(0.375))
    assert [node["cut_off"] for node in found["nodes"]] == [0, 0, near(0.625)]
    assert found["nodes"][2]["outages"] == [
        near({"start": 537.5, "end": 600, "x": 275, "y": 0}, 0.01)
    ]
    assert found["exact"] and found["relays"] == []


def test_a_site_with_too_many_changes_is_sampled_and_says_so(plan, monkeypatch):
    words = "demo --set topology.speed=10 --range 120"
    exact = plan(words)
    monkeypatch.setattr(groups, "_WORK", 1)
    monkeypatch.setattr(groups, "_AT_ONCE", 500)
    monkeypatch.setattr(groups, "_FEWEST_MOMENTS", 50)
    sampled = plan(words)
    assert (exact["exact"], sampled["exact"]) == (True, False)
    assert sampled["connected"] == near(exact["connected"], 0.02) and exact["connected"] < 0.9


@pytest.mark.parametrize(
    ("points", "shares"),
    [
        ([(0, 0), (200, 0)], [1]),  # only just
        ([(0, 0), (290, 0)], [0, 1]),  # the first relay alone gains nothing
        ([(0, 99), (-85.7, -49.5), (85.7, -49.5)], [1]),  # midway between no two
        ([(0, 0), (10, 0), (190, 0), (200, 0), (-190, 0)], [0.6, 1]),  # the larger gain first
        ([(0, 0), (50, 0)], [1, 1]),  # spares
    ],
)
def test_relays_bridge_gaps_between_fixed_nodes(plan, points, shares):
    found = plan(f"p.csv --range 100 --relays {len(shares)}", p_csv=places(*points))
    assert [relay["connected"] for relay in found["relays"]] == shares


@pytest.mark.slow
def test_relays_that_must_hear_each_other_are_moved_together(plan):
    """Two can reach all four only from near (-48, 0) and (48, 0), which no gap's chain crosses."""
    corners = places(*((x, y) for x in (-110, 110) for y in (-75, 75)), (900, 0))
    found = plan("p.csv --range 100 --relays 2", p_csv=corners)
    assert found["relays"][-1]["connected"] == 0.6


def test_gps_tracks_get_relays_in_degrees_and_keep_their_names(plan):
    track = "node,time,lat,lon\n=anna,10:00:00,60,10\n=anna,10:01:00,60,10.00001\n"
    found = plan("t.csv h.csv --range 100 --relays 1", t_csv=track, h_csv="lat,lon\n60,10.003\n")
    [relay] = found["relays"]
    assert (relay["x"], relay["lat"], relay["lon"]) == (
        near(84, 1),
        near(60, 1e-5),
        near(10.0015, 1e-5),
    )
    assert [node["name"] for node in found["nodes"]] == ["=anna", None]


def test_a_scenarios_own_relays_serve_and_are_not_counted(plan):
    found = plan("site.toml --set relays.at=[{x=95,y=0}] --relays 1")
    assert (len(found["nodes"]), found["connected"]) == (2, near(0.7))
    assert found["relays"][0]["connected"] == near(1)


LINE = 'duration = 10\ntopology = { model = "line", nodes = 3, spacing = 90 }\nradio.range = 100\n'


@pytest.mark.parametrize(
    ("more", "share"),
    [
        ("groups.sensors = { ids = [1], sleep = 60 }", 1 / 3),  # a leaf passes nothing on
        ('script = [{ at = 5, do = "crash", nodes = [1] }]', 15 / 20),
        ('script = [{ at = 5, do = "partition", nodes = [0] }]', 20 / 30),
    ],
)
def test_leaves_crashes_and_partitions_count(plan, more, share):
    assert plan("l.toml", l_toml=LINE + more)["connected"] == near(share)


@pytest.mark.slow
def test_a_list_of_contacts_has_outages_but_no_places(plan):
    contacts = "0 CONN 1 2 up\n4 CONN 1 2 down\n8 CONN 1 2 up\n10 CONN 1 2 down\n"
    assert plan("c.txt --out plan", c_txt=contacts)["connected"] == near(0.6)
    outage = next(csv.DictReader(Path("plan/outages.csv").read_text().splitlines()))
    assert (outage["node"], outage["start"], outage["end"], outage["x"]) == ("1", "4.0", "8.0", "")
    assert "relays need positions" in plan("c.txt --relays 1")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("walker.csv base.csv", "give --range M"),
        ("walker.csv --range 100", "only one node"),
        ("walker.csv base.csv --range 100 --relays 21", "from 0 to 20"),
        ("walker.csv site.toml", "give a scenario alone"),
        ("walker.csv base.csv --range 100 --set seed=2", "--set changes a scenario"),
        ("site.toml --align", "its own zone and align"),
        ("absent.gpx --range 100", "cannot read absent.gpx"),
        ("regular --relays 1", "relays need positions"),
        ("site.toml --out .", "relays.csv would be replaced"),
    ],
)
def test_bad_input_is_refused(plan, words, cause):
    assert cause in plan(words, relays_csv="mine")
    assert Path("relays.csv").read_text() == "mine"
