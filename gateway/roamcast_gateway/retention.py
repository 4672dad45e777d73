"""Which events are deleted, and in what order. Those that a broker has yet to get go last."""

import sqlite3
from collections.abc import Callable
from typing import NamedTuple

from roamcast_gateway import database, index
from roamcast_gateway.database import Stored, scalar

_AT_ONCE = 64
_SPARED_SHARE = 10  # the newest tenth is never picked over, or the page would show nothing new


class Retention(NamedTuple):
    megabytes: float = 1024
    days: float | None = None


class Unsent(NamedTuple):
    """What an MQTT broker has yet to get: the wanted events that arrived after a place."""

    after: int
    wants: Callable[[Stored], bool]

    def among(self, db: sqlite3.Connection, seqs: list[int]) -> int:
        later = (seq for seq in seqs if seq > self.after)
        return sum(self.wants(next(database.arrived_after(db, seq - 1, 1))) for seq in later)


class Choice(NamedTuple):
    seqs: list[int]
    passed: int = 0
    """How many others were looked at."""


class Chooser:
    def __init__(self) -> None:
        self._picked_over = 0

    def choose(
        self, db: sqlite3.Connection, retention: Retention, now_ms: int, spared: Unsent | None
    ) -> Choice:
        """The next few events to delete."""
        first, last = database.first_seq(db), database.last_seq(db)
        sent = spared.after if spared else last
        if retention.days is not None and first <= sent:
            cutoff = now_ms - round(retention.days * 86_400_000)
            if old := _select(db, f"WHERE time_ms < {cutoff} AND +seq <= {sent}"):
                return Choice(old)
        if used_bytes(db) <= retention.megabytes * 1e6:
            return Choice([])
        if first <= sent or not spared:
            return Choice(_select(db, f"WHERE seq <= {sent} ORDER BY seq"))
        unwanted = self._pick_over(db, spared, last - (last - first) // _SPARED_SHARE)
        return unwanted if any(unwanted) else Choice(_select(db, "ORDER BY seq"))

    def _pick_over(self, db: sqlite3.Connection, spared: Unsent, up_to: int) -> Choice:
        """Goes on through the backlog for events that will never be sent, such as telemetry."""
        events = [
            e for e in database.arrived_after(db, self._picked_over, _AT_ONCE) if e.seq <= up_to
        ]
        if events:
            self._picked_over = events[-1].seq
        seqs = [event.seq for event in events if not spared.wants(event)]
        return Choice(seqs, len(events) - len(seqs))


def delete(db: sqlite3.Connection, seqs: list[int]) -> None:
    db.executemany("DELETE FROM events WHERE seq = ?", ((seq,) for seq in seqs))
    index.drop_blocks_before(db, index.block_of(database.first_seq(db)))


def used_bytes(db: sqlite3.Connection) -> int:
    pages = scalar(db, "PRAGMA page_count") - scalar(db, "PRAGMA freelist_count")
    return int(pages * scalar(db, "PRAGMA page_size"))


def _select(db: sqlite3.Connection, choice: str) -> list[int]:
    return [seq for (seq,) in db.execute(f"SELECT seq FROM events {choice} LIMIT {_AT_ONCE}")]
