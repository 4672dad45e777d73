"""What both clients do to send a file: all that never waits for the node."""

import os
import stat
import time
from binascii import b2a_base64
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

from roamcast.errors import Refused
from roamcast.wire.files import check_size
from roamcast_host import protocol
from roamcast_host.jsonform import Attrs
from roamcast_host.protocol import KEEP_SECONDS, Folder, Message

_CHUNK = 45 * 1024  # bytes, which fit a request as base64


class Receipt(NamedTuple):
    """How far one node is with a file of `size` bytes."""

    node: int
    state: str
    """`fetching`, `done`, `refused`, or `left` if its program has quit."""
    have: int
    size: int


OnProgress = Callable[[list[Receipt]], object]


class Upload:
    def __init__(
        self, path: Folder, attrs: Attrs, wait: float, timeout: float, progress: OnProgress | None
    ) -> None:
        for name, seconds in (("wait", wait), ("timeout", timeout)):
            if not 0 <= seconds <= KEEP_SECONDS:
                raise Refused(f"{name} must be from 0 to {KEEP_SECONDS} seconds, not {seconds}")
        protocol.named(attrs)
        self._path = os.fspath(path)
        self._file = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # or a pipe would hang here
        try:
            self._found = os.fstat(self._file)
            if not stat.S_ISREG(self._found.st_mode):
                raise Refused(f"{self._path} is not a regular file")
            check_size(self._found.st_size)
        except BaseException:
            os.close(self._file)
            raise
        self._fields = {
            "attrs": attrs,
            "name": os.fsencode(os.path.basename(self._path)).decode(errors="replace")[:255],
            "size": self._found.st_size,
            "id": os.urandom(8).hex(),
            "wait_ms": round(wait * 1000),
            "timeout_ms": round(timeout * 1000),
        }
        self._timeout = timeout
        self._progress = progress
        self._receivers: list[Message] = []
        self._answered = False
        self._lost: float | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._file)

    def request(self) -> bytes:
        """A node that has restarted is told whom it was sending to."""
        return protocol.request("send", **self._fields, receivers=self._receivers[:500])

    def lines(self) -> Iterator[bytes]:
        """For once the node is ready."""
        self._answered, self._lost = True, None
        size = self._found.st_size
        for offset in range(0, size, _CHUNK):
            data = os.pread(self._file, min(_CHUNK, size - offset), offset)
            yield protocol.request("data", data=b2a_base64(data, newline=False).decode())
        now = os.fstat(self._file)
        if (now.st_size, now.st_mtime_ns) != (size, self._found.st_mtime_ns):
            raise Refused(f"{self._path} changed while it was being sent")
        if os.pread(self._file, 1, size):  # as under /proc, where all files claim to be empty
            raise Refused(f"{self._path} is longer than its stated size: send a copy of it")
        yield protocol.request("offer")

    def hear(self, message: Message) -> list[int] | None:
        """The ids of the nodes that have the file, at the end."""
        if message["type"] == "sent":
            return list(message["nodes"])
        self._receivers = message["receivers"]
        if self._progress:
            size = self._found.st_size
            self._progress(
                [Receipt(r["node"], r["state"], r["have"], size) for r in self._receivers]
            )
        return None

    def awaits_restart(self) -> bool:
        """Whether to try again, now that the node doesn't answer."""
        self._lost = self._lost or time.monotonic()
        return self._answered and time.monotonic() - self._lost < self._timeout
