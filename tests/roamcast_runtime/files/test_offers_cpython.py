"""Offers and their takers on two drivers, under ticks that the test moves."""

from contextlib import ExitStack

import pytest

from drivers import Pair
from files import content
from roamcast.errors import NoSubscriber
from roamcast_runtime.files.arrivals import Taker
from roamcast_runtime.files.offer import Offer, describe
from roamcast_runtime.files.parts import Parts
from roamcast_runtime.files.terms import DONE, FETCHING, LEFT, REFUSED, UNWANTED
from roamcast_runtime.spool import Spool

SIZE = 3000


class Exchange(Pair):
    def __init__(self, folder, closing):
        super().__init__()
        (folder / "parts").mkdir()
        (folder / "file").write_bytes(content(SIZE))
        self.parts = Parts(str(folder / "parts"), 0, 8)
        self.spool = Spool(str(folder / "file"), False)
        closing.callback(self.spool.close)
        closing.callback(lambda: [spool.close() for spool in self.parts.open])

    def taker(self):
        return Taker(self.receiver, "TRUE", self.parts, lambda: None)

    def offer(self, id=bytes(8)):
        """Returns once the takers have been told."""
        self.run(3000)
        copy = self.sender.node.files().serve(self.spool.digest(), SIZE, self.spool)
        offer = Offer(self.sender, copy, describe({}, "a", SIZE, 1000), id, 10_000, 300_000)
        self.run(3000)
        return offer

    def decide(self, taker, state):
        [arrival] = taker.arrivals()
        arrival.decide(taker, state)


@pytest.fixture
def pair(tmp_path):
    with ExitStack() as closing:
        yield Exchange(tmp_path, closing)


def test_time_never_runs_back_after_a_timer_has_published():
    """As offers and their replies do. One that left before it was made would end the node."""
    pair = Pair()
    driver = pair.sender
    pair.receiver.node.subscribe("TRUE", pair.receiver.clock())
    pair.run(3000)

    def publish_twice():
        driver.node.publish({"n": 1}, driver.clock())
        pair.ticks[0] += 3
        driver.node.publish({"n": 2}, driver.clock())

    driver.node.clock.after(0, publish_twice)
    driver.turn()
    assert driver.node.clock.now == driver.clock()


def test_a_receiver_that_quits_is_awaited_for_half_a_minute(pair):
    taker = pair.taker()
    offer = pair.offer()
    taker.close(quits=True)
    pair.run(25_000)
    assert not offer.over and offer.receivers[2][0] == LEFT
    pair.run(10_000)
    with pytest.raises(NoSubscriber, match="node 2 has quit"):
        offer.result()


@pytest.mark.parametrize("state", [FETCHING, REFUSED])
def test_a_receiver_that_is_run_again_starts_afresh(pair, state):
    first, slow = pair.taker(), pair.taker()
    offer = pair.offer()
    pair.decide(first, state)
    first.close(quits=True)
    second = pair.taker()
    pair.run(5000)
    for taker in (slow, second):
        pair.decide(taker, DONE)
    pair.run(1000)
    assert offer.over and offer.result() == [2]


def test_one_that_is_killed_is_awaited_though_another_there_does_not_want_the_file(pair):
    gateway, taker = pair.taker(), pair.taker()
    offer = pair.offer()
    pair.decide(gateway, UNWANTED)
    taker.close(quits=False)
    pair.run(40_000)
    assert not offer.over and offer.receivers[2][0] == FETCHING


def test_one_that_has_the_file_and_exits_counts_even_if_its_first_reply_is_lost(pair):
    gateway, taker = pair.taker(), pair.taker()
    offer = pair.offer()
    pair.decide(gateway, UNWANTED)
    pair.boards[1].broken = True
    pair.decide(taker, DONE)
    taker.close(quits=True)
    pair.run(500)
    pair.boards[1].broken = False
    pair.run(12_000)
    assert offer.over and offer.result() == [2]
    assert pair.receiver.arrivals[0].state() == DONE


def test_two_programs_that_send_the_same_file_both_hear_of_its_arrival(pair):
    taker = pair.taker()
    offers = [pair.offer(bytes([n]) * 8) for n in range(2)]
    pair.decide(taker, DONE)
    taker.close(quits=True)
    pair.run(5000)
    assert [offer.over and offer.result() for offer in offers] == [[2], [2]]
