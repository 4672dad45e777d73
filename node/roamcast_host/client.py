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
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from typing import TYPE_CHECKING, Self

from roamcast.errors import Refused
from roamcast_host import protocol
from roamcast_host.jsonform import Attrs
from roamcast_host.protocol import Event, Folder, Message, NoNode, NotStored
from roamcast_host.subscription import BaseSubscription

if TYPE_CHECKING:
    from roamcast_host.async_client import AsyncClient, AsyncReceiver, AsyncSubscription
    from roamcast_host.destination import Destination, File
    from roamcast_host.download import Download
    from roamcast_host.upload import OnProgress

__all__ = [
    "AsyncClient",
    "AsyncReceiver",
    "AsyncSubscription",
    "Client",
    "Event",
    "NoNode",
    "NotStored",
    "Receiver",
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


class Subscription(BaseSubscription[_Connection]):
    """An iterator of events. While it is being read, it subscribes again to a restarted node."""

    def __init__(
        self,
        state: str,
        filter: str,
        name: str | None,
        timeout: float,
        reply: Callable[[str, Attrs], str],
    ) -> None:
        super().__init__(_Connection(state), filter, name, timeout, reply)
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
                if not self._inbox:
                    if not self._connected:
                        self._subscribe()
                        self.on_resume()
                    self._inbox.add(self._connection.read(left))
                self._read_ahead()
                if event := self._take():
                    return event
            except TimeoutError:
                break
            except NoNode:
                self._connected = False
                if left == 0:
                    break
                time.sleep(protocol.RETRY_SECONDS)
        return None

    def _read_ahead(self) -> None:
        patience = 0.0
        while self._connected and self._has_room():
            try:
                self._inbox.add(self._connection.read(patience))
                patience = 0
            except TimeoutError:
                if not (patience := self._refill_time()):
                    break
            except NoNode:
                self._connected = False

    def _subscribe(self) -> None:
        self._subscribed(self._connection.ask(self._request, self._timeout))
        self._connected = True


class Receiver:
    """An iterator of files. They are accepted, and then written, only while it is being read."""

    def __init__(self, state: str, download: "Download", timeout: float) -> None:
        self.on_resume: Callable[[], object] = lambda: None  # called once subscribed again
        self._connection = _Connection(state)
        self._download = download
        self._timeout = timeout
        self._connection.ask(download.request, timeout)
        self._connected = True
        self._closed = False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> "File":
        file = self.get()
        if file is None:
            raise StopIteration
        return file

    def get(self, timeout: float | None = None) -> "File | None":
        """The next file; None after `timeout` seconds, or once the receiver is closed."""
        download = self._download
        end = None if timeout is None else time.monotonic() + timeout
        while not (download.files or self._closed):
            left = None if end is None else max(0.0, end - time.monotonic())
            try:
                if not self._connected:
                    self._connection.ask(download.request, self._timeout)
                    self._connected = True
                    self.on_resume()
                download.hear(self._connection.read(left))
                self._connection.tell(download.requests())
            except TimeoutError:
                break
            except NoNode:
                self._connected = False
                download.reset()
                if left == 0:
                    break
                time.sleep(protocol.RETRY_SECONDS)
        return download.files.popleft() if download.files else None

    def close(self) -> None:
        self._closed = True
        self._connection.tell(protocol.request("quit"))
        self._connection.close()
        self._download.reset()


class Client:
    """Threads may share one, and no call waits for another's. A subscription has one reader."""

    def __init__(self, state: Folder | None = None, timeout: float = 10.0) -> None:
        self.state = protocol.state_folder(state)
        self._timeout = timeout
        self._connections: list[_Connection] = []  # as many as there have been calls at once
        self._idle: list[_Connection] = []
        self._subscriptions: set[Subscription | Receiver] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def publish(
        self,
        attrs: Attrs,
        keep: float = 0,
        wait: bool = True,
        age_ms: int = 0,
        *,
        urgent: bool = False,
        expires: float = 0,
        latest: str = "",
    ) -> str:
        """The event's id, once the node has accepted it. `keep` and `expires` are in seconds.

        While the node is busy this waits, or raises Busy if `wait` is false. The id is "" if the
        event expired or was replaced meanwhile. `age_ms` is how long ago the event happened.
        """
        request = protocol.publish_request(attrs, keep, wait, age_ms, urgent, expires, latest)
        return str(self._ask(request, None if wait else self._timeout)["id"])

    def publish_all(
        self,
        events: Iterable[Attrs],
        keep: float = 0,
        *,
        urgent: bool = False,
        expires: float = 0,
        latest: str = "",
        since_ns: int = 0,
    ) -> Iterator[str]:
        """Yield each event's id, with no round trip per event.

        After an exception, exactly the events whose ids were yielded have been published, unless
        it is NoNode, or a NotStored that says so: then some later ones may have been too.
        With `since_ns`, from `time.monotonic_ns`, they count as having waited since then.
        """
        kinds = (urgent, expires, latest)
        requests = (
            protocol.publish_request(attrs, keep, True, 0, *kinds, since_ns and since_ns + place)
            for place, attrs in enumerate(events)
        )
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

    def request(self, attrs: Attrs, timeout: float = 5, *, urgent: bool = False) -> Event:
        """The first reply. Raises NoSubscriber at once, or NoReply after `timeout` seconds."""
        replies = self.request_all(attrs, timeout, count=1, urgent=urgent)
        return protocol.first_reply(replies, timeout)

    def request_all(
        self, attrs: Attrs, timeout: float = 5, *, count: int = 0, urgent: bool = False
    ) -> list[Event]:
        """The replies that come within `timeout` seconds, or the first `count` of them."""
        request = protocol.ask_request(attrs, timeout, count, urgent)
        answer = self._ask(request, timeout + self._timeout)
        return [protocol.read_event(reply) for reply in answer["replies"]]

    def subscribe(self, filter: str, name: str | None = None) -> Subscription:
        """With a name, the node holds each event on disk until `Subscription.ack`."""
        subscription = Subscription(self.state, filter, name, self._timeout, self._reply)
        self._subscriptions.add(subscription)
        return subscription

    def unsubscribe(self, subscription: Subscription | str) -> None:
        """End a subscription, given itself or its name. The events held for it are dropped."""
        name = subscription if isinstance(subscription, str) else subscription.name
        if isinstance(subscription, Subscription):
            subscription.close()
            self._subscriptions.discard(subscription)
        if name is not None:
            self._ask(protocol.request("unsubscribe", name=name), self._timeout)

    def send_file(
        self,
        path: Folder,
        attrs: Attrs,
        *,
        wait: float = 10,
        timeout: float = 300,
        progress: "OnProgress | None" = None,
    ) -> list[int]:
        """The ids of the nodes that took it, once all the known receivers have it whole.

        Raises NoSubscriber if none is known within `wait` seconds, NoReply after `timeout` seconds
        without progress, and Refused if one refuses it.
        """
        from roamcast_host.upload import Upload

        connection = _Connection(self.state)
        with Upload(path, attrs, wait, timeout, progress) as upload, closing(connection):
            while True:
                try:
                    connection.ask(upload.request(), self._timeout)
                    for line in upload.lines():
                        connection.tell(line)
                    while (nodes := upload.hear(connection.read(None))) is None:
                        continue
                    return nodes
                except NoNode:
                    if not upload.awaits_restart():
                        raise
                    time.sleep(protocol.RETRY_SECONDS)

    def receive_files(
        self,
        filter: str,
        folder: "Folder | Destination",
        *,
        progress: "Callable[[File, int], object] | None" = None,
        refused: "Callable[[File, str], object] | None" = None,
    ) -> Receiver:
        """`progress` is told the bytes that have come of a file, and `refused` why one won't."""
        from roamcast_host.download import Download

        download = Download(self.state, filter, folder, progress, refused)
        receiver = Receiver(self.state, download, self._timeout)
        self._subscriptions.add(receiver)
        return receiver

    def status(self) -> Message:
        reply = self._ask(protocol.request("status"), self._timeout)
        return dict(reply["status"])

    def post(self, topic: int, body: bytes, lifetime_ms: int) -> int:
        """Internal: spreads a notice, as `roamcast trial` does. Gives its serial number."""
        request = protocol.request("post", topic=topic, body=body, lifetime_ms=lifetime_ms)
        return int(self._ask(request, self._timeout)["id"])

    def reload(self) -> None:
        """Internal: has the node read its key file again, as SIGHUP does."""
        self._ask(protocol.request("reload"), self._timeout)

    def stock(self, digest: bytes, data: bytes) -> None:
        """Internal: gives the node a file to serve, once the notice of an update names it."""
        size = protocol.REQUEST_BYTES // 2
        for at in range(0, len(data), size):
            request = protocol.request("stock", digest=digest, at=at, data=data[at : at + size])
            self._ask(request, self._timeout)

    def close(self) -> None:
        while self._subscriptions:
            self._subscriptions.pop().close()
        for connection in self._connections:
            connection.close()

    def _reply(self, token: str, attrs: Attrs) -> str:
        return str(self._ask(protocol.reply_request(token, attrs), None)["id"])

    def _ask(self, request: bytes, timeout: float | None) -> Message:
        with self._borrowed() as connection:
            return connection.ask(request, timeout)

    @contextmanager
    def _borrowed(self) -> Iterator[_Connection]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = _Connection(self.state)
            self._connections.append(connection)
        try:
            yield connection
        finally:
            self._idle.append(connection)

    def _pipeline(self, requests: list[bytes]) -> Iterator[str]:
        if not requests:
            return
        ids: list[str] = []
        try:
            with self._borrowed() as connection:
                connection.send(b"".join(requests))
                ids.extend(connection.read(None)["id"] for _ in requests)
        except Exception:
            yield from ids
            raise
        yield from ids
