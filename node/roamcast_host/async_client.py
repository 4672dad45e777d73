"""The asyncio client of a running node, spelled as on a board.

async with AsyncClient() as client:
    readings = await client.subscribe("kind = 'temp' and value > 30")
    await client.publish({"kind": "temp", "value": 31.5})
    async for event in readings:
        print(event.source, event.attrs)
"""

import asyncio
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Self

from roamcast_host import protocol
from roamcast_host.destination import Destination, File
from roamcast_host.download import Download
from roamcast_host.jsonform import Attrs
from roamcast_host.protocol import Event, Folder, Message, NoNode
from roamcast_host.subscription import BaseSubscription
from roamcast_host.upload import OnProgress, Upload

_REPLY_BYTES = 1 << 24  # the status of a node with every table full is the longest line
# Each request has a connection while it lasts, and the node has only so many for all its clients.
_REQUESTS, _URGENT_REQUESTS = 64, 16


class Connection:
    """Connects when it is first used, and again after a failure."""

    def __init__(self, state: str) -> None:
        self._state = state
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._turn = asyncio.Lock()

    @property
    def open(self) -> bool:
        return self._streams is not None

    async def ask(self, request: bytes, timeout: float | None) -> Message:
        async with self._turn:
            try:
                async with asyncio.timeout(timeout):
                    if self._streams is None or self._streams[0].at_eof():
                        await self._connect()
                    self.tell(request)
                    return await self.read()
            except BaseException as error:
                self.close()  # or a late reply would pass for the answer to the next request
                if isinstance(error, TimeoutError):
                    raise protocol.no_node(self._state, error) from None
                raise

    def tell(self, request: bytes) -> None:
        if self._streams is not None and not self._streams[1].is_closing():
            self._streams[1].write(request)

    async def drain(self) -> None:
        if self._streams is not None:
            with suppress(OSError):  # the next read finds out why
                await self._streams[1].drain()
        await asyncio.sleep(0)

    async def read(self) -> Message:
        line = b""
        if self._streams is not None:
            with suppress(OSError):
                line = await self._streams[0].readline()
        if not line.endswith(b"\n"):
            self.close()
            raise protocol.no_node(self._state)
        return protocol.read_reply(line)

    def close(self) -> None:
        if self._streams is not None:
            self._streams[1].close()
        self._streams = None

    async def _connect(self) -> None:
        self.close()
        connection = socket.socket(socket.AF_UNIX)
        connection.setblocking(False)  # a Unix socket connects or fails at once
        try:
            protocol.at_socket(self._state, connection.connect)
        except OSError as error:
            connection.close()
            raise protocol.no_node(self._state, error) from None
        self._streams = await asyncio.open_unix_connection(sock=connection, limit=_REPLY_BYTES)


class AsyncSubscription(BaseSubscription[Connection]):
    """For `async for`. While it is being read, it subscribes again to a restarted node."""

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        while not self._closed:
            try:
                if not (self._inbox or self._connection.open):
                    await self._subscribe()
                if not self._inbox:
                    self._inbox.add(await self._connection.read())
                await self._read_ahead()
                if not self._closed and (event := self._take()):
                    return event
            except NoNode:
                await asyncio.sleep(protocol.RETRY_SECONDS)
        self._connection.close()
        raise StopAsyncIteration

    async def _read_ahead(self) -> None:
        patience = 0.0
        while self._connection.open and self._has_room():
            with suppress(TimeoutError, NoNode):
                async with asyncio.timeout(patience):  # a line that has come is read at once
                    while self._has_room():
                        self._inbox.add(await self._connection.read())
            if not (patience := self._refill_time()):
                break

    async def _subscribe(self) -> None:
        self._subscribed(await self._connection.ask(self._request, self._timeout))


class AsyncReceiver:
    """For `async for`. Files are accepted, and then written, only while it is being read."""

    def __init__(self, connection: Connection, download: Download, timeout: float) -> None:
        self._connection = connection
        self._download = download
        self._timeout = timeout
        self._writing: asyncio.Future[None] | None = None
        self._closed = False

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> File:
        download = self._download
        while not self._closed:
            if self._writing:  # it goes on even if this call is cancelled
                await asyncio.shield(self._writing)
                self._writing = None
            self._connection.tell(download.requests())
            if download.files:
                return download.files.popleft()
            try:
                if not self._connection.open:
                    await self._connection.ask(download.request, self._timeout)
                message = await self._connection.read()
            except NoNode:
                download.reset()
                await asyncio.sleep(protocol.RETRY_SECONDS)
                continue
            if message["type"] in ("offer", "whole", "data"):
                self._writing = asyncio.create_task(asyncio.to_thread(download.hear, message))
            else:
                download.hear(message)
        raise StopAsyncIteration

    def close(self) -> None:
        self._closed = True
        self._connection.tell(self._download.requests() + protocol.request("quit"))
        self._connection.close()
        if self._writing and not self._writing.done():
            self._writing.add_done_callback(lambda _: self._download.reset())
        else:
            self._download.reset()


