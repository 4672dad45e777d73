"""The Python client of a running node.

    with Client() as client:
        readings = client.subscribe("kind = 'temp' and value > 30")
        client.publish({"kind": "temp", "value": 31.5})
        for event in readings:
            print(event.source, event.attrs)

`AsyncClient` is the same for asyncio.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Self

from roamcast.errors import Refused
from roamcast_host import protocol
from roamcast_host.connection import Connection
from roamcast_host.iterators import Receiver, Subscription
from roamcast_host.jsonform import Attrs
from roamcast_host.protocol import Event, Folder, Message, NoNode, NotStored

if TYPE_CHECKING:
    from roamcast_host.async_client import AsyncClient, AsyncReceiver, AsyncSubscription
    from roamcast_host.destination import Destination, File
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


class Client:
    """Threads may share one, and no call waits for another's. A subscription has one reader."""

    def __init__(self, state: Folder | None = None, timeout: float = 10.0) -> None:
        self.state = protocol.state_folder(state)
        self._timeout = timeout
        self._connections: list[Connection] = []  # as many as there have been calls at once
        self._idle: list[Connection] = []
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

        connection = Connection(self.state)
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
    def _borrowed(self) -> Iterator[Connection]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = Connection(self.state)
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
