import json
from types import SimpleNamespace

import pytest

from nodes import wait_for
from roamcast_tools.cli import demo, main
from roamcast_tools.emulate.launch import emulate

pytestmark = pytest.mark.slow

SMALL = [
    *("warmup=2", "duration=3", "drain=1", "topology.nodes=5", "topology.area=[300, 300]"),
    "workload.subscribers=1.0",
]
COUNTS = ("events", "wanted", "delivered", "duplicates", "unwanted", "frames", "event_frames")


def run_demo(out, *words):
    return main(["demo", f"--out={out}", *words, *(f"--set={each}" for each in SMALL)])


def emulate_until_no_stall_spoils_it(plan, folder):
    """A run ends on time, whatever a stall has kept it from doing. It has to own up to that."""

    def is_sound():
        result = emulate(plan, folder)
        return not (result["overloaded"] and (result["unpublished"] or not result["delivered"]))

    wait_for(is_sound)


def test_both_stacks_are_emulated_and_spark_counts_what_the_emulator_did(
    spark, tmp_path, monkeypatch, capfd
):
    monkeypatch.setattr(demo, "emulate", emulate_until_no_stall_spoils_it)
    assert run_demo(tmp_path) == 0
    printed = capfd.readouterr().out
    assert "adaptive" in printed and "flood" in printed
    assert str(tmp_path / "report/index.html") in printed
    for stack in demo.STACKS:
        result = json.loads((tmp_path / stack / "result.json").read_text())
        summary = json.loads((tmp_path / "report/by-run" / stack / "summary.json").read_text())
        assert (result["mode"], result["stack"], result["events"]) == ("emulate", stack, 30)
        assert result["delivered"] > 0
        assert {key: summary[key] for key in COUNTS} == {key: result[key] for key in COUNTS}


def test_json_holds_each_stacks_summary_and_nothing_else(tmp_path, monkeypatch, capfd):
    def analyze(runs, out, progress):
        progress("starting Spark")
        return [SimpleNamespace(name=run.name, summary={"in": str(run)}) for run in runs]

    monkeypatch.setattr(demo, "emulate", lambda plan, folder: None)
    monkeypatch.setattr(demo, "analyze", analyze)
    assert run_demo(tmp_path, "--json") == 0
    summaries = {stack: {"in": str(tmp_path / stack)} for stack in demo.STACKS}
    assert json.loads(capfd.readouterr().out) == summaries
