"""Spark, from the logs alone, reaches what the simulator saw."""

import pytest

from roamcast.errors import Refused
from roamcast_tools.analysis.pipeline import analyze
from roamcast_tools.scenario import build, load
from roamcast_tools.sim import simulate

pytestmark = pytest.mark.slow

SHARED = [
    *("events", "wanted", "delivered", "delivery", "connected_delivery", "duplicates", "unwanted"),
    *("frames", "event_frames", "bytes", "scenario", "stack", "seed"),
]
ROUGH = """
warmup = 5
duration = 20
drain = 3
topology = {model = "random-waypoint", nodes = 10, area = [600, 600], speed = [10, 20]}
radio = {range = 200, loss = 0.2, mtu = 250}
clock = {offset = [0, 7200], drift = [-500, 500]}
script = [
    {at = 8, do = "crash", nodes = [1, 2, 3]},
    {at = 10, do = "subscribe", nodes = [4, 5], filter = "TRUE"},
    {at = 12, do = "reboot", nodes = [1]},
    {at = 13, do = "reboot", nodes = [2], state = false},
    {at = 18, do = "partition", nodes = [4]},
]
[workload]
model = "patterns"
rate = 5
subscribers = 0.7
patterns = 4
per_subscriber = 2
per_event = 1
payload = 300
"""


def test_a_trial_that_is_asked_for_is_looked_for_despite_the_truth(spark, tmp_path):
    simulate(build(load("demo", ["warmup=1", "duration=1", "drain=0"])), tmp_path / "run")
    with pytest.raises(Refused, match="is of trial 'orchard'"):
        analyze([tmp_path / "run"], tmp_path / "report", trial="orchard")


def test_with_crashes_reboots_late_subscriptions_and_drifting_clocks(spark, tmp_path, monkeypatch):
    # The other tests get Spark's settings for tiny runs.
    monkeypatch.setattr("roamcast_tools.analysis.settings.TINY", 0)
    monkeypatch.setattr("roamcast_tools.analysis.settings.SMALL", 0)
    (tmp_path / "rough.toml").write_text(ROUGH)
    result = simulate(build(load(tmp_path / "rough.toml")), tmp_path / "rough")
    (tmp_path / "rough/result.json").unlink()
    assert 0 < result["delivery"] < result["connected_delivery"]
    [run] = analyze([tmp_path / "rough"], tmp_path / "report")
    summary = run.summary
    assert {key: summary[key] for key in SHARED} == {key: result[key] for key in SHARED}
    # A drifting clock's milliseconds don't line up with the run's.
    assert summary["latency_ms"] == pytest.approx(result["latency_ms"], abs=1)
    assert summary["latency_all_ms"] == pytest.approx(result["latency_all_ms"], abs=1)
    assert summary["airtime_ms"] == pytest.approx(result["airtime_ms"], abs=0.002)
    assert summary["by_kind"].keys() == result["by_kind"].keys()
    assert sum(summary["causes"].values()) == result["wanted"] - result["delivered"]
    assert (summary["quality"]["boots"], summary["quality"]["reboots"]) == (12, 2)


def test_on_point_to_point_links_where_a_frame_has_no_airtime(spark, tmp_path):
    small = ["topology.nodes=20", "topology.degree=3", "workload.rate=20", "workload.patterns=64"]
    result = simulate(build(load("regular", small)), tmp_path / "wired")
    assert 0 < result["delivery"] < 1
    [run] = analyze([tmp_path / "wired"], tmp_path / "report")
    shared = [*SHARED, "latency_ms", "airtime_ms"]
    assert {key: run.summary[key] for key in shared} == {key: result[key] for key in shared}
    assert (run.summary["airtime_ms"], run.sheets["links"]) == (None, [])
