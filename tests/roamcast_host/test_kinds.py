"""Urgent, expiring and `latest` events and requests, between programs and real daemons."""

import asyncio
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from nodes import PATIENCE, Machine, wait_for
from roamcast.errors import Busy, NoReply, NoSubscriber, Refused
from roamcast_host import protocol
from roamcast_host.client import AsyncClient, Client

BRIEF = 0.3  # seconds to expire in; a test sleeps for longer


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("kinds")) as machine:
        yield machine.lone_node()


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    """A node that has no room for another kept event."""
    with Machine(tmp_path_factory.mktemp("full")) as machine:
        node = machine.lone_node("--profile=board")
        with Client(node.state) as client, pytest.raises(Busy):
            for _ in range(100):
                client.publish({"fill": 1}, keep=600, wait=False)
        yield node


def drops(node, reason):
    return node.status()["drops"].get(reason, 0)


def seen(subscription, count):
    events = [subscription.get(PATIENCE) for _ in range(count)]
    return [(event.attrs["n"], event.late, event.missed) for event in events]


@contextmanager
def pipeline(node, *requests):
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile() as lines:
        protocol.at_socket(node.state, connection.connect)
        connection.settimeout(PATIENCE)
        connection.sendall(b"".join(requests))
        yield map(json.loads, lines)


@pytest.mark.parametrize("name", [None, "reader"])
def test_events_that_have_left_the_node_are_still_replaced_expired_and_overtaken(node, name):
    before = drops(node, "superseded"), drops(node, "expired")
    with Client(node.state) as client:
        events = client.subscribe("n >= 0", name)
        client.publish({"n": 0}, latest="place")
        client.publish({"n": 1})
        client.publish({"n": 2}, expires=BRIEF)
        client.publish({"n": 3}, latest="place")
        client.publish({"n": 4}, urgent=True, expires=600)
        client.publish({"n": 5})
        time.sleep(BRIEF + 0.01)
        first = events.get(PATIENCE)
        assert (first.attrs, first.urgent, first.late) == ({"n": 4}, True, False)
        assert 1000 * BRIEF <= first.age_ms == 600_000 - first.expires_in_ms
        assert seen(events, 3) == [(1, True, 0), (3, True, 0), (5, False, 0)]
        assert events.get(0) is None
        after = before[0] + 1, before[1] + 1
        wait_for(lambda: (drops(node, "superseded"), drops(node, "expired")) == after)
        client.unsubscribe(events)


def test_the_asyncio_client_does_the_same(node):
    async def main():
        async with AsyncClient(node.state) as client, asyncio.timeout(PATIENCE):
            events = await client.subscribe("n >= 0")
            await client.publish({"n": 0}, latest="place")
            await client.publish({"n": 1}, expires=BRIEF)
            await client.publish({"n": 2}, latest="place")
            await client.publish({"n": 3}, urgent=True)
            await client.status()
            await asyncio.sleep(BRIEF + 0.01)
            got = [await anext(events) for _ in range(2)]
            assert [(event.attrs["n"], event.late) for event in got] == [(3, False), (2, True)]

    asyncio.run(main())


def test_of_tasks_that_wait_to_publish_one_latest_name_only_the_newest_goes_on(node):
    async def main():
        async with AsyncClient(node.state) as client, asyncio.timeout(PATIENCE):
            calls = [client.publish({"m": m}, latest="tasks") for m in range(4)]
            return await asyncio.gather(*calls)

    before = drops(node, "superseded")
    assert [bool(sent) for sent in asyncio.run(main())] == [True, False, False, True]
    assert drops(node, "superseded") == before + 2


def test_an_ack_of_an_urgent_event_does_not_cover_what_it_overtook(node):
    with Client(node.state) as client:
        orders = client.subscribe("n >= 0", "orders")
        client.publish({"n": 0})
        client.publish({"n": 1}, urgent=True)
        client.status()
        stop = orders.get(PATIENCE)
        assert stop.attrs == {"n": 1}
        orders.ack(stop)
        orders.close()
        orders = client.subscribe("n >= 0", "orders")
        go = orders.get(PATIENCE)
        assert (go.attrs, go.late, go.missed, orders.get(0)) == ({"n": 0}, True, 0, None)
        orders.ack(go)
        wait_for(lambda: node.status()["named"][0]["held"] == 0)
        assert node.status()["named"][0]["dropped"] == 0
        client.unsubscribe(orders)


def test_a_hold_on_disk_honours_the_kinds_across_restarts(machine):
    node = machine.lone_node("--id=5")
    with Client(node.state) as client:
        client.subscribe("n >= 0", "archive").close()
        client.publish({"n": 0})
        list(client.publish_all(({"n": n} for n in range(100, 120)), latest="place"))
        client.publish({"n": 1}, expires=BRIEF)
        client.publish({"n": 2}, urgent=True)
        node.kill()
        time.sleep(BRIEF)
        node.start()
        client.publish({"n": 3}, latest="place")
        assert [client.status()["named"][0][count] for count in ("held", "dropped")] == [3, 0]
        assert (drops(node, "superseded"), drops(node, "expired")) == (1, 1)
        archive = client.subscribe("n >= 0", "archive")
        assert seen(archive, 3) == [(2, False, 0), (0, True, 0), (3, False, 0)]


