"""The accuracy benchmark at a small size, and the commands on one of its runs."""

import re
from statistics import fmean

import pytest
from benchmarks.analysis import accuracy, injection

from roamcast_tools.analysis import explain
from roamcast_tools.cli import main
from roamcast_tools.scenario import build, load
from roamcast_tools.scenario.plan import Crash
from roamcast_tools.sim import simulate

pytestmark = pytest.mark.slow

DRIVE = [*accuracy.MOVING["drive, flood"], "duration=60"]


def test_injected_faults_are_named_without_the_truth(spark, tmp_path):
    # A fault's losses are mostly named alike, so a share of them means little without many faults.
    known = injection.with_faults(tmp_path / "run", "adaptive", rounds=12)
    score = accuracy.Score()
    score.add(known, report := accuracy.analysed(tmp_path / "run"))
    assert score.latencies()["within_5_ms"] >= 0.99
    for cause in injection.FAULTS["adaptive"]:
        scored = score.causes()[cause]
        assert scored["faults"] >= 6 and scored["losses"] >= 60, cause
        assert min(scored["precision"], scored["recall"]) >= 0.8, (cause, scored)
    assert score.links[True] >= 0.8 * score.links.total()
    assert report.summary["repair_ms"]["count"] > 0


@pytest.fixture(scope="module")
def drive(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("drive") / "run"
    known = injection.as_it_comes(folder, "walk", DRIVE)
    return folder, known, accuracy.analysed(folder)


def test_on_moving_nodes_latencies_and_connectivity_are_inferred(drive):
    _, known, report = drive
    score = accuracy.Score()
    score.add(known, report)
    assert score.latencies()["within_5_ms"] >= 0.99
    assert min(row["latency"] for row in report.rows("deliveries")) >= 0
    assert report.summary["connectivity"] == "inferred"
    for key in ("delivery", "connected_delivery"):
        assert report.summary[key] == pytest.approx(known.result[key], abs=0.02)
    assert min(score.causes()[cause]["recall"] for cause in ("partitioned", "link")) >= 0.8


def test_a_replay_delivers_as_the_original_did(drive, tmp_path, capsys):
    folder, known, _ = drive
    report = str(folder.with_suffix(".report"))
    assert main(["replay", report, "--out", str(tmp_path), "--runs", "3"]) == 0
    printed = capsys.readouterr()
    plan = build(load(printed.out.strip()))
    crashes = [each for each in plan.actions if isinstance(each, Crash) and each.at > 0]
    assert sorted((round(each.at, -3), each.node) for each in crashes[:4]) == [
        *((40_000, node) for node in (1, 2, 3)),
        (60_000, 4),
    ]
    assert crashes[-1].at < plan.measure_until  # falling quiet afterwards is no crash
    result = simulate(plan)
    assert (result["stack"], result["events"]) == ("flood", known.result["events"])
    assert result["wanted"] == pytest.approx(known.result["wanted"], rel=0.01)
    # So short a run moves by a point or two with its luck, so each side is a mean of several.
    original = build(load("walk", DRIVE))
    true = fmean([known.result["delivery"], *(accuracy.delivery(original, n) for n in (1, 2, 3))])
    replayed, low, high, _, measured = map(float, re.findall(r"([\d.]+)%", printed.err))
    assert replayed == pytest.approx(100 * true, abs=3)
    assert low < measured < high


def test_a_journey_shows_the_frame_that_the_blamed_link_lost(drive):
    *_, report = drive
    [example, *_] = [row for row in explain.examples(report) if row["cause"] == "link"]
    told = explain.journey(report, example["event"])
    missed = next(pair for pair in told["wanted"] if pair["cause"] == "link")
    [sent] = [s for s in told["steps"] if s["what"] == "sent" and s["node"] == missed["holder"]]
    assert missed["peer"] not in sent["heard_by"]
