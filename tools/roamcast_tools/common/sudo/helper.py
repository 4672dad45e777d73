"""A process that runs single functions as root, for a command that is otherwise its user's.

It serves the whole command, so that sudo is asked once, and it ends when the command does.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar

from roamcast.errors import Refused
from roamcast_tools.common.sudo.asking import ask

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"

_process: subprocess.Popen[bytes] | None = None
_turn = threading.Lock()


def at_hand() -> bool:
    """Whether a step can have root without anybody being asked."""
    return _process is not None or os.geteuid() == 0


def obtain(purpose: str) -> None:
    if not at_hand():
        start(ask(purpose))


def start(sudo: list[str]) -> None:
    """sudo drops PYTHONPATH, so it is told our path. Root leaves no bytecode in a user's files."""
    global _process
    folders = map(os.path.abspath, sys.path if sys.flags.safe_path else sys.path[1:])
    command = [*sudo, sys.executable, "-I", "-B", "-c", _PROGRAM, *folders]
    _process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    atexit.register(_process.communicate)  # a step that was interrupted may be tidying up


def call(
    function: Callable[_Arguments, _Result], *args: _Arguments.args, **named: _Arguments.kwargs
) -> _Result:
    """As root once that has been obtained, and else in this process."""
    if _process is None:
        return function(*args, **named)
    assert _process.stdin and _process.stdout
    with _turn:
        try:
            pickle.dump((function, args, named), _process.stdin)
            _process.stdin.flush()
            answer: tuple[_Result, Exception | None] = pickle.load(_process.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            raise OSError("the process that works as root gave no answer") from None
    if answer[1]:
        raise answer[1]
    return answer[0]


def serve() -> None:
    answer: tuple[object, Exception | None]
    with suppress(EOFError, pickle.UnpicklingError, BrokenPipeError, KeyboardInterrupt):
        while True:
            function, args, named = pickle.load(sys.stdin.buffer)
            try:
                answer = function(*args, **named), None
            except (Refused, OSError) as error:
                answer = None, error
            pickle.dump(answer, sys.stdout.buffer)
            sys.stdout.buffer.flush()
