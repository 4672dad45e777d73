import csv
import json
from pathlib import Path

import pandas
import pytest

import needs
from nodes import PATIENCE, wait_for

# The run is a few seconds from the middle of the tracks, when the walkers are far apart.
SHORTER = {
    "warmup = 10": "warmup = 4",
    "duration = 280": "duration = 3",
    "drain = 10": "drain = 1",
    'model = "trace"': 'model = "trace"\nstart = 240',
    "loss = 0.1": "loss = 0",
    "rate = 1 ": "rate = 20 ",
    "patterns = 2": "patterns = 1",
    "--seeds 5": "--seeds 2",
    "5 seeds": "2 seeds",
    "duration = 300": "duration = 1",  # after which the nodes stay where they are
    "--stay": "--stay --allow-overload",  # other tests share the processors
    "--repeat 3 --lead 10 --warmup 5 --duration 30 --drain 5 --rate 5": (
        f"--repeat 2 --lead 2 --warmup 1 --duration 1 --drain 1 --rate 20 --wait {PATIENCE}"
    ),
    "of 6": "of 4",
    "6 rounds": "4 rounds",
}


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def is_over(site):
    """On every node that has joined the trial, of which the hut is one."""
    logs = ["".join(map(Path.read_text, node.glob("log/*"))) for node in site.glob("nodes/*")]
    return all('"part":"over"' in log for log in logs if '"type":"phase"' in log)


def spend_a_day(walk, site):
    emulator = walk.start("roamcast emulate").wait_to_say("ready in")
    walk.run("roamcast trial start")
    wait_for(lambda: is_over(walk.folder / site))
    assert emulator.stop() == 0, emulator
    walk.run("roamcast trial collect")


@pytest.mark.slow
def test_a_researcher_goes_from_gps_tracks_through_a_sweep_and_a_trial_to_a_pooled_figure(follow):
    needs.namespaces()
    with follow("docs/start/walk-research.md", SHORTER) as walk:
        for command in ("plan", "sim", "sweep"):
            walk.run(f"roamcast {command}")
        spend_a_day(walk, "site1")
        spend_a_day(walk, "site2")
        walk.run("roamcast analyze")
    assert (walk.folder / "plan/map.png").read_bytes().startswith(b"\x89PNG")

    results = walk.folder / "results"
    table = {(row["stack.name"], row["relays.count"]): row for row in rows(results / "table.csv")}
    own, alone, flood = table["counting.py", "2"], table["counting.py", "0"], table["flood", "2"]
    assert own["wanted"] == alone["wanted"] == flood["wanted"]
    assert float(own["delivery"]) > 0.7 and float(alone["delivery"]) < 0.5
    assert float(own["event_frames"]) < 0.9 * float(flood["event_frames"])
    compared = {(row["key"], row["against"]) for row in rows(results / "differences.csv")}
    assert compared >= {("stack.name", "flood"), ("relays.count", "0")}

    figure = results / "plots/paper/delivery_airtime"
    assert figure.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    assert ">Counter-based<" in figure.with_suffix(".svg").read_text()
    drawn = {(row["name"], row["setting"]): row for row in rows(figure.with_suffix(".csv"))}
    assert drawn["Counter-based", "two relays"]["delivery"] == own["delivery"]

    check_the_pool(walk.folder / "report")


def check_the_pool(report):
    [pool] = json.loads((report / "summary.json").read_text())["pools"]
    assert pool["runs"] == ["day1", "day2"]
    [airtime] = [row for row in pool["differences"] if row["metric"] == "airtime_per_delivery_ms"]
    assert (airtime["stack"], airtime["against"], airtime["rounds"]) == ("counting.py", "flood", 4)
    assert airtime["low"] < airtime["difference"] < airtime["high"]
    frames = pandas.read_parquet(report / "tables/v1/frames").query("kind == 'event' and not own")
    sent = frames.groupby("stack").size()
    assert sent["counting.py"] < sent["flood"]

    pairs = pandas.read_parquet(report / "tables/v1/pairs")
    assert len(pairs.groupby(["run", "phase", "stack"])) == 8
    deliveries = pairs.groupby("stack").delivered.mean()
    assert deliveries.min() > 0.5  # which takes the relays
    figure = report / "plots/paper/delivery_airtime"
    assert figure.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    drawn = {row["name"]: float(row["delivery"]) for row in rows(figure.with_suffix(".csv"))}
    assert drawn == pytest.approx(
        {"Counter-based": deliveries["counting.py"], "Flooding": deliveries["flood"]}
    )
