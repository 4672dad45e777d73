"""How a node shares the topics for orders among those that its clients give."""

import pytest

from agents import Field
from roamcast.errors import Refused
from roamcast.wire import cbor
from roamcast_host.orders import Orders
from roamcast_runtime.topics import SET


def test_an_order_replaces_its_like_and_never_displaces_another():
    agent = Field().join("a").agents["a"]
    orders = Orders(agent)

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
