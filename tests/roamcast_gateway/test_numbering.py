import random

import pytest

from roamcast_gateway import database, index
from roamcast_gateway.search import Query, search
from roamcast_host.protocol import Event

HOUR = 3_600_000


def numbered(number, time_ms, boot="0123456789abcdef", bound=False, **attrs):
    return Event(f"7-{boot}-{number}", 7, 0, {"n": number} | attrs, age_bound=bound), time_ms


def shown(store, since_ms=0, until_ms=2**60):
    """Numbers and times, as an export and the pages of a query all give them."""
    with database.reading(store.path) as db:
        exported = list(database.in_time_order(db, since_ms, until_ms))
        query = Query.read()
        query = Query(query.filter, None, since_ms, until_ms)
        for oldest_first in (True, False):
            found, cursor = [], ""
            while cursor is not None:
                events, cursor = search(db, query, 7, cursor, oldest_first)
                found += events
            assert found == (exported if oldest_first else exported[::-1])
    return [(event.attrs["n"], event.time_ms) for event in exported]


def test_whatever_the_order_of_arrival_and_the_estimates_numbers_decide(store):
    chance = random.Random(1)
    arrivals = [numbered(n, 1000 + n + chance.randrange(20)) for n in range(200)]
    chance.shuffle(arrivals)
    for start in range(0, 200, 25):
        store.add(arrivals[start : start + 25])
    assert [n for n, _ in shown(store)] == list(range(200))
    assert all(0 <= time_ms - 1000 - n < 20 for n, time_ms in shown(store))


def test_numbers_go_on_in_the_boots_successor(store):
    store.add([numbered(0, 1000, "0123456789abcdf0"), numbered(65535, 1005)])
    assert shown(store) == [(65535, 1000), (0, 1000)]


@pytest.mark.parametrize(
    "second",
    [
        numbered(2, HOUR - 5, boot="ffff456789abcdef"),
        numbered(2, HOUR - 5000, mqtt="farm/gate"),
        numbered(2, 0),
    ],
    ids=["another boot", "a message that waited", "a clock set back"],
)
def test_a_time_stands_where_numbers_say_nothing_of_it(store, second):
    store.add([numbered(1, HOUR), second])
    assert shown(store) == [(2, second[1]), (1, HOUR)]


def test_a_bound_is_no_later_than_the_events_that_follow_it(store, monkeypatch):
    monkeypatch.setattr(index, "BLOCK", 2)
    store.add([numbered(1, HOUR, bound=True), numbered(2, HOUR + 1, bound=True)])
    store.add([numbered(4, 1000), numbered(3, HOUR + 2, bound=True)])
    assert shown(store, until_ms=2000) == [(n, 1000) for n in (1, 2, 3, 4)]
    with database.reading(store.path) as db:
        marks = [event.fields()["time_bound"] for event in database.in_time_order(db)]
    assert marks == [True, True, True, False]
