"""Superseded, expired, urgent and late events, and requests, in logs without ground truth."""

import json
from collections import Counter

import pytest

from roamcast_tools.analysis import explain, replay
from roamcast_tools.analysis.finished import Finished
from roamcast_tools.analysis.pipeline import analyze
from roamcast_tools.analysis.report import headlines, trust
from roamcast_tools.scenario import Publish, build, load
from written_logs import Log

pytestmark = pytest.mark.slow

HOSTILE = "<b>\x1b}{"


class Script:
    """Node 1 publishes, and nodes 2 and 3 subscribe. Node 3 is out of range from 10 s on."""

    def __init__(self):
        self.records, self.sent = [], Counter()
        for node in (2, 3):
            self.note(0, node, "subscribe", sub=1, filter=f"to = {node}")
        for t in range(250, 30_000, 500):
            near = [2, 3] if t < 10_000 else [2]
            self.frame(t, 1, near)
            for node in (2, 3):
                self.frame(t, node, [1] * (node in near))

    def note(self, t, node, kind, **fields):
        self.records.append((t, node, kind, fields))

    def frame(self, t, sender, hearers, *events):
        fields = {"frame": f"{sender}-{str(sender) * 16}-0-{self.sent[sender]}", "link": "air"}
        self.sent[sender] += 1
        fields |= {"size": 50, "events": events}
        self.note(t, sender, "tx", **fields, kinds=["event" if events else "hello"])
        for node in hearers:
            self.note(t, node, "rx", **fields)

    def publish(self, t, event, to=2, arrives=False, late=False, **options):
        self.note(t, 1, "publish", event=event, attrs={"to": to}, keep=0, **options)
        self.frame(t, 1, [to] * arrives, event)
        if arrives:
            marks = {"late": True} if late else {}
            self.note(t + 5, to, "deliver", event=event, sub=1, age=5, hops=1, via="route", **marks)

    def save(self, folder):
        """Each node's frames are numbered afresh, in the order of time."""
        logs, numbers = {node: Log(node, str(node)) for node in (1, 2, 3)}, {}
        counters = Counter()
        for t, node, kind, fields in sorted(self.records, key=lambda record: record[0]):
            if kind == "tx":
                numbers[fields["frame"]] = f"{node}-{logs[node].boot}-0-{counters[node]}"
                counters[node] += 1
            renumbered = {"frame": numbers[fields["frame"]]} if "frame" in fields else {}
            logs[node].at(t, kind, **fields | renumbered)
        for node, log in logs.items():
            log.save(folder / "nodes" / str(node))


def write(folder):
    run = Script()
    run.publish(1000, "old", latest=HOSTILE)
    run.publish(1100, "z, the earlier in its ms", latest=HOSTILE)
    run.publish(1100, "new", latest=HOSTILE, arrives=True)
    run.publish(2000, "in vain", latest=HOSTILE)
    run.publish(2100, "last", latest=HOSTILE)
    run.note(2100, 1, "drop", reason="superseded", event="in vain")
    run.publish(3000, "hot", latest="heat")
    run.publish(3100, "cool", to=0, latest="heat")
    run.publish(4000, "stop", arrives=True, urgent=True)
    run.publish(4100, "go", arrives=True, late=True)

    run.publish(5000, "ask", arrives=True, expires=2000, asks=True)
    run.note(5010, 2, "reply", event="2-a-0", request="ask")
    run.frame(5020, 2, [1], "2-a-0")
    run.note(5020, 1, "answer", event="2-a-0", request="ask", age=10)
    run.note(5030, 2, "reply", event="2-a-1", request="ask")
    run.frame(5040, 2, [], "2-a-1")
    run.note(7000, 2, "drop", reason="expired", event="2-a-1")
    run.publish(20_000, "unheard", to=3, expires=1500, asks=True)
    run.note(21_500, 1, "drop", reason="expired", event="unheard")
    run.save(folder)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("kinds")


@pytest.fixture(scope="module")
def run(spark, folder):
    write(folder / "run")
    return analyze([folder / "run"], folder / "report")[0]


