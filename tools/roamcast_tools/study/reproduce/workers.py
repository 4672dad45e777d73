"""Runs jobs on every core, each in a process of its own, and leaves none behind.

The standard pools don't stop reliably: `multiprocessing`'s waits for ever on a worker that was
killed, and before Python 3.14 that of `concurrent.futures` can't end a job that has begun.
"""

import os
import select
import signal
from collections import deque
from collections.abc import Callable, Sequence
from typing import BinaryIO, NamedTuple, TypeVar

from roamcast_tools.common.answer import flush_output, last_act, read_result, write_result
from roamcast_tools.common.interrupts import deferred

_Result = TypeVar("_Result")


class _Worker(NamedTuple):
    job: int
    pid: int
    pipe: BinaryIO

    def fileno(self) -> int:
        return self.pipe.fileno()

    def end(self) -> None:
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)
        self.pipe.close()


def run_all(
    jobs: Sequence[Callable[[], _Result]], progress: Callable[[int, int], None]
) -> list[_Result]:
    """The jobs' results, in their order. The first to fail ends the others."""
    waiting = deque(enumerate(jobs))
    running: list[_Worker] = []
    results: dict[int, _Result] = {}
    progress(0, len(jobs))
    try:
        while waiting or running:
            while waiting and len(running) < (os.cpu_count() or 1):
                flush_output()
                with deferred():  # The worker never leaves this block, and so ignores Ctrl-C.
                    running.append(_start(*waiting.popleft()))
            worker = select.select(running, [], [])[0][0]
            results[worker.job] = read_result(worker.pipe.read())
            with deferred():
                running.remove(worker)
                worker.end()
            progress(len(results), len(jobs))
    finally:
        with deferred():
            for worker in running:
                worker.end()
    return [results[job] for job in range(len(jobs))]


def _start(number: int, job: Callable[[], object]) -> _Worker:
    reading, writing = os.pipe()
    if (pid := os.fork()) == 0:
        os.close(reading)
        with open(writing, "wb") as answer, last_act(answer):
            write_result(answer, job())
    os.close(writing)
    return _Worker(number, pid, open(reading, "rb"))
