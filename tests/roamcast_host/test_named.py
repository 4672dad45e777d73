import asyncio
from itertools import islice

import pytest

from nodes import PATIENCE, wait_for
from roamcast.errors import Refused
from roamcast_host.client import AsyncClient, Client
from roamcast_host.named import NAMES
from roamcast_host.store import Store


def take(subscription, count):
    return [(e.attrs["n"], e.redelivered, e.missed) for e in islice(subscription, count)]


def held(node):
    return node.status()["named"][0]["held"]


def test_events_are_held_through_a_kill_until_acknowledged(machine):
    node = machine.lone_node()
    with Client(node.state) as client:
        archive = client.subscribe("n >= 0", name="archive")
        ids = list(client.publish_all({"n": n, "raw": b"\0"} for n in range(3)))
        first, second, _ = islice(archive, 3)
        archive.ack(first)
        wait_for(lambda: held(node) == 2)
    wait_for(lambda: not node.status()["named"][0]["attached"])
    node.publish(n=3)
    node.kill()
    node.start()
    node.publish(n=4)
    with Client(node.state) as client:
        archive = client.subscribe("n >= 0", name="archive")
        again = next(archive)
        assert (again.id, again.attrs, again.redelivered) == (ids[1], {"n": 1, "raw": b"\0"}, True)
        assert again.age_ms > second.age_ms
        assert take(archive, 3) == [(2, True, 0), (3, False, 0), (4, False, 0)]


def test_an_acknowledgement_covers_all_earlier_events_and_no_later_one(machine):
    node = machine.lone_node()

    async def main():
        async with AsyncClient(node.state) as client, asyncio.timeout(PATIENCE):
            archive = await client.subscribe("TRUE", name="archive")
            for n in range(4):
                await client.publish({"n": n})
            events = [await anext(archive) for _ in range(4)]
            for event in (events[2], events[0], events[2]._replace(id="unknown")):
                archive.ack(event)
            await asyncio.to_thread(wait_for, lambda: held(node) == 1)
            await client.unsubscribe(archive)
            assert (await client.status())["named"] == []

    asyncio.run(main())


@pytest.mark.slow
def test_a_long_backlog_drains_to_a_reader_that_acknowledges_each_event(machine):
    node = machine.lone_node("--log=off")
    with Client(node.state) as client:
        client.subscribe("TRUE", name="archive").close()
        ids = list(client.publish_all({"n": n} for n in range(8000)))
        archive = client.subscribe("TRUE", name="archive")
        for sent, event in zip(ids, archive, strict=False):
            assert event.id == sent
            archive.ack(event)
    wait_for(lambda: held(node) == 0)


def test_a_full_subscription_reports_the_gap_even_after_a_restart(machine):
    node = machine.lone_node("--hold", 3)
    with Client(node.state) as client:
        client.subscribe("TRUE", name="archive").close()
        list(client.publish_all({"n": n} for n in range(10)))
        node.kill()
        node.start()
        assert client.status()["named"][0]["dropped"] == 7
        archive = client.subscribe("TRUE", name="archive")
        assert take(archive, 3) == [(7, False, 7), (8, False, 0), (9, False, 0)]


def test_held_events_that_are_damaged_or_gone_are_reported_as_a_gap(machine):
    node = machine.lone_node()
    with Client(node.state) as client:
        client.subscribe("TRUE", name="archive").close()
        list(client.publish_all({"n": n} for n in range(7)))
        node.kill()
        store = Store(node.state / "state")
        keys = store.keys(b"queued-live/")
        store.update({keys[1]: b"[", keys[3]: None, keys[4]: None})
        store.close()
        node.start()
        node.publish(n=7)
        archive = client.subscribe("TRUE", name="archive")
        assert take(archive, 4) == [(0, False, 0), (2, False, 1), (5, False, 2), (6, False, 0)]


def test_a_name_has_one_filter_and_one_reader_until_it_is_forgotten(machine):
    node = machine.lone_node()
    with Client(node.state) as client:
        archive = client.subscribe("n = 1", name="archive")
        client.publish({"n": 1})
        with pytest.raises(Refused, match="another client is reading"):
            client.subscribe("n = 1", name="archive")
        with pytest.raises(Refused, match="has the filter 'n = 1'"):
            client.subscribe("n = 2", name="archive")
        client.unsubscribe(archive)
        node.kill()
        node.start()
        archive = client.subscribe("n > 0", name="archive")
        client.publish({"n": 2})
        assert take(archive, 1) == [(2, False, 0)]
        for number in range(1, NAMES):
            client.subscribe("TRUE", name=f"other-{number}")
        with pytest.raises(Refused, match="16 named subscriptions already"):
            client.subscribe("TRUE", name="one-more")