@pytest.fixture
def report(run, folder):
    return Finished(folder / "report")


def told(report, event):
    return [" ".join(s.split()) for s in explain.text(explain.journey(report, event)).splitlines()]


def test_an_event_is_superseded_only_by_one_that_arrived_or_was_not_wanted(report):
    missed = report.rows("pairs", delivered=False)
    assert {row["event"]: (row["cause"], row["successor"]) for row in missed} == {
        "old": ("superseded", "new"),
        "z, the earlier in its ms": ("superseded", "new"),
        "in vain": ("link", None),
        "last": ("link", None),
        "hot": ("superseded", "cool"),
        "unheard": ("past_expiry", None),
    }


def test_outdated_pairs_stay_wanted_and_have_no_place_of_loss(run):
    keys = ("events", "wanted", "delivered", "superseded", "expired", "late", "flows")
    assert [run.summary[key] for key in keys] == [11, 10, 4, 3, 1, 1, {}]
    assert [(row["cause"], row["misses"]) for row in run.sheets["losses"]] == [("link", 2)]


def test_replies_are_traffic_but_no_events_and_no_flaw_in_the_logs(run, report):
    assert trust.caveats(run) == [] and run.summary["quality"]["unjudged_deliveries"] == 0
    assert run.summary["event_frames"] == run.summary["events"] + 2
    assert len(report.records("reply")) == 2 and not report.records("other")


def test_the_findings_call_only_the_losses_lost(run):
    claims = {each.claim: each.detail for each in headlines.of(run)}
    assert list(claims)[:4] == [
        "2 of 10 wanted deliveries were lost.",
        "In every loss, the next node never heard the event.",
        "3 superseded (30.0%): not lost.",
        "1 expired (10.0%): not lost.",
    ]
    assert "For 1, no path led to the subscriber." in claims["1 expired (10.0%): not lost."]


def test_explain_tells_the_outdated_from_the_lost(report):
    held_up = "held up: lost on a link, from node 1 to node 2"
    assert f"node 2 went without: new superseded it; {held_up}" in told(report, "old")
    assert "node 2 missed it: lost on a link, from node 1 to node 2" in told(report, "last")
    assert "node 3 went without: it expired; held up: partitioned" in told(report, "unheard")
    assert "\x1b" not in "".join(told(report, "old"))
    assert "superseded, which is no loss" in explain.listing(explain.examples(report))


def test_explain_says_what_was_urgent_and_what_came_late(report):
    assert "It is urgent." in told(report, "stop")
    assert told(report, "stop")[-1].endswith("1 hop")
    assert told(report, "go")[-1].endswith("1 hop, late: a later event came first")


def test_explain_follows_the_replies_to_a_request(report):
    lines = told(report, "ask")
    assert "It is a request and times out after 2,000 ms." in lines
    said = [line.partition(" ms ")[2] for line in lines]
    assert "node 2 sent the reply of node 2; heard by 1" in said
    assert "node 2 dropped the reply of node 2 (expired)" in said
    first, second = explain.journey(report, "ask")["replies"]
    assert (first["made"], first["arrived"]) == pytest.approx((10, 20), abs=1)
    assert (second["event"], second["arrived"]) == ("2-a-1", None)
    assert lines[-1].endswith("but no log has the reply arriving")
    assert told(report, "2-a-1") == lines
    assert "No log has a reply to it." in told(report, "unheard")


def test_a_replay_keeps_the_options(report, tmp_path):
    notes = replay.write(report, tmp_path).notes
    assert "requests (2) are played as events that get no replies" in notes
    plan = build(load(tmp_path / replay.SCENARIO))
    options = [(e.urgent, e.expires, e.latest) for e in plan.actions if isinstance(e, Publish)]
    assert options == [
        *[(False, 0, HOSTILE)] * 5,
        *[(False, 0, "heat")] * 2,
        *[(True, 0, ""), (False, 0, ""), (False, 2000, ""), (False, 1500, "")],
    ]
    plain = json.loads((tmp_path / replay.EVENTS).read_text().splitlines()[8])
    assert list(plain) == ["v", "at", "node", "keep", "attrs"]
