import datetime
import ipaddress
import itertools
import json
import re
import socket
import subprocess
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from paho.mqtt.client import Client as Paho

import needs
from bridges import await_subscriptions, bridging, lone_bridge
from gateways import Gateway, Mosquitto, arrival, report
from nodes import wait_for
from roamcast.errors import Refused
from roamcast_gateway import database
from roamcast_gateway.database import Stored
from roamcast_gateway.mqtt.broker import WINDOW, Broker, Connection, Lost
from roamcast_gateway.mqtt.home_assistant import Announcer
from roamcast_gateway.mqtt.topics import Template, check_filters, identifier
from roamcast_gateway.network import Network
from roamcast_gateway.retention import Retention
from roamcast_gateway.store import Store
from roamcast_host.client import Client


@pytest.mark.parametrize(
    ("value", "level"),
    [
        ("temp", "temp"),
        ("$SYS/+/#", "%24SYS%2F%2B%2F%23"),
        ("é 100%\0\n\uffff", "é 100%25%00%0A%EF%BF%BF"),
        ("{@name}", "{@name}"),
        ("", "_"),
        (True, "true"),
        ("x" * 4000, "x" * 128),
    ],
)
def test_a_value_stays_within_its_level_of_a_topic(value, level):
    event = Stored(1, "id", 7, 0, 0, {"kind": value, "@source": "forged"})
    topic = Template("{kind}/{absent}/{@source}/{@name}").fill(event, "a/b")
    assert topic == f"{level}/_/7/a%2Fb"


@pytest.mark.parametrize("text", ["", "a/+", "$SYS/a", "a/{kind", "a/{}", "{@id}", "a\0"])
def test_a_bad_template_is_refused(text):
    with pytest.raises(Refused, match="topic template"):
        Template(text)


@pytest.mark.parametrize("pair", ["a/# a/b", "a/# a", "+/b a/+", "# a", "$SYS/# $SYS/+"])
def test_topic_filters_that_could_bring_one_message_twice_are_refused(pair):
    with pytest.raises(Refused, match="overlap"):
        check_filters(pair.split())


def test_topic_filters_that_share_no_topic_are_taken():
    filters = ("a", "a/+", "a/+/b", "+/+/c/#", "b/+", "$SYS/#")
    assert check_filters([*filters, "a"]) == filters


def test_different_values_get_different_identifiers_that_home_assistant_allows():
    words = [("a", "b"), ("a_b",), ("A", "b"), ("a b",), ("a-b",), ("é",), ("è",), ("a", "b/#")]
    made = {identifier(*each) for each in words}
    assert len(made) == len(words)
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]+", each) for each in made)


@pytest.mark.slow
def test_killing_the_gateway_and_restarting_the_broker_under_load_loses_nothing(machine, broker):
    node = machine.lone_node("--hold", 100000)
    listener = broker.client("roamcast/events/#")
    gateway = Gateway(machine, node.state, "--mqtt", broker.url)
    published, done = [], threading.Event()

    def load():
        with Client(node.state) as client:
            numbers = itertools.count()
            while len(published) < 90000 and not done.wait(0.05):
                published.extend(client.publish_all({"n": next(numbers)} for _ in range(5)))

    def let_pass(count, progress=lambda: len(published)):
        goal = progress() + count
        wait_for(lambda: progress() >= goal)

    def kill_and_restart():
        gateway.kill()
        let_pass(20)
        gateway.start()

    (loader := threading.Thread(target=load)).start()
    try:
        let_pass(50, lambda: len(listener.heard))
        broker.stop()
        wait_for(lambda: gateway.status()["mqtt"]["backlog"] > WINDOW)
        kill_and_restart()
        broker.start()
        wait_for(lambda: gateway.status()["mqtt"]["sent"])
        kill_and_restart()
        let_pass(20)
    finally:
        done.set()
        loader.join()
    wait_for(lambda: [e["id"] for e in gateway.events(f"n = {len(published) - 1}")])
    wait_for(lambda: gateway.status()["mqtt"]["backlog"] == 0)
    with database.reading(node.state / "gateway.db") as db:
        assert [e.id for e in database.arrived_after(db, 0) if "n" in e.attrs] == published
    wait_for(lambda: {json.loads(each.payload)["id"] for each in listener.heard} == set(published))
    assert {each.qos for each in listener.heard} == {1}


