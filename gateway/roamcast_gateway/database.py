"""The gateway's SQLite file: its schema, its failures, and plain ways to read it."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from roamcast.errors import Refused
from roamcast_host.jsonform import Attrs, from_json

FILE = "gateway.db"
VERSION = 1
APPLICATION = 0x526F616D  # "Roam"
SCHEMA = f"""
CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    source INTEGER NOT NULL,
    time_ms INTEGER NOT NULL,
    delay_ms INTEGER NOT NULL,
    attrs TEXT NOT NULL
);
CREATE INDEX events_by_time ON events (time_ms);
CREATE TABLE blocks (block INTEGER PRIMARY KEY, first_ms INTEGER, last_ms INTEGER);
CREATE TABLE terms (block, name, value, places, PRIMARY KEY (block, name, value)) WITHOUT ROWID;
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {VERSION};
"""
# The first release wrote none of these. A writer adds them, and a reader is shown their defaults.
_ADDED_COLUMNS = {
    "time_bound": "INTEGER NOT NULL DEFAULT 0",
    "series": "INTEGER",
    "number": "INTEGER NOT NULL DEFAULT 0",
    "late": "INTEGER NOT NULL DEFAULT 0",
    "urgent": "INTEGER NOT NULL DEFAULT 0",
    "kept": "INTEGER NOT NULL DEFAULT 0",
    "expires_ms": "INTEGER",
    "latest": "BLOB",
    "token": "BLOB",
}
_ADDED_INDEXES = """
CREATE INDEX IF NOT EXISTS events_by_number ON events (source, series, number)
    WHERE series IS NOT NULL;
CREATE INDEX IF NOT EXISTS events_by_latest ON events (latest) WHERE latest IS NOT NULL;
"""
COLUMNS = (
    "seq, id, source, time_ms, delay_ms, attrs, time_bound, number,"
    " late, urgent, kept, expires_ms, latest, token"
)
Row = tuple[
    int, str, int, int, int, str, int, int, int, int, int, int | None, bytes | None, bytes | None
]

OWN = "roamcast"
"""The attribute that marks Roamcast's own events: telemetry and trial control."""
FROM_MQTT = "mqtt"
"""The attribute that holds the topic of an event that came from a broker."""

EPOCH = datetime.fromtimestamp(0, UTC)
_PASSING = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
}


class Damaged(Refused):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(
            f"{path} is damaged ({cause}), and has been left as it is. Move it and its -wal file"
            " away to start a new one; `sqlite3 FILE .recover` prints what can be saved"
        )


class Unavailable(OSError):
    """The database can't be used now, but may be later: the disk is full, say."""


class Stored(NamedTuple):
    seq: int
    id: str
    source: int
    time_ms: int
    delay_ms: int
    attrs: Attrs
    time_bound: bool = False
    """Whether it may have been published before `time_ms`."""
    number: int = 0
    """Orders one publisher's events of equal time."""
    late: bool = False
    """Whether a later event of its publisher came first."""
    urgent: bool = False
    kept: bool = False
    expires_ms: int | None = None
    """The Unix time past which it is worthless."""
    latest: bytes | None = None
    """Equal for events that replace each other."""
    token: bytes | None = None
    """With which a request is answered."""

    @classmethod
    def from_row(cls, row: Row) -> "Stored":
        try:
            attrs = json.loads(row[5])
            if "$bytes" in row[5] or type(attrs) is not dict:
                attrs = from_json(attrs)
        except (TypeError, ValueError):
            raise sqlite3.DatabaseError(f"event {row[0]} can't be read") from None
        late, urgent, kept = map(bool, row[8:11])
        return cls(*row[:5], attrs, bool(row[6]), row[7], late, urgent, kept, *row[11:])

    def expired(self) -> bool:
        return self.expires_ms is not None and now_ms() > self.expires_ms

    def fields(self) -> dict[str, Any]:
        """The event as `sub` would print it now, and its time of publication."""
        marks = {"late": self.late, "asks": bool(self.token), "expired": self.expired()}
        return {
            "id": self.id,
            "source": self.source,
            "age_ms": max(0, now_ms() - self.time_ms),
            "time": format_time(self.time_ms),
            "time_bound": self.time_bound,
            "attrs": self.attrs,
        } | {name: True for name in marks if marks[name]}


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def format_time(time_ms: int) -> str:
    moment = EPOCH + timedelta(milliseconds=time_ms)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turns SQLite's errors into ones that name the file and say whether waiting can help."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _PASSING:
            raise Unavailable(f"can't use {path}: {error}") from None
        raise Damaged(path, error) from None


