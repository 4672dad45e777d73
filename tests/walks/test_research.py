import csv
import json

import pytest

import needs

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
    "--out emulated": "--out emulated --allow-overload",  # other tests share the processors
}


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.slow
def test_a_researcher_goes_from_gps_tracks_through_a_plan_and_a_sweep_to_a_figure(follow):
    needs.namespaces()
    with follow("docs/start/walk-research.md", SHORTER) as walk:
        walk.finish()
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

    emulated = json.loads((walk.folder / "emulated/result.json").read_text())
    assert emulated["delivery"] > 0.5  # which takes the relays
    assert emulated["events"] < emulated["event_frames"] < 7 * emulated["events"]