@pytest.mark.slow
def test_two_gateways_that_take_every_topic_make_no_loop(machine, broker):
    nodes = machine.pair(["--open"], ["--open"])
    words = "--mqtt", broker.url, "--mqtt-in", "#", "--home-assistant"
    gateways = [
        Gateway(machine, node.state, *words, "--mqtt-version", version)
        for node, version in zip(nodes, ("3.1.1", "5"), strict=True)
    ]
    for gateway in gateways:
        wait_for(lambda gateway=gateway: len(gateway.get("/api/nodes")["nodes"]) == 2)
        wait_for(lambda gateway=gateway: gateway.status()["mqtt"]["connected"])
    client = broker.client("roamcast/events/#")
    nodes[0].publish(keep=60, kind="temp", value=1)
    wait_for(lambda: len(client.heard) == 2)
    for payload in (
        "{",
        '{"a": {"$bytes": 1}}',
        '{"roamcast": "trial"}',
        '{"valve": true}',
        "21.5",
        "end",
    ):
        client.publish("farm/set", payload, qos=1)
    # The broker keeps order, so an echo of the first event would have come before "end".
    wait_for(lambda: len(gateways[0].events("value = 'end' AND mqtt = 'farm/set'", source=1)))
    # In order of arrival: times of publication are estimates, and can swap close events.
    with database.reading(nodes[0].state / "gateway.db") as db:
        stored = [each.attrs for each in database.arrived_after(db, 0) if each.source == 1]
    assert [attrs for attrs in stored if database.OWN not in attrs] == [
        {"kind": "temp", "value": 1},
        {"valve": True, "mqtt": "farm/set"},
        {"value": 21.5, "mqtt": "farm/set"},
        {"value": "end", "mqtt": "farm/set"},
    ]
    wait_for(lambda: gateways[0].status()["mqtt"]["backlog"] == 0)
    wait_for(lambda: gateways[0].status()["mqtt"]["taken"] >= 3)
    counts = gateways[0].status()["mqtt"]
    assert (counts["sent"], counts["taken"], counts["refused"]) == (1, 3, 3)


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_what_is_sent_while_the_gateway_is_down_enters_the_mesh_but_no_old_retained_message(
    store, broker, version
):
    client = broker.client()
    client.publish("farm/old", "0", qos=1, retain=True).wait_for_publish()
    with bridging(store, broker, "farm/+", version=version) as first:
        await_subscriptions(first, store)
    client.publish("farm/gate", "1", qos=1, retain=True).wait_for_publish()
    with bridging(store, broker, "farm/+", version=version) as bridge:
        await_subscriptions(bridge, store)
        client.publish("farm/gate", "2", qos=1)
        wait_for(lambda: len(bridge.mesh) >= 2)
    assert first.mesh + bridge.mesh == [{"value": n, "mqtt": "farm/gate"} for n in (1, 2)]


@pytest.mark.parametrize("answer", [b"\x20\x02\x00\x01", b""], ids=["refuses", "hangs up"])
def test_a_broker_without_mqtt_5_is_met_with_the_option_that_it_needs(answer):
    def serve():
        with listener.accept()[0] as client:
            client.recv(1000)
            client.sendall(answer)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve).start()
        old = Broker(f"127.0.0.1:{listener.getsockname()[1]}")
        with (
            pytest.raises(Lost, match=r"--mqtt-version 3\.1\.1"),
            Connection(old, "a", None, print),
        ):
            pass


