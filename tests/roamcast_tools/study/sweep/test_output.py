import csv

import pytest

from roamcast_tools.study.sweep import output


def result(seed, delivery):
    latency = {"p50": 10 * seed, "p95": None, "p99": None}
    return dict.fromkeys(output.METRICS) | {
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


def test_the_printed_table_gives_shares_as_percentages():
    row = output.text(["name", "drift"], RESULTS).splitlines()[1]
    assert " ".join(row.split()) == "=1+1 -5 60.0 ± 127.1 n/a 15 ± 64 n/a n/a n/a"
