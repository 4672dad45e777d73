"""An index of every attribute, so that a selective filter need not read every event.

Events are indexed a block at a time, in order of arrival, once the block is full. A row of `terms`
says at which places in a block an attribute has a value. With the block first in the key, writing
only appends and retention cuts one range, which spares an SD card.

The index may name events that don't match (it takes TRUE for 1, and a list's item for a value),
but never leaves one out. The core's matcher has the last word.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from roamcast.filters import form
from roamcast_gateway.database import Stored, arrived_after, scalar

BLOCK = 2048
SOURCE: Any = 0
"""The name under which an event's source is indexed. An attribute's name is always text."""

# A place is one character, so that SQLite joins places and Python finds one at the speed of C.
_FIRST_PLACE = ord("!")
_EVERY_PLACE = frozenset(chr(_FIRST_PLACE + offset) for offset in range(BLOCK))
_OPAQUE = b""  # stands for bytes and for an empty list, which no literal equals
_COMPARISONS = {
    form.LESS: "<",
    form.LESS | form.NOT: ">=",
    form.GREATER: ">",
    form.GREATER | form.NOT: "<=",
}

Filter = list[Any]


def block_of(seq: int) -> int:
    return (seq - 1) // BLOCK


def seqs_of(block: int) -> range:
    return range(block * BLOCK + 1, (block + 1) * BLOCK + 1)


def add_block(db: sqlite3.Connection, block: int) -> None:
    seqs = seqs_of(block)
    terms: dict[tuple[object, object], list[str]] = defaultdict(list)
    times = []
    for event in arrived_after(db, seqs.start - 1, BLOCK):
        if event.seq in seqs:
            times.append(event.time_ms)
            place = chr(_FIRST_PLACE + event.seq - seqs.start)
            for term in _terms(event):
                terms[term].append(place)
    rows = ((block, *term, "".join(places)) for term, places in terms.items())
    db.executemany("INSERT INTO terms VALUES (?, ?, ?, ?)", rows)
    db.execute("INSERT INTO blocks VALUES (?, ?, ?)", (block, min(times), max(times)))


def note_time(db: sqlite3.Connection, seq: int, time_ms: int) -> None:
    """An event's time has been moved back."""
    sql = "UPDATE blocks SET first_ms = min(first_ms, ?) WHERE block = ?"
    db.execute(sql, (time_ms, block_of(seq)))


def drop_blocks_before(db: sqlite3.Connection, block: int) -> None:
    db.execute("DELETE FROM terms WHERE block < ?", (block,))
    db.execute("DELETE FROM blocks WHERE block < ?", (block,))


def candidates(db: sqlite3.Connection, block: int, filter: Filter) -> list[int] | None:
    """The events of an indexed block that may match, or None for all of them."""
    if (places := _places(db, block, filter)) is None:
        return None
    base = seqs_of(block).start - _FIRST_PLACE
    return [base + ord(place) for place in set(places)]


def _terms(event: Stored) -> Iterable[tuple[object, object]]:
    yield SOURCE, event.source
    for name, value in event.attrs.items():
        for item in (value or [_OPAQUE]) if type(value) is list else (value,):
            yield name, _OPAQUE if type(item) is bytes else item


def _places(db: sqlite3.Connection, block: int, filter: Filter) -> str | None:
    """The places that may match, perhaps with repeats, or None for all."""
    if filter[0] == form.ANY:
        found = [_places(db, block, term) for term in filter[1:]]
        return None if None in found else "".join(map(str, found))
    if filter[0] == form.ALL:
        places = None
        for term in sorted(filter[1:], key=lambda term: term[0] == form.MISSING):  # rarely narrows
            if (places := _common(places, _places(db, block, term))) == "":
                break
        return places
    name, condition, values = _lookup(filter)
    sql = f"SELECT group_concat(places, '') FROM terms WHERE block = ? AND name = ? AND {condition}"
    holders: str = scalar(db, sql, block, name, *values) or ""
    if filter[0] == form.MISSING:
        return "".join(_EVERY_PLACE.difference(holders)) if holders else None
    return holders


def _common(one: str | None, other: str | None) -> str | None:
    if one is None or other is None:
        return other if one is None else one
    few, many = sorted((one, other), key=len)
    return "".join([place for place in set(few) if place in many])


def _lookup(test: Filter) -> tuple[object, str, list[Any]]:
    """The name and the condition on its value that a test needs; 1 if only that it is there."""
    operator, name, *values = test
    if others := [value[0] for value in values if type(value) is list]:
        # `kind = temp`, with the quotes forgotten, is answered at once.
        return (others[0] if len(values) == 1 else name), "1", []
    marks = ", ".join("?" * len(values))
    if operator in (form.EQUAL, form.CONTAINS):
        return name, f"value IN ({marks})", values
    if operator == form.EQUAL | form.NOT:
        return name, f"value NOT IN ({marks})", values
    if operator in _COMPARISONS:  # `x < 1 OR x < 2` is one test: take its loosest bound
        in_order = sorted(values, key=lambda value: (type(value) is str, value))  # as SQLite does
        loosest = in_order[-1 if operator == form.LESS else 0]
        return name, f"value {_COMPARISONS[operator]} ?", [loosest]
    if operator == form.LIKE and (pieces := [piece for piece in values if type(piece) is str]):
        if type(values[0]) is str and values[0][-1:] < "\ud7ff":
            after = values[0][:-1] + chr(ord(values[0][-1]) + 1)
            return name, "value >= ? AND value < ?", [values[0], after]
        return name, "instr(value, ?)", [max(pieces, key=len)]
    return name, "1", []
