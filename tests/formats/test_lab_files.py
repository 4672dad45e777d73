"""Scenarios, runs, reports, replays, sweeps and trial records, as far as they need no Spark.

tests/roamcast_tools/test_released_logs.py has Spark read the logs and the ground truth.
"""

import json

import pytest

from own_stacks import forgotten
from roamcast_tools.cli import main
from roamcast_tools.observe import trial_record
from roamcast_tools.scenario import Publish, build, load
from roamcast_tools.sim import Simulation, simulate
from samples import every_release, lacking, unpack


def fields_by_type(run):
    logs = (run / "truth.jsonl", *run.glob("nodes/*/log/*.jsonl"))
    records = [json.loads(line) for log in logs for line in log.read_text().splitlines()]
    common = {}
    for each in records:  # fields that come and go, such as a drop's event, are left out
        known = common.setdefault(each["type"], each)
        common[each["type"]] = {name: known[name] for name in known if name in each}
    return common


@every_release
def test_a_scenario_runs_and_writes_the_fields_that_it_did(release, tmp_path):
    simulate(build(load(release / "written/scenario.toml")), tmp_path / "new")
    old, new = unpack(release / "lab/run.tar.xz", tmp_path / "old"), tmp_path / "new"
    results = [json.loads((run / "result.json").read_text()) for run in (old, new)]
    for result in results:
        assert [result[key] for key in ("events", "wanted", "delivered")] == [6, 12, 9]
        result["by_kind"] = result["by_kind"]["event"]  # the others are named for what they mix
    assert lacking(*results) == []
    assert lacking(fields_by_type(old), fields_by_type(new)) == []


@every_release
def test_a_router_in_a_file_runs(release):
    with forgotten():
        run = Simulation(
            build(
                load(
                    release / "written/scenario.toml", [f"stack.name={release}/written/greeter.py"]
                )
            )
        )
        heard = []
        run.on_delivery.append(lambda station, event: heard.append((station.node.id, event.attrs)))
        run.run_until(4000)
        run.perform(Publish(run.now, 0, {"kind": "temp", "value": 99}))
        run.run_until(4900)
        assert heard == [(1, {"kind": "temp", "value": 99})]  # node 3 is a hop too far
        assert run.stations[2].node.status()["drops"]["too_far"] == 1
        assert run.finish()["stack"] == "greeter.py"


@every_release
def test_a_replay_runs(release):
    result = simulate(build(load(release / "lab/replay/replay.toml")))
    assert [result[key] for key in ("events", "wanted", "delivered")] == [6, 12, 9]


@pytest.mark.slow  # it imports Spark's library
@every_release
def test_a_report_becomes_a_replay(release, tmp_path, capsys):
    report = unpack(release / "lab/report.tar.xz", tmp_path / "report")
    assert main(["replay", str(report), "--out", str(tmp_path / "replay"), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["scenario"], printed["notes"]) == (str(tmp_path / "replay/replay.toml"), [])
    found = printed["delivery"]
    assert len(found["runs"]) == 5 and found["low"] < found["original"] == 0.75 < found["high"]
    assert simulate(build(load(printed["scenario"])))["events"] == 6


@every_release
def test_a_trial_record_gives_its_plan(release, tmp_path):
    trial = trial_record.read(unpack(release / "linux/trial.tar.xz", tmp_path) / "trial.json")
    assert (trial["name"], trial["phases"], trial["duration"]) == ("sample", ["adaptive"], 3)
    assert (list(trial["nodes"]), trial["subscribers"]) == (["1", "2"], [1])
    assert [mark["text"] for mark in trial["marks"]] == ["gate opened"]


@pytest.mark.slow  # it imports Spark's library
@every_release
def test_a_report_explains_a_loss(release, tmp_path, capsys):
    from roamcast_tools.analysis.finished import Finished
    from roamcast_tools.cli import main

    report = Finished(unpack(release / "lab/report.tar.xz", tmp_path))
    missed = report.rows("pairs", delivered=False)
    assert (report.summary["delivered"], [pair["node"] for pair in missed]) == (9, [3, 3, 3])
    assert main(["explain", str(tmp_path), missed[0]["event"], "--json"]) == 0
    assert f'"{missed[0]["cause"]}"' in capsys.readouterr().out


@pytest.mark.slow  # it imports matplotlib
@every_release
def test_a_sweeps_sheets_start_with_the_columns_that_they_had(release, tmp_path, monkeypatch):
    from roamcast_tools.study.sweep import output

    monkeypatch.setattr(output.plots, "write", lambda *_: None)  # which takes seconds
    result = simulate(build(load(release / "written/scenario.toml")))
    output.write(tmp_path, ["stack.name"], {("adaptive",): [result]})
    for sheet in ("runs.csv", "table.csv"):
        old, new = (
            folder.joinpath(sheet).read_text().splitlines()[0]
            for folder in (release / "lab/sweep", tmp_path)
        )
        assert new.startswith(old)
