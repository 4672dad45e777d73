import json
import os
import re
import signal
import socket
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

import roamcast_gateway
from gateways import Gateway, arrival, report
from nodes import PATIENCE, Machine, wait_for
from roamcast_gateway.store import Store
from roamcast_gateway.web import shapes
from roamcast_gateway.web.server import CONNECTIONS
from roamcast_gateway.web.stream import STREAMS
from roamcast_tools.cli import main

AWKWARD = "\"} 1\\ <b>'; --"
JSON = {"Content-Type": "application/json"}
TOKEN = "0123456789abcdef"


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("api")) as machine:
        node = machine.lone_node("--id", 1)
        (node.state / "roster.toml").write_text(f"[nodes]\n7 = {{name = {json.dumps(AWKWARD)}}}")
        with closing(Store(node.state / "gateway.db")) as store:
            store.add(arrival({"kind": "old", "n": n}, 7, ago=7200 - n) for n in range(5))
            health = {"battery": 50, "volts": 3.7, "free": 2, "uptime": 1, "tx": 1, "drops": 0}
            store.add([arrival({"kind": AWKWARD, "value": 3}, 7), report(7, **health)])
        started = Gateway(machine, node.state, "--publish-rate", 1000)
        started.node = node
        yield started


def test_a_posted_event_enters_the_mesh_and_comes_back_as_sub_prints_it(gateway):
    body = '{"kind": "posted", "blob": {"$bytes": "AAE="}, "far": 1e999, "text": "Infinity"}'
    answer = gateway.http.post("/api/events", content=body, headers=JSON)
    [event] = wait_for(lambda: gateway.events("kind = 'posted'"))
    assert (event["id"], event["source"]) == (answer.json()["id"], 1)
    assert event["attrs"] == json.loads(body)


def test_a_posted_event_may_be_nested_and_have_gaps(gateway):
    body = '{"pump": {"on": true, "flow": NaN}, "battery": null}'
    assert gateway.http.post("/api/events", content=body, headers=JSON).status_code == 200
    assert wait_for(lambda: gateway.events("pump.on"))[0]["attrs"] == {"pump.on": True}


def test_events_come_by_time_and_in_pages(gateway):
    first = gateway.get("/api/events", until="1h", limit=3)
    second = gateway.get("/api/events", until="1h", limit=3, cursor=first["next"])
    assert [event["attrs"]["n"] for event in first["events"] + second["events"]] == [4, 3, 2, 1, 0]
    assert second["next"] is None
    assert second["events"][-1]["age_ms"] >= 7_200_000
    assert gateway.events(source=7, order="oldest", limit=10**9)[0]["attrs"]["n"] == 0
    assert gateway.events("kind = 'old'", since="1h") == []


def test_a_stream_gives_what_matches_and_resumes_where_it_was(gateway):
    def first_event(lines):
        number = next(line for line in lines if line.startswith("id: "))
        return number[4:], json.loads(next(lines).removeprefix("data: "))["attrs"]["n"]

    query = {"filter": "kind = 'live'"}
    gateway.node.publish(kind="other")
    with gateway.http.stream("GET", "/api/stream", params=query) as stream:
        for n, kind in enumerate(["other", "live", "live"]):
            gateway.node.publish(kind=kind, n=n)
        place, n = first_event(stream.iter_lines())
        assert n == 1
    resume = {"Last-Event-ID": place}
    with gateway.http.stream("GET", "/api/stream", params=query, headers=resume) as stream:
        assert first_event(stream.iter_lines())[1] == 2


