"""Files that only their owner and group can read, and that a power cut leaves whole."""

import os
import shlex
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from roamcast.errors import Refused
from roamcast_host.text import decode

TEXT_BYTES = 1 << 20


def write_whole(path: Path, chunks: Iterable[bytes]) -> None:
    """Write `path` so that a reader finds the old file or the new one, never a part."""
    draft = path.with_name(f".{path.name}.new")
    try:
        draft.unlink(missing_ok=True)
        with open(draft, "xb", opener=private) as file:
            if path.exists():  # whoever could read the old file must be able to read the new
                old = path.stat()
                os.fchown(file.fileno(), old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
                os.fchmod(file.fileno(), old.st_mode & 0o770)
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def private(path: str, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(path, flags, 0o600)


def free_bytes(folder: Path) -> int:
    """Not `shutil.disk_usage`, since shutil loads two compressors into every node."""
    disk = os.statvfs(folder)
    return disk.f_bavail * disk.f_frsize


@contextmanager
def refusing(what: str) -> Iterator[None]:
    """The system's error within becomes a refusal: `what`, then the system's reason."""
    try:
        yield
    except OSError as error:
        raise Refused(f"{what}: {error.strerror}") from None


def refuse_exposed(path: Path, what: str) -> None:
    """For a secret. Its group may read it, which is how a service is given one."""
    with refusing(f"can't read the {what} {path}"):
        found = path.stat()
    if stat.S_ISREG(found.st_mode) and found.st_mode & 0o026:
        access = "change" if found.st_mode & 0o022 else "read"
        # Whoever doesn't own the file may need its group's access.
        mend = "chmod 600" if found.st_uid == os.geteuid() else "sudo chmod g-w,o="
        place = shlex.quote(str(path.absolute()))
        raise Refused(f"other users can {access} the {what} {path}: run {mend} {place}")


def refuse_newer(path: Path, version: object, known: int) -> None:
    """Call it before reading on: the rest of a later release's file may mean anything."""
    if type(version) is int and version > known:
        raise Refused(
            f"{path} is of version {version}, and this release reads version {known}: "
            "upgrade Roamcast"
        )


def read_text(path: Path, what: str, decode: Callable[[bytes], str] = decode) -> str:
    """A small file that a person may have edited, on any system."""
    with refusing(f"can't read the {what} {path}"), path.open("rb") as file:
        data = file.read(TEXT_BYTES + 1)
    if len(data) > TEXT_BYTES:
        raise Refused(f"{path} is too large to be a {what}")
    return decode(data)
