"""One collected trial, from its folder to each thing that a user gets of it."""

import csv
import json
import shutil
import subprocess
from collections import Counter
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright

import needs
import written_trial
from nodes import ROAMCAST
from roamcast.errors import Refused
from roamcast_tools.analysis import pipeline, replay, report
from roamcast_tools.analysis.finished import Finished
from roamcast_tools.analysis.logs.runs import Run
from roamcast_tools.analysis.replay import link_intervals
from roamcast_tools.analysis.report import figures
from roamcast_tools.analysis.timing import trials
from roamcast_tools.cli import main
from roamcast_tools.scenario import build, load
from written_trial import HOSTILE, LATENCY, TRIAL, WALL

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trial")
    written_trial.write(folder / "walk in the orchard")
    return folder


@pytest.fixture(scope="module")
def run(spark, folder):
    """By URIs, so that all is listed and written through Hadoop."""
    [found] = pipeline.analyze([f"file://{folder}/walk*"], f"file://{folder}/report")
    return found


@pytest.fixture
def out(run, folder):
    return folder / "report"


def test_what_fell_in_a_gap_of_a_log_is_neither_wanted_nor_lost(run):
    assert [run.summary[key] for key in ("events", "wanted", "delivered")] == [20, 37, 32]
    assert {cause: n for cause, n in run.summary["causes"].items() if n} == {"link": 5}
    assert run.sheets["losses"] == [
        {"cause": "link", "holder": 1, "peer": 2, "reason": None, "misses": 5}
    ]


def test_the_quality_of_the_data_is_counted(run):
    quality = {key: count for key, count in run.summary["quality"].items() if count}
    assert quality.pop("repeated") > 100 < quality.pop("records")
    assert quality == {
        **{"nodes": 5, "boots": 4, "nodes_without_logs": 2, "nodes_with_gaps": 1},
        **{"skipped": 1, "missing": 10, "pairs_without_log": 3, "gateway_events": 1},
        **{"other_trials": 1, "boots_left_out": 1},
    }
    gaps = [(row["node"], row["kind"]) for row in run.sheets["gaps"]]
    assert gaps == [(3, "middle"), (4, "all"), (5, "unheard")]
    assert "Nodes without logs: 2 (node 4 and node 5)." in report.text([run])
    assert "lack a period: 1 (node 3)." in report.text([run])


def test_the_clocks_are_on_gps_time_whatever_the_systems_say(run):
    assert run.summary["clocks"]["anchor"] == "gps"
    assert run.summary["period_ms"]["start"] == pytest.approx(WALL + 10_000, abs=3)
    assert run.summary["latency_ms"]["p50"] == pytest.approx(LATENCY, abs=1)


def test_each_phase_has_its_own_figures(run):
    phases = [(each["stack"], each["wanted"], each["delivered"]) for each in run.summary["phases"]]
    assert phases == [("flood", 20, 15), ("adaptive", 17, 17)]
    _, low, high = run.phases[0].estimates["delivery"]
    assert 0.5 < low < 0.75 < high < 1
    assert run.summary["recovered"] == 2 / 32


def test_the_header_counts_only_the_time_of_the_phases(run):
    assert "20.0 s measured" in figures.about(run)


def test_each_stack_has_its_own_latency_curve(run, out):
    curves = Counter(row["stack"] for row in run.sheets["latency_by_stack"])
    assert curves == {"flood": 101, "adaptive": 101}
    for plot in ("latency", "over_time"):
        words = {
            text.strip()
            for text in ElementTree.parse(out / f"plots/{plot}.svg").getroot().itertext()
        }
        assert words >= {"flood", "adaptive"}


def test_a_name_is_not_prefixed_with_node(run):
    named = replace(run, labels=run.labels | {3: "node 3"})
    assert "lack a period: 1 (node 3)." in report.text([named])
    assert [figures.node(run, node) for node in (1, 4)] == ["gate", "node 4"]


def test_telemetry_is_counted_apart(run):
    assert run.summary["own"] == {"events": 1, "frames": 1, "bytes": 64, "airtime_ms": 0.992}


def test_distances_come_from_the_roster_a_track_and_telemetry(run):
    by_distance = {row["from_metres"]: row["wanted"] for row in run.sheets["by_distance"]}
    assert by_distance == {25: 17, 100: 20}
    [link] = [row for row in run.sheets["links"] if (row["sender"], row["receiver"]) == (1, 2)]
    assert (link["sent"], link["heard"], link["signal"]) == (67, 62, -70)
    assert link["distance"] == pytest.approx(100, abs=0.5)


