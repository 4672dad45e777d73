"""A real daemon on a real store, with no radio and no event loop: its turns are taken by hand."""

import json
import logging
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

from roamcast_host.config import Config
from roamcast_host.daemon import Daemon
from roamcast_host.session import Session
from roamcast_host.store import Store


@contextmanager
def scratch():
    """A folder in memory, where a sync costs nothing. Warnings about its files are expected."""
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
            yield Path(folder)
    finally:
        logging.disable(logging.NOTSET)


def _ignore(*_):
    pass


class Bench(Daemon):
    wake = _wake_at = _ignore

    def talk(self, *chunks):
        """The replies to a client that sends these chunks and then closes its end."""
        output, closed = bytearray(), []
        session = Session(self._backend)
        session.connection_made(
            SimpleNamespace(
                write=output.extend,
                close=lambda: closed.append(True),
                is_closing=lambda: bool(closed),
                pause_reading=_ignore,
                resume_reading=_ignore,
            )
        )
        for chunk in chunks:
            if not closed:
                session.data_received(chunk)
                self._take_turn()
        session.eof_received()
        while not closed and session.delay() == 0:
            self._take_turn()
        assert closed or session.delay(), "the session hangs"
        session.connection_lost(None)
        return [json.loads(line) for line in output.splitlines()]


@contextmanager
def daemon(folder):
    with closing(Store(folder / "state")) as store:
        config = Config([], folder, {}, open=True, id=1, hold=4, log="off")
        yield Bench(config, [], None, [], store)