@contextmanager
def reading(path: Path, blank_ok: bool = False) -> Iterator[sqlite3.Connection]:
    """One unchanging view of the database, through which nothing can be written."""
    if not path.is_file():
        raise Refused(f"there is no gateway database at {path}")
    address = f"{path.absolute().as_uri()}?mode=ro"
    with explained(path), closing(sqlite3.connect(address, uri=True)) as db:
        db.execute("BEGIN")
        if not (blank_ok and is_blank(db)):
            _check_version(db, path)
            if lacking := _lacking(db):
                shown = (f"{'0' if 'DEFAULT' in lacking[n] else 'NULL'} AS {n}" for n in lacking)
                db.execute(
                    f"CREATE TEMP VIEW events AS SELECT *, {', '.join(shown)} FROM main.events"
                )
        yield db


def check(db: sqlite3.Connection, path: Path) -> None:
    """Reads the whole file."""
    if (verdict := scalar(db, "PRAGMA quick_check(1)")) != "ok":
        raise Damaged(path, verdict.splitlines()[-1])


def is_blank(db: sqlite3.Connection) -> bool:
    return not db.execute("SELECT 1 FROM sqlite_master").fetchone()


def migrate(db: sqlite3.Connection) -> None:
    """Adds what an earlier release's file lacks, all or nothing."""
    if lacking := _lacking(db):
        steps = "".join(f"ALTER TABLE events ADD COLUMN {n} {lacking[n]};" for n in lacking)
        db.executescript(f"BEGIN; {steps} {_ADDED_INDEXES} COMMIT")


def _lacking(db: sqlite3.Connection) -> dict[str, str]:
    present = {row[1] for row in db.execute("PRAGMA main.table_info(events)")}
    return {name: kind for name, kind in _ADDED_COLUMNS.items() if name not in present}


def _check_version(db: sqlite3.Connection, path: Path) -> None:
    if scalar(db, "PRAGMA application_id") != APPLICATION:
        raise Refused(f"{path} is not a gateway's database")
    if (version := scalar(db, "PRAGMA user_version")) != VERSION:
        raise Refused(
            f"{path} has schema version {version}, and this Roamcast reads {VERSION}: upgrade it"
        )


def scalar(db: sqlite3.Connection, sql: str, *values: object) -> Any:
    row = db.execute(sql, values).fetchone()
    return row and row[0]


def first_seq(db: sqlite3.Connection) -> int:
    """That of the oldest event that is still there, or else of the next."""
    return int(scalar(db, "SELECT min(seq) FROM events") or last_seq(db) + 1)


def last_seq(db: sqlite3.Connection) -> int:
    """How many events have ever been stored. They are numbered from 1, with no gaps."""
    return int(scalar(db, "SELECT seq FROM sqlite_sequence WHERE name = 'events'") or 0)


def arrived_after(db: sqlite3.Connection, seq: int, most: int = -1) -> Iterator[Stored]:
    sql = f"SELECT {COLUMNS} FROM events WHERE seq > ? ORDER BY seq LIMIT ?"
    return map(Stored.from_row, db.execute(sql, (seq, most)))


def successors(db: sqlite3.Connection, event: Stored) -> Iterator[Stored]:
    """The events that replace a `latest` one. A node never delivers them out of order."""
    sql = f"SELECT {COLUMNS} FROM events WHERE latest = ? AND seq > ? ORDER BY seq"
    return map(Stored.from_row, db.execute(sql, (event.latest, event.seq)))


def in_time_order(
    db: sqlite3.Connection, since_ms: int = -(2**63), until_ms: int = 2**63 - 1
) -> Iterator[Stored]:
    sql = f"SELECT {COLUMNS} FROM events WHERE time_ms >= ? AND time_ms < ?"
    sql += " ORDER BY time_ms, number, seq"
    return map(Stored.from_row, db.execute(sql, (since_ms, until_ms)))
