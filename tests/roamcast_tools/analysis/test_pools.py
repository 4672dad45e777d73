"""Days of one trial: analysed one after the other, pooled, and queried as one."""

import csv
import json
import os
import re
import shutil
from dataclasses import replace

import pytest

import written_trial
from needs import ROOT
from roamcast_tools.analysis import pipeline, report
from roamcast_tools.analysis.finished import Finished
from roamcast_tools.analysis.logs.runs import find_runs
from roamcast_tools.analysis.report import days as by_day
from roamcast_tools.analysis.summary import saved
from roamcast_tools.analysis.summary.anonymous import anonymized
from roamcast_tools.analysis.summary.pools import study
from roamcast_tools.cli import main
from written_trial import TRIAL

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The second day is another trial, whose log of node 2 is lost, and with it all its misses."""
    folder = tmp_path_factory.mktemp("days")
    for day in ("day1", "day2"):
        written_trial.write(folder / day)
        shutil.rmtree(folder / day / "nodes/2 again")
    shutil.rmtree(folder / "day2/nodes/2")
    for file in folder.glob("day2/**/*.json*"):
        file.write_text(re.sub(rf"\b{TRIAL}\b", str(TRIAL + 1), file.read_text()))
    return folder


@pytest.fixture(scope="module")
def steps(spark, folder):
    """The first day alone, both, and what was said as the second was added."""
    said = []
    [first] = pipeline.analyze([folder / "day1"], folder / "report")
    return first, pipeline.analyze([folder / "day?"], folder / "report", None, said.append), said


@pytest.fixture
def days(steps):
    return steps[1]


def test_adding_a_day_analyses_only_that_day(steps, folder):
    first, both, said = steps
    assert [line.split(":")[0] for line in said] == [
        "day1 is as in the last report",
        "analysing day2",
    ]
    assert both[0] == first
    assert len(Finished(folder / "report/by-run/day1").rows("pairs")) == 37


def test_stacks_are_pooled_and_never_blended(days):
    [pool] = (whole := study(days)).pools
    adaptive, flood = pool.stacks
    assert (adaptive.wanted, flood.wanted, dict(+flood.causes)) == (24, 30, {"link": 5})
    assert flood.estimates["delivery"].value == 25 / 30
    assert list(flood.rounds) == [("day1", 1), ("day2", 1)]
    delivery = pool.summary["differences"][0]
    assert (delivery["rounds"], delivery["difference"]) == (2, pytest.approx(0.125))
    assert whole.columns == []
    printed = " ".join(report.text(days).split())
    assert "day1 100.0% 75.0% day2 100.0% 100.0% Pooled 100.0% 83.3%" in printed
    assert study([anonymized(day, n) for n, day in enumerate(days, 1)]).pools


def test_the_figure_and_the_sheets_are_of_the_pool(days, folder):
    for sheet in ("plots/paper/delivery_airtime.csv", "csv/pooled_stacks.csv"):
        rows = csv.DictReader((folder / "report" / sheet).read_text().splitlines())
        drawn = {row["name"]: float(row["delivery"]) for row in rows}
        assert drawn == pytest.approx({"adaptive": 1, "flood": 25 / 30})
    assert "<title>day1 + day2 " in (folder / "report/index.html").read_text()


def test_the_manuals_notebook_queries_all_days_at_once(days, folder, capsys):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/reference/logs.md").read_text(), re.S)
    [example] = [block for block in blocks if "pyspark" in block]
    exec(example.replace('"report/', f'"{folder}/report/'), {})
    rows = [re.findall(r"[\w.]+", line) for line in capsys.readouterr().out.splitlines()]
    assert [row[:4] for row in rows if row and row[0].startswith("day")] == [
        ["day1", "adaptive", "17", "1.0"],
        ["day1", "flood", "20", "0.75"],
        ["day2", "adaptive", "7", "1.0"],
        ["day2", "flood", "10", "1.0"],
    ]


def test_with_no_new_day_spark_is_not_needed(days, folder, monkeypatch, capsys):
    monkeypatch.setattr(pipeline, "session", lambda *_, **__: pytest.fail("Spark was asked for"))
    monkeypatch.setattr(report, "files", lambda _: {})
    monkeypatch.setattr(report, "for_a_paper", lambda *_: {})
    out = shutil.copytree(folder / "report", folder / "again")
    assert main(["analyze", f"{folder}/day?", "--out", str(out), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["day2"]["pool"]["runs"] == list(printed) == ["day1", "day2"]


def changed(day, name, **design):
    return replace(day, name=name, day=day.day._replace(**design))


def test_a_trial_of_another_design_stands_beside_the_pool_stack_by_stack(days, monkeypatch):
    monkeypatch.setattr(report.plots, "of_run", lambda _: {})  # which only take time
    runs = [*days, changed(days[0], "busy", trial="3", workload={"rate": 9})]
    assert [column.label for column in study(runs).columns] == [
        f"{name}: {stack}" for name in ("day1 + day2", "busy") for stack in ("adaptive", "flood")
    ]
    assert "busy is not pooled with day1." in report.files(runs)[report.PAGE]


def test_a_copy_of_a_day_does_not_count_twice(days):
    runs = [*days, changed(days[0], "backup")]
    assert study(runs).pools == study(days).pools
    assert "backup is the same trial as day1." in report.text(runs)


def test_a_day_that_contradicts_the_pool_is_named(days):
    adaptive, flood = days[0].stacks
    usual = [changed(days[0], f"day{n}", trial=str(n)) for n in range(9)]
    swapped = [flood._replace(label="adaptive"), adaptive._replace(label="flood")]
    odd = replace(changed(days[0], "rain"), stacks=swapped)
    [agreeing], [doubtful] = study(usual).pools, study([*usual, odd]).pools
    assert "Each run alone has the same leader in delivery" in by_day.findings(agreeing)[-1].claim
    found = {each.claim: each.detail for each in by_day.findings(doubtful)}
    assert "flood led in rain" in found["The runs disagree on delivery."]


def test_findings_are_not_recalled_once_anything_has_changed(days, folder):
    def recalled(trial=None):
        return saved.recall(f"{folder}/report/by-run/day2", *find_runs([folder / "day2"]), trial)

    assert recalled() == days[1]
    assert not recalled("rehearsal")
    os.utime(folder / "day2/tracks/2.csv")
    assert not recalled()