def test_a_full_hold_spares_the_urgent_and_reports_only_what_it_lost(machine):
    node = machine.lone_node("--hold=4")
    with Client(node.state) as client:
        client.subscribe("n >= 0", "archive").close()
        client.publish({"n": 0}, urgent=True)
        for n in range(1, 21):
            client.publish({"n": n})
            client.publish({"n": 100 + n}, latest="place")
        archive = client.subscribe("n >= 0", "archive")
        assert seen(archive, 4) == [(0, False, 0), (19, False, 18), (20, False, 0), (120, False, 0)]
        assert client.status()["named"][0]["dropped"] == drops(node, "subscription_full") == 18


@pytest.mark.slow
def test_an_urgent_event_and_a_reply_go_ahead_of_a_waiting_publish_on_one_connection(full):
    with Client(full.state) as client, ThreadPoolExecutor() as threads:
        events = client.subscribe("n >= 0")
        answer = threads.submit(client.request, {"n": 0}, 30)
        token = events.get(PATIENCE).token
        with pipeline(
            full,
            protocol.publish_request({"n": 1}, 600, True),
            protocol.publish_request({"n": 2}, 0, True),
            protocol.publish_request({"n": 3}, 0, True, urgent=True),
            protocol.reply_request(token, {"done": True}),
        ):
            assert answer.result(PATIENCE).attrs == {"done": True}
            assert (events.get(PATIENCE).attrs, events.get(0)) == ({"n": 3}, None)


def test_a_waiting_publish_expires_or_is_replaced_and_answers_keep_their_order(full):
    with pipeline(
        full,
        protocol.publish_request({"n": 1}, 600, True, expires=BRIEF),
        protocol.publish_request({"n": 2}, 600, True, latest="drive"),
        protocol.request("status"),
        protocol.publish_request({"n": 3}, 0, True, urgent=True, latest="drive"),
    ) as answers:
        expired, replaced, status, stop = (next(answers) for _ in range(4))
    assert expired == replaced == {"type": "published", "id": ""}
    assert (status["status"]["drops"]["expired"], status["status"]["drops"]["superseded"]) == (1, 1)
    assert stop["id"]


@pytest.mark.slow
def test_a_stop_from_another_thread_replaces_a_go_that_waits(full):
    with Client(full.state) as client, ThreadPoolExecutor() as threads:
        go = threads.submit(client.publish, {"n": 1}, 600, latest="wheels")
        wait_for(lambda: client.status()["publish_waits"])
        assert client.publish({"n": 2}, urgent=True, latest="wheels")
        assert go.result(PATIENCE) == ""


@pytest.mark.slow
def test_requests_and_replies_between_two_daemons(machine):
    base, rover = machine.pair(["--open"], ["--open"])

    async def serve(client, name):
        async for request in await client.subscribe("kind = 'ping'"):
            assert request.asks
            await request.reply({"name": name, "n": request.attrs["n"]})

    async def main():
        async with AsyncClient(base.state) as near, AsyncClient(rover.state) as far:
            servers = [asyncio.create_task(serve(far, name)) for name in "ab"]
            deaf = await far.subscribe("kind = 'shout'")
            async with asyncio.timeout(PATIENCE):
                while not (await near.status())["routes"]:
                    await asyncio.sleep(0.05)
                asked = [near.request({"kind": "ping", "n": n}, 30) for n in range(5)]
                replies = await asyncio.gather(*asked)
                assert [(e.source, e.attrs["n"]) for e in replies] == [(2, n) for n in range(5)]
                both = await near.request_all({"kind": "ping", "n": 9}, 30, count=2, urgent=True)
                assert sorted(event.attrs["name"] for event in both) == ["a", "b"]
                with pytest.raises(NoReply, match="no reply came within"):
                    await far.request({"kind": "shout"}, 0.2)
                await far.publish({"kind": "shout"})
                await asyncio.sleep(0.01)
                event = await anext(deaf)  # and not the request, which has timed out
                with pytest.raises(Refused, match="no request"):
                    await event.reply({})
                with pytest.raises(NoSubscriber):
                    while True:  # a node that has just started can't be sure
                        await near.request_all({"kind": "other"}, 0.2)
            for server in servers:
                server.cancel()

    asyncio.run(main())


@pytest.mark.parametrize(
    ("op", "fields", "cause"),
    [
        ("publish", {"expires_ms": -1}, '"expires_ms" must be from 0'),
        ("publish", {"urgent": 1}, '"urgent" must be true or false'),
        ("publish", {"latest": "x" * 65}, "up to 64 bytes"),
        ("publish", {"latest": "\ud800"}, "must be text"),
        ("request", {"timeout_ms": 30_001}, '"timeout_ms" must be from 1 to 30000'),
        ("request", {"count": -1}, "up to 512 replies"),
        ("reply", {"token": "é"}, "that of a request"),
        ("reply", {"token": "00"}, "that of a request"),
        ("drop", {"id": "x", "reason": "expired"}, "that of an event"),
    ],
    ids=range(9),
)
def test_bad_fields_are_refused(node, op, fields, cause):
    with pipeline(node, protocol.request(op, attrs={"a": 1}, **fields)) as answers:
        (answer,) = answers
    assert answer["error"] == "refused"
    assert cause in answer["message"]