def test_separate_executors_get_the_local_result(run, folder):
    words = ["analyze", run.name, "--out", "far", "--json", "--master", "local-cluster[2,1,1024]"]
    done = subprocess.run([*ROAMCAST, *words], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [line.split()[0] for line in done.stderr.splitlines()] == ["starting", "analysing"]
    assert json.loads(done.stdout) == {run.name: run.summary}


def test_plots_are_sound_svg_and_sheets_run_no_formula(out):
    plots = {path.stem: ElementTree.parse(path) for path in (out / "plots").glob("*.svg")}
    assert plots.keys() >= {"over_time", "by_node", "phases", "links_by_signal", "topology"}
    assert (out / "plots/paper/delivery_airtime.pdf").read_bytes().startswith(b"%PDF")
    [mark] = csv.DictReader((out / "csv/marks.csv").read_text().splitlines())
    assert (round(float(mark["second"])), mark["text"]) == (5, f"'{HOSTILE}")


def test_the_slider_moves_through_time_and_text_stays_text(out):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=needs.tool("chromium"))
        page, faults, requests = browser.new_page(viewport={"width": 390, "height": 800}), [], []
        for kind in ("pageerror", "console", "dialog"):
            page.on(kind, lambda fault: faults.append(fault))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((out / "index.html").as_uri())
        seen = {}
        for moment in (1, 47):
            page.locator("input").fill(str(moment))
            marked = page.locator(".topology .missing").count()
            seen[page.locator("output").inner_text().split(" · ")[1]] = marked
        assert seen == {"phase 1, flood": 1, "phase 2, adaptive": 0}
        assert page.locator(".topology line.link").count() == 3
        assert "onerror=alert(1)" in page.locator(".findings").inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert (faults, len(requests), page.locator("img").count()) == ([], 1, 0)


def test_an_anonymized_report_holds_no_name_place_date_or_content(run, out, tmp_path, monkeypatch):
    shutil.copytree(out, tmp_path / "report")  # nor does it leave those of an earlier one
    monkeypatch.setattr(pipeline.saved, "recall", lambda *_: run)
    [shared] = pipeline.analyze([out.parent / run.name], tmp_path / "report", anonymize=True)
    files = [path for path in (tmp_path / "report").rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {"", ".html", ".json", ".svg", ".csv", ".pdf", ".png"}
    text = "".join(path.read_text("latin-1") for path in files) + report.text([shared])
    for secret in ("orchard", ">gate<", '"gate"', "onerror", "notes.jsonl", str(TRIAL)[:8]):
        assert secret not in text
    assert not shared.topology.to_scale
    assert shared.summary["delivered"] == 32


def test_explain_names_the_link_and_spares_the_terminal(out, capsys):
    assert main(["explain", str(out), "e11"]) == 0
    printed = capsys.readouterr().out
    assert printed.splitlines()[0].endswith(", in phase 1, under flood")
    assert "sent it; heard by 3\n" in printed
    assert "missed it: lost on a link, from node 1 (gate) to node 2 (=</script>" in printed
    assert "\x1b" not in printed
    assert main(["explain", str(out), "e35", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["left_out"] == [{"node": 3, "cause": "no_log"}]
    assert main(["explain", str(out), "e11\x1b"]) == 2
    assert "'e11\\x1b' published; the nearest is e11" in capsys.readouterr().err


def test_a_report_does_not_pass_for_that_of_another_trial(out, capsys):
    assert main(["explain", str(out), "e11", "--trial", str(TRIAL)]) == 0
    for other in ("rehearsal", "none"):
        assert main(["explain", str(out), "e11", "--trial", other]) == 2
        assert f"is not a report of trial {other!r}" in capsys.readouterr().err


def test_one_phase_is_replayed_with_its_own_stack_and_events(out, tmp_path, capsys):
    assert main(["replay", str(out), "--out", str(tmp_path), "--phase", "2"]) == 0
    plan = build(load(tmp_path / "replay.toml"))
    events = [action for action in plan.actions if hasattr(action, "attrs")]
    assert (plan.stack, plan.measure_from, plan.end, plan.links[0].mtu) == (
        "adaptive",
        5000,
        20_000,
        250,
    )
    assert [event.attrs for event in events] == [
        {"trial": TRIAL, "phase": 2, "secret": HOSTILE}
    ] * 10
    assert [hearer.node for hearer in plan.topology.hearers(1, "radio", 6000)] == [2, 3, 4]
    assert main(["replay", str(out), "--out", str(tmp_path), "--phase", "3"]) == 2
    assert "no phase 3: its phases are 1 to 2" in capsys.readouterr().err


def test_a_node_that_only_its_twin_heard_is_replayed_with_a_note(out, tmp_path, monkeypatch):
    drawn = link_intervals.drawn

    def with_a_twin(*given):
        for draw in drawn(*given):
            yield [each._replace(receiver=1) if each.sender == 1 else each for each in draw]

    def unheard(replayed):
        return sum(int(note.split()[0]) for note in replayed.notes if "reach nobody" in note)

    before = unheard(replay.write(Finished(out), tmp_path))
    monkeypatch.setattr(link_intervals, "drawn", with_a_twin)
    assert unheard(replay.write(Finished(out), tmp_path)) == before + 1
    plan = build(load(tmp_path / "replay.toml"))
    assert not plan.topology.hearers(1, "radio", 6000)


def test_tables_of_a_newer_version_are_refused(tmp_path):
    (tmp_path / "tables/v3").mkdir(parents=True)
    with pytest.raises(Refused, match="of a newer Roamcast"):
        Finished(tmp_path)


def test_a_trial_is_chosen_by_name_or_plan_and_a_mix_up_is_refused():
    parts = [{"trial": 5, "name": "one"}, {"trial": 6, "name": "two"}]

    def chosen(planned=None, asked=None):
        trial = trials.choose(Run("run", "/run", ()), trials.Plan(planned), parts, asked)
        return trial and trial.id

    assert [chosen(), chosen(5), chosen(6, "one"), chosen(5, "6"), chosen(5, "none")] == [
        6,
        5,
        5,
        6,
        None,
    ]
    with pytest.raises(Refused, match=r"trial '9', which trial.json names; they hold 'one' \(5\)"):
        chosen(9)
