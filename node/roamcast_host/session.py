"""One client's connection to the node. docs/reference/socket.md specifies what it speaks.

A session does its work inside the daemon's turn, in three steps with the store's sync before the
last: `serve` runs requests, `collect` takes events, `send` writes. So nothing is acknowledged or
delivered before it is stored, and a whole pipeline of requests shares one sync.
"""

import asyncio
import select
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

from roamcast.errors import Busy, Refused
from roamcast_host.jsonform import dumps, from_json, parse
from roamcast_host.named import Named, Names
from roamcast_host.protocol import (
    KEEP_SECONDS,
    REQUEST_BYTES,
    VERSION,
    Event,
    Message,
    event_fields,
)
from roamcast_host.store import Store
from roamcast_runtime.driver import RETRY_MS, Driver, Subscription

CLIENTS = 256
QUEUED_EVENTS = 4096
# A client's share of one turn. More events go out than requests come in, so that a local
# publisher can't outrun a subscriber that keeps reading.
_REQUESTS, _EVENTS = 64, 256
_STUCK_MS = 2000

Value = TypeVar("Value")


class Backend(NamedTuple):
    """What the sessions of one node share."""

    driver: Driver
    store: Store
    names: Names
    sessions: "list[Session]"
    report: Callable[[], Message]
    post: Callable[[int, object, int], int]


