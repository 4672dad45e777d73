"""The blocking client's connection to a node's socket."""

import select
import socket
import threading
from contextlib import suppress

from roamcast_host import protocol
from roamcast_host.protocol import Message


class Connection:
    """Connects when it is first used, and again after a failure."""

    def __init__(self, state: str) -> None:
        self._state = state
        self._socket: socket.socket | None = None
        self._buffer = bytearray()
        self._telling = threading.Lock()  # one thread may read a subscription, and another ack

    def ask(self, request: bytes, timeout: float | None) -> Message:
        self.send(request)
        try:
            return self.read(timeout)
        except TimeoutError as error:
            self.close()
            raise protocol.no_node(self._state, error) from None

    def send(self, requests: bytes) -> None:
        # Nothing is due between requests: a readable socket means that the node has gone.
        if self._socket is None or self._buffer or _readable(self._socket, 0):
            self._connect()
        self.tell(requests)

    def tell(self, requests: bytes) -> None:
        if self._socket is not None:
            with self._telling, suppress(OSError):  # the next read finds out why
                self._socket.sendall(requests)

    def read(self, timeout: float | None) -> Message:
        try:
            return protocol.read_reply(self._read_line(timeout))
        except TimeoutError:
            raise
        except BaseException:
            self.close()  # or a late reply would pass for the answer to the next request
            raise

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()
        self._socket = None
        self._buffer.clear()

    def _connect(self) -> None:
        self.close()
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            protocol.at_socket(self._state, self._socket.connect)
        except OSError as error:
            self.close()
            raise protocol.no_node(self._state, error) from None

    def _read_line(self, timeout: float | None) -> bytes:
        while (end := self._buffer.find(b"\n")) < 0:
            data = b""
            if self._socket is not None:
                if not _readable(self._socket, timeout):
                    raise TimeoutError
                with suppress(OSError):
                    data = self._socket.recv(65536)
            if not data:
                raise protocol.no_node(self._state)
            self._buffer += data
        line = bytes(self._buffer[:end])
        del self._buffer[: end + 1]
        return line


def _readable(connection: socket.socket, timeout: float | None) -> bool:
    poll = select.poll()
    poll.register(connection, select.POLLIN)
    return bool(poll.poll(None if timeout is None else timeout * 1000))
