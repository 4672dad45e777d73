"""The node's log: JSON Lines in numbered files, of bounded size together.

Empty files beside them are marks, which outlive the process and need no room on a full disk:

    NUMBER-BOOT.trial-ID   that file has records of a trial which nobody has collected
    NUMBER-BOOT.cut        the disk refused the last records that were meant for that file
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from roamcast.records import STANDING
from roamcast_host.files import free_bytes
from roamcast_host.jsonform import dumps

_NAME = re.compile(r"(\d{8,})-[0-9a-f]+\.jsonl")
_CUT = ".cut"
_BLOCK_BYTES = 4096  # of the disk, which even the shortest file takes
_RECORD_BYTES = 220  # a little over the mean


def encode(record: dict[str, Any]) -> str:
    """One compact JSON line, with its newline."""
    return dumps(record) + "\n"


def file_number(path: Path) -> int | None:
    """Files are numbered rather than dated, since a Pi may boot in 1970."""
    found = _NAME.fullmatch(path.name)
    return int(found[1]) if found else None


def trial_mark(name: str, trial: int | str) -> str:
    """The name of a log file's mark."""
    return f"{Path(name).stem}.trial-{trial}"


class LogFiles:
    """Writes straight to the kernel, so that a killed process loses nothing that it logged.

    Each boot starts a file, and half a record is cut off after a failed write: a record glued to
    half of another would be lost with it. Every later file of a boot starts by restating what
    still holds, since the file that first said it will be removed.

    Files are removed only for room, of which there is `files` times `file_bytes`: the oldest
    first, and those of an uncollected trial last.
    """

    def __init__(self, folder: Path, boot: str, file_bytes: int, files: int) -> None:
        self.lost = 0
        self._folder = folder
        self._boot = boot
        self._file_bytes = file_bytes
        self._files = files
        self._path: Path | None = None
        self._descriptor: int | None = None
        self._earlier: dict[Path, int] = {}  # the room that each takes, the oldest first
        self._earlier_bytes = 0
        self._trial: int | None = None  # the one that is running
        self._cut = False
        self._size = 0
        self._restated = 0  # bytes, which don't count: or many filters would fill every file
        self._standing: dict[tuple[object, ...], dict[str, Any]] = {}

    def write(self, records: list[dict[str, Any]]) -> None:
        """Never raises: what the disk won't take is counted in `lost`."""
        data = "".join(map(encode, records)).encode()
        if self._size and self._size + len(data) > self._file_bytes:
            self.close()
        try:
            if self._descriptor is None:
                self._descriptor = self._open_next()
            self._make_room(self._size + len(data))
            if not self._size:
                self._restate(self._descriptor)
            written = os.write(self._descriptor, data)
        except OSError:
            written = 0
        self._remember(records)
        self._size += written
        self._mark_cut(written < len(data))
        if written < len(data):
            self.lost += data.count(b"\n", written)
            self._drop_half_record(written - data.rfind(b"\n", 0, written) - 1)

    def room(self) -> int:
        """About how many more records fit before the disk is full or the newest are removed."""
        allowed = (self._files - 1) * self._file_bytes
        try:
            free = free_bytes(self._folder.parent)
        except OSError:
            return 0
        return min(allowed, free) // _RECORD_BYTES

    def close(self) -> None:
        if self._descriptor is not None:
            with suppress(OSError):
                os.close(self._descriptor)
        self._descriptor, self._size = None, 0

    def _remember(self, records: list[dict[str, Any]]) -> None:
        for record in records:
            kind = record.get("type")
            if kind == "phase":
                self._trial = record["trial"]
                self._mark_trial()
                if record["part"] == "over":
                    self._trial = None
            elif kind == "unsubscribe":
                self._standing.pop(("subscribe", str(record["sub"])), None)
            elif kind in STANDING:
                subject = kind, str(record[STANDING[kind]])
                self._standing.pop(subject, None)  # so that they stay in order
                self._standing[subject] = record | {"restated": True}

    def _restate(self, descriptor: int) -> None:
        """Starts the file afresh: an earlier try may have got part of the way."""
        data = "".join(map(encode, self._standing.values())).encode()
        os.ftruncate(descriptor, 0)
        self._restated = os.write(descriptor, data)
        if self._restated < len(data):
            os.ftruncate(descriptor, 0)
            raise OSError

    def _drop_half_record(self, size: int) -> None:
        if size and self._descriptor is not None:
            self._size -= size
            try:
                os.ftruncate(self._descriptor, self._restated + self._size)
            except OSError:
                self.close()

    def _open_next(self) -> int:
        self._folder.mkdir(exist_ok=True)
        numbered = ((file_number(path), path) for path in self._folder.iterdir())
        earlier = sorted((number, path) for number, path in numbered if number is not None)
        self._earlier = {path: self._room_for(path.stat().st_size) for _, path in earlier}
        self._earlier_bytes = sum(self._earlier.values())
        number = 0
        if earlier:  # A number that is left out shows a reader that records are missing.
            last, path = earlier[-1]
            number = last + 1 + path.with_suffix(_CUT).exists()
        path = self._folder / f"{number:08}-{self._boot}.jsonl"
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o640)
        self._path, self._cut = path, False
        self._mark_trial()
        return descriptor

    def _room_for(self, size: int) -> int:
        return min(max(size, _BLOCK_BYTES), self._file_bytes)

    def _make_room(self, size: int) -> None:
        """For the open file to grow to that size."""
        while self._earlier_bytes + self._room_for(size) > self._files * self._file_bytes:
            held = {mark.stem for mark in self._folder.glob(trial_mark("*", "*"))}
            going = min(self._earlier, key=lambda path: path.stem in held)
            for path in list(self._folder.glob(f"{going.stem}.*")):
                path.unlink(missing_ok=True)
            self._earlier_bytes -= self._earlier.pop(going)

    def _mark_trial(self) -> None:
        if self._path and self._trial is not None:
            with suppress(OSError):
                self._path.with_name(trial_mark(self._path.name, self._trial)).touch(0o640)

    def _mark_cut(self, cut: bool) -> None:
        """Once a later record is written, the numbering shows the loss."""
        if self._path and cut != self._cut:
            with suppress(OSError):
                mark = self._path.with_suffix(_CUT)
                if cut:
                    mark.touch(0o640)
                else:
                    mark.unlink(missing_ok=True)
                self._cut = cut
