"""Clues: short hashes that rule an event out for a filter, without the filter.

An event has a clue for each attribute's name and for each name with its value. A filter can match
only an event that has one of the filter's clues. Those of `kind = 'command' AND to = 7` are just
the one for `kind = 'command'`, which no reading has.
"""

from binascii import crc32

from roamcast.filters.form import ALL, ANY, CONTAINS, EQUAL, MISSING
from roamcast.wire import cbor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast.filters import Filter

CLUE_BYTES = 2
EVERY_EVENT = bytes(CLUE_BYTES)
_MOST = 8  # of one filter
_EXACT = 1 << 24  # a board's floats hold every integer up to this


def of_event(attrs: "dict[str, Any]") -> list[bytes]:
    clues = [EVERY_EVENT]
    for name, value in attrs.items():
        clues.append(_clue([name]))
        for item in value if type(value) is list else (value,):
            if type(item) is float and abs(item) < _EXACT and item == int(item):
                item = int(item)
            if _telling(item):
                clues.append(_clue([name, item]))
    return clues


def of_filter(filter: "Filter") -> list[bytes]:
    """In order. The clues of values are the sharper, and those of names the fewer."""
    for by_value in (True, False):
        clues = _needed(filter, by_value)
        if clues is not None and len(clues) <= _MOST:
            return sorted(clues)
    return [EVERY_EVENT]


def _needed(filter: "Filter", by_value: bool) -> set[bytes] | None:
    """The clues of which a matching event has one; None if there are no such."""
    operator, terms = filter[0], filter[1:]
    if operator == ALL:
        for term in terms:
            clues = _needed(term, by_value)
            if clues is not None:
                return clues
        return None
    if operator == ANY:
        either: set[bytes] = set()
        for term in terms:
            clues = _needed(term, by_value)
            if clues is None:
                return None
            either |= clues
        return either
    name, values = terms[0], terms[1:]
    if not by_value:
        return None if operator == MISSING else {_clue([name])}
    if operator in (EQUAL, CONTAINS) and all(map(_telling, values)):
        return {_clue([name, value]) for value in values}
    return None


def _telling(value: "Any") -> bool:
    """Whether all that equals a value is encoded as it is, on every platform."""
    return type(value) in (str, bool) or (type(value) is int and abs(value) < _EXACT)


def _clue(parts: "list[Any]") -> bytes:
    return (crc32(cbor.encode(parts)) & 0xFFFF).to_bytes(CLUE_BYTES, "big")
