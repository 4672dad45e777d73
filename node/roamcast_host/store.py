"""The node's stored state: a map of bytes to bytes, written as a journal of checksummed batches.

A batch counts wholly or not at all, so a file that is cut at any byte, or padded with zeros,
opens as it was after some earlier commit. SQLite can't promise that for a cut file.

    file  = "roamcast-state 1\\n" batch*
    batch = u32 size, u32 CRC-32, entry*             (size and CRC are of the entries)
    entry = u16 key size, i32 value size, key, value (a value size of -1 deletes)
"""

import errno
import logging
import os
import re
import struct
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from roamcast.errors import Refused
from roamcast_host.files import private, refuse_newer, write_whole

VERSION = 1
HEADER = b"roamcast-state %d\n" % VERSION
MOST_BYTES = 1 << 30
SLACK_BYTES = 1 << 18
_BATCH_BYTES = 1 << 27  # far more than can wait for one commit
_CHUNK_BYTES = 1 << 20
_SPARE_BYTES = 1 << 14  # reserved for the changes that share a batch with those that asked
_BATCH = struct.Struct(">II")
_ENTRY = struct.Struct(">Hi")

Changes = Mapping[bytes, bytes | None]


class Store:
    """Values stay on disk. Changes that the disk refuses wait in memory for a later commit."""

    def __init__(self, path: Path, retry_seconds: float = 1.0) -> None:
        self.error: str | None = None
        """Why the latest write failed, if it did."""
        self.waiting = 0
        """The bytes of the values that have yet to be written."""
        self._path = path
        self._retry_seconds = retry_seconds
        self._retry_at = 0.0
        self._pending: dict[bytes, bytes | None] = {}
        self._reserved = 0
        self._sync_owed = False
        self._load()

    def keys(self, prefix: bytes) -> list[bytes]:
        stored = {key for key in self._places if key not in self._pending}
        stored.update(key for key, value in self._pending.items() if value is not None)
        return sorted(key for key in stored if key.startswith(prefix))

    def __getitem__(self, key: bytes) -> bytes:
        if key not in self._pending:
            offset, size = self._places[key]
            return os.pread(self._descriptor, size, offset)
        value = self._pending[key]
        if value is None:
            raise KeyError(key)
        return value

    def size(self, key: bytes) -> int:
        return len(self[key]) if key in self._pending else self._places[key][1]

    def update(self, changes: Changes, durable: bool = False) -> None:
        """Stage changes; None deletes. Durable ones make the next `sync` wait for the disk."""
        self._sync_owed |= durable
        for key, value in changes.items():
            self.waiting += len(value or b"") - len(self._pending.get(key) or b"")
            if value is None and key not in self._places:
                self._pending.pop(key, None)
            else:
                self._pending[key] = value

    def reserve(self, size: int) -> None:
        """Claim room for `size` more bytes in the next commit, or raise `OSError`."""
        if self.error and not self.commit():
            raise OSError(None, self.error)
        os.posix_fallocate(self._descriptor, self._end, self._reserved + size + _SPARE_BYTES)
        self._reserved += size

    def commit(self) -> bool:
        """Hand what is staged to the kernel, where it outlives the process."""
        self._reserved = 0
        if not self._pending:
            return True
        if time.monotonic() < self._retry_at:
            return False
        try:
            self._append(_pack(self._pending))
        except OSError as error:
            return self._failed(error)
        self._pending.clear()
        self.waiting = 0
        if self.error:
            logging.warning("%s can be written again", self._path)
            self.error = None
        if self._end > 2 * self._live + SLACK_BYTES and self._end > self._compact_after:
            self._compact()
        return True

    def sync(self) -> bool:
        """Commit, and make durable changes outlive a power cut too."""
        if not self.commit():
            return False
        if self._sync_owed:
            try:
                os.fdatasync(self._descriptor)
            except OSError as error:
                return self._failed(error)
            self._sync_owed = False
        return True

    def sync_at_once(self) -> bool:
        """Sync all changes, without the pause that follows a failure."""
        self._retry_at = 0.0
        self._sync_owed = True
        return self.sync()

    def close(self) -> None:
        self.sync_at_once()
        os.close(self._descriptor)

    def _failed(self, error: OSError) -> bool:
        if not self.error:
            logging.warning("can't write %s: %s; the node goes on", self._path, error.strerror)
        self.error = error.strerror
        self._retry_at = time.monotonic() + self._retry_seconds
        return False

    def _load(self) -> None:
        self._descriptor = private(str(self._path), os.O_RDWR | os.O_CREAT)
        self._places: dict[bytes, tuple[int, int]] = {}
        self._end = self._live = self._compact_after = 0
        size = os.fstat(self._descriptor).st_size
        if size > MOST_BYTES:
            os.close(self._descriptor)
            raise Refused(
                f"{self._path} has {size >> 20} MiB, and a node's state has at most "
                f"{MOST_BYTES >> 20}: move it away, or give another --state"
            )
        with open(self._descriptor, "rb", closefd=False) as file:
            header = file.read(len(HEADER))
            if header == HEADER:
                self._end = len(HEADER)
            elif not HEADER.startswith(header.rstrip(b"\0")):  # as a cut in the header leaves it
                self._refuse(header + file.read(8))
            while self._end and len(head := file.read(_BATCH.size)) == _BATCH.size:
                length, checksum = _BATCH.unpack(head)
                if not 0 < length <= min(size - file.tell(), _BATCH_BYTES):
                    break
                entries = file.read(length)
                if crc32(entries) != checksum:
                    break
                self._index(head + entries)
            file.seek(self._end)
            damaged = 0
            while chunk := file.read(_CHUNK_BYTES):
                if chunk != bytes(len(chunk)):  # zeros are room that was reserved
                    damaged = file.tell() - len(chunk) + len(chunk.rstrip(b"\0")) - self._end
        if damaged:
            logging.warning("%s: dropped %d damaged bytes at its end", self._path, damaged)
        if size > self._end:
            self._trim()

    def _refuse(self, start: bytes) -> None:
        os.close(self._descriptor)
        if found := re.match(rb"roamcast-state (\d+)\n", start):
            refuse_newer(self._path, int(found[1]), VERSION)
        raise Refused(f"{self._path} is not a node's state: move it away, or give another --state")

    def _append(self, batch: bytes) -> None:
        data = batch if self._end else HEADER + batch
        if self._end + len(data) > MOST_BYTES:
            raise OSError(errno.EFBIG, os.strerror(errno.EFBIG))
        written = 0
        try:
            while written < len(data):  # after a short write, the next one raises the reason
                written += os.pwrite(self._descriptor, data[written:], self._end + written)
        except OSError:
            self._trim()
            raise
        self._end = self._end or len(HEADER)
        self._index(batch)

    def _trim(self) -> None:
        with suppress(OSError):
            os.ftruncate(self._descriptor, self._end)

    def _index(self, batch: bytes) -> None:
        """Note where the values are in the batch that follows `_end`."""
        at = _BATCH.size
        while at + _ENTRY.size <= len(batch):
            key_size, value_size = _ENTRY.unpack_from(batch, at)
            at += _ENTRY.size + key_size
            key = batch[at - key_size : at]
            overhead = _BATCH.size + _ENTRY.size + key_size
            if old := self._places.pop(key, None):
                self._live -= overhead + old[1]
            if value_size >= 0:
                self._places[key] = (self._end + at, value_size)
                self._live += overhead + value_size
                at += value_size
        self._end += len(batch)

    def _compact(self) -> None:
        try:
            write_whole(self._path, self._live_batches())
        except OSError:
            if os.path.samestat(os.fstat(self._descriptor), self._path.stat()):
                self._compact_after = self._end + SLACK_BYTES  # no room for a copy now
                return
        os.close(self._descriptor)
        self._load()

    def _live_batches(self) -> Iterator[bytes]:
        yield HEADER
        for key in sorted(self._places):
            yield _pack({key: self[key]})


def _pack(changes: Changes) -> bytes:
    entries = b"".join(
        _ENTRY.pack(len(key), -1 if value is None else len(value)) + key + (value or b"")
        for key, value in changes.items()
    )
    return _BATCH.pack(len(entries), crc32(entries)) + entries
