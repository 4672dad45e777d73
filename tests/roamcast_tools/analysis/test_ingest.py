"""Logs as power cuts, full disks and copying leave them."""

import bz2
import gzip
import json
import os
import re
from collections import Counter
from contextlib import closing

import pyarrow.parquet
import pytest

from roamcast.errors import Refused
from roamcast_gateway.store import Store
from roamcast_host.protocol import Event
from roamcast_tools.analysis.logs import plain, reuse
from roamcast_tools.analysis.logs.ingest import ingest
from roamcast_tools.analysis.logs.parsing import _PLAIN_FRAME, frames
from roamcast_tools.analysis.logs.runs import find_runs
from roamcast_tools.analysis.pipeline import analyze
from roamcast_tools.analysis.settings import tuned
from roamcast_tools.analysis.tables import Tables
from roamcast_tools.analysis.timing.timeline import lay_out
from roamcast_tools.analysis.timing.trials import Plan
from roamcast_tools.scenario import build, load
from roamcast_tools.sim import simulate
from written_logs import Log

pytestmark = pytest.mark.slow

# name: (a log made of the lines of records 0 to 3, records read, skipped, missing)
DAMAGE = {
    "whole": (lambda a, b, c, d: a + b + c + d, 4, 0, 0),
    "cut": (lambda a, b, c, d: a + b + c + d[:-9], 3, 1, 0),
    "cut before its newline": (lambda a, b, c, d: a + b + c + d[:-1], 4, 0, 0),
    "cut and padded": (lambda a, b, c, d: a + b + c[:30] + "\0" * 4096, 2, 1, 0),
    "whole and padded": (lambda a, b, c, d: a + b + c + d[:-1] + "\0" * 4096, 4, 1, 0),
    "zeros inside": (lambda a, b, c, d: a + "\0" * 200 + c + d, 3, 1, 1),
    "run together": (lambda a, b, c, d: a + b[:-1] + c + d, 4, 0, 0),
    "appended to a cut": (lambda a, b, c, d: a + b[:30] + c + d, 3, 1, 1),
    "a stub appended": (lambda a, b, c, d: a + b + c[:-1] + d[:2], 3, 1, 0),
    "start rotated away": (lambda a, b, c, d: c + d, 2, 0, 2),
    "from Windows": (lambda *lines: "\ufeff" + "\n".join(lines).replace("\n", "\r\n"), 4, 0, 0),
    "from an old Mac": (lambda *lines: "".join(lines).replace("\n", "\r"), 4, 0, 0),
    "spaced out": (lambda *lines: "".join(lines).replace('":', '": '), 4, 0, 0),
    "not all records": (lambda a, b, c, d: a + 'hello\n[1]\n{"id":3}\nnull\n' + b, 2, 4, 0),
    "wrong type": (lambda a, b, c, d: a + b.replace('"n":1', '"n":"x"') + c, 2, 1, 1),
}


def published(node, count=3):
    log = Log(node)
    for number in range(count):
        log.at(number, "publish", event=f"{node}-{number}", attrs={"v": 1}, keep=0)
    return log.lines


def read(spark, logs, report, earlier):
    with tuned(spark, 0) as tiny:
        return ingest(Tables(spark, str(report), tiny), find_runs([logs])[0], str(earlier))


@pytest.fixture(scope="module", params=["", "file://"], ids=["by Arrow", "by Spark"])
def damaged(spark, tmp_path_factory, request):
    folder, report = tmp_path_factory.mktemp("damage"), tmp_path_factory.mktemp("report")
    for node, (name, (damage, *_)) in enumerate(DAMAGE.items()):
        (folder / f"{name}.jsonl").write_bytes(damage(*published(node)).encode())
    (folder / "empty.jsonl").touch()
    (folder / "photo.jsonl").write_bytes(b"\xff\xd8\xff\xe0JFIF\x80\x81")
    (folder / "another program.jsonl").write_text('{"v":7,"temp":20}\n')
    (folder / "rotated.jsonl.1.gz").write_bytes(gzip.compress("".join(published(100)).encode()))
    (folder / "packed.jsonl.bz2").write_bytes(bz2.compress("".join(published(101)).encode()))
    (folder / "cut.jsonl.gz").write_bytes(
        gzip.compress("".join(published(102, 999)).encode())[:4000]
    )
    (folder / "no archive.jsonl.gz").write_text("hello")
    return read(spark, f"{request.param}{folder}", report, folder).census


