import csv

import pytest

from roamcast.errors import Refused
from roamcast_tools.study.sweep import metrics, output, plots


def result(seed, delivery):
    latency = {"p50": 10 * seed, "p95": None, "p99": None}
    return dict.fromkeys(metrics.METRICS) | {
        "seed": seed,
        "delivery": delivery,
        "latency_ms": latency,
    }


RESULTS = {
    ("=1+1", "-5"): [result(1, 0.5), result(2, 0.7)],
    ("$\\bad{$", "-5"): [result(1, 1.0), result(2, 1.0)],
}


@pytest.mark.slow
def test_the_table_holds_means_and_margins_and_no_formulas(tmp_path):
    output.write(tmp_path, ["@name", "drift"], RESULTS)
    first, _ = csv.DictReader((tmp_path / "table.csv").read_text().splitlines())
    assert {key: cell[:6] for key, cell in first.items() if cell} == {
        "'@name": "'=1+1",
        "drift": "-5",
        "seeds": "2",
        "delivery": "0.6",
        "delivery_ci95": "1.2706",
        "latency_p50_ms": "15",
        "latency_p50_ms_ci95": "63.531",
        "delivery_low": "0",
        "delivery_high": "1",
        "latency_p50_ms_low": "0",
        "latency_p50_ms_high": "1036.3",
    }
    assert len((tmp_path / "runs.csv").read_text().splitlines()) == 5
    plotted = sorted(file.name for file in (tmp_path / "plots").glob("*.svg"))
    assert plotted == ["delivery.svg", "latency_p50_ms.svg"]
    assert "@name = $\\bad{$" in (tmp_path / "plots/delivery.svg").read_text()
    assert b"/Type3" not in (tmp_path / "plots/delivery.pdf").read_bytes()


def test_each_flow_has_columns_even_if_some_points_lack_it():
    flow = {"delivery": 0.5, "latency_ms": {"p95": 7}, "value_age_ms": {"p95": 9}}
    runs = {(name,): [result(1, 1.0) | {"flows": {name: flow}}] for name in ("a.b", "c")}
    first, second = output.rows(["name"], runs)
    columns = [f"flows.a.b.{each}" for each in ("delivery", "latency_p95_ms", "value_age_p95_ms")]
    assert [first[column] for column in columns] == [0.5, 7, 9]
    assert [second[column] for column in columns] == [None] * 3


def sweep(**stacks):
    """Each stack's delivery by seed, with one relay and with two."""
    timed = {"wanted": 100, "latency_ms": {"p50": 5, "p95": 50}, "airtime_ms": 2000}
    return {
        (relays, stack): [result(seed, share) | timed for seed, share in enumerate(shares)]
        for relays in "12"
        for stack, shares in stacks.items()
    }


KEYS = ["relays.count", "stack.name"]
THREE = sweep(flood=(0.91, 0.88, 0.79), ours=(0.99, 0.98, 0.88), close=(0.93, 0.87, 0.81))


def test_the_printed_tables_keep_shares_in_bounds_and_pair_the_stacks_by_seed():
    lines = [" ".join(line.split()) for line in output.text(KEYS, THREE).splitlines()]
    assert lines[3].startswith("1 ours 95.0 ") and lines[4].startswith("44.1 to 100.0 ")
    assert "Paired by seed, against stack.name = flood:" in lines
    assert "1 ours Delivery (points) better +9.0 +6.5 to +11.5 3 of 3" in lines
    assert "2 close Delivery (points) open: about 23 more seeds +1.0 -3.3 to +5.3 2 of 3" in lines


def test_where_pairs_were_carried_the_latency_of_all_is_shown_too():
    def printed(results):
        return [" ".join(line.split()) for line in output.text(KEYS, results).splitlines()]

    def carrying(run):
        return run | {"carried": 20, "latency_all_ms": {"p50": 6, "p95": 9000}}

    plain = {
        point: [run | {"carried": 0, "latency_all_ms": run["latency_ms"]} for run in runs]
        for point, runs in THREE.items()
    }
    assert not any("of all" in line for line in printed(plain))
    lines = printed(plain | {("2", "ours"): list(map(carrying, plain["2", "ours"]))})
    assert f"{' '.join(KEYS)} Carried Latency of all p50 (ms) Latency of all p95 (ms)" in lines
    assert "2 ours 20 6 9,000" in lines and "2 flood 0 5 50" in lines
    assert not any("of all p95 (ms) worse" in line for line in lines)


def test_every_two_points_that_differ_in_one_key_are_compared():
    *_, last = output.as_json(KEYS, THREE)
    found = {each["against"]: each for each in last["differences"] if each["metric"] == "delivery"}
    assert {against: each["difference"] for against, each in found.items()} == pytest.approx(
        {"1": 0, "flood": 0.01, "ours": -0.08}
    )
    assert (found["ours"]["lower"], found["ours"]["more_seeds"]) == (3, 0)


@pytest.mark.slow
def test_the_figures_take_the_users_labels(tmp_path, monkeypatch):
    words = ["flood=Flooding", "relays.count=Relays", "relays.count=1=One relay"]
    monkeypatch.setattr(plots, "_plot", lambda *_: {})
    monkeypatch.setattr(plots.paper, "FORMATS", ())
    output.write(tmp_path, KEYS, THREE, plots.read_labels(words, KEYS, THREE))
    rows = list(csv.reader((tmp_path / "plots/paper/latency.csv").read_text().splitlines()))
    assert [row[:3] for row in rows[1::4]] == [
        ["Flooding", "One relay", "5"],
        ["ours", "Relays = 2", "5"],
    ]
    for word, cause in (("flod=x", "did you mean 'flood'"), ("flood", "takes NAME=TEXT")):
        with pytest.raises(Refused, match=cause):
            plots.read_labels([word], KEYS, THREE)
