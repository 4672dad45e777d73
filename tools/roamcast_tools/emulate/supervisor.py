"""Runs a function in a process whose every trace is gone when it ends, however that comes about.

    caller --fork--> supervisor --fork--> worker (runs the function)

The supervisor has a session of its own, so no signal for the caller reaches it. It knows the run's
processes in two ways: as its descendants, since on Linux it adopts their orphans, and by a mark in
their environment, which also finds what `roamcast exec` started, and orphans on other systems.
"""

import os
import select
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeVar

import psutil

from roamcast_tools.common.answer import flush_output, last_act, read_result, write_result
from roamcast_tools.common.interrupts import deferred
from roamcast_tools.emulate.sandbox import adopt_orphans

MARK = "ROAMCAST_EMULATION"
FOLDER_PREFIX = "roamcast-emulation-"
_WINDING_UP_SECONDS = 60
_HANG_UP_SECONDS = 1
_POLL_SECONDS = 0.05

_Result = TypeVar("_Result")


class Supervision(NamedTuple):
    folder: Path
    """Private and temporary. Its path is also the value of the mark."""
    stops: Sequence[int]
    """The function should wind up once any of these descriptors is readable."""


def supervised(function: Callable[[Supervision], _Result], stops: Sequence[int] = ()) -> _Result:
    """Returns or raises what `function` does. Ctrl-C asks it to stop, and a second one kills it."""
    flush_output()
    stop, running = os.pipe()
    reading, writing = os.pipe()
    with ExitStack() as forking, open(reading, "rb") as pipe, open(running, "wb") as lifeline:
        forking.enter_context(deferred())
        if (supervisor := os.fork()) == 0:
            with open(writing, "wb") as answer, last_act(answer):
                pipe.close()
                lifeline.close()
                os.setsid()
                forking.close()
                _supervise(function, [stop, *stops], answer)
        os.close(stop)
        os.close(writing)
        try:
            with suppress(KeyboardInterrupt):
                forking.close()
                select.select([pipe], [], [])
            lifeline.close()
            result: _Result = read_result(pipe.read())  # The supervisor closes it last of all.
        except KeyboardInterrupt:
            os.kill(supervisor, signal.SIGTERM)
            raise
        finally:
            os.waitpid(supervisor, 0)
    return result


def marked(mark: str) -> Iterator[tuple[psutil.Process, dict[str, str]]]:
    """The living processes of a run, each with its environment."""
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if (environment := process.environ()).get(MARK) == mark:
                yield process, environment


def _supervise(
    function: Callable[[Supervision], object], stops: list[int], answer: BinaryIO
) -> None:
    if sys.platform == "linux":
        adopt_orphans()
    folder = os.environ[MARK] = tempfile.mkdtemp(prefix=FOLDER_PREFIX)
    try:
        if (worker := os.fork()) == 0:
            with last_act(answer):
                write_result(answer, function(Supervision(Path(folder), stops)))
        _wait(worker, stops)
    finally:
        _kill_all(folder)
        shutil.rmtree(folder, ignore_errors=True)


def _wait(worker: int, stops: list[int]) -> None:
    deadline = float("inf")

    def give_up(*_: object) -> None:
        nonlocal deadline
        deadline = 0

    signal.signal(signal.SIGTERM, give_up)
    while os.waitpid(-1, os.WNOHANG)[0] != worker:
        if time.monotonic() > deadline:
            raise OSError("the emulation took too long to stop, and was killed")
        if select.select(stops, [], [], _POLL_SECONDS)[0]:
            stops, deadline = [], min(deadline, time.monotonic() + _WINDING_UP_SECONDS)


def _kill_all(mark: str) -> None:
    # A hang-up first, so that a shell can leave its terminal in order.
    how, began = signal.SIGHUP, time.monotonic()
    while time.monotonic() < began + _WINDING_UP_SECONDS:
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        ours = {process for process, _ in marked(mark)}
        ours.update(psutil.Process().children(recursive=True))
        if not ours:
            return
        for process in ours:
            with suppress(psutil.Error):
                process.send_signal(how)
        time.sleep(_POLL_SECONDS)
        if time.monotonic() > began + _HANG_UP_SECONDS:
            how = signal.SIGKILL
