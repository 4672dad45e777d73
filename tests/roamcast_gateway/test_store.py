import sqlite3
from contextlib import closing

import pytest

from gateways import arrival
from roamcast.errors import Refused
from roamcast_gateway import database
from roamcast_gateway.retention import Retention
from roamcast_gateway.store import Store


def stored(path):
    with database.reading(path) as db:
        return list(database.in_time_order(db))


def test_an_event_is_stored_once_under_its_time_of_publication(store):
    prompt, late = arrival({"n": 1}, at=90_000), arrival({"blob": b"\0"}, ago=60, at=100_000)
    assert len(store.add([prompt, late, prompt])) == 2
    assert store.add([(late[0], 200_000)]) == []
    assert [(e.seq, e.time_ms, e.delay_ms, e.attrs) for e in stored(store.path)] == [
        (2, 40_000, 60_000, {"blob": b"\0"}),
        (1, 90_000, 0, {"n": 1}),
    ]


def test_past_the_size_limit_the_oldest_go_and_the_file_stops_growing(store):
    for batch in range(20):
        store.add(arrival({"text": f"{batch}{n}" + "x" * 900}) for n in range(250))
        while store.trim(Retention(megabytes=1), 0):
            pass
        assert store.used_bytes <= 1e6
    assert 500 < len(kept := [event.seq for event in stored(store.path)]) < 1000
    assert kept == list(range(kept[0], 5001))
    with database.reading(store.path) as db:
        assert database.scalar(db, "PRAGMA page_count") * 4096 < 3e6


def test_numbers_are_not_reused_once_all_has_expired(tmp_path):
    with closing(Store(tmp_path / "gateway.db")) as store:
        store.add([arrival({}, at=0)])
        assert store.trim(Retention(days=1), database.now_ms()) == 1
    with closing(Store(tmp_path / "gateway.db")) as store:
        assert store.add([arrival({})])[0].seq == 2


def test_a_second_writer_is_refused(store):
    with pytest.raises(Refused, match=r"a gateway runs at .* already"):
        Store(store.path)


def test_nothing_counts_as_stored_once_the_file_is_gone(store):
    store.path.unlink()
    with pytest.raises(Refused, match=r"gateway\.db was moved or deleted"):
        store.add([arrival({})])


def run_sql(sql):
    def spoil(path):
        with closing(sqlite3.connect(path)) as db:
            db.executescript(sql)

    return spoil


def rewrite(change):
    return lambda path: path.write_bytes(change(path.read_bytes()))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (rewrite(lambda _: b"not a database" * 100), "is damaged"),
        (rewrite(lambda data: data[: len(data) // 2]), "is damaged"),
        (rewrite(lambda data: data[:-12288] + b"\xff" * 4096 + data[-8192:]), "is damaged"),
        (run_sql("PRAGMA user_version = 2"), "schema version 2, and this Roamcast reads 1"),
        (run_sql("PRAGMA application_id = 0"), "is not a gateway's database"),
    ],
)
def test_a_damaged_newer_or_foreign_file_is_refused_and_left_alone(tmp_path, spoil, message):
    path = tmp_path / "gateway.db"
    with closing(Store(path)) as store:
        store.add(arrival({"n": n}) for n in range(1000))
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(Refused, match=message):
        Store(path)
    assert path.read_bytes() == before


def test_a_gap_is_counted_once_and_outlasts_a_restart(tmp_path):
    event, at = arrival({})
    with closing(Store(tmp_path / "gateway.db")) as store:
        store.add([(event._replace(missed=5), at)])
    with closing(Store(tmp_path / "gateway.db")) as store:
        store.add([(event._replace(missed=5, redelivered=True), at)])
        assert store.missed == 5
        store.path.unlink()
        with pytest.raises(Refused):
            store.add([(arrival({})[0]._replace(missed=1), at)])
        assert store.missed == 5


def test_a_database_with_only_some_of_the_added_columns_is_read_and_then_completed(tmp_path):
    path = tmp_path / "gateway.db"
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            f"{database.SCHEMA} ALTER TABLE events ADD COLUMN time_bound INTEGER;"
            "INSERT INTO events VALUES (1, 'a', 7, 0, 0, '{}', 1)"
        )
    assert stored(path) == (old := [database.Stored(1, "a", 7, 0, 0, {}, True)])
    with closing(Store(path)) as store:
        new = store.add([arrival({}, at=5, expires_in_ms=3, token="ab", kept=True, urgent=True)])
    assert stored(path) == old + new
    assert (new[0].expires_ms, new[0].token) == (8, b"\xab")
