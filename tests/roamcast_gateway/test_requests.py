"""Requests and kinds of delivery through a real gateway, between a broker and a second node."""

import json
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import anyio
import pytest

import needs
from bridges import send
from gateways import Gateway, Mosquitto
from nodes import PATIENCE, Machine, wait_for
from roamcast.errors import Busy, Refused
from roamcast_gateway.mqtt import questions
from roamcast_gateway.mqtt.terms import Terms
from roamcast_gateway.mqtt.topics import DEFAULT_TEMPLATE, ResponseTopics, Template, own_prefixes
from roamcast_gateway.publisher import TooFast
from roamcast_gateway.web import asking, shapes
from roamcast_host.client import Client

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("requests")
    with Machine(folder) as machine, Mosquitto(folder) as broker:
        base, rover = machine.pair(["--open"], ["--open"])
        words = "--mqtt", broker.url, "--mqtt-in", "rover/#", "--mqtt-filter", "to = 'cloud'"
        gateway = Gateway(machine, base.state, *words)
        wait_for(lambda: len(gateway.get("/api/nodes")["nodes"]) == 2)
        wait_for(lambda: gateway.status()["mqtt"]["connected"])
        with Client(rover.state) as client:
            client.publish({"to": "cloud"}, keep=60)
            wait_for(lambda: gateway.status()["mqtt"]["sent"])  # and so it has subscribed
            inbox = client.subscribe("to = 'rover'")
            wait_for(
                lambda: gateway.http.post("/api/events", json={"to": "rover"}) and inbox.get(1)
            )
            yield SimpleNamespace(
                gateway=gateway, broker=broker, base=base, rover=rover, inbox=inbox
            )


@pytest.fixture
def pool():
    with ThreadPoolExecutor() as threads:
        yield threads


def next_request(site):
    while not (event := site.inbox.get(PATIENCE)).asks:
        pass
    return event


def ask(site, attrs, **parameters):
    return site.gateway.http.post("/api/requests", json=attrs, params=parameters)


def test_a_real_mosquitto_client_makes_a_request_and_gets_the_reply(site, pool):
    command = [needs.tool("mosquitto_rr"), "-h", "127.0.0.1", "-p", str(site.broker.port)]
    command += ["-t", "rover/ask", "-e", "replies/me", "-m", '{"to": "rover", "ask": "battery"}']
    command += ["-D", "publish", "message-expiry-interval", "30", "-W", "30"]
    asked = pool.submit(subprocess.check_output, command)
    request = next_request(site)
    assert request.attrs == {"to": "rover", "ask": "battery", "mqtt": "rover/ask"}
    request.reply({"battery": 81})
    reply = json.loads(asked.result())
    assert (reply["source"], reply["attrs"]) == (2, {"battery": 81})


def test_each_reply_has_the_correlation_data_and_none_enters_the_mesh_again(site):
    client = site.broker.client("rover/replies", version=5)
    before = site.gateway.status()["mqtt"]
    terms = {
        "ResponseTopic": "rover/replies",
        "CorrelationData": b"\0\xff",
    }
    send(client, "rover/ask", '{"to": "rover"}', MessageExpiryInterval=3600, **terms)
    request = next_request(site)
    for n in (1, 2):
        request.reply({"part": n})
        wait_for(lambda n=n: len(client.heard) == n)
    assert [json.loads(each.payload)["attrs"]["part"] for each in client.heard] == [1, 2]
    assert {each.properties.CorrelationData for each in client.heard} == {b"\0\xff"}
    for payload in (client.heard[0].payload, '{"roamcast": 1, "error": "none"}'):
        send(client, "rover/elsewhere", payload)  # as another gateway would
    send(client, "rover/end", "0")  # the broker keeps order, so an echo would come before it
    wait_for(lambda: site.gateway.status()["mqtt"]["taken"] >= before["taken"] + 2)
    assert site.gateway.status()["mqtt"]["refused"] == before["refused"]


def test_a_client_is_told_why_it_gets_no_reply(site):
    def cause(payload, seconds):
        send(client, "rover/ask", payload, ResponseTopic="why", MessageExpiryInterval=seconds)
        return json.loads(wait_for(lambda: client.heard and client.heard.pop()).payload)["error"]

    client = site.broker.client("why", version=5)
    assert "no reply" in cause('{"to": "rover"}', 3)
    assert "no node is known" in cause('{"to": "nobody"}', 30)
    assert "reserved" in cause('{"roamcast": "trial"}', 30)
    assert site.gateway.status()["mqtt"]["unanswered"] == 2