def test_streams_are_limited_and_a_closed_one_frees_its_place(gateway):
    def opened(streams):
        return streams.enter_context(gateway.http.stream("GET", "/api/stream")).status_code

    with ExitStack() as streams:
        for _ in range(STREAMS):
            wait_for(lambda: opened(streams) == 200)
        assert opened(streams) == 429
    with ExitStack() as streams:
        wait_for(lambda: opened(streams) == 200)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/api/events?filter=value >", "bad filter at character 8"),
        ("/api/events?filter=1=1; DROP TABLE events", "bad filter"),
        ("/api/events?filter=" + "(" * 5000, "filter"),
        ("/api/stream?filter=kind = 'a", "bad filter"),
        ("/api/events?limit=0", "limit"),
        ("/api/events?limit=many", "limit"),
        ("/api/events?source=99999999999999999999", "source"),
        ("/api/events?since=soon", "since: 'soon' is not a time"),
        ("/api/events?until=0001-01-01", "until"),
        ("/api/events?cursor=x", "cursor"),
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_query_gets_400_and_the_cause(gateway, path, cause):
    answer = gateway.http.get(path)
    assert (answer.status_code, cause in answer.json()["error"]) == (400, True), answer.text


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"{", 400, "not JSON at column 2"),
        (b"\xff", 400, "not UTF-8"),
        (b"[1]", 400, "an event is a JSON object"),
        (b"[" * 60000, 400, "nested too deeply"),
        (b'{"a": {"b": 9223372036854775808}}', 400, "attribute 'a.b'"),
        (b'{"a": "\\ud800"}', 400, "not valid Unicode"),
        (b'{"\\ud800": {"a": 1}}', 400, "not valid Unicode"),
        (b'{"roamcast": "trial"}', 400, "reserved"),
        (b'{"a": "%s"}' % (b"x" * 5000), 400, "the limit is 4096"),
        (b" " * 70000, 413, "an event takes at most 4096 bytes"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_bad_body_is_refused_with_the_cause(gateway, body, status, cause):
    answer = gateway.http.post("/api/events", content=body, headers=JSON)
    assert (answer.status_code, cause in answer.json()["error"]) == (status, True), answer.text


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Host": "127.0.0.1.rebound.example:80"},
    ],
)
def test_another_origin_can_neither_read_nor_publish(gateway, headers):
    answers = [gateway.http.post("/api/events", json={"kind": "foreign"}, headers=headers)]
    for path in ("/api/events", "/api/stream", "/api/nodes", "/metrics"):
        answers.append(gateway.http.get(path, headers=headers))
    assert [answer.status_code for answer in answers] == [403] * 5
    assert not any("access-control-allow-origin" in answer.headers for answer in answers)


def test_a_form_cannot_publish_but_the_page_and_a_tunnel_can(gateway):
    form = gateway.http.post("/api/events", content="{}", headers={"Content-Type": "text/plain"})
    assert form.status_code == 400
    for host in (f"127.0.0.1:{gateway.port}", "localhost:9000", "[::1]:9000"):
        own = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
        assert gateway.http.post("/api/events", json={}, headers=own).status_code == 200


