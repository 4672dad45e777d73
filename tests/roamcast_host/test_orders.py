"""How a node shares the topics for orders among those that its clients give."""

import time
from contextlib import closing

import pytest

from agents import Field
from roamcast.errors import Refused
from roamcast.services.notices import LONGEST
from roamcast.wire import cbor
from roamcast_host import moments
from roamcast_host.orders import Orders
from roamcast_host.store import Store
from roamcast_runtime.topics import SET, UPDATE


@pytest.fixture
def boot(tmp_path):
    """Starts a lone node, with the state of the one before."""

    def boot():
        agent = Field().join("a").agents["a"]
        return agent, Orders(agent, store)

    with closing(Store(tmp_path / "state")) as store:
        yield boot


def test_an_order_replaces_its_like_and_never_displaces_another(boot):
    agent, orders = boot()

    def give(node, value, lifetime=1000):
        orders.post(SET, cbor.encode([[node], {"n": value}]), lifetime)

    for node in range(9):
        give(node, 1)
    give(4, 2)
    with pytest.raises(Refused, match="9 orders are pending"):
        give(9, 1)
    with pytest.raises(Refused, match="no such order"):
        give(4, 1, lifetime=0)
    give(4, 2, lifetime=0)
    give(9, 1)
    pending = sorted(cbor.decode(notice.body)[0][0] for notice in agent.notices.table.values())
    assert pending == [0, 1, 2, 3, 5, 6, 7, 8, 9]


def test_a_restart_keeps_what_the_node_posted_until_it_is_replaced_or_a_day_old(boot, monkeypatch):
    def restart(after):
        monkeypatch.setattr(moments, "elapsed", lambda *_: (after, False))
        return {(n.body, n.age()) for n in boot()[0].notices.table.values()}

    agent, orders = boot()
    order = cbor.encode([[7], {"n": 1}])
    orders.post(SET, order, LONGEST)
    for topic, body in enumerate((b"pending", b"withdrawn", b"replaced"), UPDATE):
        orders.post(topic, body, LONGEST)
    orders.post(UPDATE + 1, b"", 0)
    agent.notices.post(UPDATE + 2, b"another node's", LONGEST)
    assert restart(5000) == {(order, 5000), (b"pending", 5000), (b"", 0)}
    assert restart(LONGEST - 5000) == restart(0) == set()


def test_an_old_order_stays_over_though_the_clock_is_not_synchronised(boot, monkeypatch):
    def restart(seconds):
        monkeypatch.setattr(time, "time", lambda: posted + seconds)
        return [notice.age() for notice in boot()[0].notices.table.values()]

    posted = boot()[1].post(SET, cbor.encode([True, {"n": 1}]), LONGEST)
    monkeypatch.setattr(moments, "elapsed", lambda *_: (5000, True))  # only the time since the boot
    assert restart(-3600) == [5000]
    assert restart(3600) == [3_600_000]
    assert restart(LONGEST // 1000) == []
