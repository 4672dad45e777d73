"""Events and settings as users give them: as words, or as lines of standard input."""

import argparse
import os
import sys
from codecs import BOM_UTF8
from collections.abc import Iterator

from roamcast.errors import Refused
from roamcast_host.jsonform import TOO_LARGE, typed
from roamcast_host.protocol import REQUEST_BYTES


def assignments(words: list[str]) -> dict[str, object]:
    """NAME=VALUE words. A value is read as JSON, else as text."""
    values: dict[str, object] = {}
    for word in words:
        name, equals, text = word.partition("=")
        if not name or not equals:
            raise Refused(f"expected NAME=VALUE, not {word!r}")
        if name in values:
            raise Refused(f"{name!r} is given twice")
        values[name] = typed(text)
    return values


def node_settings(args: argparse.Namespace) -> dict[str, object]:
    """Those that were given as options, in the form that a config file would give them."""
    from roamcast_host.config import SETTINGS  # `pub` does without it

    values = {name: getattr(args, name, None) for name in SETTINGS}
    values |= {name: values[name] and str(values[name]) for name in ("key", "secret")}
    return {name: value for name, value in values.items() if value not in (None, [])}


def arriving_lines() -> Iterator[list[tuple[int, bytes]]]:
    """Standard input's non-blank lines with their numbers, in batches as they arrive."""
    if sys.stdin is None:  # descriptor 0 may by now be the node's socket
        raise Refused("standard input is closed")
    count = 0
    rest = b""
    chunk = os.read(0, REQUEST_BYTES)
    if chunk.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise bad_line(1, "this is UTF-16: save it as UTF-8")
    while chunk or rest:
        *lines, rest = (rest + (chunk or b"\n")).split(b"\n")
        yield [(number, line) for number, line in enumerate(lines, count + 1) if _filled(line)]
        count += len(lines)
        if len(rest) > REQUEST_BYTES:
            raise bad_line(count + 1, TOO_LARGE)
        chunk = chunk and os.read(0, REQUEST_BYTES)


def bad_line(number: int, cause: object) -> Refused:
    return Refused(f"standard input, line {number}: {cause}")


def _filled(line: bytes) -> bool:
    return bool(line.removeprefix(BOM_UTF8).strip())