@pytest.mark.parametrize("name", DAMAGE)
def test_all_that_is_whole_is_read_and_the_rest_is_counted(damaged, name):
    log = damaged.logs[list(DAMAGE).index(name), "b" * 16]
    assert (log.records, damaged.skipped.get(f"{name}.jsonl", 0), log.missing) == DAMAGE[name][1:]


def test_archives_are_read_as_far_as_they_go(damaged):
    rotated, packed, cut = (damaged.logs[node, "b" * 16].records for node in (100, 101, 102))
    assert rotated == packed == 4
    assert 100 < cut < 1000
    assert "cut.jsonl.gz" in damaged.skipped and "rotated.jsonl.1.gz" not in damaged.skipped


@pytest.mark.parametrize("name", ["photo.jsonl", "another program.jsonl", "no archive.jsonl.gz"])
def test_a_file_that_is_no_log_is_a_counted_skip(damaged, name):
    assert damaged.skipped[name] == 1


def test_frames_read_the_same_whether_cut_apart_or_parsed(spark, tmp_path):
    log = Log(7)
    log.send(1, 0, 50, ["event", "ack"], ["7-b-0", "7-b-1"])
    log.send(2, 1, 50, ["hello"])
    log.at(3, "rx", frame="8-c-0-5", link="udp:[::1]:9", size=9, events=["8-c-0"], signal=-71)
    log.at(4, "rx", frame="8-c-0-6", link="a,$1", size=9, events=[])
    log.at(5, "rx", frame="8-c-0-7", link='a,"b"', size=9, events=[], signal=-7.5)
    (tmp_path / "a.jsonl").write_text("".join(log.lines))
    rows = frames(Tables(spark, str(tmp_path)), find_runs([tmp_path])[0].logs)
    first, *cut, last = rows.withColumn("signal", rows.signal.cast("double")).collect()
    assert [first.text + "\n", last.text + "\n"] == log.lines[::5]
    for row, line in zip(cut, log.lines[1:5], strict=True):
        fields = {key: value for key, value in row.asDict().items() if value is not None}
        assert fields == json.loads(line) | {"file": row.file}


def test_the_frames_that_a_node_logs_are_those_that_are_cut_apart(tmp_path):
    simulate(build(load("demo", ["warmup=2", "duration=1", "drain=0"])), tmp_path)
    lines = next(tmp_path.glob("nodes/0/log/*")).read_text().splitlines()
    logged = [line for line in lines if json.loads(line)["type"] in ("tx", "rx")]
    assert logged and all(re.match(_PLAIN_FRAME, line) for line in logged)


def test_a_second_run_reads_only_what_is_new_and_forgets_what_has_gone(spark, tmp_path):
    logs = tmp_path / "logs"
    logs.mkdir()
    files = {"a": published(1), "a again": published(1), "b": published(2), "c": published(3)}
    for name, lines in files.items():
        (logs / f"{name}.jsonl").write_text("".join(lines))
    first = read(spark, logs, tmp_path / "first", tmp_path / "none")
    assert (first.files_read, first.census.types["repeated"]) == (4, 4)
    unchanged = read(spark, logs, tmp_path / "second", tmp_path / "first")
    assert (unchanged.files_read, unchanged.census) == (0, first.census)

    (logs / "a again.jsonl").unlink()  # the copy whose records counted
    (logs / "b.jsonl").write_text("".join(published(2, 5)))
    (logs / "d.jsonl").write_text("".join(published(4)))
    assert read(spark, logs, tmp_path / "third", tmp_path / "first").files_read == 2
    records = pyarrow.parquet.read_table(tmp_path / "third/tables/v1/records").to_pylist()
    assert Counter(record["node"] for record in records) == {1: 4, 2: 6, 3: 4, 4: 4}
    assert {record["type"] for record in records} == {"boot", "publish"}


