"""Flows and kinds of delivery, on cases small enough to work by hand."""

import json
from random import Random

import pytest

from roamcast_tools.observe import Observer, Run, summarise
from roamcast_tools.observe.delivery import percentiles
from roamcast_tools.observe.freshness import percentiles_of_ranges
from roamcast_tools.scenario.plan import Edge, LinkChange

RUN = Run("hand", "flood", 1, "sim", start=100, stop=200, end=300)


def watching(out=None, flows=()):
    """Node 1 wants every event whose `n` is positive."""
    observer = Observer(RUN, out, flows)
    for node in range(3):
        observer.boot(0, node, "a", ())
    observer.subscribe(0, 1, "a", 0, "n > 0")
    return observer


def send(observer, t, arrives=None, node=0, n=1, late=False, **labels):
    observer.publish(t, node, "a", f"e{t}", {"n": n}, **labels)
    if arrives:
        observer.deliver(arrives, 1, "a", 0, f"e{t}", late)


def test_each_flow_has_its_own_metrics_and_the_totals_have_all():
    observer = watching(flows=["idle"])
    observer.links([LinkChange(0, Edge("radio", 0, 1), True)])
    send(observer, 110, 115, flow="a")
    send(observer, 120, flow="a", expires=50)
    send(observer, 130, 190, node=2, flow="b", late=True)
    send(observer, 140)
    result = observer.finish()
    assert result["flows"]["a"] == {
        **{"events": 2, "wanted": 2, "delivered": 1, "delivery": 0.5, "connected_delivery": 0.5},
        **{"superseded": 0, "expired": 1, "latency_ms": {"p50": 5, "p95": 5, "p99": 5}},
        "latency_all_ms": {"p50": 5, "p95": 5, "p99": 5},
    }
    assert [flow["events"] for flow in result["flows"].values()] == [2, 1, 0]
    assert [result[key] for key in ("wanted", "delivered", "expired", "late")] == [4, 2, 1, 1]
    assert (result["latency_ms"]["p99"], result["latency_all_ms"]["p99"]) == (5, 60)
    assert "  flow a\n    delivery  50.00% (1 of 2 wanted)\n    outdated  1 exp" in summarise(
        result
    )


@pytest.mark.parametrize(
    ("newer", "superseded", "expired"),
    [
        ([{"arrives": 290}], 1, 0),
        ([{"n": 0}], 1, 0),
        ([{}, {"arrives": 290}], 2, 0),
        ([{"arrives": 290}, {}], 1, 0),
        ([{}, {}], 0, 1),
        ([{"arrives": 290, "latest": "other"}], 0, 1),
        ([{"arrives": 290, "node": 2}], 0, 1),
    ],
)
def test_a_pair_is_superseded_only_if_its_subscriber_is_owed_nothing(newer, superseded, expired):
    observer = watching()
    send(observer, 110, latest="x", expires=50)
    for t, event in zip((150, 250), newer, strict=False):  # the second is past the measured period
        send(observer, t, **{"latest": "x"} | event)
    result = observer.finish()
    assert (result["superseded"], result["expired"]) == (superseded, expired)


def test_a_values_age_grows_until_a_newer_one_comes():
    observer = watching()
    for t, arrives in ((90, 95), (120, 170), (140, 150), (195, 250)):
        send(observer, t, arrives, flow="f", latest="x")
    ages = observer.finish()["flows"]["f"]["value_age_ms"]
    assert ages == percentiles([*range(10, 60), *range(10, 60)])


def test_a_subscriber_holds_nothing_before_its_first_value_or_after_a_crash():
    observer = watching()
    send(observer, 110, 130, flow="f", latest="x")
    observer.halt(140, 1)
    assert observer.finish()["flows"]["f"]["value_age_ms"] == {"p50": 24, "p95": 29, "p99": 29}


def test_percentiles_of_ranges_are_those_of_their_members():
    random = Random(1)
    for count in range(40):
        starts = [random.randrange(60) for _ in range(count % 8)]
        ranges = [range(start, start + random.randint(1, 30)) for start in starts]
        assert percentiles_of_ranges(ranges) == percentiles([n for each in ranges for n in each])


def test_the_truth_has_only_the_labels_that_are_set(tmp_path):
    observer, labels = (
        watching(tmp_path),
        {"flow": "f", "urgent": True, "expires": 5, "latest": "x"},
    )
    send(observer, 0)
    send(observer, 110, **labels)
    observer.finish()
    records = map(json.loads, (tmp_path / "truth.jsonl").read_text().splitlines())
    plain, labelled = (record for record in records if record["type"] == "truth.publish")
    assert plain == {"v": 1, "type": "truth.publish", "node": 0, "boot": "a", "event": "e0", "t": 0}
    assert labelled == plain | {"event": "e110", "t": 110} | labels
