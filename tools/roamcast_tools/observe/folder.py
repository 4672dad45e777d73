"""A run's output folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from roamcast.errors import Refused
from roamcast_tools.common.folder import claim, remove
from roamcast_tools.observe import truth

RESULT_NAME = "result.json"

_OURS = ("nodes", truth.FILE_NAME, RESULT_NAME)


def prepare(out: Path) -> None:
    """Makes `out` ready for a run. It removes what an earlier run wrote there, and nothing else."""
    claim(out, ".roamcast-run", _OURS)
    for name in _OURS:
        remove(out / name)


@contextmanager
def reserved(out: Path) -> Iterator[None]:
    """A second run in the same folder would wipe the first one's nodes."""
    with ExitStack() as held:
        with suppress(OSError):  # If the folder is no good, `prepare` says why.
            out.mkdir(parents=True, exist_ok=True)
            lock = os.open(out, os.O_RDONLY | os.O_DIRECTORY)
            held.callback(os.close, lock)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Refused(
                    f"a simulation or emulation is running in {out}: choose another --out"
                ) from None
        yield
