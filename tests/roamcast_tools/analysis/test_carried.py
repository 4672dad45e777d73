"""A short stretch of `mule`, from the logs, against what the simulator saw."""

import pytest

from roamcast_tools.analysis import explain, report
from roamcast_tools.analysis.finished import Finished
from roamcast_tools.analysis.pipeline import analyze
from roamcast_tools.scenario import build, load
from roamcast_tools.sim import simulate

pytestmark = pytest.mark.slow

DELAYS = ("carried", "delivery_within_s", "latency_all_ms", "latency_ms")
BEST = ("best_delivery", "best_delivery_within_s", "latency_best_ms")


def test_the_analysis_has_the_simulators_delays_and_names_the_carriers(spark, tmp_path):
    result = simulate(build(load("mule", ["duration=180", "drain=310"])), tmp_path / "mule")
    (tmp_path / "mule/result.json").unlink()
    [run] = analyze([tmp_path / "mule"], tmp_path / "report")
    assert result["carried"] == result["delivered"] > 20
    assert result["latency_best_ms"]["p50"] < result["latency_all_ms"]["p50"]
    assert {k: run.summary[k] for k in DELAYS + BEST} == {k: result[k] for k in DELAYS + BEST}
    assert "Best possible p95" in report.text([run])
    assert "Delivery by deadline" in (tmp_path / "report/index.html").read_text(encoding="utf-8")

    finished = Finished(tmp_path / "report")
    pair = finished.rows("pairs", source=6, delivered=True)[0]
    told = explain.journey(finished, pair["event"])
    carriers = told["wanted"][0]["carriers"]
    assert carriers[:2] == [5, 4] and carriers[2:] in ([13], [14], [13, 14], [14, 13])
    assert "carried by node 5, then node 4, then node 1" in explain.text(told)
    assert "took a copy from node 6" in explain.text(told)