@pytest.mark.parametrize("changed", ["log", "parser", "table"])
def test_nothing_stale_is_used_again(spark, tmp_path, monkeypatch, changed):
    (log := tmp_path / "a.jsonl").write_text("".join(published(1)))
    read(spark, log, tmp_path / "first", tmp_path / "none")
    if changed == "log":  # as `cp -p` may leave it: with the same size and date
        before = log.stat()
        log.write_text("".join(published(2)))
        os.utime(log, ns=(before.st_atime_ns, before.st_mtime_ns))
    elif changed == "parser":
        code = reuse.shipped_code()
        code["roamcast_tools/analysis/logs/parsing.py"] += b"\n"
        monkeypatch.setattr(reuse, "shipped_code", lambda: code)
        monkeypatch.setattr(reuse, "code", reuse.code.__wrapped__)
    else:
        next(tmp_path.glob("first/tables/v1/records/type=publish/*")).unlink()
    again = read(spark, log, tmp_path / "second", tmp_path / "first")
    assert (again.files_read, again.census.types["publish"]) == (1, 3)
    assert [node for node, _ in again.census.logs] == [2 if changed == "log" else 1]


def test_arrow_and_spark_make_the_same_records(spark, tmp_path):
    simulate(build(load("demo", ["warmup=3", "duration=2", "drain=0"])), logs := tmp_path / "logs")
    (logs / "truth.jsonl").unlink()

    def left_to_spark():
        plain.store(find_runs([logs])[0].logs, str(tmp_path / "plain"), "")
        return (tmp_path / "plain/type=unparsed").exists()

    assert not left_to_spark()
    odd = Log(99)
    odd.at(1, "publish", event="e", attrs={"a": [1, -2.5], "b": {"$bytes": "AA"}, "v": 1}, keep=0)
    odd.at(2, "publish", event="f", attrs={"é": 1e300}, keep=0)
    odd.at(3, "mark", mark=1, text='"attrs":{}', age=None)
    odd.at(4, "position", lat=-45, lon=9.25)
    odd.at(5, "deliver", event="e", sub=2**63, age=0, hops=2**31, via="route")
    odd.save(logs / "nodes/99")
    tables = []
    for name, prefix in (("arrow", ""), ("spark", "file://")):
        found = read(spark, f"{prefix}{logs}", tmp_path / name, tmp_path / "none")
        tables.append(sorted(map(str, found.records.drop("file").collect())))
    assert tables[0] == tables[1] and len(tables[0]) > 500


@pytest.fixture
def notebook(spark):
    """A Spark that must have its settings back after the test's analysis, however that ends."""
    before = spark.conf.getAll
    assert "spark.sql.shuffle.partitions" in before
    assert "spark.sql.codegen.factoryMode" not in before
    yield
    assert spark.conf.getAll == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"v":2,"node":"seven","t":[1,2]}\n', r"a b\.jsonl in .* newer log format \(version 2;"),
        ('{"kind":"temp"}\n', "hold no Roamcast log records"),
    ],
)
def test_unusable_logs_are_refused_and_the_last_report_stays(notebook, tmp_path, text, message):
    (tmp_path / "a b.jsonl").write_text(text)
    out = tmp_path / "report"
    out.mkdir()
    (out / ".roamcast-report").touch()
    (out / "index.html").write_text("earlier")
    with pytest.raises(Refused, match=message):
        analyze([tmp_path], out)
    assert sorted(path.name for path in out.iterdir()) == [".roamcast-report", "index.html"]
    assert (out / "index.html").read_text() == "earlier"


def with_a_gateway(logs, bound):
    logs.mkdir()
    (logs / "1.jsonl").write_text("".join(published(1)))
    with closing(Store(logs / "gateway.db")) as store:
        store.add([(Event("1-0", 1, 0, {"v": 1}, age_bound=bound), 1_800_000_000_000)])
    return logs


def test_a_gateways_time_anchors_the_clocks(spark, tmp_path):
    logs = with_a_gateway(tmp_path / "logs", bound=False)
    found = read(spark, logs, tmp_path / "report", tmp_path / "none")
    with tuned(spark, 0):
        assert found.gateway.count() == 1
        assert lay_out(*find_runs([logs]), found, Plan()).anchor.source == "gateway"


def test_a_time_that_is_only_a_bound_anchors_no_clock(notebook, tmp_path):
    [run] = analyze([with_a_gateway(tmp_path / "logs", bound=True)], tmp_path / "report")
    assert run.summary["quality"]["gateway_events"] == 1
    assert run.summary["clocks"]["anchor"] == "none"
