"""Keeps Ctrl-C and SIGTERM out of steps that must not be cut in two."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deferred() -> Iterator[None]:
    """Their handlers run once the block ends.

    An interrupt during a fork would leave a child that nobody knows of, or send the child up its
    parent's stack. A signal mask can't prevent that, since any other thread may take the signal.
    """
    received: list[int] = []

    def note(number: int, _: object) -> None:
        received.append(number)

    in_main = threading.current_thread() is threading.main_thread()  # where handlers run
    stops = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    handlers = {stop: handler for stop in stops if callable(handler := signal.getsignal(stop))}
    try:
        for stop in handlers:
            signal.signal(stop, note)
        yield
    finally:
        for stop, handler in handlers.items():
            if signal.getsignal(stop) is note:  # or the block has chosen another
                signal.signal(stop, handler)
        for number in received:
            signal.raise_signal(number)
