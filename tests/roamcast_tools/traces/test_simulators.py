"""Movement as SUMO, the ONE and ns-2 write it, and vehicles that come and go in a run."""

import json

import pytest

from roamcast.errors import Refused
from roamcast_tools.cli import main
from roamcast_tools.scenario.plan import Crash, Publish, Reboot, Subscribe
from roamcast_tools.traces import describe, read_trace
from scenarios import RADIO, actions, pairs, plan_of

# A bus throughout, and a van from 10 to 20 s and again from 30 to 35 s.
STEPS = {
    time: [("bus.0", time)] + [("van", time + 50)] * (10 <= time <= 20 or 30 <= time <= 35)
    for time in range(0, 45, 5)
}
XML = "<fcd-export>\n{}</fcd-export>".format(
    "".join(
        f'<timestep time="{time}.00">'
        + "".join(f'<vehicle id="{id}" x="{x}" y="1.60" speed="1.00"/>' for id, x in listed)
        + "</timestep>\n"
        for time, listed in STEPS.items()
    )
)
CSV = "timestep_time;vehicle_id;vehicle_speed;vehicle_x;vehicle_y\n" + "".join(
    f"{time}.00;{id};1.00;{x};1.60\n" for time, listed in STEPS.items() for id, x in listed
)
SCENARIO = f"""warmup = 0
drain = 0
[topology]
model = "trace"
file = "trace"
{RADIO}
[workload]
model = "custom"
[[workload.subscribe]]
nodes = "all"
filter = "TRUE"
[[workload.publish]]
nodes = "all"
every = 1
fields = {{ a = 1 }}
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "trace").write_text(text)
        return read_trace(tmp_path / "trace")

    return read


@pytest.mark.parametrize("text", [XML, CSV])
def test_a_vehicle_exists_only_while_it_is_listed(read, text):
    trace = read(text)
    assert (trace.format, trace.end, trace.facts) == ("sumo-fcd", 40, {"names": ["bus.0", "van"]})
    assert describe.places(trace, "", 12) == {"0": [12, 1.6], "1": [62, 1.6]}
    there = [time for time in range(45) if "1" in describe.places(trace, "", time)]
    assert there == [*range(10, 21), *range(30, 36)]
    facts = describe.facts(trace, "", 100, None)
    assert (facts["links_at_start"], facts["link_changes"]) == (0, 4)


def test_an_empty_step_is_an_absence_and_a_person_is_no_vehicle(read):
    header = "timestep_time;vehicle_id;vehicle_x;vehicle_y;person_id;person_x;person_y\n"
    trace = read(header + "0;7;0;0;;;\n0;;;;7;5;5\n1;;;;;;\n00:00:02.00;7;9;0;;;\n")
    assert trace.facts == {"names": ["7", "person:7"]}
    assert [list(describe.places(trace, "", time)) for time in (0, 1, 2)] == [["0", "1"], [], ["0"]]


def test_places_in_degrees_become_metres(read):
    text = CSV.partition("\n")[0] + "\n0;3;11.1;9.0;45.0\n10;3;11.1;9.0;45.001\n"
    assert read(text).tracks[3].at(10) == pytest.approx((0, 111.132), abs=0.002)


def test_a_run_stops_a_vehicle_while_it_is_away(read, tmp_path):
    read(XML)
    plan = plan_of(tmp_path, SCENARIO, duration=40)
    assert actions(plan, Crash) == [Crash(0, 1), Crash(20_001, 1), Crash(35_001, 1)]
    assert actions(plan, Reboot) == [Reboot(10_000, 1, False), Reboot(30_000, 1, True)]
    assert [each.at for each in actions(plan, Subscribe) if each.node == 1] == [10_000, 30_000]
    sent = [each.at for each in actions(plan, Publish) if each.node == 1]
    assert len(sent) == 15 and all(10_000 <= at <= 20_000 or 30_000 <= at <= 35_000 for at in sent)
    assert [pairs(plan, at) for at in (9999, 10_000, 25_000)] == [set(), {(0, 1)}, set()]
    assert list(plan.topology.positions(25_000)) == [0]


def test_a_scripted_crash_outlasts_an_absence(read, tmp_path):
    read(XML)
    steps = ((5, "subscribe", 'filter = "a = 2"'), (15, "crash", ""), (32, "reboot", ""))
    script = "".join(
        f'[[script]]\nat = {t}\ndo = "{do}"\nnodes = [1]\n{more}\n' for t, do, more in steps
    )
    plan = plan_of(tmp_path, SCENARIO + script, duration=40)
    assert [each.at for each in actions(plan, Crash)] == [0, 15_000, 35_001]
    assert [each.at for each in actions(plan, Reboot)] == [10_000, 32_000]
    assert [each.at for each in actions(plan, Subscribe) if "2" in each.filter] == [10_000, 32_000]


def test_nothing_is_wanted_by_a_vehicle_that_is_away(read, tmp_path):
    read(XML)
    (tmp_path / "run.toml").write_text("duration = 8\n" + SCENARIO)
    wanted = []
    for start in (0, 10):
        words = ["--out", str(tmp_path / f"out{start}"), "--set", f"topology.start={start}"]
        assert main(["sim", str(tmp_path / "run.toml"), *words]) == 0
        wanted.append(json.loads((tmp_path / f"out{start}/result.json").read_text())["wanted"])
    assert wanted == [0, 16]


def test_the_ones_movement_is_told_from_bonnmotions(read):
    trace = read("0 10 0 99 0 99 0 0\n0 p1 0 0\n0 c2 9 9\n10 p1 50 0\n")
    assert (trace.format, trace.facts) == ("one-movement", {"names": ["p1", "c2"]})
    assert describe.places(trace, "", 4) == {"0": [20, 0], "1": [9, 9]}
    assert read("0 10 0 99 0 99\n0 8 0 0\n").nodes == [8]
    assert read("#3D\n0 0 0 0 10 5 5 0\n0 1 1 1\n").format == "bonnmotion"
    with pytest.raises(Refused, match="line 3: expected `TIME ID X Y`"):
        read("0 10 0 99 0 99\n0 8 0 0\n5 8 1\n")


def test_an_ns2_line_may_end_in_a_comment(read):
    text = "$node_(2) set X_ 0 # west\n$node_(2) set Y_ 0 ;# no god_ here\n"
    track = read(text + '$ns_ at 1 "$node_(2) setdest 8 0 2"\t# "walk"; slowly\n').tracks[2]
    assert track.at(3) == (4, 0)


def test_a_scenario_gives_its_logs_zone(read, tmp_path):
    (tmp_path / "local.csv").write_text(
        "time,lat,lon\n2024-03-09 9:00,45,9\n2024-03-09 9:01,45,9\n"
    )
    read("time,lat,lon\n2024-03-09 8:00Z,45.01,9\n2024-03-09 8:01Z,45,9\n")
    both = "topology.file=['trace', 'local.csv']"
    with pytest.raises(Refused, match=r"local\.csv, line 2: this time has no time zone"):
        plan_of(tmp_path, SCENARIO, both)
    for way_out in ("topology.zone=+01:00", "topology.align=true"):
        plan = plan_of(tmp_path, SCENARIO, both, way_out)
        assert (pairs(plan, 0), pairs(plan, 59_000)) == (set(), {(0, 1)})
