"""Each flow's metrics, from the logs, against what the simulator saw."""

import pytest

from roamcast_tools.analysis import replay, report
from roamcast_tools.analysis.finished import Finished
from roamcast_tools.analysis.pipeline import analyze
from roamcast_tools.analysis.summary.anonymous import anonymized
from roamcast_tools.scenario import Publish, build, load
from roamcast_tools.sim import simulate

pytestmark = pytest.mark.slow

HOSTILE = "<i>'scan'"
SHORT = [
    *("warmup=10", "duration=12", "drain=3"),
    """script=[{at=13, do='partition', nodes=[1, 2]}, {at=17, do='heal'},
               {at=18, do='crash', nodes=[0]}, {at=19, do='reboot', nodes=[0]}]""",
    f"""workload.publish=[
        {{name='position', nodes='rovers', every=0.2, latest='at', fields={{kind='position'}}}},
        {{name="{HOSTILE}", nodes='rovers', every=1, expires=0.5, fields={{kind='scan'}}}},
        {{name='stop', nodes='base', every=1, urgent=true, fields={{kind='stop'}}}},
        {{name='idle', nodes='base', every=5, latest='idle', fields={{kind='idle'}}}},
        {{nodes='rovers', every=5, fields={{kind='scan'}}}}]""",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("flows")


@pytest.fixture(scope="module")
def result(folder):
    return simulate(build(load("rovers", SHORT)), folder / "rovers")


@pytest.fixture(scope="module")
def run(spark, folder, result):
    (folder / "rovers/result.json").unlink()
    return analyze([folder / "rovers"], folder / "report")[0]


def test_the_summary_has_the_simulators_flows(run, result):
    flows = result["flows"]
    assert flows["position"]["superseded"] and flows[HOSTILE]["expired"]
    assert flows["position"]["value_age_ms"]["p99"] > 1000 and not flows["idle"]["wanted"]
    assert result["latency_all_ms"] != result["latency_ms"]
    keys = ("flows", "latency_ms", "latency_all_ms", "superseded", "expired", "late")
    keys += ("carried", "delivery_within_s")
    assert {key: run.summary[key] for key in keys} == {key: result[key] for key in keys}
    assert sum(run.summary["causes"].values()) == result["wanted"] - result["delivered"]


def test_the_report_has_a_column_for_each_flow(run, folder):
    page = (folder / "report/index.html").read_text(encoding="utf-8")
    assert '<th scope="col">&lt;i&gt;&#39;scan&#39;</th>' in page and HOSTILE not in page
    lines = [line.split() for line in report.text([run]).splitlines()]
    assert [HOSTILE, "idle", "position", "stop"] in lines
    assert ["Superseded", "0", "0", str(run.summary["superseded"]), "0"] in lines
    assert len((folder / "report/csv/flows.csv").read_text().splitlines()) == 5


def test_an_anonymized_report_numbers_the_flows(run):
    shared = anonymized(run, 1)
    assert shared.summary["flows"]["flow 3"] == run.summary["flows"]["position"]
    assert "idle" not in str(shared) + report.text([shared])


def test_a_replay_keeps_each_events_flow(run, folder, result, tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "DRAWS", 1)  # of the links, which only take time
    replay.write(Finished(folder / "report"), tmp_path)
    actions = build(load(tmp_path / replay.SCENARIO)).actions
    named = [each.flow for each in actions if isinstance(each, Publish)]
    assert {name: named.count(name) for name in result["flows"]} == {
        name: flow["events"] for name, flow in result["flows"].items()
    }
