"""The blocking client's iterators of events and of files, which outlast a restart of the node."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from roamcast_host import protocol
from roamcast_host.connection import Connection
from roamcast_host.jsonform import Attrs
from roamcast_host.protocol import Event, NoNode
from roamcast_host.subscription import BaseSubscription

if TYPE_CHECKING:
    from roamcast_host.destination import File
    from roamcast_host.download import Download


class Subscription(BaseSubscription[Connection]):
    """An iterator of events. While it is being read, it subscribes again to a restarted node."""

    def __init__(
        self,
        state: str,
        filter: str,
        name: str | None,
        timeout: float,
        reply: Callable[[str, Attrs], str],
    ) -> None:
        super().__init__(Connection(state), filter, name, timeout, reply)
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
        self._connection = Connection(state)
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
