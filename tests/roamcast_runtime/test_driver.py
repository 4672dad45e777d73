import asyncio

from drivers import PERIOD, Board, Pair, on_asyncio
from network import Random
from portable import raises
from roamcast.errors import Busy
from roamcast.leaves.leaf import Leaf
from roamcast.services.settings import Settings


@on_asyncio
async def test_events_flow_across_the_wrap_of_the_ticks_and_every_frame_is_logged_first():
    pair = Pair(start=PERIOD - 5000)
    readings = await pair.receiver.subscribe("n >= 0")
    pair.run(3000)
    for n in range(8):
        sent = await pair.sender.publish({"n": n})
        pair.run(500)
        event = readings.pop()
        assert (event.id, event.source, event.attrs) == (sent, 1, {"n": n})
        assert 400 < event.age_ms <= 500
    assert pair.boards[0].logged
    assert pair.boards[0].unlogged == 0


@on_asyncio
async def test_publish_waits_for_room_or_fails_and_loses_nothing():
    pair = Pair()
    readings = await pair.receiver.subscribe("TRUE", capacity=100)
    pair.run(3000)
    sent = []
    with raises(Busy):
        while len(sent) < 100:
            sent.append(await pair.sender.publish({"n": 0}, wait=False))
    waiting = asyncio.create_task(pair.sender.publish({"n": 1}))
    await asyncio.sleep(0)
    assert not waiting.done()
    pair.run(1000)
    sent.append(await waiting)
    pair.run(1000)
    assert sorted([delivery.id for delivery, _ in readings.queue]) == sorted(sent)


@on_asyncio
async def test_a_slow_subscriber_loses_the_oldest_and_is_told():
    pair = Pair()
    readings = await pair.sender.subscribe("TRUE", capacity=2)
    for n in range(5):
        await pair.sender.publish({"n": n})
    seen = []
    async for event in readings:
        seen.append((event.attrs["n"], event.missed))
        if len(seen) == 2:
            await pair.sender.unsubscribe(readings)
    assert seen == [(3, 3), (4, 0)]
    assert (await pair.sender.status())["drops"] == {"slow_subscriber": 3}


@on_asyncio
async def test_a_kept_event_is_accepted_only_if_it_was_stored():
    stored = []
    working = Board(1, [0], lambda changes: not stored.extend(changes.values()))
    await working.driver.publish({"word": "precious"}, keep=60)
    assert b"precious" in b"".join(stored)

    full = Board(1, [0], lambda changes: False)
    await full.driver.publish({"n": 1})
    with raises(OSError, "not stored"):
        await full.driver.publish({"n": 2}, keep=60)


@on_asyncio
async def test_failed_sends_are_counted_and_the_link_recovers():
    pair = Pair()
    readings = await pair.receiver.subscribe("TRUE")
    pair.boards[0].broken = True
    pair.run(3000)
    assert pair.sender.node.status()["drops"]["send_failed"] == len(pair.boards[0].logged) > 0
    pair.boards[0].broken = False
    pair.run(5000)
    sent = await pair.sender.publish({"n": 1})
    pair.run(2000)
    assert readings.pop().id == sent


def test_a_leaf_is_answered_only_once_all_is_stored():
    disk = {"works": False}
    board = Board(1, [0], lambda changes: disk["works"])
    leaf = Leaf(9, 250, Random(9), 0, (), Settings({"interval": 5}, {}, b""))
    leaf.memory.ticket = board.driver.node.context.origin
    leaf.publish({"n": 1}, 0)
    board.send = lambda frame, address: leaf.receive(frame, 0)
    for works, left in ((True, 1), (False, 1), (False, 1), (True, 1), (True, 0)):
        disk["works"] = works
        board.driver.receive(board.link, leaf.transmit(0))
        board.driver.turn()
        assert len(leaf.memory.readings) == left
    assert board.driver.node.status()["drops"] == {"not_stored": 2}


@on_asyncio
async def test_a_full_queue_gives_up_live_events_and_no_kept_one():
    pair = Pair()
    readings = await pair.receiver.subscribe("TRUE", 4)
    pair.run(3000)
    for n in range(9):
        pair.sender.node.publish({"n": n}, pair.sender.clock(), 60_000 if n < 2 else 0)
        pair.run(500)
    assert [readings.pop().attrs["n"] for _ in range(4)] == [0, 1, 7, 8]