def test_a_request_with_a_forbidden_response_topic_is_refused(site):
    before = site.gateway.status()["mqtt"]
    client = site.broker.client("unused", version=5)
    for topic in ("roamcast/nodes/2/status", "a/#"):
        send(client, "rover/ask", '{"to": "rover"}', ResponseTopic=topic)
    wait_for(lambda: site.gateway.status()["mqtt"]["refused"] == before["refused"] + 2)
    assert site.gateway.status()["mqtt"]["taken"] == before["taken"]


@pytest.mark.parametrize(
    ("topic", "allowed", "cause"),
    [
        ("", "", "1 to 1,000"),
        ("a/+", "#", "1 to 1,000"),
        ("a\n", "", "printable"),
        ("$SYS/a", "", "leading"),
        ("homeassistant/sensor/a/config", "#", "gateway's own"),
        ("roamcast/gateways/a/replies", "", "gateway's own"),
        ("roamcast/events/7/temp", "", "where events go"),
        ("valve/set", "replies/#", "matches no --mqtt-replies"),
    ],
)
def test_a_response_topic_is_refused_with_its_cause(topic, allowed, cause):
    rules = ResponseTopics(tuple(allowed.split()), own_prefixes(None), Template(DEFAULT_TEMPLATE))
    rules.check("replies/me")
    with pytest.raises(Refused, match=cause):
        rules.check(topic)


def test_a_brokers_client_answers_the_meshs_request_with_its_correlation_data_alone(site, pool):
    service = site.broker.client("roamcast/events/#", version=5)
    outdated = site.gateway.status()["mqtt"]["outdated"]
    with Client(site.rover.state) as rover:
        asked = pool.submit(rover.request, {"to": "cloud", "ask": "route"}, 30)
        [message] = wait_for(lambda: service.heard)
        event, terms = json.loads(message.payload), message.properties
        assert (event["asks"], 0 < terms.MessageExpiryInterval <= 30) == (True, True)
        send(service, terms.ResponseTopic, "guessed", CorrelationData=event["id"].encode())
        send(service, terms.ResponseTopic, "north", CorrelationData=terms.CorrelationData)
        assert asked.result().attrs == {"value": "north"}
    assert site.gateway.status()["mqtt"]["outdated"] == outdated + 1


def test_an_http_request_can_be_answered_through_the_broker(site, pool):
    service = site.broker.client("roamcast/events/#", version=5)
    asked = pool.submit(ask, site, {"to": "cloud"}, timeout=30)
    terms = wait_for(lambda: service.heard)[0].properties
    send(service, terms.ResponseTopic, "1", CorrelationData=terms.CorrelationData)
    assert asked.result().json()["replies"][0]["attrs"] == {"value": 1}


def test_a_retained_message_is_a_last_known_value_until_it_is_cleared(site):
    client = site.broker.client("unused", version=5)
    for mode in ("slow", "fast"):
        send(client, "rover/mode", mode, retain=True)
    wait_for(lambda: site.gateway.events("value = 'fast'"))
    with Client(site.rover.state) as rover:
        assert rover.subscribe("mqtt = 'rover/mode'").get(PATIENCE).attrs["value"] == "fast"
    with Client(site.base.state) as base:
        assert base.status()["kept"] == 1
        send(client, "rover/mode", "", retain=True)
        wait_for(lambda: base.status()["kept"] == 0)


def test_a_last_known_text_is_shown_and_retained(site):
    with Client(site.rover.state) as rover:
        rover.publish({"to": "cloud", "kind": "rover", "mode": "docked"}, 60, latest="mode")

    def shown():
        return {
            v["attribute"]: v["value"] for v in site.gateway.get("/api/nodes")["nodes"][1]["values"]
        }

    wait_for(lambda: shown().get("mode") == "docked")
    assert "docked" not in site.gateway.http.get("/metrics").text
    wait_for(lambda: not site.gateway.status()["mqtt"]["backlog"])
    client = site.broker.client("roamcast/events/2/rover", version=5)
    assert wait_for(lambda: client.heard)[0].retain
    send(client, "roamcast/events/2/rover", "", retain=True)


