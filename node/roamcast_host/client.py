"""The Python client of a running node.

    with Client() as client:
        readings = client.subscribe("kind = 'temp' and value > 30")
        client.publish({"kind": "temp", "value": 31.5})
        for event in readings:
            print(event.source, event.attrs)

`AsyncClient` is the same for asyncio.
"""

import select
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Self

from roamcast.errors import Refused
from roamcast_host import protocol
from roamcast_host.jsonform import Attrs
from roamcast_host.protocol import Event, Folder, Message, NoNode, NotStored
from roamcast_host.subscription import BaseSubscription

if TYPE_CHECKING:
    from roamcast_host.async_client import AsyncClient, AsyncSubscription

__all__ = [
    "AsyncClient",
    "AsyncSubscription",
    "Client",
    "Event",
    "NoNode",
    "NotStored",
    "Subscription",
]

# So few replies fit any socket buffer, so the node never waits for a client that is still sending.
_PIPELINE = 64


def __getattr__(name: str) -> object:
    # Importing asyncio would double the time that `roamcast pub` takes.
    if name in __all__:
        from roamcast_host import async_client

        return getattr(async_client, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


class _Connection:
    """Connects when it is first used, and again after a failure."""

    def __init__(self, state: str) -> None:
        self._state = state
        self._socket: socket.socket | None = None
        self._buffer = bytearray()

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
            with suppress(OSError):  # the next read finds out why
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


class Subscription(BaseSubscription[_Connection]):
    """An iterator of events. While it is being read, it subscribes again to a restarted node."""

    def __init__(self, state: str, filter: str, name: str | None, timeout: float) -> None:
        super().__init__(_Connection(state), filter, name, timeout)
        self.on_resume: Callable[[], object] = lambda: None  # called once subscribed again
        self._connected = False
        self._subscribe()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        event = self.get()
        if event is None:
            raise StopIteration
        return event

    def get(self, timeout: float | None = None) -> Event | None:
        """The next event; None after `timeout` seconds, or once the subscription is closed."""
        end = None if timeout is None else time.monotonic() + timeout
        while not self._closed:
            left = None if end is None else max(0.0, end - time.monotonic())
            try:
                if not self._connected:
                    self._subscribe()
                    self.on_resume()
                return protocol.read_event(self._connection.read(left))
            except TimeoutError:
                break
            except NoNode:
                self._connected = False
                if left == 0:
                    break
                time.sleep(protocol.RETRY_SECONDS)
        return None

    def _subscribe(self) -> None:
        reply = self._connection.ask(self._request, self._timeout)
        self.number = reply["sub"]
        self._connected = True


class Client:
    """For one thread at a time; each subscription may be read by a thread of its own."""

    def __init__(self, state: Folder | None = None, timeout: float = 10.0) -> None:
        self.state = protocol.state_folder(state)
        self._timeout = timeout
        self._connection = _Connection(self.state)
        self._subscriptions: set[Subscription] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def publish(self, attrs: Attrs, keep: float = 0, wait: bool = True, age_ms: int = 0) -> str:
        """The event's id, once the node has accepted it. `keep` is in seconds.

        While the node is busy this waits, or raises Busy if `wait` is false. `age_ms` is how long
        ago the event happened.
        """
        request = protocol.publish_request(attrs, keep, wait, age_ms)
        reply = self._connection.ask(request, None if wait else self._timeout)
        return str(reply["id"])

    def publish_all(self, events: Iterable[Attrs], keep: float = 0) -> Iterator[str]:
        """Yield each event's id, with no round trip per event.

        After an exception, exactly the events whose ids were yielded have been published, unless
        it is NoNode, or a NotStored that says so: then some later ones may have been too.
        """
        requests = (protocol.publish_request(attrs, keep, True) for attrs in events)
        while True:
            batch: list[bytes] = []
            try:
                batch.extend(islice(requests, _PIPELINE))
            except Refused:
                yield from self._pipeline(batch)
                raise
            if not batch:
                return
            yield from self._pipeline(batch)

    def subscribe(self, filter: str, name: str | None = None) -> Subscription:
        """With a name, the node holds each event on disk until `Subscription.ack`."""
        subscription = Subscription(self.state, filter, name, self._timeout)
        self._subscriptions.add(subscription)
        return subscription

    def unsubscribe(self, subscription: Subscription | str) -> None:
        """End a subscription, given itself or its name. The events held for it are dropped."""
        name = subscription if isinstance(subscription, str) else subscription.name
        if isinstance(subscription, Subscription):
            subscription.close()
            self._subscriptions.discard(subscription)
        if name is not None:
            self._connection.ask(protocol.request("unsubscribe", name=name), self._timeout)

    def status(self) -> Message:
        reply = self._connection.ask(protocol.request("status"), self._timeout)
        return dict(reply["status"])

    def post(self, topic: int, body: bytes, lifetime_ms: int) -> int:
        """Internal: spreads a notice, as `roamcast trial` does. Gives its serial number."""
        request = protocol.request("post", topic=topic, body=body, lifetime_ms=lifetime_ms)
        return int(self._connection.ask(request, self._timeout)["id"])

    def close(self) -> None:
        while self._subscriptions:
            self._subscriptions.pop().close()
        self._connection.close()

    def _pipeline(self, requests: list[bytes]) -> Iterator[str]:
        if not requests:
            return
        self._connection.send(b"".join(requests))
        ids: list[str] = []
        try:
            ids.extend(self._connection.read(None)["id"] for _ in requests)
        except Exception:
            yield from ids
            raise
        yield from ids
