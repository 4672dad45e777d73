import random

import pytest

from gateways import arrival, report
from roamcast.errors import Refused
from roamcast_gateway import database, index, search
from roamcast_gateway.retention import Retention
from roamcast_gateway.search import Query

VALUES = [0, 1, 2, -1, 1.0, 1.5, 2**63 - 1, 2.0**63, float("inf"), True, False, b"a", b""]
VALUES += ["", "a", "ab", "b", "1", "a\0b", "é", "\U0010ffff", "a'; DROP TABLE events; --"]
VALUES += [[], [1], [True], ["a", 2], [b"a"]]
LITERALS = ["0", "1", "1.5", "9223372036854775807", "TRUE", "FALSE", "''", "'a'", "'1'", "'é'"]
PATTERNS = ["'a%'", "'%b'", "'_'", "'%'", "'a_b'", "''", "'%;%--'", "'\U0010ffff%'", "'ab'"]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(index, "BLOCK", 16)
    monkeypatch.setattr(index, "_EVERY_PLACE", frozenset(sorted(index._EVERY_PLACE)[:16]))


def random_filter(chance, depth=2):
    pick = chance.choice
    if depth and chance.random() < 0.6:
        sides = random_filter(chance, depth - 1), random_filter(chance, depth - 1)
        return f"{pick(['', 'NOT '])}({sides[0]} {pick(['AND', 'OR'])} {sides[1]})"
    test = pick(
        [
            f"{pick(['=', '<>', '<', '<=', '>', '>='])} {pick([*LITERALS, 'y'])}",
            f"{pick(['<', '>'])} {pick(LITERALS)}",
            f"IN ({pick(LITERALS)}, {pick(LITERALS)})",
            f"LIKE {pick(PATTERNS)}",
            f"CONTAINS {pick(LITERALS)}",
            "IS NULL",
        ]
    )
    return f"{pick(['', '', 'NOT '])}{pick('xxy')} {test}"


def every_page(db, query, limit, oldest_first=False):
    found, cursor = [], ""
    while cursor is not None:
        page = search.search(db, query, limit, cursor, oldest_first)
        assert len(page.events) == limit or page.next is None
        found += page.events
        cursor = page.next
    return found


@pytest.mark.slow
def test_the_index_and_paging_agree_with_reading_every_event(store, small_blocks):
    chance = random.Random(1)
    stored = store.add(
        arrival(
            {name: chance.choice(VALUES) for name in "xy" if chance.random() < 0.8},
            source=chance.randrange(3),
            ago=chance.choice([0, 0, 0, 0.05]),
            at=1000 + number // 3,
        )
        for number in range(200)
    )
    in_order = sorted(stored, key=lambda event: (event.time_ms, event.seq))
    sizes = set()
    with database.reading(store.path) as db:
        for _ in range(250):
            text = random_filter(chance)
            since, until = chance.choice([(0, 2000), (990, 1040)])
            query = Query(search.read_filter(text), chance.choice([None, None, 1]), since, until)
            right = [e.seq for e in in_order if query.wants(e) and since <= e.time_ms < until]
            oldest_first = chance.random() < 0.5
            found = [event.seq for event in every_page(db, query, 40, oldest_first)]
            assert found == (right if oldest_first else right[::-1]), text
            sizes.add(len(right))
    assert len(sizes) > 50


@pytest.mark.parametrize(
    "text",
    ["kind = 'rare'", "n < 1", "kind LIKE '%ar%'", "tags CONTAINS 7", "n = 0 AND kind <> 'x'"],
)
def test_a_selective_filter_reads_only_what_may_match(store, small_blocks, monkeypatch, text):
    store.add([arrival({"kind": "rare", "n": 0, "tags": [7]})])
    store.add(arrival({"kind": "usual", "n": n, "tags": [1]}) for n in range(1, 160))
    read = []
    monkeypatch.setattr(Query, "wants", lambda _, event: not read.append(event.seq))
    with database.reading(store.path) as db:
        search.search(db, Query.read(text), 10)
    assert read == [1]


def test_what_retention_leaves_of_a_block_is_still_found(store, small_blocks):
    store.add(arrival({"n": n}, at=n * 86_400_000) for n in range(50))
    while store.trim(Retention(days=30), 50 * 86_400_000):
        pass
    with database.reading(store.path) as db:
        found = every_page(db, Query.read("n < 25"), 2)
        assert [event.attrs["n"] for event in found] == [24, 23, 22, 21, 20]
        assert database.scalar(db, "SELECT min(block) FROM terms") == 1


def test_telemetry_matches_only_a_filter_that_names_it(store):
    store.add([arrival({"battery": 10}), report(1, battery=10)])
    with database.reading(store.path) as db:
        for text, seqs in (("", [1]), ("battery < 20", [1]), ("roamcast = 'telemetry'", [2])):
            assert [event.seq for event in every_page(db, Query.read(text), 5)] == seqs


def test_a_page_of_large_events_ends_early_and_says_where(store):
    store.add(arrival({"text": "x" * 4000}) for _ in range(600))
    with database.reading(store.path) as db:
        first = search.search(db, Query.read(), 600)
        rest = search.search(db, Query.read(), 600, first.next)
    assert 0 < len(rest.events) == 600 - len(first.events)


def test_times_are_dates_or_ages():
    assert Query.read(since="1970-01-01T02:00:01+02:00").since_ms == 1000
    before = database.now_ms()
    assert before <= Query.read(until="2h").until_ms + 7_200_000 <= database.now_ms()
    for text in ("yesterday", "17981210123", "202605011200"):
        with pytest.raises(Refused, match=f"since: '{text}' is not a time"):
            Query.read(since=text)


@pytest.mark.parametrize("text", ["1798121012.345", "1798121012345"])
def test_unix_time_is_read_in_seconds_or_milliseconds(text):
    assert Query.read(since=text).since_ms == 1_798_121_012_345
