"""Urgency, expiry and last known values across the bridge, with a real broker."""

import json
import time
from collections import Counter

import pytest
from paho.mqtt.client import Client as Paho
from paho.mqtt.client import topic_matches_sub

from bridges import await_subscriptions, bridging, lone_bridge, send
from gateways import Mosquitto, arrival
from nodes import wait_for
from roamcast_gateway.database import now_ms
from roamcast_gateway.mqtt import intake, topics
from roamcast_gateway.mqtt.broker import Broker, Connection
from roamcast_gateway.mqtt.intake import Intake, Message
from roamcast_gateway.mqtt.terms import Terms

URGENT = {"urgent": "true"}
DAY = 86400
A, B = "0000000100000001", "0000000100000002"  # two names of one publisher


@pytest.fixture
def client(broker):
    return broker.client("roamcast/events/#", version=5)


@pytest.fixture
def bridge(store, broker):
    with bridging(store, broker, "in/#") as running:
        await_subscriptions(running, store)
        yield running


def values(bridge, count):
    wait_for(lambda: len(bridge.mesh) >= count)
    return [attrs.get("value") for attrs in bridge.mesh]


def numbers(client, count):
    wait_for(lambda: len(client.heard) >= count)
    return [json.loads(each.payload)["attrs"]["n"] for each in client.heard]


def test_properties_and_retain_become_kinds_of_delivery(bridge, client):
    long = "in/" + "é" * 40
    send(client, "in/a", "0", user=URGENT | {"latest": "drive"})
    send(client, "in/a", "1", user={"urgent": "false"}, MessageExpiryInterval=3 * DAY)
    send(client, "in/a", "2", retain=True)
    values(bridge, 3)
    send(client, "in/a", "", retain=True)
    send(client, "in/a", "3", user={"urgent": "very"})
    send(client, long, "4", retain=True)
    assert values(bridge, 5) == [0, 1, 2, None, 4]
    assert bridge.kinds[:4] == [
        {"urgent": True, "latest": "drive"},
        {"expires": DAY},
        {"latest": "in/a", "keep": DAY},
        {"latest": "in/a"},
    ]
    assert (len(bridge.kinds[4]["latest"].encode()), bridge.counts["refused"]) == (64, 1)


def test_an_urgent_message_overtakes_but_is_acknowledged_in_its_turn(bridge, client, monkeypatch):
    acknowledged, ack = [], Paho.ack
    monkeypatch.setattr(Paho, "ack", lambda *call: (acknowledged.append(call[1]), ack(*call)))
    bridge.busy = True
    for n in range(50):
        send(client, "in/a", str(n))
    send(client, "in/a", "stop", user=URGENT)
    assert (values(bridge, 1), acknowledged) == (["stop"], [])
    bridge.busy = False
    assert values(bridge, 51) == ["stop", *range(50)]
    wait_for(lambda: len(acknowledged) == 51)
    assert acknowledged == sorted(acknowledged)


def test_what_was_overtaken_is_not_lost_with_the_gateway(store, broker, client):
    with bridging(store, broker, "in") as first:
        await_subscriptions(first, store)
        first.busy = True
        send(client, "in", "report")
        send(client, "in", "stop", user=URGENT)
        assert values(first, 1) == ["stop"]
    with bridging(store, broker, "in") as second:
        assert sorted(values(second, 2)) == ["report", "stop"]


def test_a_full_intake_drops_no_urgent_message_and_no_newer_value(bridge, client, monkeypatch):
    monkeypatch.setattr(intake, "WAITING", 2)
    bridge.busy = True
    for payload, retain in (("old", True), ("plain", False), ("extra", False), ("new", True)):
        send(client, "in/a", payload, qos=0, retain=retain)
    send(client, "in/a", "stop", qos=0, user=URGENT)
    values(bridge, 1)
    bridge.busy = False
    assert (values(bridge, 3), bridge.counts["dropped"]) == (["stop", "plain", "new"], 1)


@pytest.mark.slow
def test_the_intake_hands_on_nothing_replaced_or_expired(store, broker, bridge, client):
    bridge.busy = True
    send(client, "in/a", "brief", MessageExpiryInterval=2)
    for n in range(3):
        send(client, "in/a", str(n), retain=True)
    send(client, "in/b", "other", retain=True)
    send(client, "in/c", "go", user={"latest": "drive"})
    send(client, "in/c", "stop", user=URGENT | {"latest": "drive"})
    wait_for(lambda: bridge.counts["outdated"] and bridge.mesh)
    bridge.busy = False
    assert values(bridge, 3) == ["stop", 2, "other"]
    assert (bridge.counts["superseded"], len(bridge._inbound._waiting)) == (3, 0)
    wait_for(lambda: lone_bridge(store, broker.url).status()["outdated"] == 1)