class AsyncClient:
    """`Client`'s calls, awaited. Tasks may share one; their publishes of one kind take turns."""

    def __init__(self, state: Folder | None = None, timeout: float = 10.0) -> None:
        self.state = protocol.state_folder(state)
        self._timeout = timeout
        self._connection = Connection(self.state)
        # Apart, so that a publish that waits for room holds up nothing else.
        self._publishing = Connection(self.state)
        self._urgent = Connection(self.state)
        self._replying = Connection(self.state)
        self._connections = [self._connection, self._publishing, self._urgent, self._replying]
        self._turn = asyncio.Lock()  # of the plain publishes
        self._newest: dict[str, bytes] = {}  # of those that wait for it, by `latest` name
        self._idle: list[Connection] = []  # for requests
        self._asking = asyncio.Semaphore(_REQUESTS), asyncio.Semaphore(_URGENT_REQUESTS)
        self._subscriptions: set[AsyncSubscription | AsyncReceiver] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    async def publish(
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
        request = protocol.publish_request(attrs, keep, wait, age_ms, urgent, expires, latest)
        if not wait:
            return str((await self._connection.ask(request, self._timeout))["id"])
        if urgent:
            return str((await self._urgent.ask(request, None))["id"])
        if latest:
            self._newest[latest] = request
        try:
            async with self._turn:
                if self._newest.get(latest, request) is not request and self._publishing.open:
                    self._publishing.tell(protocol.request("drop", reason="superseded"))
                    return ""
                return str((await self._publishing.ask(request, None))["id"])
        finally:
            if self._newest.get(latest) is request:
                del self._newest[latest]

    async def request(self, attrs: Attrs, timeout: float = 5, *, urgent: bool = False) -> Event:
        replies = await self.request_all(attrs, timeout, count=1, urgent=urgent)
        return protocol.first_reply(replies, timeout)

    async def request_all(
        self, attrs: Attrs, timeout: float = 5, *, count: int = 0, urgent: bool = False
    ) -> list[Event]:
        request = protocol.ask_request(attrs, timeout, count, urgent)
        turns = self._asking[bool(urgent)]
        try:
            async with asyncio.timeout(timeout):
                await turns.acquire()
        except TimeoutError:
            return []
        if not self._idle:
            self._idle.append(Connection(self.state))
            self._connections += self._idle
        connection = self._idle.pop()
        try:
            answer = await connection.ask(request, timeout + self._timeout)
        finally:
            self._idle.append(connection)
            turns.release()
        return [protocol.read_event(reply) for reply in answer["replies"]]

    async def subscribe(self, filter: str, name: str | None = None) -> AsyncSubscription:
        connection = Connection(self.state)
        subscription = AsyncSubscription(connection, filter, name, self._timeout, self._reply)
        await subscription._subscribe()
        self._subscriptions.add(subscription)
        return subscription

    async def unsubscribe(self, subscription: AsyncSubscription | str) -> None:
        name = subscription if isinstance(subscription, str) else subscription.name
        if isinstance(subscription, AsyncSubscription):
            subscription.close()
            self._subscriptions.discard(subscription)
            await asyncio.sleep(0)  # its socket closes now, or the node would see a reader
        if name is not None:
            await self._connection.ask(protocol.request("unsubscribe", name=name), self._timeout)

    async def send_file(
        self,
        path: Folder,
        attrs: Attrs,
        *,
        wait: float = 10,
        timeout: float = 300,
        progress: OnProgress | None = None,
    ) -> list[int]:
        connection = Connection(self.state)
        with Upload(path, attrs, wait, timeout, progress) as upload, closing(connection):
            while True:
                try:
                    await connection.ask(upload.request(), self._timeout)
                    for line in upload.lines():
                        connection.tell(line)
                        await connection.drain()
                    while (nodes := upload.hear(await connection.read())) is None:
                        continue
                    return nodes
                except NoNode:
                    if not upload.awaits_restart():
                        raise
                    await asyncio.sleep(protocol.RETRY_SECONDS)

    async def receive_files(
        self,
        filter: str,
        folder: Folder | Destination,
        *,
        progress: Callable[[File, int], object] | None = None,
        refused: Callable[[File, str], object] | None = None,
    ) -> AsyncReceiver:
        loop = asyncio.get_running_loop()

        def on_loop(file: File, reason: str) -> None:  # the disk is written from a thread
            if refused:
                loop.call_soon_threadsafe(refused, file, reason)

        download = Download(self.state, filter, folder, progress, on_loop)
        connection = Connection(self.state)
        await connection.ask(download.request, self._timeout)
        receiver = AsyncReceiver(connection, download, self._timeout)
        self._subscriptions.add(receiver)
        return receiver

    async def status(self) -> Message:
        reply = await self._connection.ask(protocol.request("status"), self._timeout)
        return dict(reply["status"])

    def close(self) -> None:
        while self._subscriptions:
            self._subscriptions.pop().close()
        for connection in self._connections:
            connection.close()

    async def _reply(self, token: str, attrs: Attrs) -> str:
        return str((await self._replying.ask(protocol.reply_request(token, attrs), None))["id"])