def test_a_changed_topic_filter_brings_each_message_once(store, broker):
    with bridging(store, broker, "farm/#") as bridge:
        await_subscriptions(bridge, store)
    with bridging(store, broker, "farm/+") as bridge:
        await_subscriptions(bridge, store)
        client = broker.client()
        for payload in "12":
            client.publish("farm/gate", payload, qos=1)
        wait_for(lambda: len(bridge.mesh) >= 2)
    assert [attrs["value"] for attrs in bridge.mesh] == [1, 2]


def test_what_the_broker_rejects_or_retention_took_is_counted_and_blocks_nothing(store, tmp_path):
    rights = tmp_path / "rights"
    rights.write_text("topic readwrite open/#\n")
    settings = "allow_anonymous true", "max_packet_size 1000", f"acl_file {rights}"
    store.save_note("mqtt sent", 0)
    store.add([arrival({}, at=0), arrival({"to": "open", "text": "x" * 1000})])
    store.add([arrival({"to": "shut"}), arrival({"to": "open"})])
    store.trim(Retention(days=1), database.now_ms())
    with (
        Mosquitto(tmp_path, *settings) as strict,
        bridging(store, strict, template="{to}/x") as bridge,
    ):
        wait_for(lambda: bridge.counts["sent"])
    assert [bridge.status()[outcome] for outcome in ("expired", "rejected", "sent")] == [1, 2, 1]


def test_retention_takes_the_backlog_last_and_tells_at_once(store, broker, caplog):
    def add_and_trim(arrivals):
        store.add(arrivals)
        while bridge.outbound.trim(Retention(megabytes=1, days=1)):
            pass
        with database.reading(store.path) as db:
            return [e.attrs["n"] for e in database.arrived_after(db, 0) if "n" in e.attrs]

    pad = "x" * 900
    store.add(arrival({"pad": pad}) for _ in range(300))  # from before there was a bridge
    bridge = lone_bridge(store, broker.url)
    add_and_trim(arrival({"n": n, "pad": pad}, at=0) for n in range(300))
    assert add_and_trim(report(1, pad=pad) for _ in range(2000)) == list(range(300))
    assert (bridge.status()["expired"], caplog.text) == (0, "")

    left = add_and_trim(arrival({"n": n, "pad": pad}) for n in range(300, 2000))
    assert left == list(range(lost := bridge.status()["expired"], 2000))
    assert "raise --retain-mb" in caplog.text
    assert any(f"{lost} so far" in problem for problem in bridge.problems() if problem)
    with bridging(store, broker) as bridge:
        wait_for(lambda: not bridge.status()["backlog"])
    assert (bridge.status()["expired"], bridge.counts["sent"]) == (lost, 2000 - lost)


def test_only_a_message_of_the_bridges_own_topics_is_withheld_and_that_is_counted(store, broker):
    with bridging(store, broker, "farm/+") as bridge:
        store.add(arrival({"mqtt": value}) for value in (True, "connected", "a/b", "farm/gate"))
        wait_for(lambda: not bridge.status()["backlog"])
    assert (bridge.counts["sent"], bridge.counts["withheld"]) == (3, 1)


def test_a_devices_messages_enter_the_mesh_with_every_value(store, broker):
    messages = {
        '{"AM2301": {"Temperature": 19.5, "Humidity": null}}': {"AM2301.Temperature": 19.5},
        '{"lux": NaN, "mqtt": "up"}': {"payload.mqtt": "up"},
        "4e1234": {"value": "4e1234"},
        "[1, 2]": {"value": [1, 2]},
        "null": {},
        b"\xff": {"value": b"\xff"},
    }
    with bridging(store, broker, "in") as bridge:
        await_subscriptions(bridge, store)
        client = broker.client("unused")
        for payload in messages:
            client.publish("in", payload, qos=1)
        wait_for(lambda: len(bridge.mesh) == len(messages))
    assert bridge.mesh == [attrs | {"mqtt": "in"} for attrs in messages.values()]


