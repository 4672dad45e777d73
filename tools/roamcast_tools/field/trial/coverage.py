"""How much of a trial one node's log shows, and where records of it are missing.

A boot numbers its records, and a Linux node its files, so a loss shows as a gap in either.
"""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from roamcast_host.logs import file_number

Record = dict[str, Any]


@dataclass
class Coverage:
    shown: bool = False
    """Whether the log has any record of the trial's schedule."""
    over: bool = False
    hole: str | None = None
    """Where the first one is: at the trial's `start`, in its `middle` or at its `end`."""


def examine(logs: Iterable[Path], trial: int) -> Coverage:
    found = Coverage()
    unbroken = math.inf  # ms that the log covers since its last gap
    for record, step in _steps(sorted(logs, key=lambda path: _place(path, trial))):
        if step is None:
            unbroken = 0
            if found.shown and not found.over:
                found.hole = found.hole or "end"
        else:
            unbroken += step
        if _is_phase(record, trial):
            if found.hole == "end":
                found.hole = "middle"
            # A node may have joined late. Its log then reaches back to before the trial.
            if not found.shown and record.get("part") != "lead" and unbroken < _elapsed(record):
                found.hole = "start"
            found.shown, found.over = True, record.get("part") == "over"
    return found


def _steps(logs: Iterable[Path]) -> Iterator[tuple[Record, int | None]]:
    """Each record, with the ms that the node ran since the one before, or None after a gap."""
    last: Record = {}
    next_file, lost, damaged = 0, False, False
    for path in logs:
        if (number := file_number(path)) is not None:
            lost, next_file = lost or number != next_file, number + 1
        for record in _records(path):
            if record is None:
                damaged = True
            elif not record.get("restated"):
                if record.get("boot") == last.get("boot") and last:
                    yield record, record["t"] - last["t"] if record["n"] <= last["n"] + 1 else None
                else:  # No number shows what the boot before has lost at its end.
                    yield record, None if record["n"] or lost or damaged else 0
                last, lost, damaged = record, False, False


def _records(path: Path) -> Iterator[Record | None]:
    """None stands for a line that can't be read."""
    with path.open("rb") as file:
        for line in file:
            try:
                record = json.loads(line)
                sound = type(record["n"]) is type(record["t"]) is int
            except (ValueError, LookupError, TypeError, RecursionError):
                sound = False
            yield record if sound else None


def _place(path: Path, trial: int) -> tuple[int, int]:
    """A board's files are its boots, which only the trial's own clock puts in order."""
    if (number := file_number(path)) is not None:
        return number, 0
    phases = (record for record in _records(path) if record and _is_phase(record, trial))
    return -1, next(map(_elapsed, phases), -1)


def _is_phase(record: Record, trial: int) -> bool:
    return record.get("type") == "phase" and record.get("trial") == trial


def _elapsed(phase: Record) -> int:
    elapsed = phase.get("elapsed")
    return elapsed if type(elapsed) is int else 0
