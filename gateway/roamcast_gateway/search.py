"""One page of the stored events that a query asks for, in order of publication."""

import heapq
import json
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from roamcast import filters
from roamcast.errors import Refused
from roamcast.filters import form
from roamcast_gateway import index
from roamcast_gateway.database import COLUMNS, OWN, Row, Stored, last_seq, now_ms
from roamcast_gateway.index import Filter

PAGE_EVENTS = 10_000
PAGE_BYTES = 2 << 20
SECONDS = 20
_FAR = 2**62
_UNIT_MS = {"s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}

Rank = tuple[int, int, int]
"""An event's time, number and seq, negated when the oldest come first; the highest leads."""


@dataclass(frozen=True)
class Query:
    filter: Filter
    source: int | None = None
    since_ms: int = -_FAR
    until_ms: int = _FAR

    @classmethod
    def read(
        cls, filter: str = "", source: int | None = None, since: str = "", until: str = ""
    ) -> "Query":
        """A query as a user spells it."""
        since_ms = _read_time("since", since) if since else -_FAR
        until_ms = _read_time("until", until) if until else _FAR
        return cls(read_filter(filter), source, since_ms, until_ms)

    def wants(self, event: Stored) -> bool:
        return self.source in (None, event.source) and filters.matches(self.filter, event.attrs)


class Page(NamedTuple):
    events: list[Stored]
    next: str | None
    """The cursor of the following page, if there is one."""


def read_filter(text: str) -> Filter:
    """Roamcast's own events match only a filter that names their attribute."""
    parsed = filters.parse(text) if text.strip() else [form.ALL]
    return parsed if _names(parsed, OWN) else form.join(form.ALL, [parsed, [form.MISSING, OWN]])


def _names(filter: Filter, name: str) -> bool:
    if filter[0] in (form.ANY, form.ALL):
        return any(_names(term, name) for term in filter[1:])
    return bool(filter[1] == name)


def _read_time(what: str, text: str) -> int:
    if ago := re.fullmatch(r"([0-9]{1,9})([smhd])", text):
        return now_ms() - int(ago[1]) * _UNIT_MS[ago[2]]
    if unix := re.fullmatch(r"([0-9]{10}(?:\.[0-9]+)?)|[0-9]{13}", text):
        return round(float(text) * 1000) if unix[1] else int(text)
    # Python would read other runs of digits as a date and a time with any digit between them.
    if not re.match(r"[0-9]{9}", text):
        with suppress(ValueError, OverflowError):
            return round(datetime.fromisoformat(text).timestamp() * 1000)
    examples = "2026-05-01T12:00:00Z, 2026-05-01, or an age such as 30s, 15m, 2h or 7d"
    raise Refused(f"{what}: {text[:40]!r} is not a time; write {examples}")


def search(
    db: sqlite3.Connection, query: Query, limit: int, cursor: str = "", oldest_first: bool = False
) -> Page:
    limit = min(limit, PAGE_EVENTS)
    sign = -1 if oldest_first else 1
    ranks = _Search(db, query, sign, _read_cursor(cursor, sign)).best(limit + 1)
    events: list[Stored] = []
    room = PAGE_BYTES
    for *_, seq in ranks[:limit]:
        row = db.execute(f"SELECT {COLUMNS} FROM events WHERE seq = ?", (sign * seq,)).fetchone()
        events.append(Stored.from_row(row))
        if (room := room - len(row[5])) < 0:
            break
    if len(events) == len(ranks):
        return Page(events, None)
    return Page(events, ".".join(str(sign * part) for part in ranks[len(events) - 1]))


def _read_cursor(cursor: str, sign: int) -> Rank:
    if not cursor:
        return _FAR, 0, 0
    if not (parts := re.fullmatch(r"(-?[0-9]{1,18})\.([0-9]{1,18})\.([0-9]{1,18})", cursor)):
        raise Refused("cursor: give the `next` of an earlier answer")
    return sign * int(parts[1]), sign * int(parts[2]), sign * int(parts[3])


class _Search:
    """Takes blocks in order of the best time that each could offer, until none can improve."""

    def __init__(self, db: sqlite3.Connection, query: Query, sign: int, below: Rank) -> None:
        self._db = db
        self._query = query
        self._sign = sign
        self._below = below
        self._first_ms = max(query.since_ms, -below[0]) if sign < 0 else query.since_ms
        self._last_ms = min(query.until_ms - 1, below[0]) if sign > 0 else query.until_ms - 1
        self._open_block = index.block_of(last_seq(db) + 1)
        self._indexed = query.filter
        if query.source is not None:
            self._indexed = [form.ALL, [form.EQUAL, index.SOURCE, query.source], query.filter]

    def best(self, count: int) -> list[Rank]:
        found: list[Rank] = []  # a heap, with the worst on top
        end = time.monotonic() + SECONDS
        for promise, block in self._blocks():
            if len(found) == count and promise < found[0][0]:
                break
            if time.monotonic() > end:
                raise Refused(f"the search took over {SECONDS} s: narrow it with since and until")
            for row in self._rows(block):
                rank = self._sign * row[3], self._sign * row[7], self._sign * row[0]
                if len(found) == count and rank < found[0]:
                    break
                if rank < self._below and self._query.wants(Stored.from_row(row)):
                    (heapq.heappushpop if len(found) == count else heapq.heappush)(found, rank)
        return sorted(found, reverse=True)

    def _blocks(self) -> list[tuple[int, int]]:
        promise = "last_ms" if self._sign > 0 else "-first_ms"
        sql = f"SELECT {promise}, block FROM blocks WHERE last_ms >= ? AND first_ms <= ?"
        blocks = self._db.execute(sql, (self._first_ms, self._last_ms)).fetchall()
        return sorted([(_FAR, self._open_block), *blocks], reverse=True)

    def _rows(self, block: int) -> Iterator[Row]:
        seqs = index.seqs_of(block)
        where = f"seq BETWEEN {seqs[0]} AND {seqs[-1]}"
        values: list[object] = [self._first_ms, self._last_ms]
        if block != self._open_block:
            candidates = index.candidates(self._db, block, self._indexed)
            if candidates == []:
                return iter(())
            if candidates:
                where = "seq IN (SELECT value FROM json_each(?))"
                values.append(json.dumps(candidates))
        order = "DESC" if self._sign > 0 else "ASC"
        return self._db.execute(
            f"SELECT {COLUMNS} FROM events NOT INDEXED WHERE time_ms BETWEEN ? AND ? AND {where}"
            f" ORDER BY time_ms {order}, number {order}, seq {order}",
            values,
        )
