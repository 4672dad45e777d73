"""The one writer of the gateway's database."""

import fcntl
import json
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from roamcast.errors import Refused
from roamcast_gateway import database, index, numbering, retention
from roamcast_gateway.database import OWN, Damaged, Stored, explained, scalar
from roamcast_gateway.retention import Retention, Unsent
from roamcast_host.files import private
from roamcast_host.jsonform import dumps
from roamcast_host.protocol import Event

SENT = "mqtt sent"
"""The note of the seq up to which the MQTT bridge has dealt with every event."""

_MISSED, _EXPIRED = "missed", "mqtt expired"
_CHECKED_BYTES = 64 << 20  # to read through a larger file would hold up every start


class Store:
    """Threads may share it. A write is on the disk when its call returns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        self._chooser = retention.Chooser()
        with ExitStack() as cleanup, explained(path):
            cleanup.callback(os.close, _claim(path))
            _examine(path)
            self._file = path.stat()
            self._db = sqlite3.connect(path, check_same_thread=False)
            cleanup.callback(self._db.close)
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                "PRAGMA journal_size_limit = 8000000; PRAGMA cache_size = -8000"
            )
            if database.is_blank(self._db):
                self._db.executescript(f"BEGIN; {database.SCHEMA} COMMIT")
            database.migrate(self._db)
            self.first, self.last = database.first_seq(self._db), database.last_seq(self._db)
            """The seqs of the oldest event that is left, and of the latest stored."""
            self.missed: int = self.note(_MISSED, 0)
            """How many events the node has ever had to drop before they could be stored."""
            self.expired: int = self.note(_EXPIRED, 0)
            """How many have ever been deleted before an MQTT broker had them."""
            self.used_bytes = retention.used_bytes(self._db)
            """As of the latest `trim`. The file doesn't shrink, but its free room is reused."""
            self.close = cleanup.pop_all().close

    def add(self, arrivals: Iterable[tuple[Event, int]]) -> list[Stored]:
        """Stores events, each with its time of arrival. Returns those that are new."""
        added: list[Stored] = []
        missed = 0
        with self._transaction() as db:
            for event, arrived_ms in arrivals:
                new = not scalar(db, "SELECT 1 FROM events WHERE id = ?", event.id)
                if new:
                    added.append(_insert(db, self.last + len(added) + 1, event, arrived_ms))
                if new or not event.redelivered:  # else its gap was counted when it was stored
                    missed += event.missed
            if missed:
                _save_note(db, _MISSED, self.missed + missed)
        self.last += len(added)
        self.missed += missed
        return added

    def trim(self, limits: Retention, now_ms: int, spared: Unsent | None = None) -> int:
        """Deletes events that are past the limits, a block at most. Call it until it returns 0."""
        handled = expired = 0
        # A bridge that isn't running holds nothing back, but is told when it runs again.
        unsent = spared or Unsent(self.note(SENT, self.last), lambda event: OWN not in event.attrs)
        with self._transaction() as db:
            while handled < index.BLOCK:
                seqs, passed = self._chooser.choose(db, limits, now_ms, spared)
                if not (seqs or passed):
                    break
                handled += len(seqs) + passed
                expired += unsent.among(db, seqs)
                retention.delete(db, seqs)
            if expired:
                _save_note(db, _EXPIRED, self.expired + expired)
            first, self.used_bytes = database.first_seq(db), retention.used_bytes(db)
        self.first = first
        self.expired += expired
        return handled

    def note(self, name: str, default: Any = None) -> Any:
        """What a part of the gateway has saved for its next start."""
        with self._transaction() as db:
            saved = scalar(db, "SELECT value FROM notes WHERE name = ?", name)
        try:
            return default if saved is None else json.loads(saved)
        except ValueError:
            raise Damaged(self.path, f"its note {name!r} can't be read") from None

    def save_note(self, name: str, value: object) -> None:
        with self._transaction() as db:
            _save_note(db, name, value)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, explained(self.path), self._db:
            yield self._db
            # SQLite would go on writing to a deleted file, and the node would drop its copies.
            if not (self.path.exists() and os.path.samestat(self._file, self.path.stat())):
                raise Refused(f"{self.path} was moved or deleted: start the gateway again")


def _claim(path: Path) -> int:
    # A file of its own: closing any descriptor of the database would drop SQLite's locks on it.
    try:
        lock = private(str(path.with_suffix(".lock")), os.O_RDWR | os.O_CREAT)
        if not path.exists():
            os.close(private(str(path), os.O_WRONLY | os.O_CREAT))
    except OSError as error:
        raise Refused(f"can't store a database in {path.parent}: {error.strerror}") from None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        raise Refused(f"a gateway runs at {path.parent} already: stop it") from None
    return lock


def _examine(path: Path) -> None:
    """Refuses a foreign, newer or damaged file before anything is written to it."""
    with database.reading(path, blank_ok=True) as db:
        if path.stat().st_size <= _CHECKED_BYTES:
            database.check(db, path)


def _insert(db: sqlite3.Connection, seq: int, event: Event, arrived_ms: int) -> Stored:
    place = numbering.place_of(event)
    time_ms = numbering.fit(db, event, place, arrived_ms - event.age_ms)
    left = event.expires_in_ms
    stored = Stored(
        seq,
        event.id,
        event.source,
        time_ms,
        max(0, arrived_ms - time_ms),
        event.attrs,
        event.age_bound,
        place.number,
        event.late,
        event.urgent,
        event.kept,
        arrived_ms + left if left else None,
        bytes.fromhex(event.latest) or None,
        bytes.fromhex(event.token) or None,
    )
    row = *stored[:5], dumps(event.attrs), *stored[6:], place.series
    marks = ", ".join("?" * len(row))
    db.execute(f"INSERT INTO events ({database.COLUMNS}, series) VALUES ({marks})", row)
    if seq % index.BLOCK == 0:
        index.add_block(db, index.block_of(seq))
    return stored


def _save_note(db: sqlite3.Connection, name: str, value: object) -> None:
    db.execute("REPLACE INTO notes VALUES (?, ?)", (name, dumps(value)))
