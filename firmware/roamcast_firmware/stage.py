"""The boot stage, which switches to new code and rolls it back. No update replaces it.

`flash` installs it as `roamcast_stage.mpy`, and `main.py` runs it if there is a folder `SWITCH`.
It imports nothing of the image's. An update is a folder in there, with `app.py` or `lib/`, and its
name is its state. Every change of state is one rename, which a power cut can't split:

    new --> ready --> trial --> failed
                        `--> moved into place, at the first start after it was kept

On trial, the new code runs from its own folder, and the old is untouched.
"""

import os
import sys
import time

import machine

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SWITCH = "node/switch"
NEW = SWITCH + "/new"  # being written, or being deleted
READY = SWITCH + "/ready"
TRIAL = SWITCH + "/trial"
FAILED = SWITCH + "/failed"
# In an update's folder:
LIMIT = "/limit"  # the seconds within which it must be kept
WHY = "/why"  # it failed
_STARTS = "/starts"  # a byte for each
_KEPT = "/kept"

WATCHDOG_MS = 30_000
_MOST_STARTS = 8  # after power cuts, or a leaf's sleeps


class Trial:
    """What the image is handed. Unless it is `running`, the trial is over."""

    def __init__(self) -> None:
        self.running = False
        self.starts = 0
        self._watchdog = machine.WDT(timeout=WATCHDOG_MS)
        self._deadline = 0

    def begin(self) -> None:
        with open(TRIAL + _STARTS, "ab") as file:
            file.write(b".")
            self.starts = file.tell()
        cause = machine.reset_cause() if self.starts > 1 else None
        if cause == machine.WDT_RESET:
            _roll_back("it hung, and the watchdog reset the board")
        elif cause == machine.HARD_RESET:
            _roll_back("it reset the board, or made it panic")
        elif self.starts > _MOST_STARTS:
            _roll_back("it started again and again, and never lasted with the mesh in reach")
        else:
            with open(TRIAL + LIMIT) as limit:
                ms = 1000 * int(limit.read())
            self._deadline = time.ticks_add(time.ticks_ms(), ms)  # type: ignore[attr-defined]
            sys.path.insert(0, TRIAL)
            sys.path.insert(0, TRIAL + "/lib")
            self.running = True

    def feed(self) -> None:
        """The image's way to the watchdog."""
        late = time.ticks_diff(time.ticks_ms(), self._deadline)  # type: ignore[attr-defined]
        if late > 0:
            self.fail("it didn't rejoin the mesh")
        self._watchdog.feed()

    def keep(self) -> None:
        open(TRIAL + _KEPT, "wb").close()
        self.running = False

    def fail(self, why: "Any") -> None:
        """Restarts with the old code, if the trial is still running. `why` may be an exception."""
        if self.running:
            try:
                _roll_back(why)
            finally:
                machine.reset()


def run() -> None:
    trial = Trial()
    try:
        settle()
        if exists(READY) and not exists(TRIAL):
            os.rename(READY, TRIAL)
        if exists(TRIAL):
            trial.begin()
        elif not os.listdir(SWITCH):
            os.rmdir(SWITCH)
    except OSError as error:  # the flash is full, which needn't stop the old code
        sys.print_exception(error)  # type: ignore[attr-defined]
    try:
        __import__("roamcast_firmware.start").start.main(trial)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # an app's `sys.exit` too
        sys.print_exception(error)  # type: ignore[attr-defined]
        trial.fail(error)
        time.sleep(1)
        machine.reset()


def _roll_back(why: "Any") -> None:
    print("roamcast: rolling back")
    try:
        with open(TRIAL + WHY, "w") as file:
            if isinstance(why, str):
                file.write(why)
            else:
                sys.print_exception(why, file)  # type: ignore[attr-defined]
    except Exception:  # the flash or the heap is full: the reason is lost, but not the board
        pass
    if exists(FAILED):
        discard(FAILED)
    os.rename(TRIAL, FAILED)


def settle() -> None:
    """Moves an update that was kept into place. If that is cut short, the next start goes on."""
    # After a power cut within a rename, littlefs may leave another entry out of that folder's
    # listing, until something is opened for writing.
    open("node/config.json", "ab").close()
    remove(NEW)
    if exists(TRIAL + _KEPT):
        if exists(TRIAL + "/app.py"):
            os.rename(TRIAL + "/app.py", "app.py")
        for name in os.listdir(TRIAL + "/lib") if exists(TRIAL + "/lib") else ():
            remove("lib/" + name)
            os.rename(TRIAL + "/lib/" + name, "lib/" + name)
        discard(TRIAL)


def discard(folder: str) -> None:
    """A folder that is half deleted must not pass for an update."""
    remove(NEW)
    os.rename(folder, NEW)
    remove(NEW)


def exists(path: str) -> bool:
    try:
        return bool(os.stat(path))
    except OSError:
        return False


def remove(path: str) -> None:
    if exists(path) and os.stat(path)[0] & 0x4000:
        for name in os.listdir(path):
            remove(path + "/" + name)
        os.rmdir(path)
    elif exists(path):
        os.remove(path)
