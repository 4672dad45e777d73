import csv
import json

import pytest

import needs

SHORTER = {
    "warmup = 10": "warmup = 4",
    "duration = 60": "duration = 3",
    "drain = 10": "drain = 1",
    "rate = 5 ": "rate = 20 ",
    "0,0.2,0.4": "0,0.4",
    "--seeds 5": "--seeds 2",
    "5 seeds": "2 seeds",
    "--out emulated": "--out emulated --allow-overload",  # other tests share the processors
}


@pytest.mark.slow
def test_a_researcher_compares_a_router_of_their_own_with_three_stacks(follow):
    needs.namespaces()
    with follow("docs/start/walk-research.md", SHORTER) as walk:
        walk.finish()

    table = csv.DictReader((walk.folder / "results/table.csv").read_text().splitlines())
    clear = {row["stack.name"]: row for row in table if row["radio.loss"] == "0"}
    assert list(clear) == ["adaptive", "flood", "mpr", "counting.py"]
    own, flood = clear["counting.py"], clear["flood"]
    assert own["wanted"] == flood["wanted"] and float(own["delivery"]) > 0.7
    assert float(own["event_frames"]) < 0.9 * float(flood["event_frames"])
    assert (walk.folder / "results/plots/delivery.pdf").read_bytes().startswith(b"%PDF")
    assert ">counting<" in (walk.folder / "results/plots/airtime_ms.svg").read_text()

    emulated = json.loads((walk.folder / "emulated/result.json").read_text())
    assert emulated["delivery"] > 0.5
    assert emulated["events"] < emulated["event_frames"] < 7 * emulated["events"]
