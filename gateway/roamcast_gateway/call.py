"""Calls to the node that may take until a request's timeout, and so mustn't hold their thread."""

import socket
import time
from collections import deque

from roamcast.errors import NoReply
from roamcast_gateway.database import Stored, now_ms
from roamcast_host import protocol
from roamcast_host.jsonform import Attrs
from roamcast_host.protocol import Message

_PATIENCE_SECONDS = 10


class Call:
    """One line on a connection of its own, which the node abandons once it is closed."""

    def __init__(self, state: str, line: bytes) -> None:
        self._state = state
        self._buffer = b""
        self._end = time.monotonic() + protocol.TIMEOUT_SECONDS + _PATIENCE_SECONDS
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(_PATIENCE_SECONDS)
        try:
            protocol.at_socket(state, self._socket.connect)
            self._socket.sendall(line)
        except OSError as error:
            self.close()
            raise protocol.no_node(state, error) from None

    def read(self, timeout: float) -> Message | None:
        """The node's next message, if it has one by then. Raises the errors that it sends."""
        self._socket.settimeout(timeout)
        while b"\n" not in self._buffer:
            try:
                data = self._socket.recv(1 << 16)
            except (BlockingIOError, TimeoutError):
                if time.monotonic() < self._end:
                    return None
                raise protocol.no_node(self._state, TimeoutError()) from None
            except OSError as error:
                raise protocol.no_node(self._state, error) from None
            if not data:
                raise protocol.no_node(self._state)
            self._buffer += data
        line, _, self._buffer = self._buffer.partition(b"\n")
        return protocol.read_reply(line)

    def close(self) -> None:
        self._socket.close()


class Request:
    def __init__(self, call: Call, timeout: float) -> None:
        self.close = call.close
        self._call = call
        self._timeout = timeout
        self._replies: deque[Attrs] = deque()
        self._ended = False

    @property
    def over(self) -> bool:
        return self._ended and not self._replies

    def next_reply(self, timeout: float) -> Attrs | None:
        """In the form of a stored event. Raises `Refused` or `NoSubscriber` if it wasn't sent."""
        if not self._ended and (message := self._call.read(timeout)):
            self._ended = message["type"] == "replies"
            self._replies += map(_fields, message["replies"] if self._ended else [message])
        return self._replies.popleft() if self._replies else None

    def no_reply(self) -> NoReply:
        return NoReply(f"no reply came within {self._timeout:.3g} seconds")


def _fields(message: Message) -> Attrs:
    reply = protocol.read_event(message)
    return Stored(0, reply.id, reply.source, now_ms() - reply.age_ms, 0, reply.attrs).fields()
