"""Urgent, expiring and `latest` events, and requests, as a board's app meets them."""

import asyncio

from drivers import Pair, on_asyncio
from portable import raises
from roamcast.errors import Busy, NoReply, NoSubscriber, Refused


async def read(subscription, count):
    events = []
    while len(events) < count:
        events.append(await subscription.__anext__())
    return [(event.attrs["n"], event.late, event.missed) for event in events]


async def started(call):
    task = asyncio.create_task(call)
    await asyncio.sleep(0)
    return task


async def fill(driver):
    with raises(Busy):
        for _ in range(100):
            await driver.publish({"fill": 1}, wait=False)


async def joined(filter="n >= 0"):
    pair = Pair()
    events = await pair.receiver.subscribe(filter)
    pair.run(8000)
    return pair, events


@on_asyncio
async def test_a_queue_replaces_latest_events_drops_expired_ones_and_puts_urgent_ones_first():
    pair, events = await joined()
    kinds = [{"latest": "a"}, {}, {"expires": 1}, {"latest": "a"}, {"urgent": True}, {"expires": 9}]
    for n, kind in enumerate(kinds):
        await pair.sender.publish({"n": n}, **kind)
        pair.run(300)
    assert await read(events, 4) == [(4, False, 0), (1, True, 0), (3, True, 0), (5, False, 0)]
    drops = pair.receiver.node.status()["drops"]
    assert (drops["superseded"], drops["expired"]) == (1, 1)


@on_asyncio
async def test_a_full_queue_gives_up_an_expired_event_first_and_an_urgent_one_last():
    pair = Pair()
    events = await pair.sender.subscribe("TRUE", 3)
    for n, kind in enumerate([{"urgent": True}, {}, {"expires": 0.1}, {}, {}]):
        await pair.sender.publish({"n": n}, **kind)
        pair.run(200)
    assert await read(events, 3) == [(0, False, 1), (3, False, 0), (4, False, 0)]


@on_asyncio
async def test_a_stop_goes_past_a_busy_node_and_replaces_the_go_that_waits():
    pair, events = await joined("TRUE")
    await fill(pair.sender)
    go = await started(pair.sender.publish({"n": 1}, latest="drive"))
    assert await pair.sender.publish({"n": 2}, wait=False, urgent=True, latest="drive")
    pair.run(2000)
    assert await go == ""
    pair.run(2000)
    assert [each.attrs["n"] for each, _ in events.queue if "n" in each.attrs] == [2]


@on_asyncio
async def test_time_in_publish_counts_against_expires_and_a_timeout():
    pair, events = await joined("TRUE")
    await fill(pair.sender)
    brief = await started(pair.sender.publish({"n": 1}, expires=1))
    lasting = await started(pair.sender.publish({"n": 2}, expires=60))
    asked = await started(pair.sender.request_all({"n": 3}, 1))
    pair.run(2000)
    assert (await brief, await asked) == ("", [])
    sent = await lasting
    pair.run(500)
    arrived = [each for each, _ in events.queue if "n" in each.attrs]
    assert [each.id for each in arrived] == [sent] and arrived[0].age_ms >= 2000
    assert pair.sender.node.status()["drops"]["expired"] == 2


@on_asyncio
async def test_a_request_gets_its_first_reply_or_several():
    pair, requests = await joined()
    first = await started(pair.sender.request({"n": 1}))
    both = await started(pair.sender.request_all({"n": 2}, count=2))
    pair.run(500)
    for _ in range(2):
        request = await requests.__anext__()
        assert request.asks
        for part in (1, 2):
            assert await request.reply({"n": request.attrs["n"], "part": part})
            pair.run(200)
    reply = await first
    assert (reply.source, reply.attrs, reply.asks) == (2, {"n": 1, "part": 1}, False)
    assert [event.attrs for event in await both] == [{"n": 2, "part": 1}, {"n": 2, "part": 2}]
    with raises(Refused, "no request"):
        await reply.reply({})


@on_asyncio
async def test_a_request_fails_at_once_or_at_its_timeout_and_is_then_not_handed_over():
    pair, requests = await joined()
    with raises(NoSubscriber):
        await pair.sender.request({"other": 1})
    asked = await started(pair.sender.request({"n": 1}, 0.2))
    pair.run(150)
    assert requests.queue
    pair.run(150)
    with raises(NoReply, "0.2 seconds"):
        await asked
    await pair.sender.publish({"n": 2})
    pair.run(500)
    assert await read(requests, 1) == [(2, False, 0)]


@on_asyncio
async def test_bad_options_are_refused():
    driver = Pair().sender
    for kind in ({"expires": -1}, {"expires": float("nan")}, {"latest": "x" * 65}, {"latest": 3}):
        with raises(Refused, next(iter(kind))):
            await driver.publish({"n": 1}, **kind)
    with raises(Refused, "timeout"):
        await driver.request({"n": 1}, 31)
    with raises(Refused, "up to 16 replies"):
        await driver.request_all({"n": 1}, count=17)