class Session(asyncio.Protocol):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._driver = backend.driver
        self._input = bytearray()
        self._output: list[Message] = []
        self._first_promise: int | None = None  # the first reply that says "this is stored"
        self._subscription: Subscription | None = None
        self._named: Named | None = None
        self._writable = True
        self._busy: tuple[str, int] | None = None  # why its request waits, and since when
        self._input_ended = False
        self._failed = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._backend.sessions.append(self)
        if len(self._backend.sessions) > CLIENTS:
            self._fail("refused", f"the node has {CLIENTS} clients already")
            self.send(stored=True)

    def data_received(self, data: bytes) -> None:
        self._input += data
        if len(self._input) > REQUEST_BYTES:
            self._transport.pause_reading()
        self._driver.wake()

    def eof_received(self) -> bool:
        self._input_ended = True
        self.data_received(b"\n")
        return True  # the requests that have arrived still get their replies

    def connection_lost(self, exc: Exception | None) -> None:
        self._backend.sessions.remove(self)
        while self._named and self._serving() and b"\n" in self._input:
            self.serve()  # its last acks still count
        self._driver.wake()
        self._release()

    def pause_writing(self) -> None:
        self._writable = False

    def resume_writing(self) -> None:
        self._writable = True
        self._driver.wake()

    def serve(self) -> None:
        if not self._input or not self._serving():
            return
        try:
            for _ in range(_REQUESTS):
                end = self._input.find(b"\n", 0, REQUEST_BYTES + 1)
                if end < 0 and len(self._input) > REQUEST_BYTES:
                    raise Refused(f"a request is longer than {REQUEST_BYTES} bytes")
                if end < 0:
                    break
                if line := bytes(self._input[:end]).strip():
                    self._run(parse(line))
                if self._failed:
                    break
                del self._input[: end + 1]
                self._busy = None
        except Busy as busy:  # the request stays in the input, to be run again
            self._busy = (str(busy), self._busy[1] if self._busy else self._driver.clock())
        except Refused as error:
            self._fail("refused", str(error))
        if len(self._input) <= REQUEST_BYTES and not self._input_ended:
            self._transport.resume_reading()

    def collect(self) -> None:
        if not self._writable or self._failed:
            return
        events = self._named.take(_EVENTS) if self._named else []
        while self._subscription and self._subscription.queue and len(events) < _EVENTS:
            events.append(Event(**vars(self._subscription.pop())))
        self._output += ({"type": "event"} | event_fields(event) for event in events)

    def send(self, stored: bool) -> None:
        if self._first_promise is not None and not stored:
            del self._output[self._first_promise :]
            outcome = "the request was carried out, but won't outlast a restart"
            self._not_stored(self._backend.store.error, outcome)
        self._first_promise = None
        if self._output and not self._transport.is_closing():
            self._transport.write("".join(dumps(each) + "\n" for each in self._output).encode())
        self._output.clear()
        if self._failed or (self._input_ended and not self._input):
            self._release()
            self._transport.close()

    def delay(self) -> int | None:
        """In how many milliseconds the client needs a turn, if it knows of work."""
        if not self._serving():
            return None
        if self._writable and self._has_events():
            return 0
        if self._busy:
            return RETRY_MS
        return 0 if b"\n" in self._input or len(self._input) > REQUEST_BYTES else None

    def stuck(self) -> str | None:
        """Why a request has been waiting for longer than a busy channel explains."""
        if self._busy and self._driver.clock() - self._busy[1] > _STUCK_MS:
            return self._busy[0]
        return None

    def unsent(self) -> bool:
        return self._has_events() or self._transport.get_write_buffer_size() > 0

    def hung_up(self) -> bool:
        """Whether the client is gone, and has not merely finished sending."""
        poll = select.poll()
        poll.register(self._transport.get_extra_info("socket"), select.POLLHUP)
        return bool(poll.poll(0))

    def stop_serving(self) -> None:
        self._input.clear()
        self._busy = None
        self._transport.pause_reading()

    def abort(self) -> None:
        self._transport.abort()

    def _serving(self) -> bool:
        # Replies wait for a client that reads. Acks have none, and to hold them up would deadlock.
        return not self._failed and (self._writable or self._named is not None)

    def _has_events(self) -> bool:
        if self._named:
            return self._named.waiting()
        return bool(self._subscription and self._subscription.queue)

    def _run(self, request: object) -> None:
        if not isinstance(request, dict) or type(request.get("v")) is not int:
            raise Refused(f'a request is a JSON object with "v": {VERSION}')
        if request["v"] != VERSION:
            raise Refused(f'this node speaks "v": {VERSION}; for a later version, upgrade it')
        if (self._subscription or self._named) and request.get("op") != "ack":
            raise Refused("this connection carries a subscription: open another")
        match request.get("op"):
            case "publish":
                self._publish(request)
            case "subscribe":
                self._subscribe(request)
            case "ack":
                if not self._named:
                    raise Refused("only a named subscription takes an ack")
                self._named.ack(_field(request, "id", str))
            case "unsubscribe":
                self._backend.names.forget(_field(request, "name", str))
                self._promise({"type": "unsubscribed"})
            case "status":
                self._output.append({"type": "status", "status": self._backend.report()})
            case "post":
                self._post(request)
            case _:
                raise Refused('"op" must be publish, subscribe, ack, unsubscribe, status or post')

    def _post(self, request: Message) -> None:
        body = from_json({"body": request.get("body")})["body"]
        topic, lifetime = (_field(request, name, int) for name in ("topic", "lifetime_ms"))
        self._output.append({"type": "posted", "id": self._backend.post(topic, body, lifetime)})

    def _publish(self, request: Message) -> None:
        attrs = from_json(request.get("attrs"))
        keep = _field(request, "keep_ms", int, 0)
        wait = _field(request, "wait", bool, True)
        age = _field(request, "age_ms", int, 0)
        if age < 0:
            raise Refused('"age_ms" must not be negative')
        if not 0 <= keep <= KEEP_SECONDS * 1000:
            raise Refused(f'"keep_ms" must be from 0 to {KEEP_SECONDS * 1000}')
        store = self._backend.store
        if keep:
            try:  # first, since an event can't be withdrawn once the node has it
                store.reserve(self._driver.node.limits.event_bytes)
            except OSError as error:
                self._not_stored(error.strerror, "the event was not published")
                return
        try:
            event = self._driver.node.publish(attrs, self._driver.clock(), keep, age)
        except Busy:
            if wait and not self.hung_up():
                raise
            self._fail("busy", "the node has no room for another event now")
            return
        reply = {"type": "published", "id": event}
        if keep:
            store.update({}, durable=True)
            self._promise(reply)
        else:
            self._output.append(reply)

    def _subscribe(self, request: Message) -> None:
        filter = _field(request, "filter", str)
        if request.get("name") is None:
            self._subscription = Subscription(self._driver, filter, QUEUED_EVENTS)
            self._output.append({"type": "subscribed", "sub": self._subscription.number})
            return
        name = _field(request, "name", str)
        reply = self._output.append if name in self._backend.names else self._promise
        self._named = self._backend.names.open(name, filter, self)
        reply({"type": "subscribed", "sub": self._named.number})

    def _promise(self, reply: Message) -> None:
        if self._first_promise is None:
            self._first_promise = len(self._output)
        self._output.append(reply)

    def _not_stored(self, reason: str | None, outcome: str) -> None:
        self._fail("not_stored", f"the node can't write its state ({reason}): {outcome}")

    def _fail(self, error: str, message: str) -> None:
        """An error ends the connection, so that no pipelined request runs after a failed one."""
        self._output.append({"type": "error", "error": error, "message": message})
        self._failed = True

    def _release(self) -> None:
        if self._subscription:
            self._subscription.close()
        if self._named:
            self._named.reader = None
        self._subscription = self._named = None


def _field(request: Message, name: str, kind: type[Value], default: Any = None) -> Value:
    value = request.get(name, default)
    if type(value) is not kind:
        wanted = {"str": "text", "int": "a whole number", "bool": "true or false"}[kind.__name__]
        raise Refused(f'"{name}" must be {wanted}')
    return value
