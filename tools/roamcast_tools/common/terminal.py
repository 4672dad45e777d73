"""Text for a terminal: messages and progress on standard error, and tables."""

import json
import math
import os
import sys
import time
from collections.abc import Iterable, Sequence
from typing import Any, Self

from roamcast_host.text import CONTROL

_REDRAW_SECONDS = 0.2
_LINE_SECONDS = 10
_ERASE_LINE = "\r\033[K"

_passing = False


def say(message: str) -> None:
    _write(printable(message) + "\n")


def show(as_json: bool, result: object, lines: Iterable[str]) -> None:
    """Prints a command's result: as JSON, or else as these lines for people."""
    for line in [json.dumps(result)] if as_json else lines:
        print(line)


class Progress:
    """One line that is redrawn on a terminal, and a line every ten seconds anywhere else."""

    def __init__(self) -> None:
        self._redraws = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._shown = -math.inf if self._redraws else time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def clear(self) -> None:
        _write("")

    def show(self, line: str, at_once: bool = False) -> None:
        now = time.monotonic()
        if at_once or now - self._shown >= (_REDRAW_SECONDS if self._redraws else _LINE_SECONDS):
            self._shown = now
            if self._redraws:  # A line that wraps can't be erased.
                _write(printable(line)[: columns(sys.stderr) - 1], passing=True)
            else:
                say(line)


def _write(text: str, passing: bool = False) -> None:
    """In place of any passing line, and in one piece, so that threads' lines don't mix."""
    global _passing
    sys.stderr.write(_ERASE_LINE * _passing + text)
    sys.stderr.flush()
    _passing = passing


def columns(stream: Any) -> int:
    try:
        return os.get_terminal_size(stream.fileno()).columns or 80
    except (OSError, ValueError):
        return 80


def aligned(rows: Sequence[Sequence[str]], labels: int = 1) -> str:
    """The first `labels` columns are set to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < labels else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )


def table(rows: Sequence[Sequence[object]]) -> list[str]:
    """The lines of a table of any JSON values, set to the left."""
    cells = [[_cell(value) for value in row] for row in rows]
    return aligned(cells, labels=len(cells[0])).split("\n") if cells else []


def headed(records: Sequence[dict[str, Any]]) -> list[list[object]]:
    """A row of all the keys, then a row for each record."""
    keys = list(dict.fromkeys(key for record in records for key in record))
    return [[*keys], *([record.get(key) for key in keys] for record in records)]


def printable(text: str) -> str:
    """Escapes control characters, so that text from elsewhere can't command the terminal."""
    return CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def _cell(value: object) -> str:
    if value is None:
        return "-"
    return value if isinstance(value, str) and not CONTROL.search(value) else json.dumps(value)
