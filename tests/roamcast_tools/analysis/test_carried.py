"""A short stretch of `mule`, from the logs, against what the simulator saw."""

import pytest

from roamcast_tools.analysis import explain, report
from roamcast_tools.analysis.finished import Finished
from roamcast_tools.analysis.pipeline import analyze
from roamcast_tools.analysis.report import headlines
from roamcast_tools.scenario import build, load
from roamcast_tools.sim import simulate

pytestmark = pytest.mark.slow

DELAYS = ("carried", "delivery_within_s", "latency_all_ms", "latency_ms")
BEST = ("best_delivery", "best_delivery_within_s", "latency_best_ms")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("carried")


@pytest.fixture(scope="module")
def result(folder):
    return simulate(build(load("mule", ["duration=300", "drain=190"])), folder / "mule")


@pytest.fixture(scope="module")
def run(spark, folder, result):
    (folder / "mule/result.json").unlink()
    return analyze([folder / "mule"], folder / "report")[0]


@pytest.fixture
def finished(run, folder):
    return Finished(folder / "report")


def test_the_analysis_has_the_simulators_delays(run, result, folder):
    assert result["carried"] == result["delivered"] > 20
    assert result["latency_best_ms"]["p50"] < result["latency_all_ms"]["p50"]
    assert {k: run.summary[k] for k in DELAYS + BEST} == {k: result[k] for k in DELAYS + BEST}
    assert "Best possible p95" in report.text([run])
    assert "Delivery by deadline" in (folder / "report/index.html").read_text(encoding="utf-8")


def test_a_carried_pair_has_no_hop_count(run):
    assert run.sheets["by_hops"] == []


def test_the_findings_tell_that_the_missed_events_were_still_kept(run, result):
    missed = result["wanted"] - result["delivered"]
    said = " ".join(f"{each.claim} {each.detail}" for each in headlines.of(run))
    assert missed and f"{missed} of the losses may only be late" in said
    assert "were kept, but no copy arrived" in said and "publish with --keep" not in said


def test_explain_tells_that_a_missed_event_was_still_kept(finished):
    def told(delivered):
        event = finished.rows("pairs", delivered=delivered)[0]["event"]
        return explain.text(explain.journey(finished, event))

    assert "It is kept for 3,600,000 ms." in told(True) and "only be late" not in told(True)
    assert " ms, so it may only be late." in told(False)


def test_explain_names_the_carriers(finished):
    pair = finished.rows("pairs", source=6, delivered=True)[0]
    told = explain.journey(finished, pair["event"])
    carriers = told["wanted"][0]["carriers"]
    assert carriers[:2] == [5, 4] and carriers[2:] in ([13], [14], [13, 14], [14, 13])
    assert "carried by node 5, then node 4, then node 1" in explain.text(told)
    assert "took a copy from node 6" in explain.text(told)
