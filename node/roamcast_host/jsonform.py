"""Attributes as JSON, where bytes are spelled {"$bytes": BASE64}.

`from_json` takes Roamcast's own JSON as it stands. What users and devices write goes through
`flatten`, wherever it comes in.
"""

import json
import math
import re
from binascii import a2b_base64, b2a_base64
from collections.abc import Iterable
from typing import Any

from roamcast.errors import Refused
from roamcast.limits import PROFILES

Attrs = dict[str, Any]

TOO_LARGE = (
    f"too large: an event takes at most {PROFILES['host'].event_bytes} bytes, "
    f"or {PROFILES['board'].event_bytes} under the board profile"
)
_CHARACTERS = 60_000  # more than any event has as JSON, and less than a node reads in a request
_TEXT = r'("(?:[^"\\]|\\.)*+"?)'


def _wrap_bytes(value: object) -> dict[str, str]:
    if isinstance(value, bytes | bytearray):
        return {"$bytes": b2a_base64(value, newline=False).decode()}
    raise Refused(f"an event can't hold a value of type {type(value).__name__}")


_encode = json.JSONEncoder(separators=(",", ":"), default=_wrap_bytes, check_circular=False).encode


def dumps(value: object) -> str:
    """Any value that holds attributes, as compact JSON on one line."""
    text = _encode(value)
    if "Infinity" not in text:
        return text
    # JSON has no word for infinity, but a number too large for a float reads as one.
    return re.sub(f"{_TEXT}|Infinity", lambda found: found[1] or "1e999", text)


def loads(line: str | bytes) -> Attrs:
    """The attributes in one JSON object, as a device may write it."""
    # C's printf spells NaN in lower case. Latin-1 carries any bytes through unchanged.
    text = line if isinstance(line, str) else line.decode("latin-1")
    if "nan" in text:
        text = re.sub(f"{_TEXT}|-?nan", lambda found: found[1] or "NaN".rjust(len(found[0])), text)
    return flatten(parse(text if isinstance(line, str) else text.encode("latin-1")))


def typed(text: str) -> object:
    """A lone value: JSON, else text. So is what only looks like a number, as the id 4e1234 does."""
    try:
        return parse(text, parse_int=_integer, parse_float=_float, parse_constant=_float)
    except (Refused, ArithmeticError):
        return text


def _integer(text: str) -> int:
    if not -(2**63) <= (value := int(text)) < 2**63:
        raise OverflowError
    return value


def _float(text: str) -> float:
    """A fraction may be rounded, but not to nothing. A whole number must keep its digits."""
    from decimal import Decimal  # few commands get here

    value, exact = float(text), Decimal(text)
    fraction = value and exact != exact.to_integral_value()
    if not (math.isfinite(value) and (fraction or exact in (Decimal(repr(value)), Decimal(value)))):
        raise OverflowError
    return value


def parse(line: str | bytes, **readers: Any) -> Any:
    """`json.loads` for text that nobody has checked: it raises only Refused."""
    try:
        return json.loads(line if isinstance(line, str) else line.decode("utf-8-sig"), **readers)
    except json.JSONDecodeError as error:
        raise Refused(f"not JSON at column {error.pos + 1}: {error.msg}") from None
    except UnicodeDecodeError as error:
        raise Refused(f"not UTF-8 at byte {error.start + 1}") from None
    except (ValueError, RecursionError):
        raise Refused("the JSON is nested too deeply or has too long a number") from None


def from_json(value: object) -> Attrs:
    """Attributes from parsed JSON. Whether they make a valid event is for the core to say."""
    return {
        name: [_read(name, each) for each in item] if isinstance(item, list) else _read(name, item)
        for name, item in _members(value)
    }


def flatten(value: object) -> Attrs:
    """As `from_json`, but nested names are joined with dots, and null and NaN are left out.

    A list that isn't flat, or has gaps, is nested by its places: `phase.0`, `phase.2`.
    """
    flat: Attrs = {}
    room = _CHARACTERS
    rest = list(_members(value))[::-1]
    while rest:
        name, item = rest.pop()
        if _is_value(item) or (isinstance(item, list) and all(map(_is_value, item))):
            if name in flat:
                raise Refused(f"{name[:40]!r} is given twice, with and without nesting")
            flat[name] = item
        elif isinstance(item, dict | list):
            if (room := room - len(item) * len(name)) < 0:  # each member repeats the name
                raise Refused(TOO_LARGE)
            members = item.items() if isinstance(item, dict) else enumerate(item)
            rest += [(f"{name}.{key}", member) for key, member in members][::-1]
    if len(_encode(attrs := from_json(flat))) > _CHARACTERS:
        raise Refused(TOO_LARGE)
    return attrs


def _members(value: object) -> Iterable[tuple[str, Any]]:
    if not isinstance(value, dict):
        raise Refused('an event is a JSON object, such as {"kind": "temp", "value": 21.5}')
    return value.items()


def _is_value(item: object) -> bool:
    if isinstance(item, dict):
        return list(item) == ["$bytes"]
    return item is not None and not isinstance(item, list) and item == item  # NaN isn't equal


def _read(name: str, value: object) -> object:
    if not isinstance(value, dict) or list(value) != ["$bytes"]:
        return value
    try:
        return a2b_base64(value["$bytes"], strict_mode=True)
    except (ValueError, TypeError):
        raise Refused(f"attribute {name!r}: $bytes must hold base64 text") from None