def test_an_older_value_that_the_broker_sends_again_replaces_no_newer_one():
    def arrive(number, arrived, again=False):
        message = Message("a", number, 1, arrived, terms=Terms(latest="a"))
        waiting.receive(message, again)
        waiting.add(message)
        return message

    waiting = Intake(Counter())
    arrive(7, arrived=1)
    newer = arrive(None, arrived=2)
    waiting.disconnected()
    arrive(7, arrived=3, again=True)
    assert (waiting.plain.first(), list(waiting.acknowledgements())) == (newer, [7])


def test_a_retained_message_that_cannot_be_kept_holds_up_nothing(bridge, client):
    bridge.full = True
    send(client, "in/a", "1", retain=True)
    send(client, "in/a", "2")
    assert values(bridge, 2) == [1, 2]
    assert (bridge.kinds[0], bridge.counts["unkept"]) == ({"latest": "in/a"}, 1)


def test_a_session_from_before_retain_flags_is_renewed_once(store, broker, client):
    with bridging(store, broker, "in/#", "a", version="3.1.1") as old:
        await_subscriptions(old, store)
    send(client, "in/a", "waited")
    with bridging(store, broker, "in/#", "a") as bridge:
        wait_for(lambda: store.note("mqtt retain flags"))
        for topic in ("in/a", "a", "in"):
            send(client, topic, topic, retain=True)
        assert values(bridge, 4) == ["waited", "in/a", "a", "in"]
    assert [kinds.get("keep") for kinds in bridge.kinds] == [None, DAY, DAY, DAY]


@pytest.mark.parametrize("filter", ["#", "a", "a/#", "a/+", "+/#"])
def test_the_filters_that_stand_in_for_one_miss_none_of_its_topics(filter):
    covers = topics.check_filters(topics.covering(filter))
    assert filter not in covers
    for topic in ("a", "a/", "a/b", "a/b/c", "/a"):
        if topic_matches_sub(filter, topic):
            assert any(topic_matches_sub(cover, topic) for cover in covers)


def test_an_event_leaves_with_its_urgency_and_the_time_that_it_has_left(store, broker, client):
    with bridging(store, broker):
        store.add(
            [
                arrival(
                    {"n": 0}, at=now_ms() - 400_000, expires_in_ms=1_000_000, urgent=True, late=True
                )
            ]
        )
        store.add([arrival({"n": 1})])
        numbers(client, 2)
    marked, plain = client.heard
    assert 500 < marked.properties.MessageExpiryInterval <= 600
    assert marked.properties.UserProperty == [("urgent", "true")]
    assert json.loads(marked.payload)["late"] is True
    assert (plain.properties.isEmpty(), "late" in json.loads(plain.payload)) == (True, False)


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_the_backlog_hands_on_nothing_replaced_or_expired(store, broker, client, version):
    store.save_note("mqtt sent", 0)
    store.add(
        [
            arrival({"n": 0}, at=1, expires_in_ms=5000),
            arrival({"n": 1}, latest=A),
            arrival({"n": 2}, latest=B),
            arrival({"n": 3}, latest=A),
            arrival({"n": -1}, latest=B),  # not for the broker, which must still get 2
            arrival({"n": 4}),
        ]
    )
    with bridging(store, broker, version=version, filter="n >= 0") as bridge:
        assert numbers(client, 3) == [2, 3, 4]
        wait_for(lambda: not bridge.status()["backlog"])
    assert (bridge.counts["outdated"], bridge.counts["superseded"]) == (1, 1)


def test_a_message_that_expires_while_it_waits_for_the_brokers_window_stays_behind(broker):
    answers = []
    with Connection(Broker(broker.url), "test", None, print) as connection:
        connection.send("a", "", answered=answers.append, terms=Terms(deadline=time.monotonic()))
        connection.exchange(0)
    assert answers == [None]


@pytest.mark.parametrize(("version", "retained"), [("5", [1, 3]), ("3.1.1", [1])])
def test_the_broker_retains_last_known_values_alone(store, broker, version, retained):
    store.save_note("mqtt sent", 0)
    store.add(
        [
            arrival({"n": 1, "kind": "a"}, latest=A, kept=True),
            arrival({"n": 2, "kind": "a"}, latest=A),
            arrival({"n": 3, "kind": "b"}, latest=B, kept=True, expires_in_ms=1_000_000),
            arrival({"n": 4, "kind": "c"}, kept=True),
        ]
    )
    with bridging(store, broker, "#", version=version) as bridge:
        wait_for(lambda: bridge.counts["sent"] == 4)
    late = broker.client(version=5)
    send(late, "end", '{"attrs": {"n": 9}}')
    assert sorted(numbers(late, len(retained) + 1)) == [*retained, 9]
    assert bridge.mesh == []


def test_a_broker_that_retains_nothing_is_not_asked_to(store, tmp_path):
    with (
        Mosquitto(tmp_path, "allow_anonymous true", "retain_available false") as forgetful,
        bridging(store, forgetful) as bridge,
    ):
        store.add([arrival({}, latest=A, kept=True)])
        wait_for(lambda: bridge.counts["sent"])