@pytest.mark.parametrize(("count", "timeout", "given"), [(1, 30, 1), (2, 30, 2), (0, 4, 3)])
def test_http_gives_as_many_replies_as_were_asked_for(site, pool, count, timeout, given):
    asked = pool.submit(ask, site, {"to": "rover"}, count=count, timeout=timeout, urgent=True)
    request = next_request(site)
    for n in range(3):
        request.reply({"part": n})
    replies = shapes.Replies.model_validate(asked.result().json()).replies
    assert (request.urgent, [each.source for each in replies]) == (True, [2] * given)


def test_http_tells_nobody_from_no_reply(site):
    nobody, silence = ask(site, {"to": "nobody"}, timeout=30), ask(site, {"to": "rover"}, timeout=2)
    assert (nobody.status_code, silence.status_code) == (404, 504)
    assert "no node is known" in nobody.json()["error"]
    assert "no reply" in silence.json()["error"]


def test_http_publishes_each_kind(site):
    kinds = {"urgent": "true", "expires": 20.5, "latest": "drive"}
    id = site.gateway.http.post("/api/events", json={"to": "rover"}, params=kinds).json()["id"]
    while (event := site.inbox.get(PATIENCE)).id != id:
        pass
    assert (event.urgent, 0 < event.expires_in_ms <= 20500, bool(event.latest)) == (True,) * 3


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("events?urgent=very", "urgent"),
        ("events?expires=-1", "expires"),
        ("events?expires=nan", "expires"),
        ("events?latest=" + "x" * 65, "up to 64 bytes"),
        ("requests?timeout=0", "timeout"),
        ("requests?timeout=31", "timeout"),
        ("requests?count=513", "count"),
    ],
)
def test_a_bad_option_gets_400_and_the_cause(site, path, cause):
    answer = site.gateway.http.post(f"/api/{path}", json={"to": "rover"})
    assert (answer.status_code, cause in answer.json()["error"]) == (400, True)


def test_asking_is_guarded_as_publishing_is(site):
    post = site.gateway.http.post
    assert (
        post("/api/requests", json={}, headers={"Origin": "http://other.test"}).status_code == 403
    )
    assert "Content-Type" in post("/api/requests", content="{}").json()["error"]
    assert "reserved" in ask(site, {"roamcast": "trial"}).json()["error"]


def test_an_urgent_message_passes_a_backlog_that_has_used_up_the_publish_rate(machine, broker):
    node = machine.lone_node()
    words = "--mqtt", broker.url, "--mqtt-in", "in", "--publish-rate", 0.001
    gateway = Gateway(machine, node.state, *words)
    node.publish(n=1)
    wait_for(lambda: gateway.status()["mqtt"]["sent"])
    client = broker.client("unused", version=5)
    for n in range(20):
        send(client, "in", str(n))
    wait_for(lambda: gateway.events("value = 0"))
    send(client, "in", "stop", user={"urgent": "true"})
    wait_for(lambda: gateway.events("value = 'stop'"))
    assert len(gateway.events("mqtt = 'in'")) == 2


def test_a_client_is_told_of_a_request_that_is_expired_or_one_too_many():
    sent = []
    connection = SimpleNamespace(send=lambda _topic, payload, **_: sent.append(payload))
    publisher = SimpleNamespace(ask=lambda *_: SimpleNamespace(close=lambda: None))
    asked = questions.Questions(SimpleNamespace(check=None), publisher, Counter())
    assert not asked.ask({}, Terms(deadline=0), connection)
    assert all(asked.ask({}, Terms(), connection) for _ in range(questions.OPEN))
    with pytest.raises(Refused):
        asked.ask({}, Terms(), connection)
    assert ["expired" in sent[0], "64 requests" in sent[1], len(sent)] == [True, True, 2]
    asked.open[3].answered = True
    assert (asked.ask({}, Terms(), connection), len(asked.open)) == (True, questions.OPEN)


def test_http_requests_are_capped_and_end_with_the_gateway(monkeypatch):
    async def crowd():
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(wait)
            await anyio.wait_all_tasks_blocked()
            try:
                with pytest.raises(TooFast, match="1 requests at once"):
                    await askers.ask({}, 30, 1, False)
            finally:
                stop.set()

    async def wait():
        with pytest.raises(Busy, match="stopping"):
            await askers.ask({}, 30, 1, False)

    monkeypatch.setattr(asking, "ASKERS", 1)
    stop = threading.Event()
    silent = SimpleNamespace(
        over=False, close=lambda: None, next_reply=lambda s: stop.wait(s) and None
    )
    publisher = SimpleNamespace(ask=lambda *_: silent)
    askers = asking.Askers(SimpleNamespace(publisher=publisher, stop=stop))
    anyio.run(crowd)