@pytest.mark.slow
def test_a_token_guards_all_data_and_publishing_is_rationed(machine, tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbf" + TOKEN.encode() + b"\r\n")
    (tmp_path / "token").chmod(0o600)
    words = "--token-file", tmp_path / "token", "--publish-rate", 0.001
    gateway = Gateway(machine, machine.lone_node().state, *words, token=TOKEN)
    for given in (b"", b"Bearer " + TOKEN[::-1].encode(), b"Bearer \xe9"):
        for path in ("/api/events", "/api/stream", "/metrics", "/openapi.json"):
            assert gateway.http.get(path, headers={"Authorization": given}).status_code == 401
    assert gateway.http.get("/api/nodes", headers={"Host": "pi.local:8750"}).status_code == 200
    assert [gateway.http.post("/api/events", json={}).status_code for _ in "12"] == [200, 429]
    assert gateway.http.post("/api/requests", json={}).status_code == 429
    assert gateway.http.post("/api/requests", headers={"Authorization": ""}).status_code == 401
    urgent = [gateway.http.post("/api/events?urgent=1", json={}).status_code for _ in range(12)]
    assert (urgent[:10], urgent[-1]) == ([200] * 10, 429)
    assert gateway.command.stop() == 0


def test_connections_that_ask_nothing_give_way_to_one_that_does_but_a_stream_stays(gateway):
    with gateway.http.stream("GET", "/api/stream?filter=crowded") as stream, ExitStack() as held:
        address = "127.0.0.1", gateway.port
        idle = []
        for number in range(CONNECTIONS + 10):
            idle.append(held.enter_context(socket.create_connection(address, PATIENCE)))
            idle[-1].sendall(b"GET /api/st" * (number % 2))
        assert gateway.http.post("/api/events", json={"crowded": True}).status_code == 200
        assert idle[0].recv(1) == b""
        assert "crowded" in next(line for line in stream.iter_lines() if line.startswith("data"))


def samples(gateway):
    families = text_string_to_metric_families(gateway.http.get("/metrics").text)
    return [sample for family in families for sample in family.samples]


def test_metrics_hold_latest_values_and_text_stays_inside_its_label(gateway):
    of_seven = [sample for sample in samples(gateway) if sample.labels.get("node") == "7"]
    assert {sample.labels["name"] for sample in of_seven} == {AWKWARD}
    found = {(sample.name, sample.labels.get("kind")): sample.value for sample in of_seven}
    assert found["roamcast_value", AWKWARD] == 3
    assert found["roamcast_value", "old"] == 4
    assert found["roamcast_node_battery_ratio", None] == 0.5


def test_the_grafana_dashboard_asks_only_for_metrics_that_exist(gateway):
    dashboard = json.loads(Path(roamcast_gateway.__file__).with_name("grafana.json").read_text())
    asked = set(re.findall(r"roamcast_\w+", json.dumps(dashboard)))
    assert "roamcast_value" in asked
    assert asked - {sample.name for sample in samples(gateway)} == {"roamcast_mqtt_backlog"}


def test_answers_fit_the_openapi_description_and_no_online_viewer_is_offered(gateway):
    assert set(gateway.get("/openapi.json")["paths"]) >= {"/api/events", "/api/stream", "/metrics"}
    for shape, path in ((shapes.Events, "/api/events"), (shapes.Nodes, "/api/nodes")):
        answer = gateway.get(path)
        assert shape.model_validate(answer).model_dump(exclude_unset=True) == answer
    assert [gateway.http.get(path).status_code for path in ("/docs", "/redoc")] == [404, 404]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--listen", "0.0.0.0:0"], "needs a token"),
        (["--listen", "8750"], "--listen takes HOST:PORT"),
        (["--listen", "127.0.0.1:{port}"], "can't listen on 127.0.0.1"),
        (["--listen", "127.0.0.1:0"], "a gateway runs at"),
        (["--token-file", "{state}/short"], "short: a token is 16 to 200"),
        (["--token-file", "{state}/roster.toml"], "roster.toml must hold one line"),
        (["--mqtt", "me@127.0.0.1:{port}", "--mqtt-password-file", "{state}/empty"], "one line"),
        (["--mqtt", "127.0.0.1:{port}", "--mqtt-key", "{state}/empty"], "needs --mqtt-cert"),
        (["--token-file", "{state}/open"], "run chmod 600"),
        (["--mqtt", "me@127.0.0.1:{port}", "--mqtt-password-file", "{state}/open"], "run chmod"),
        (["--filter", "a) OR (b"], "bad filter at character 2"),
        (
            ["--filter", f"a = '{'x' * 600}'", "--filter", f"b = '{'x' * 600}'"],
            "too large together",
        ),
        (["--retain-mb", "0.5"], "must be from 1"),
        (["--home-assistant"], "--home-assistant needs --mqtt"),
        (["--mqtt", "http://127.0.0.1:{port}"], "a broker is written"),
        (["--mqtt", "mqtt://me:secret@127.0.0.1:{port}"], "put the password in a file"),
        (
            ["--mqtt", "mqtts://127.0.0.1:{port}", "--mqtt-ca", "{state}/roster.toml"],
            "PEM certificate",
        ),
        (["--mqtt", "127.0.0.1:{port}", "--mqtt-topic", "a/#"], "the topic template"),
        (["--mqtt", "127.0.0.1:{port}", "--mqtt-in", "a/#/b"], "is not a topic filter"),
    ],
)
def test_bad_options_end_with_status_2_and_the_cause(gateway, capsys, monkeypatch, words, cause):
    monkeypatch.delenv("ROAMCAST_TOKEN", raising=False)
    (gateway.node.state / "short").write_text("secret")
    (gateway.node.state / "short").chmod(0o600)
    (gateway.node.state / "open").write_text(TOKEN)
    (gateway.node.state / "open").chmod(0o644)
    (gateway.node.state / "empty").write_text("\n")
    words = [word.format(port=gateway.port, state=gateway.node.state) for word in words]
    assert (
        main(["gateway", "--state", str(gateway.node.state), "--listen=127.0.0.1:0", *words]) == 2
    )
    assert cause in capsys.readouterr().err


@pytest.mark.slow
def test_late_and_expired_events_say_so_in_a_search_and_a_stream(machine):
    node = machine.lone_node()
    with closing(Store(node.state / "gateway.db")) as store:
        store.add([arrival({"n": 0}, at=1, expires_in_ms=1), arrival({"n": 1}, ago=9, late=True)])
        store.add([arrival({"n": 2}, expires_in_ms=10**6)])
    gateway = Gateway(machine, node.state)
    with gateway.http.stream("GET", "/api/stream?after=0") as stream:
        lines = (line for line in stream.iter_lines() if line.startswith("data"))
        streamed = [json.loads(next(lines)[5:]) for _ in range(3)]
    for events in (streamed, gateway.events(order="oldest")):
        assert [each.keys() & {"late", "expired"} for each in events] == [
            {"expired"},
            {"late"},
            set(),
        ]


@pytest.mark.slow
def test_a_signal_stops_it_whichever_thread_takes_that(machine):
    """As when it is told to stop while it is suspended."""
    command = Gateway(machine, machine.lone_node().state).command
    threads = map(int, os.listdir(f"/proc/{command.process.pid}/task"))
    os.kill(min(set(threads) - {command.process.pid}), signal.SIGTERM)
    assert command.process.wait(PATIENCE) == 0