def test_a_burst_waits_for_the_mesh_and_ages_and_what_a_stop_drops_stays_counted(store, broker):
    def pile_up(count):
        bridge.busy = True
        for n in range(count):
            client.publish("in", str(n))
        wait_for(lambda: len(bridge._inbound._waiting) + bridge.counts["dropped"] == count)

    client = broker.client("unused")
    with bridging(store, broker, "in") as bridge:
        await_subscriptions(bridge, store)
        pile_up(300)
        time.sleep(0.2)
        bridge.busy = False
        wait_for(lambda: len(bridge.mesh) + bridge.counts["dropped"] == 300)
        assert (len(bridge.mesh), min(bridge.ages) >= 200) == (300, True)
        pile_up(3)
    assert lone_bridge(store, broker.url).status()["dropped"] == 3


def test_a_burst_of_qos_1_waits_in_the_gateway_where_its_age_is_known(store, broker):
    client = broker.client("unused")
    with bridging(store, broker, "in") as bridge:
        await_subscriptions(bridge, store)
        bridge.busy = True
        for n in range(3 * WINDOW):
            client.publish("in", str(n), qos=1).wait_for_publish()
        await_subscriptions(bridge, store)
        wait_for(lambda: not bridge.status()["backlog"])
        assert len(bridge._inbound._waiting) == 3 * WINDOW


def test_a_topic_too_long_for_mqtt_is_rejected(broker):
    answers = []
    with Connection(Broker(broker.url), "test", None, print) as connection:
        connection.send("x" * 65536, "", answered=answers.append)
    assert answers == [False]


def test_no_more_messages_await_an_answer_than_the_broker_allows(tmp_path, monkeypatch):
    answers, awaited, publish = [], [], Paho.publish

    def counted(*arguments):
        awaited.append(len(awaited) + 1 - len(answers))
        return publish(*arguments)

    monkeypatch.setattr(Paho, "publish", counted)
    with (
        Mosquitto(tmp_path, "allow_anonymous true", "max_inflight_messages 3") as narrow,
        Connection(Broker(narrow.url), "test", None, print) as connection,
    ):
        for _ in range(10):
            connection.send("a", "", answered=answers.append)
        wait_for(lambda: connection.exchange(0) or answers == [True] * 10)
    assert max(awaited) == 3


def test_an_entity_that_was_forgotten_meanwhile_is_removed_until_the_broker_confirms(store):
    def announce(announcer=None, confirming=False):
        def send(topic, payload, retain, answered):
            sent[topic] = payload
            if confirming and answered:
                answered(True)

        sent, connection = {}, SimpleNamespace(room=lambda: 1, send=send)
        announcer = announcer or Announcer("homeassistant", "status", store, network)
        announcer.connected(connection)
        announcer.work(connection)
        return sent

    store.add([arrival({"value": 1}, 7)])
    network = Network(store, {})
    assert announce() == {"status": "offline"}  # it has yet to hear from its node
    network.current = True
    announced = announce()
    assert announced["roamcast/nodes/7/values/value"] == "1"
    network.forget_before(database.now_ms() + 1)
    removal = dict.fromkeys(announced, "") | {"status": "online"}
    restarted = Announcer("homeassistant", "status", store, network)
    assert announce(restarted) == removal
    assert announce(restarted, confirming=True) == removal
    assert announce(restarted) == {"status": "online"}


