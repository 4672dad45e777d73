"""How long ago something was stored, as far as this machine's clocks can tell.

The monotonic clock holds until the machine reboots. Past that there is only the time of day, which
a Pi without a network makes up. So it counts only while the kernel says that it is synchronised.
"""

import functools
import time
from pathlib import Path
from typing import NamedTuple

_UNSYNCHRONISED = 5  # TIME_ERROR in adjtimex(2)
_MOST_MS = 2**48  # some 9,000 years


class Moment(NamedTuple):
    boot: str  # of the machine; empty if it doesn't say
    monotonic: int
    wall: int | None = None


def monotonic_ms() -> int:
    return time.monotonic_ns() // 1_000_000


def now() -> Moment:
    monotonic = monotonic_ms()
    wall = time.time_ns() // 1_000_000 if _synchronised(monotonic // 1000) else None
    return Moment(_machine_boot(), monotonic, wall)


def restored(boot: str, monotonic: int, wall: int | None = None) -> Moment:
    """From stored fields. Raises TypeError if they are damaged."""
    if not all(type(ms) is int and abs(ms) < _MOST_MS for ms in (monotonic, wall or 0)):
        raise TypeError("a moment's times are whole milliseconds")
    return Moment(boot, monotonic, wall)


def elapsed(then: Moment, present: Moment) -> tuple[int, bool]:
    """The ms between two moments, and whether that is only a lower bound."""
    if not (then.boot and present.boot):
        least = 0
    elif then.boot == present.boot:
        return max(0, present.monotonic - then.monotonic), False
    else:
        least = present.monotonic
    if then.wall and present.wall and present.wall - then.wall >= least:
        return present.wall - then.wall, False
    return least, True


@functools.cache
def _machine_boot() -> str:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
    except OSError:
        return ""


@functools.lru_cache(maxsize=1)
def _synchronised(second: int) -> bool:
    """Asks the kernel, once for each `second`."""
    import ctypes  # only here: a node that stores no events doesn't pay for it

    adjtimex = getattr(ctypes.CDLL(None), "adjtimex", None)
    query = ctypes.create_string_buffer(512)  # a `struct timex` of zeros changes nothing
    return adjtimex is not None and 0 <= adjtimex(query) < _UNSYNCHRONISED
