"""What the blocking and the asyncio client's subscriptions share: all that never waits."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

from roamcast_host import protocol
from roamcast_host.inbox import CAPACITY, Inbox
from roamcast_host.jsonform import Attrs
from roamcast_host.protocol import UNACKED, Event, Message

# So many replaced events mean that the socket may have been full, with newer ones still behind it.
_BACKLOG = 32
_REFILL_SECONDS = 0.05


class _Connection(Protocol):
    def tell(self, request: bytes, /) -> None: ...

    def close(self) -> None: ...


Connection = TypeVar("Connection", bound=_Connection)


class BaseSubscription(Generic[Connection]):
    number: int
    """As in the node's log. It changes when the node restarts."""

    def __init__(
        self,
        connection: Connection,
        filter: str,
        name: str | None,
        timeout: float,
        reply: Callable[[str, Attrs], Any],
    ) -> None:
        self.name = name
        self._connection = connection
        self._request = protocol.request("subscribe", filter=filter, name=name)
        self._timeout = timeout
        self._reply = reply
        self._closed = False
        self._inbox = Inbox()
        self._unacked: OrderedDict[str, bool] = OrderedDict()  # by id: whether it overtook any

    def ack(self, event: Event) -> None:
        """Let a named subscription forget this event and all that were handed over before it."""
        if self.name is None:
            return
        # To the node, an ack covers all that it sent earlier. Some of those may be in the inbox.
        alone = [] if event.id in self._unacked else [event.id]
        through = []
        while event.id in self._unacked:
            handed, ahead = self._unacked.popitem(last=False)
            if ahead:
                alone.append(handed)
            else:
                through = [handed]
        requests = [protocol.request("ack", id=each, only=True) for each in alone]
        requests += [protocol.request("ack", id=each) for each in through]
        self._connection.tell(b"".join(requests))

    def close(self) -> None:
        """Stop reading. A named subscription goes on collecting events in the node."""
        self._closed = True
        self._connection.close()

    def _subscribed(self, reply: Message) -> None:
        self.number = reply["sub"]
        self._unacked.clear()

    def _has_room(self) -> bool:
        return len(self._inbox) < CAPACITY and len(self._inbox.dropped) < 4 * CAPACITY

    def _refill_time(self) -> float:
        """How long to wait for more, once all that had come is read."""
        backlog = len(self._inbox.dropped) >= _BACKLOG
        self._report_drops()
        return _REFILL_SECONDS if backlog else 0

    def _take(self) -> Event | None:
        taken = self._inbox.take()
        self._report_drops()
        if not taken:
            return None
        event, ahead = taken
        if self.name is not None:
            self._unacked[event.id] = ahead
            if len(self._unacked) > UNACKED:
                self._unacked.popitem(last=False)
        return event._replace(responder=partial(self._reply, event.token)) if event.asks else event

    def _report_drops(self) -> None:
        if dropped := self._inbox.dropped:
            requests = [protocol.request("drop", id=each, reason=why) for why, each in dropped]
            dropped.clear()
            self._connection.tell(b"".join(requests))