def write_certificate(path):
    """A self-signed certificate for 127.0.0.1, and its key: together, and in `.crt` and `.key`."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string(f"CN={path.stem}")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(address, False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    for private in (path, path.with_suffix(".key")):
        private.touch(0o600)
    path.write_bytes(certificate.public_bytes(pem) + secret)
    path.with_suffix(".crt").write_bytes(certificate.public_bytes(pem))
    path.with_suffix(".key").write_bytes(secret)
    return path


def test_a_private_key_that_others_can_read_is_refused(tmp_path):
    both = write_certificate(tmp_path / "gateway.pem")
    key = both.with_suffix(".key")
    for files in ([both], [both.with_suffix(".crt"), key]):
        files[-1].chmod(0o644)
        with pytest.raises(Refused, match=f"run chmod 600 {files[-1]}"):
            Broker("mqtts://127.0.0.1", None, None, *files)


@pytest.mark.slow
def test_tls_checks_the_broker_and_the_broker_checks_credentials(machine, tmp_path):
    server, own = (write_certificate(tmp_path / name) for name in ("broker.pem", "gateway.pem"))
    users, password = tmp_path / "users", tmp_path / "password"
    subprocess.run([needs.tool("mosquitto_passwd"), "-c", "-b", users, "me", "se cret"], check=True)
    settings = [f"certfile {server}", f"keyfile {server}", f"cafile {own}"]
    with Mosquitto(
        tmp_path, *settings, "require_certificate true", f"password_file {users}"
    ) as tls:
        url = f"mqtts://me@127.0.0.1:{tls.port}"
        for broker, cause in (
            (Broker(url, "se cret", None, own), "certificate verify failed"),
            (Broker(url, "wrong", server, own), "it refused the connection: Not authorized"),
        ):
            with pytest.raises(Lost, match=cause), Connection(broker, "test", None, print):
                pass
        node = machine.lone_node()
        password.write_text("se cret\r\n")
        password.chmod(0o600)
        words = "--mqtt", url, "--mqtt-password-file", password, "--mqtt-ca", server
        words += "--mqtt-cert", own.with_suffix(".crt"), "--mqtt-key", own.with_suffix(".key")
        gateway = Gateway(machine, node.state, *words)
        node.publish(n=1)
        wait_for(lambda: gateway.status()["mqtt"]["sent"] == 1)


def latest(client):
    return {message.topic: message.payload.decode() for message in list(client.heard)}


@pytest.mark.slow
def test_a_late_subscriber_finds_the_sensors_and_a_silent_one_turns_unavailable(machine, broker):
    node = machine.lone_node("--id", 1)
    (node.state / "roster.toml").write_text('[nodes]\n7 = {name = "north field"}')
    reading = {"kind": "temp", "value": 21.5, "unit": "°C", "wet": True, "interval": 300}
    with closing(Store(node.state / "gateway.db")) as store:
        store.add([report(7, ago=600, battery=80), arrival(reading, 7, ago=600)])
    watcher = broker.client()
    gateway = Gateway(machine, node.state, "--mqtt", broker.url, "--home-assistant")
    wait_for(lambda: "roamcast/nodes/7/status" in latest(watcher))

    late = broker.client()
    topic = "homeassistant/sensor/roamcast_7_temp_value/config"
    wait_for(lambda: sum(bool(re.search("[/_]7[/_]", each)) for each in latest(late)) == 9)
    config = json.loads(latest(late)[topic])
    own_status, node_status = (each["topic"] for each in config.pop("availability"))
    assert config == {
        "name": "Temp",
        "unique_id": "roamcast_7_temp_value",
        "state_topic": "roamcast/nodes/7/values/temp_value",
        "availability_mode": "all",
        "device": {"identifiers": ["roamcast_7"], "name": "north field", "model": "Roamcast node"},
        "state_class": "measurement",
        "unit_of_measurement": "°C",
        "device_class": "temperature",
    }
    held = latest(late)
    wet = json.loads(held["homeassistant/binary_sensor/roamcast_7_temp_wet/config"])
    battery = json.loads(held["homeassistant/sensor/roamcast_7_node-battery/config"])
    assert [held[each["state_topic"]] for each in (config, wet, battery)] == ["21.5", "ON", "80"]
    assert (battery["device_class"], held[node_status]) == ("battery", "online")  # though asleep
    wait_for(lambda: latest(late).get(own_status) == "online")

    broker.stop()
    broker.saved.unlink()
    broker.start()
    fresh = broker.client()
    wait_for(lambda: topic in latest(fresh))
    gateway.kill()
    wait_for(lambda: latest(fresh).get(own_status) == "offline")

    with closing(Store(node.state / "gateway.db")) as store:
        store.add([arrival(reading | {"interval": 0.1}, 7)])
    gateway.start()
    wait_for(lambda: latest(fresh).get(own_status) == "online")
    wait_for(lambda: latest(fresh).get(node_status) == "offline")
