from agents import TELEMETRY, Field
from network import cipher
from roamcast.journal import TABLES
from roamcast.wire.frame import fingerprint
from roamcast_runtime.topics import CALL, WATCH


def line(**settings):
    return Field(**settings).join("a", "b", "c").run(3000)


def reports(field, since=0):
    records = [r for name in field.names for r in field.logged(name, "publish")]
    return [r for r in records if r["t"] >= since and "roamcast" in r["attrs"]]


def test_every_node_reports_whatever_the_stack():
    for stack in ("adaptive", "flood", "mpr", "semiprobabilistic", "tree"):
        field = line(stack=stack)
        field.subscribe("a", TELEMETRY)
        assert {each.source for each in field.run(15_000).got("a")} == {0, 1, 2}, stack


def test_a_report_describes_the_node():
    field = line(profile="board", mtu=250)
    field.readings = {"free": 9, "volts": 3.5, "battery": float("nan"), "lat": None, "log_room": 5}
    field.publish("b", n=1)
    field.subscribe("a", TELEMETRY + " and volts < 3.6")
    report = [each.attrs for each in field.run(20_000).got("a") if each.source == 1][-1]
    assert sorted(report.pop("peers")) == [0, 2]
    assert all(80 <= quality <= 100 for quality in report.pop("quality"))
    assert 18 <= report.pop("uptime") <= 23
    assert report.pop("tx") > 0 and report.pop("rx") > 0 and report.pop("drops") >= 0
    assert report.pop("key") == fingerprint(cipher())
    assert report == {
        "roamcast": "telemetry",
        "v": 1,
        "interval": 5,
        "stack": "adaptive",
        "free": 9,
        "volts": 3.5,
        "published": 1,
        "delivered": 0,
    }


def test_a_report_names_fewer_peers_rather_than_go_in_fragments():
    field = Field(mtu=250, stack="flood")
    for n in range(14):
        field.boot(n, node_id=0xF0000000 + n)
        field.join(0, *([n] if n else []))
    field.run(5000).subscribe(1, TELEMETRY)
    field.readings = {"free": 41, "volts": 3.75, "app": "0a1b2c", "image": "3d4e5f"}
    first, second = [e.attrs for e in field.run(45_000).got(1) if e.source == 0xF0000000][:2]
    assert (first["app"], first["image"]) == ("0a1b2c", "3d4e5f") and "image" not in second
    assert len(first["peers"]) < len(second["peers"])
    assert 3 <= len(second["peers"]) < 12 and not field.sent("fragment")


def test_only_a_node_with_full_tables_reports_them():
    field = line()
    field["b"].drop("subscribers_full")
    field["b"].drop("leaves_full")
    field.subscribe("a", TELEMETRY)
    caps = {each.source: each.attrs.get("caps") for each in field.run(15_000).got("a")}
    assert caps == {0: None, 1: 0b10001, 2: None}


def test_full_tables_never_push_a_report_out_of_its_frame():
    field = Field(mtu=250, stack="flood")
    for n in range(6):
        field.boot(n, node_id=0xF0000000 + n)
        field.join(0, *([n] if n else []))
    field.run(5000).subscribe(1, TELEMETRY)

    def report(padding):
        field.readings = {"x" * padding: 1}
        sent = [e.attrs for e in field.run(11_000).got(1) if e.source == 0xF0000000]
        return max(sent[-2:], key=lambda each: len(each["peers"]))  # one may give way to versions

    field.run(60_000)  # by when the counters' sizes are steady
    padding = 30
    while len(report(padding)["peers"]) > 3:
        padding += 3
    for name in TABLES:
        field[0].drop(name + "_full")
    last = report(padding)
    assert (last["caps"], len(last["peers"])) == (2 ** len(TABLES) - 1, 2)
    assert not field.sent("fragment")


def test_a_broad_filter_neither_starts_telemetry_nor_gets_it():
    field = line(stack="flood")
    for text in ("TRUE", "free > 0", "roamcast IS NULL OR free > 0", "roamcast = 'trial' OR TRUE"):
        field.subscribe("b", text)
    field.run(15_000)
    assert not reports(field) and not field.sent("notice")
    field.subscribe("a", "roamcast IS NOT NULL")
    field.run(15_000)
    assert field.got("a") and not field.got("b")


def test_reports_end_with_the_last_subscription():
    field = line(stack="flood")
    first, second = field.subscribe("a", TELEMETRY), field.subscribe("c", TELEMETRY)
    field.run(10_000)["a"].unsubscribe(first, field.now)
    assert len({r["node"] for r in reports(field.run(15_000), since=20_000)}) == 3
    field["c"].unsubscribe(second, field.now)
    assert not reports(field.run(15_000), since=31_000)


def test_reports_outlast_the_lease_and_end_when_the_subscriber_vanishes():
    field = line(stack="flood")
    field.subscribe("a", TELEMETRY)
    assert len(reports(field.run(150_000), since=143_000)) == 6
    field.crash("a")
    assert not reports(field.run(140_000), since=153_000 + 120_000)


def test_a_subscriber_that_has_rebooted_is_served_again():
    field = line(stack="flood")
    field.post("c", WATCH, None, 1000, serial=500)
    field.run(3000).boot("a")
    field.subscribe("a", TELEMETRY)
    assert {each.source for each in field.run(20_000).got("a")} == {0, 1, 2}


def test_a_roll_call_is_answered_once_by_those_called():
    field = line()
    field.subscribe("a", "roamcast = 'trial'")
    call = field.post("a", CALL, [1000, [2], ["flood", "no-such"]], 5000)
    answers = field.run(10_000).got("a")
    assert [(each.source, each.attrs["call"]) for each in answers] == [(2, call)]
    assert answers[0].attrs["lacks"] == ["no-such"]


def test_bad_orders_and_failing_sensors_are_counted():
    field = line()
    for topic, order in ((WATCH, "xy"), (CALL, 5), (CALL, ["soon", [], []])):
        field.post("a", topic, order, 5000)
        field.run(2000)
    field.readings = None
    field.post("a", CALL, [0, [], []], 5000)
    drops = field.run(2000)["c"].status()["drops"]
    assert (drops["bad_notice"], drops["report_failed"]) == (3, 1)


def test_another_subscribers_absurd_interval_is_bounded():
    field = line()
    field.post("c", WATCH, [0, 1e300], 60_000)
    field.run(2000).subscribe("a", TELEMETRY)
    reporter = field.run(2000).agents["a"].reporter
    assert reporter.intervals == [5, 1_000_000]


def test_a_report_of_an_impossible_link_is_ignored():
    field = line()
    field.subscribe("a", TELEMETRY)
    for mtu, bitrate in ((1, 1000), ("x", 1000), (250, -5), (250, [1]), (250, 1e-300)):
        field.run(2000).publish("b", roamcast="telemetry", link_mtu=mtu, link_bitrate=bitrate)
    assert field.run(5000).agents["c"].reporter.intervals == [5, 5]
