import codecs
import csv
import json
import sys

import pyarrow.parquet
import pytest

from gateways import arrival, report
from roamcast_tools.cli import main
from roamcast_tools.common import terminal


@pytest.fixture
def export(store, tmp_path):
    def run(name, *words):
        out = tmp_path / name
        assert main(["export", "--state", str(tmp_path), "--out", str(out), *words]) == 0
        return out

    return run


def test_json_lines_are_in_order_of_publication_and_filtered(store, export):
    store.add([arrival({"n": 2}, at=2000), arrival({"n": 1, "b": b"\0"}, at=1000), report(1)])
    store.add([arrival({"n": 3}, at=3000), arrival({"n": 0}, at=1500)])
    out = export("a.jsonl", "--filter", "n > 0", "--until", "1970-01-01T00:00:03Z")
    lines = [json.loads(line) for line in out.read_text().splitlines()]
    assert [(line["time"], line["attrs"]) for line in lines] == [
        ("1970-01-01T00:00:01.000Z", {"n": 1, "b": {"$bytes": "AA=="}}),
        ("1970-01-01T00:00:02.000Z", {"n": 2}),
    ]


def test_a_terminal_sees_progress_and_then_only_the_count(store, export, monkeypatch, capsys):
    store.add(arrival({"n": n}) for n in range(1001))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(terminal, "_REDRAW_SECONDS", 0)
    export("a.jsonl", "--filter", "n < 2")
    lines = capsys.readouterr().err.split("\r\033[K")
    assert lines == ["read 0 events", "read 1,000 events", "exported 2 events\n"]


def test_csv_gives_a_spreadsheet_no_formula(store, export):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1"]
    store.add(arrival({"=name": text, "n": -1.5, "id": 'é,"\n;=1'}) for text in texts)
    with export("a.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert rows[0] == ["id", "time", "source", "'=name", "attrs.id", "n"]
    assert [row[3:] for row in rows[1:]] == [[f"'{text}", 'é,"\n;=1', "-1.5"] for text in texts]


def test_parquet_columns_hold_every_value_exactly(store, export):
    first = {"n": 1, "x": 1, "on": True, "b": b"\0", "tags": [1], "mixed": 1, "big": 2**60 + 1}
    second = {"x": 0.5, "tags": [], "mixed": "1", "big": 0.5, "text": "=é", "odd": [1, "a"]}
    store.add([arrival(first, at=1000), arrival(second, at=2000)])
    table = pyarrow.parquet.read_table(export("a.parquet"))
    assert table["time"][0].as_py().isoformat() == "1970-01-01T00:00:01+00:00"
    assert table.drop(["id", "time", "source"]).to_pydict() == {
        "b": [b"\0", None],
        "big": [str(2**60 + 1), "0.5"],
        "mixed": ["1", '"1"'],
        "n": [1, None],
        "odd": [None, '[1,"a"]'],
        "on": [True, None],
        "tags": [[1], []],
        "text": [None, "=é"],
        "x": [1.0, 0.5],
    }


def test_nothing_to_export_gives_a_table_without_rows(export):
    assert pyarrow.parquet.read_table(export("a.parquet")).num_rows == 0
    assert export("a.csv").read_bytes() == codecs.BOM_UTF8 + b'"id","time","source"\r\n'


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--out", "gateway.db", "--format", "csv"], "exists already"),
        (["--out", "a.xlsx"], "can't tell a format"),
        (["--out", "no/a.csv"], "can't write no/a.csv"),
        (["--out", "a.csv"], "over 1000 attributes"),
        (["--filter", "n >"], "bad filter at character 4"),
        (["--state", "nowhere"], "there is no gateway database"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_file(store, monkeypatch, capsys, words, message):
    store.add(arrival({f"name{n}": n}) for n in range(1001))
    monkeypatch.chdir(store.path.parent)
    before = set(store.path.parent.iterdir())
    assert main(["export", "--state", ".", *words]) == 2
    assert message in capsys.readouterr().err
    assert set(store.path.parent.iterdir()) == before


def test_a_time_that_is_only_a_bound_is_marked_in_every_format(store, export):
    event, at = arrival({"time_bound": "mine"}, at=1000)
    store.add([(event._replace(age_bound=True), at), arrival({}, at=2000)])
    lines = export("a.jsonl").read_text().splitlines()
    assert [json.loads(line)["time_bound"] for line in lines] == [True, False]
    with export("a.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [row[3:] for row in csv.reader(file)]
    assert rows == [["time_bound", "attrs.time_bound"], ["true", "mine"], ["false", ""]]
    table = pyarrow.parquet.read_table(export("a.parquet"))
    assert table["time_bound"].to_pylist() == [True, False]
