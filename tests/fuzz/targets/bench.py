"""A real daemon on a real store, with no radio and no event loop: its turns are taken by hand."""

import json
import logging
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from roamcast_host.config import Config
from roamcast_host.daemon import Daemon
from roamcast_host.moments import monotonic_ms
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
    _skipped = 0

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.clock = lambda: monotonic_ms() + self._skipped

    def talk(self, *chunks):
        """The replies to a client that sends these chunks and then closes its end."""
        client = Client(self)
        client.send(*chunks)
        return client.finish()

    def wait(self, ms):
        """Jumps, in a few steps, so that one timer can set off the next."""
        for _ in range(3):
            self._skipped += ms // 3
            self._take_turn()


class Client:
    """One connection, for which it is also the transport."""

    pause_reading = resume_reading = _ignore

    def __init__(self, node):
        self._turn = node._take_turn
        self._output, self._read, self._closed = bytearray(), 0, False
        self._session = Session(node._backend)
        self._session.hung_up = lambda: False
        self._session.connection_made(self)

    def write(self, data):
        self._output += data

    def close(self):
        self._closed = True

    def is_closing(self):
        return self._closed

    def send(self, *chunks):
        for chunk in chunks:
            if not self._closed:
                self._session.data_received(chunk)
                self._turn()

    def news(self):
        """What the node has written since it was last asked."""
        start, self._read = self._read, len(self._output)
        return bytes(self._output[start:])

    def finish(self):
        """Closes its end, and gives all the replies."""
        session = self._session
        session.eof_received()
        while not self._closed and session.delay() == 0:
            self._turn()
        assert self._closed or session.delay(), "the session hangs"
        session.connection_lost(None)
        return [json.loads(line) for line in self._output.splitlines()]


@contextmanager
def daemon(folder):
    with closing(Store(folder / "state")) as store:
        config = Config([], folder, {}, open=True, id=1, hold=4, log="off")
        with closing(Bench(config, [], None, [], store)) as node:
            yield node
