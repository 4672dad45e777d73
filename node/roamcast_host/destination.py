"""The folder into which a client writes files. Each appears whole, and replaces nothing."""

import errno
import hashlib
import os
import stat
from contextlib import suppress
from typing import NamedTuple

from roamcast.errors import Refused
from roamcast_host.jsonform import Attrs
from roamcast_host.protocol import Folder
from roamcast_runtime.files.names import place
from roamcast_runtime.files.parts import free_bytes


class File(NamedTuple):
    path: str
    """Empty until it has been written."""
    name: str
    """The sender's, made safe, and numbered if another file has that name."""
    size: int
    sha256: str
    source: int
    attrs: Attrs


class Draft:
    """Where the system allows, it has no name, so that not even SIGKILL leaves a part behind."""

    def __init__(self, folder: str) -> None:
        self.size = 0
        self.hash = hashlib.sha256()
        self._name = ""
        try:
            if not os.path.isdir("/proc/self/fd"):
                raise OSError
            descriptor = os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
        except OSError:
            self._name = os.path.join(folder, f".{os.urandom(8).hex()}.part")
            descriptor = os.open(self._name, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o666)
        self._file = os.fdopen(descriptor, "wb")

    def write(self, data: bytes) -> None:
        self._file.write(data)
        self.hash.update(data)
        self.size += len(data)

    def link(self, folder: str, name: str) -> None:
        """Raises `FileExistsError` if the name has been taken."""
        self._file.flush()
        os.fsync(self._file.fileno())
        parent = os.open(folder, os.O_RDONLY)
        try:
            source = self._name or f"/proc/self/fd/{self._file.fileno()}"
            try:
                os.link(source, name, dst_dir_fd=parent)
            except OSError as error:
                if not self._name or error.errno not in (errno.EPERM, errno.ENOTSUP):
                    raise
                os.rename(source, name, dst_dir_fd=parent)  # FAT has no links
            os.fsync(parent)
        finally:
            os.close(parent)

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()
        if self._name:
            with suppress(FileNotFoundError):
                os.unlink(self._name)


class Destination:
    """A subclass may choose among the offers, and record what is kept."""

    def __init__(self, folder: Folder) -> None:
        self.folder = os.path.abspath(folder)
        try:
            os.makedirs(self.folder, exist_ok=True)
            Draft(self.folder).close()
        except OSError as error:
            cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
            raise Refused(f"can't write to the folder {os.fspath(folder)}: {cause}") from None

    def wants(self, offer: File) -> bool:
        return True

    def check_room(self, offer: File, have: int, promised: int, state: str) -> None:
        """The node needs a copy too, and has `have` bytes of it. Others are `promised` theirs."""
        shared = os.stat(state).st_dev == os.stat(self.folder).st_dev
        needed = offer.size + shared * (offer.size - have) + promised
        lacking = needed - free_bytes(self.folder)
        if lacking > 0:
            raise Refused(f"no room: its folder lacks {lacking} bytes")

    def find(self, offer: File) -> File | None:
        """The same content under the same name, as when a file is sent twice."""
        name, present = self._place(offer)
        return self._as(offer, name) if present else None

    def keep(self, offer: File, draft: Draft) -> File:
        while True:
            name, present = self._place(offer)
            with suppress(FileExistsError):
                if not present:
                    draft.link(self.folder, name)
                return self._as(offer, name)

    def on_kept(self, file: File) -> None:
        """Called before the sender is told."""

    def _as(self, offer: File, name: str) -> File:
        return offer._replace(path=os.path.join(self.folder, name), name=name)

    def _place(self, offer: File) -> tuple[str, bool]:
        def is_same(name: str) -> bool:
            with suppress(OSError):
                found = os.lstat(path := os.path.join(self.folder, name))
                if stat.S_ISREG(found.st_mode) and found.st_size == offer.size:
                    with open(path, "rb") as file:
                        return hashlib.file_digest(file, "sha256").hexdigest() == offer.sha256
            return False

        return place(offer.name, lambda n: os.path.lexists(os.path.join(self.folder, n)), is_same)
