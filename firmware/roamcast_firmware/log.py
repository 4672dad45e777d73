"""A bounded log on flash: the newest few of a row of numbered files, each a sequence of CBOR items.

    a map              begins a boot or a file: `format`, and the fields that its records share
    a list of text     a shape: the names of a record's other fields. Shapes count from 0
    any other list     a record: the number of its shape, then the values

Every later file of a boot starts by restating what still holds, as on Linux. An empty file
`NUMBER.trial` marks one with records of a trial, which goes last until it has been fetched.

`roamcast_tools.field.boards` turns this into the JSON Lines that every other node writes.
"""

import os

from roamcast.records import SHARED, STANDING
from roamcast.wire import cbor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_FOLDER = "node/log/"
_FILES = 8
_MARK = ".trial"
_BATCH = 512  # bytes. Appending rewrites a block of flash, so records gather first


class Log:
    def __init__(self, kilobytes: int, drop: "Callable[[str], None]") -> None:
        self._file_bytes = kilobytes * 1024 // _FILES
        self._drop = drop
        self._number = max(_numbers(os.listdir(_FOLDER)) + [0])
        self._in_trial = self._to_mark = False
        self._shapes: list[bytes] = []
        self._waiting = b""
        self._standing: "dict[object, dict[str, Any]]" = {}  # by subscription, or else by type
        self._restated: int  # bytes, which don't count: or long filters would fill every file

    def write(self, records: "list[dict[str, Any]]") -> None:
        for record in records:
            shared = {name: record.pop(name) for name in SHARED}
            if not self._shapes:
                shared["format"] = 1
                self._waiting += cbor.encode(shared)
                for standing in self._standing.values():
                    self._add(standing)
                self._restated = len(self._waiting)
            self._add(record)
            kind = record["type"]
            if kind in STANDING:
                record["restated"] = True
                self._standing[record.get("sub", kind)] = record
            elif kind == "phase":
                self._in_trial = record["part"] != "over"
                self._to_mark = True
            elif kind == "unsubscribe":
                self._standing.pop(record["sub"], None)
            if len(self._waiting) >= _BATCH:
                self.flush()

    def _add(self, record: "dict[str, Any]") -> None:
        names = sorted(record)
        shape = cbor.encode(names)
        if shape not in self._shapes:
            self._shapes.append(shape)
            self._waiting += shape
        values = [record[name] for name in names]
        self._waiting += cbor.encode([self._shapes.index(shape)] + values)

    def flush(self) -> None:
        data, self._waiting = self._waiting, b""
        if not data:
            return
        path = _FOLDER + str(self._number)
        full = False
        try:
            with open(path, "ab") as file:
                file.write(data)
                size = file.tell()
            if self._to_mark:
                open(path + _MARK, "ab").close()
                self._to_mark = self._in_trial
            if size < self._file_bytes + self._restated:
                return
        except OSError:
            self._drop("log_failed")
            full = True
        self._number += 1
        self._shapes = []
        try:
            _make_room(full)
        except OSError:
            pass


def _numbers(names: list[str]) -> list[int]:
    return [int(name) for name in names if name.isdigit()]


def _make_room(full: bool) -> None:
    """For one more file. On a `full` flash one goes early, unless it is a trial's."""
    names = os.listdir(_FOLDER)
    files = [(str(number) + _MARK in names, number) for number in _numbers(names)]
    if files:
        marked, number = min(files)
        if len(files) >= _FILES or (full and not marked):
            os.remove(_FOLDER + str(number))
            if marked:
                os.remove(_FOLDER + str(number) + _MARK)
