import csv
import json
import signal
import subprocess
import sys
from contextlib import nullcontext
from unittest.mock import Mock

import pytest

from own_stacks import NEARBY, forgotten
from roamcast.errors import Refused
from roamcast_tools.cli import main
from roamcast_tools.scenario import build, load
from roamcast_tools.sim import simulate
from roamcast_tools.study.sweep import plots, running
from roamcast_tools.study.sweep.grid import lay_out

COUNTS = ("delivered", "frames")
SCENARIO = """
seed = 7
warmup = 3
duration = 4
drain = 1
stack.name = "flood"
topology = {model = "positions", file = "../traces/the field.csv"}
radio.range = 120
[workload]
model = "patterns"
rate = 5
subscribers = 1.0
patterns = 1
per_subscriber = 1
per_event = 1
"""


@pytest.fixture
def trace(tmp_path):
    path = tmp_path / "traces" / "the field.csv"
    path.parent.mkdir()
    path.write_text("node,x,y\n0,0,0\n1,100,0\n2,200,0\n")
    return path


@pytest.fixture
def scenario(tmp_path, trace):
    path = tmp_path / "scenarios" / "line.toml"
    path.parent.mkdir()
    path.write_text(SCENARIO)
    return path


def ids(scenario, *fixed):
    grid = lay_out(scenario, ["radio.loss=0,0.5"], 2, fixed)
    return {task.id for tasks in grid.tasks.values() for task in tasks}


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_every_combination_is_a_point_and_lists_stay_whole():
    grid = lay_out("demo", ["topology.speed=[1,2], [5, 10]", "stack.name=flood,adaptive"], 2)
    assert list(grid.tasks)[1:3] == [("[1,2]", "adaptive"), ("[5, 10]", "flood")]
    assert [task.overrides[-1] for task in grid.tasks["[1,2]", "flood"]] == ["seed=1", "seed=2"]


@pytest.mark.parametrize(
    ("vary", "seeds", "message"),
    [
        (["radio.loss=0,1.5"], 1, r"at radio\.loss=1\.5: "),
        (["radio.los=0"], 1, "loss"),
        (["topology.file=missing.csv"], 1, r"cannot read .*missing\.csv"),
        (["radio.loss"], 1, "takes KEY=A,B,C"),
        (["radio.loss=0,,1"], 1, "takes KEY=A,B,C"),
        (["radio.loss=0,0"], 1, "listed twice"),
        (["radio.loss=0", "Radio.loss=1"], 1, "already set or varied"),
        (["seed=1,2"], 1, "use --seeds"),
        ([], 0, "at least 1"),
        (["radio.loss=0,1"], 10**9, "the limit is 100,000"),
    ],
)
def test_a_bad_grid_is_refused_before_anything_runs(scenario, vary, seeds, message):
    with pytest.raises(Refused, match=message):
        lay_out(scenario, vary, seeds)


def test_a_changed_scenario_trace_or_setting_shares_no_result(scenario, trace):
    seen = ids(scenario)
    assert ids(scenario) == seen
    seen |= ids(scenario, "duration=5")
    scenario.write_text(SCENARIO.replace("120", "130"))
    seen |= ids(scenario)
    trace.write_text(trace.read_text().replace("200", "201"))
    assert len(seen | ids(scenario)) == 16


def test_a_task_needs_none_of_the_users_files(scenario, trace):
    expected = simulate(build(load(scenario, ["radio.loss=0.3", "seed=8"])))
    grid = lay_out(scenario, ["radio.loss=0.3"], 2)
    scenario.unlink()
    trace.unlink()
    assert grid.tasks["0.3",][1].run(grid.files) == expected


@pytest.mark.slow
def test_a_sweep_interrupted_on_a_cluster_resumes_where_it_was(scenario, capsys, monkeypatch):
    out, own = scenario.parent / "out", "stack.name=nearby.py"
    scenario.with_name("nearby.py").write_text(NEARBY)
    words = [
        *("sweep", str(scenario), "--set", own, "--vary", "radio.loss=0,0.4"),
        *("--seeds", "8", "--out", str(out)),
    ]
    command = [sys.executable, "-m", "roamcast_tools.cli", *words]
    with subprocess.Popen(
        [*command, "--master", "local-cluster[1,1,1024]"], stderr=subprocess.PIPE, text=True
    ) as first:
        assert first.stderr.readline() == "16 runs, of which 0 were already done\n"
        assert first.stderr.readline().startswith("1 of 16: ")
        assert first.stderr.readline().startswith("2 of 16: ")
        first.send_signal(signal.SIGINT)
        assert "Traceback" not in first.stderr.read()
    cut, *whole = sorted((out / "results").iterdir(), key=lambda file: -file.stat().st_mtime_ns)
    cut.write_text('{"v": 1, "scen')

    # The rest run in this process. The researcher's walk has Spark finish a sweep.
    ran = []

    def run_here(_, tasks, files):
        ran.extend(tasks)
        yield from ((task, task.run(files)) for task in tasks)

    monkeypatch.setattr(running, "session", lambda *_: nullcontext(Mock()))
    monkeypatch.setattr(running, "_run", run_here)
    monkeypatch.setattr(plots, "write", Mock())
    with forgotten():
        assert main([*words, "--json"]) == 0
        printed = capsys.readouterr()
        assert f"of which {len(whole)} were already done" in printed.err
        assert len(ran) == 16 - len(whole)
        runs = rows(out / "runs.csv")
        assert len(runs) == 16
        for run in runs:
            overrides = [own, f"radio.loss={run['radio.loss']}", f"seed={run['seed']}"]
            alone = simulate(build(load(scenario, overrides)))
            assert [int(run[key]) for key in COUNTS] == [alone[key] for key in COUNTS]
    clear, lossy = (row["delivery"] for row in json.loads(printed.out))
    assert clear > 0.9 > lossy
    assert float(rows(out / "table.csv")[1]["delivery"]) == pytest.approx(lossy)
