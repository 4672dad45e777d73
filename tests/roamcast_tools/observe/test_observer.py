"""Metrics on cases small enough to work by hand."""

import json

import pytest

from roamcast_tools.observe import Observer, Run, summarise
from roamcast_tools.observe.delivery import percentiles
from roamcast_tools.scenario.plan import Edge, LinkChange

RUN = Run("hand", "flood", 1, "sim", start=100, stop=200, end=300)


def booted(out=None, links=(("radio", 1_000_000),)):
    """Nodes 0 to 3 in their boot "a"; node 0 publishes."""
    observer = Observer(RUN, out)
    for node in range(4):
        observer.boot(0, node, "a", links)
    return observer


def publish(observer, *times):
    for t in times:
        observer.publish(t, 0, "a", f"e{t}", {"n": t})


def change(at, a, b, up, link="radio"):
    return LinkChange(at, Edge(link, a, b), up)


def frame(counter, kinds, events=(), link=0):
    return dict(node=0, boot="a", link=link, counter=counter, kinds=kinds, events=events)  # noqa: C408


def truth(out, kind, *fields):
    records = map(json.loads, (out / "truth.jsonl").read_text().splitlines())
    return [tuple(r[field] for field in fields) for r in records if r["type"] == f"truth.{kind}"]


def test_ratios_over_nothing_are_null():
    result = booted().finish()
    assert (result["events"], result["frames"], result["airtime_ms"]) == (0, 0, 0)
    assert result["delivery"] is result["connected_delivery"] is None
    assert result["latency_ms"] == {"p50": None, "p95": None, "p99": None}
    assert "n/a (0 of 0 wanted)" in summarise(result)


def test_the_measured_period_holds_its_start_but_not_its_stop():
    observer = booted()
    publish(observer, 99, 100, 199, 200)
    assert observer.finish()["events"] == 2


def test_a_pair_is_wanted_once_and_never_by_the_publisher():
    observer = booted()
    for sub, (node, text) in enumerate([(0, "n > 0"), (1, "n > 0"), (1, "n > 1"), (2, "n < 0")]):
        observer.subscribe(0, node, "a", sub, text)
        if node < 2:
            observer.deliver(160 + sub, node, "a", sub, "e150")
    publish(observer, 150)
    result = observer.finish()
    assert (result["wanted"], result["delivered"], result["duplicates"]) == (1, 1, 0)
    assert result["latency_ms"]["p50"] == 11


def test_attributes_match_as_they_would_after_a_trip_over_the_wire():
    observer = booted()
    observer.subscribe(0, 1, "a", 0, "tags CONTAINS 3")
    observer.publish(150, 0, "a", "e", {"tags": (1, 3)})
    assert observer.finish()["wanted"] == 1


def test_a_subscription_wants_only_what_is_published_while_it_lasts():
    observer = booted()
    observer.subscribe(120, 1, "a", 0, "n > 0")
    publish(observer, 119, 120, 139, 140)
    observer.halt(140, 1)
    assert observer.finish()["wanted"] == 2


def test_a_delivery_that_does_not_match_is_unwanted_and_satisfies_nobody():
    observer = booted()
    observer.subscribe(0, 1, "a", 0, "n > 0")
    observer.subscribe(0, 1, "a", 1, "n < 0")
    publish(observer, 150)
    observer.deliver(160, 1, "a", 1, "e150")
    result = observer.finish()
    assert (result["wanted"], result["delivered"], result["unwanted"]) == (1, 0, 1)


@pytest.mark.parametrize(("name", "duplicates"), [("kept", 3), (None, 2)])
def test_duplicates_follow_a_named_subscription_across_a_reboot(name, duplicates):
    observer = booted()
    observer.subscribe(0, 1, "a", 0, "n > 0", name)
    publish(observer, 50)
    for t in (51, 52, 53):
        observer.deliver(t, 1, "a", 0, "e50")
    observer.halt(60, 1)
    observer.boot(70, 1, "b", [])
    observer.subscribe(70, 1, "b", 0, "n > 0", name)
    observer.deliver(71, 1, "b", 0, "e50")
    assert observer.finish()["duplicates"] == duplicates


def test_other_programs_events_and_subscriptions_are_left_out():
    observer = booted()
    observer.subscribe(0, 1, "a", 0, "n > 0")
    publish(observer, 150)
    observer.deliver(160, 1, "a", 9, "e150")
    observer.deliver(160, 1, "a", 0, "theirs")
    result = observer.finish()
    assert (result["delivered"], result["unwanted"]) == (0, 0)


def test_connected_delivery_and_latency_count_pairs_that_had_a_path_at_publication():
    observer = booted()
    observer.links([change(0, 0, 1, True), change(120, 1, 2, True), change(140, 0, 1, False)])
    observer.subscribe(0, 2, "a", 0, "n > 0")
    publish(observer, 119, 120, 139, 140)
    for t, event in [(290, "e119"), (125, "e120"), (290, "e140")]:
        observer.deliver(t, 2, "a", 0, event)
    result = observer.finish()
    assert (result["delivery"], result["connected_delivery"]) == (0.75, 0.5)
    assert result["latency_ms"] == {"p50": 5, "p95": 5, "p99": 5}


def test_a_link_lasts_while_any_medium_joins_two_running_nodes(tmp_path):
    observer = booted(tmp_path)
    observer.links([change(10, 0, 1, True), change(20, 0, 1, True, "wire")])
    observer.links([change(30, 0, 1, False), change(200, 0, 1, False, "wire")])
    observer.halt(50, 1)
    observer.boot(60, 1, "b", [])
    observer.finish()
    assert truth(tmp_path, "link", "start", "stop") == [(10, 50), (60, 200)]


def test_percentiles_are_by_nearest_rank():
    assert percentiles(list(range(100, 0, -1))) == {"p50": 50, "p95": 95, "p99": 99}
    assert percentiles([10, 20, 30, 40]) == {"p50": 20, "p95": 40, "p99": 40}


def test_frames_count_from_the_period_to_the_end_and_truth_names_their_counters(tmp_path):
    observer = booted(tmp_path, [("radio", 1_000_000), ("slow", 250_000), ("idle", None)])
    observer.frame(99.9, frame(4, ["hello"]), 50)
    observer.frame(100, frame(5, ["routes", "hello", "routes"]), 64)
    observer.frame(299, frame(6, ["hello", "event"], ["e"]), 89)
    observer.frame(300, frame(7, ["hello"]), 50)
    observer.frame(150, frame(0, ["fragment"], ["e"], link=1), 214)
    result = observer.finish()
    assert (result["frames"], result["event_frames"], result["bytes"]) == (3, 2, 367)
    assert result["airtime_ms"] == 10.376
    assert result["by_kind"] == {
        "event": {"frames": 2, "bytes": 303, "airtime_ms": 9.384},
        "hello+routes": {"frames": 1, "bytes": 64, "airtime_ms": 0.992},
    }
    assert truth(tmp_path, "frames", "first", "last")[:3] == [(5, 6), (0, 0), (None, None)]
    assert "10 ms: event 90%, hello+routes 10%" in summarise(result)


def test_drops_are_summed_over_nodes():
    observer = booted()
    observer.drops({"queue": 2, "expired": 1})
    observer.drops({"queue": 3})
    assert observer.finish()["drops"] == {"expired": 1, "queue": 5}
