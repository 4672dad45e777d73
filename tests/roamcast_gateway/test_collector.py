import resource
import signal
import time

import pytest

from gateways import Gateway
from nodes import wait_for
from roamcast_host.client import Client

pytestmark = pytest.mark.slow


def numbers(gateway):
    return sorted(event["attrs"]["n"] for event in gateway.events(limit=10000))


def test_what_arrives_while_it_is_down_is_stored_even_if_the_filters_change(machine):
    node = machine.lone_node()
    gateway = Gateway(machine, node.state, "--filter", "n = 1")
    gateway.kill()
    for n in (1, 2):
        node.publish(n=n)
    gateway.start("--filter", "n = 3")
    for n in (2, 3):
        node.publish(n=n)
    wait_for(lambda: numbers(gateway) == [1, 3])
    wait_for(lambda: [named["held"] for named in node.status()["named"]] == [0])


def test_it_serves_what_it_has_while_the_node_is_away_and_then_goes_on(machine):
    node = machine.lone_node("--id", 5)
    gateway = Gateway(machine, node.state)
    node.publish(n=1)
    wait_for(lambda: numbers(gateway) == [1])
    assert wait_for(lambda: gateway.events("roamcast = 'telemetry'"))[0]["source"] == 5
    assert "uptime" in wait_for(lambda: gateway.get("/api/nodes")["nodes"][0]["telemetry"])
    node.kill()
    wait_for(lambda: any("no node runs" in problem for problem in gateway.status()["problems"]))
    assert numbers(gateway) == [1]
    assert gateway.http.post("/api/events", json={}).status_code == 503
    node.start()
    node.publish(n=2)
    wait_for(lambda: numbers(gateway) == [1, 2] and not gateway.status()["problems"])


def test_while_the_disk_refuses_writes_events_wait_in_the_node(machine):
    node = machine.lone_node()
    gateway = Gateway(machine, node.state)
    node.publish(n=0)
    wait_for(lambda: numbers(gateway) == [0])
    process, unlimited = gateway.command.process.pid, resource.RLIM_INFINITY
    room = (node.state / "gateway.db-wal").stat().st_size
    resource.prlimit(process, resource.RLIMIT_FSIZE, (room, unlimited))
    with Client(node.state) as client:
        list(client.publish_all({"n": n} for n in range(1, 100)))
    gateway.command.wait_to_say("events wait in the node")
    assert "gateway.db" in wait_for(lambda: gateway.status()["problems"])[0]
    assert numbers(gateway) == [0]
    resource.prlimit(process, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    wait_for(lambda: numbers(gateway) == list(range(100)))


def test_an_event_that_comes_while_the_gateway_stalls_keeps_its_time(machine):
    node = machine.lone_node()
    gateway = Gateway(machine, node.state)
    gateway.command.process.send_signal(signal.SIGSTOP)
    node.publish(n=1)
    time.sleep(1.5)
    gateway.command.process.send_signal(signal.SIGCONT)
    assert wait_for(gateway.events)[0]["age_ms"] >= 1400
