"""Small logs whose every answer is worked out by hand."""

import json
import math

import pyarrow.parquet
import pytest

from roamcast_tools.analysis.pipeline import analyze
from roamcast_tools.analysis.schemas import SCHEMAS, labels
from written_logs import Log, line

pytestmark = pytest.mark.slow

HOSTILE = "<script>alert(1)</script>$x^$"


def write_run(folder):
    """Node 1 publishes to 2, 3 and 4 along a line. The measured period is 1 s to 30 s."""
    one, two, three = Log(1), Log(2, offset=3_600_000, drift=0.01), Log(3, offset=500)
    four, four_again = Log(4), Log(4, boot="c", offset=77)
    truth = [
        {"v": 1, "type": "truth.run", "scenario": HOSTILE, "stack": "flood", "seed": 5}
        | {"mode": "sim", "start": 1000, "stop": 30_000, "end": 40_000, "links_known": True}
    ]
    for log in (one, two, three, four, four_again):
        start, stop = {four: (0, 15_000), four_again: (21_000, 40_000)}.get(log, (0, 40_000))
        clock = {"offset": log.offset, "drift": log.drift}
        truth.append(log.truth("boot", start=start, stop=stop, crashed=log is four, **clock))
    for log, sub, name, text, start, stop in [
        (one, 1, "own", "value > 0", 0, 40_000),
        (two, 1, "hot", "value > 30", 0, 40_000),
        (two, 2, "raw", "raw IS NOT NULL", 0, 40_000),
        (three, 1, "late", "value > 0", 12_000, 40_000),
        (four, 1, "kept", "value > 0", 0, 15_000),
        (four_again, 1, "kept", "value > 0", 21_000, 40_000),
    ]:
        log.at(start, "subscribe", sub=sub, filter=text)
        truth.append(log.truth("subscription", sub=sub, name=name, start=start, stop=stop))
    for a, b, start, stop in [(1, 2, 0, 40_000), (2, 3, 0, 20_000), (3, 4, 0, 12_000)]:
        truth.append({"v": 1, "type": "truth.link", "a": a, "b": b, "start": start, "stop": stop})
    for event, t, attrs in [
        ("early", 999, {"value": 40}),
        ("a", 1000, {"v": 1, "value": 40, "raw": {"$bytes": "AAE="}}),  # for 2 and 4
        ("b", 12_000, {"value": 5, "note": '}{"v":1'}),  # for 3, and for 4 just cut off
        ("c", 20_000, {"value": math.inf}),  # for 2, and for 3 just cut off; 4 is down
        ("late", 30_000, {"value": 40}),
    ]:
        one.at(t, "publish", event=event, attrs=attrs, keep=0)
        truth.append(one.truth("publish", event=event, t=t))
    one.at(13_000, "publish", event="a user's own", attrs={"value": 40}, keep=0)

    one.deliver(1000, "a", 1)  # its own event
    two.deliver(1100, "a", 1)
    two.deliver(1200, "a", 2)  # another subscription of the same pair
    two.deliver(12_100, "b", 1)  # unwanted
    two.deliver(13_100, "a user's own", 1)
    two.deliver(20_300, "c", 1)
    three.deliver(12_020, "b", 1)
    three.deliver(35_000, "c", 1)  # not connected, so not in the latency
    four.deliver(1040, "a", 1)
    four_again.deliver(22_000, "a", 1)  # a duplicate across a reboot

    one.send(999, 0, 100, ["event"], ["early"])
    one.send(1000, 1, 64, ["hello", "event"], ["a"])
    one.send(5000, 2, 14, ["routes", "hello", "hello"])
    two.send(1100, 0, 89, ["fragment"], ["a"])
    truth.append(one.truth("frames", link=0, name="air", bitrate=1e6, first=1, last=2))
    truth.append(two.truth("frames", link=0, name="air", bitrate=250e3, first=0, last=0))
    three.at(36_000, "drop", reason=HOSTILE)

    for log in (one, two, three, four, four_again):
        log.save(folder / "nodes" / str(log.node))
    (folder / "truth.jsonl").write_text("".join(map(line, truth)))
    (folder / "result.json").write_text("never read")


@pytest.fixture(scope="module")
def out(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("metrics") / "run [1] {a,b}* 5%: é"
    write_run(folder)
    analyze([folder, folder / "nodes" / "1"], folder / "re[p]ort: 5%20")
    return folder / "re[p]ort: 5%20"


@pytest.fixture
def summary(out):
    return json.loads((out / "summary.json").read_text())


def test_a_pair_is_wanted_only_while_another_node_is_subscribed(summary):
    assert (summary["events"], summary["wanted"], summary["delivered"]) == (3, 6, 5)
    assert summary["delivery"] == 5 / 6


def test_connected_delivery_and_latency_leave_out_pairs_without_a_path(summary):
    assert summary["connected_delivery"] == 1
    assert summary["latency_ms"] == {"p50": 40, "p95": 300, "p99": 300}  # of 20, 40, 100, 300


def test_duplicates_and_unwanted_deliveries_are_counted(summary):
    assert (summary["duplicates"], summary["unwanted"]) == (1, 1)


def test_frames_count_from_the_measured_period_at_their_links_bitrate(summary):
    assert (summary["frames"], summary["event_frames"], summary["airtime_ms"]) == (3, 2, 5.776)
    assert summary["by_kind"] == {
        "event": {"frames": 2, "bytes": 153, "airtime_ms": 5.184},  # 192 + 800, 192 + 4000 µs
        "hello+routes": {"frames": 1, "bytes": 14, "airtime_ms": 0.592},
    }


def test_clean_logs_have_no_damage(summary):
    assert {key: count for key, count in summary["quality"].items() if count} == {
        "truth": True,
        "nodes": 4,
        "boots": 5,
        "reboots": 1,
        "records": 32,
    }


def test_tables_open_without_spark_and_have_their_stated_columns(out):
    tables = {name: pyarrow.parquet.read_table(out / "tables/v1" / name) for name in SCHEMAS}
    for name, table in tables.items():
        assert [c for c in table.column_names if c not in labels(name)] == list(SCHEMAS[name])
        assert set(labels(name)) <= set(table.column_names)
    [missed] = [pair for pair in tables["pairs"].to_pylist() if not pair["delivered"]]
    assert (missed["event"], missed["node"], missed["connected"]) == ("b", 4, False)
    assert missed["cause"] == "partitioned"
    [down] = tables["left_out"].to_pylist()
    assert (down["event"], down["node"], down["cause"]) == ("c", 4, "subscriber_down")


def test_the_page_shows_text_from_logs_as_text_and_fetches_nothing(out):
    page = (out / "index.html").read_text(encoding="utf-8")
    assert "83.3%" in page
    assert page.count("&lt;script&gt;alert(1)&lt;/script&gt;$x^$") == 2
    assert "<script>alert" not in page
    assert " src=" not in page and 'href="http' not in page
