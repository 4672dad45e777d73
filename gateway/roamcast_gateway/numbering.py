"""Keeps one publisher's times in the order of its events' numbers.

A time is an estimate: arrival less age. What no node counted, such as a wait in a socket, makes it
late, so close events swap. A new event's time is therefore moved between those of its neighbours
by number, and events of equal time are shown by number.
"""

import re
import sqlite3
from typing import NamedTuple

from roamcast.wire.event import LIFETIME
from roamcast_gateway import index
from roamcast_gateway.database import FROM_MQTT, OWN
from roamcast_host.protocol import Event

# No estimate is this far out. A larger contradiction is real: the clock was set, or a program
# published what happened long ago.
_DOUBT_MS = LIFETIME
_ID = re.compile(r"[0-9]+-([0-9a-f]{8})([0-9a-f]{8})-([0-9]{1,5})")
_NEIGHBOUR = (
    "SELECT seq, number, time_ms, time_bound FROM events WHERE source = ? AND series = ?"
    " AND number {} ? ORDER BY number {} LIMIT 1"
)


class Place(NamedTuple):
    series: int | None
    """Of one node, only the events of one series can be compared by number."""
    number: int


class _Neighbour(NamedTuple):
    seq: int
    number: int
    time_ms: int
    time_bound: bool


def place_of(event: Event) -> Place:
    """When a counter runs out, a boot keeps its first half and counts on in its second."""
    if not (parts := _ID.fullmatch(event.id)):
        return Place(None, 0)
    # A broker's message may have waited while its node numbered others, and the node's own
    # reports must not move the time that a program has stated.
    author = 1 if OWN in event.attrs else 2 if type(event.attrs.get(FROM_MQTT)) is str else 0
    return Place(int(parts[1], 16) << 2 | author, int(parts[2], 16) << 16 | int(parts[3]))


def fit(db: sqlite3.Connection, event: Event, place: Place, time_ms: int) -> int:
    """The time to store for an event whose estimate is `time_ms`."""
    after = _neighbour(db, event.source, place, later=True)
    if after and (event.age_bound or time_ms - after.time_ms <= _DOUBT_MS):
        time_ms = min(time_ms, after.time_ms)
    bounds = []
    while (before := _neighbour(db, event.source, place, later=False)) and before.time_ms > time_ms:
        if not before.time_bound:
            time_ms = before.time_ms if before.time_ms - time_ms <= _DOUBT_MS else time_ms
            break
        bounds.append(before.seq)
        place = place._replace(number=before.number)
    for seq in bounds:
        _tighten(db, seq, time_ms)
    return time_ms


def _neighbour(db: sqlite3.Connection, source: int, place: Place, later: bool) -> _Neighbour | None:
    sql = _NEIGHBOUR.format(*((">", "ASC") if later else ("<", "DESC")))
    row = db.execute(sql, (source, *place)).fetchone()
    return _Neighbour(*row) if row else None


def _tighten(db: sqlite3.Connection, seq: int, time_ms: int) -> None:
    """A bound gives way to a better one."""
    db.execute(
        "UPDATE events SET delay_ms = delay_ms + time_ms - :time, time_ms = :time WHERE seq = :seq",
        {"time": time_ms, "seq": seq},
    )
    index.note_time(db, seq, time_ms)
