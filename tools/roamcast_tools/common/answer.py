"""Carries what a function returned or raised from one process to another."""

import os
import pickle
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from roamcast.errors import Refused


def write_result(pipe: BinaryIO, result: object) -> None:
    pipe.write(pickle.dumps((result, None)))


@contextmanager
def last_act(pipe: BinaryIO) -> Iterator[None]:
    """Sends what the block raises, and then exits: a fork must never return to its caller."""
    try:
        yield
    except BaseException as error:
        # Pickling loses a traceback. A refusal needs none, and a passed-on error has its note.
        if not isinstance(error, Refused | OSError) and not hasattr(error, "__notes__"):
            error.add_note("In the process that raised it:\n" + traceback.format_exc())
        pipe.write(pickle.dumps((None, error)))
    finally:
        try:
            pipe.flush()
            flush_output()
        finally:
            os._exit(0)


def read_result(answer: bytes) -> Any:
    try:
        result, error = pickle.loads(answer)
    except (EOFError, pickle.UnpicklingError):
        raise OSError("the run was killed from outside; is the machine short of memory?") from None
    if error is not None:
        raise error
    return result


def flush_output() -> None:
    """Before a fork too, or both processes would write what is buffered."""
    sys.stdout.flush()
    sys.stderr.flush()
