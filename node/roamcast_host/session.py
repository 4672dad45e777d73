"""One client's connection to the node. docs/reference/socket.md specifies what it speaks.

A session does its work inside the daemon's turn, in three steps with the store's sync before the
last: `serve` runs requests, `collect` takes events, `send` writes. So nothing is acknowledged or
delivered before it is stored, and a whole pipeline of requests shares one sync.
"""

import asyncio
import select
import struct
from collections.abc import Callable
from typing import NamedTuple, cast

from roamcast.errors import Busy, NoSubscriber, Refused
from roamcast.wire.origin import key_of
from roamcast_host.intake import Intake, Job, field, not_stored
from roamcast_host.jsonform import dumps, from_json
from roamcast_host.named import Named, Names
from roamcast_host.pipeline import Line, Pipeline
from roamcast_host.protocol import Message, NotStored, event_message, event_of
from roamcast_host.transfers import Receiving, Sending, Transfers
from roamcast_runtime.driver import Driver, Subscription
from roamcast_runtime.driving import RETRY_MS

CLIENTS = 256
QUEUED_EVENTS = 4096
# A client's share of one turn. More events go out than requests come in, so that a local
# publisher can't outrun a subscriber that keeps reading.
_REQUESTS, _EVENTS = 64, 256
_STUCK_MS = 2000
_OPS = "publish, request, reply, subscribe, ack, drop, unsubscribe, send, receive, status or post"


class Backend(NamedTuple):
    """What the sessions of one node share."""

    driver: Driver
    intake: Intake
    names: Names
    sessions: "list[Session]"
    report: Callable[[], Message]
    post: Callable[[int, object, int], int]
    transfers: Transfers
    reload: Callable[[], None]
    stock: Callable[[bytes, int, bytes], None]


class Session(asyncio.Protocol):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._driver = backend.driver
        self._input = Pipeline(backend.intake)
        self._output: list[Message] = []
        self._first_promise: int | None = None  # the first reply that says "this is stored"
        self._subscription: Subscription | None = None
        self._named: Named | None = None
        self._transfer: Sending | Receiving | None = None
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
        self._input.add(data)
        if self._input.full():
            self._transport.pause_reading()
        self._driver.wake()

    def eof_received(self) -> bool:
        self._input_ended = True
        self.data_received(b"\n")
        return True  # the requests that have arrived still get their replies

    def connection_lost(self, exc: Exception | None) -> None:
        self._backend.sessions.remove(self)
        while self._subscribed() and self._serving() and self._input.lines:
            self.serve()  # its last acks still count
        self._input.clear()
        self._driver.wake()
        self._release()

    def pause_writing(self) -> None:
        self._writable = False

    def resume_writing(self) -> None:
        self._writable = True
        self._driver.wake()

    def hurry(self) -> None:
        """Lets what is urgent go ahead of a request that waits."""
        waiting = self._busy or self._replies_due() is not None
        if waiting and self._serving() and not self._transfer:
            self._input.hurry()

    def serve(self) -> None:
        lines = self._input.lines
        if not lines or not self._serving():
            return
        try:
            for _ in range(min(_REQUESTS, len(lines))):
                done = self._run(lines[0])
                self._busy = None
                if self._failed or not done:
                    break
                self._input.pop()
        except Busy as busy:  # the request stays in the input, to be run again
            self._busy = (str(busy), self._busy[1] if self._busy else self._driver.clock())
        except NoSubscriber as error:
            self._fail("no_subscriber", str(error))
        except Refused as error:
            self._fail("refused", str(error))
        except NotStored as error:
            self._fail("not_stored", str(error))
        self.hurry()
        if not self._input.full() and not self._input_ended:
            self._transport.resume_reading()

    def collect(self) -> None:
        if not self._writable or self._failed:
            return
        events = self._named.take(_EVENTS) if self._named else []
        if subscription := self._subscription:
            if subscription.sorter:
                subscription.sorter.expire()
            while subscription.queue and len(events) < _EVENTS:
                event = subscription.pop()
                events.append(event_of(event.delivery, event.age_ms, event.missed))
        self._output += map(event_message, events)
        if self._transfer and (news := self._transfer.news()):
            self._output += news
            self._failed = news[-1]["type"] == "error"

    def send(self, stored: bool) -> None:
        if self._first_promise is not None and not stored:
            del self._output[self._first_promise :]
            outcome = "the request was carried out, but won't outlast a restart"
            self._fail("not_stored", str(not_stored(self._backend.intake.store.error, outcome)))
        self._first_promise = None
        if self._output and not self._transport.is_closing():
            self._transport.write("".join(dumps(each) + "\n" for each in self._output).encode())
        self._output.clear()
        if self._failed or (self._input_ended and not self._input.lines):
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
        if self._input.lines:
            return self._replies_due() or 0
        return 0 if self._input_ended and not self._transport.is_closing() else None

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
        return not self._failed and (self._writable or self._subscribed())

    def _subscribed(self) -> bool:
        return bool(self._subscription or self._named)

    def _replies_due(self) -> int | None:
        """If the first line is a request that has been sent: the ms for which it still waits."""
        job = self._input.lines[0].job if self._input.lines else None
        return job.left() if job else None

    def _has_events(self) -> bool:
        if self._named:
            return self._named.waiting()
        return bool(self._subscription and self._subscription.queue)

    def _run(self, line: Line) -> bool:
        """False while it waits for replies."""
        request = line.read(self._backend.intake)
        if self._transfer:
            self._output += self._transfer.run(request)
            return True
        if self._subscribed() and request.get("op") not in ("ack", "drop"):
            raise Refused("this connection carries a subscription: open another")
        if line.job:
            return self._run_job(line.job, line.answer)
        match request.get("op"):
            case "subscribe":
                self._subscribe(request)
            case "ack":
                if not self._named:
                    raise Refused("only a named subscription takes an ack")
                self._named.ack(field(request, "id", str), field(request, "only", bool, False))
            case "drop":
                self._discarded(field(request, "id", str, ""), field(request, "reason", str))
            case "unsubscribe":
                self._backend.names.forget(field(request, "name", str))
                self._promise({"type": "unsubscribed"})
            case "send" | "receive":
                self._transfer = self._backend.transfers.open(request)
                self._output.append(self._transfer.greeting)
            case "status":
                self._output.append({"type": "status", "status": self._backend.report()})
            case "post":
                self._post(request)
            case "reload":
                self._backend.reload()
                self._output.append({"type": "reloaded"})
            case "stock":
                self._stock(request)
            case _:
                raise Refused(f'"op" must be {_OPS}')
        return True

    def _run_job(self, job: Job, answer: Message | None) -> bool:
        try:
            answer = answer or job.run()
        except Busy:
            if job.waits and not self.hung_up():
                raise
            self._fail("busy", "the node has no room for another event now")
        if answer:
            (self._promise if job.durable else self._output.append)(answer)
        else:
            self._output += job.news()
        return answer is not None

    def _post(self, request: Message) -> None:
        body = from_json({"body": request.get("body")})["body"]
        topic, lifetime = (field(request, name, int) for name in ("topic", "lifetime_ms"))
        self._output.append({"type": "posted", "id": self._backend.post(topic, body, lifetime)})

    def _stock(self, request: Message) -> None:
        digest, data = from_json({name: request.get(name) for name in ("digest", "data")}).values()
        if not (isinstance(digest, bytes) and isinstance(data, bytes)):
            raise Refused('"digest" and "data" must be bytes')
        self._backend.stock(digest, field(request, "at", int), data)
        self._output.append({"type": "stocked"})

    def _discarded(self, event: str, reason: str) -> None:
        if reason not in ("expired", "superseded"):
            raise Refused('"reason" must be expired or superseded')
        try:
            key = key_of(event) if event else b""
        except (ValueError, OverflowError, struct.error):
            raise Refused('"id" must be that of an event') from None
        self._driver.node.drop(reason, key)
        if self._named:
            self._named.ack(event, only=True)

    def _subscribe(self, request: Message) -> None:
        filter = field(request, "filter", str)
        if request.get("name") is None:
            self._subscription = Subscription(self._driver, filter, QUEUED_EVENTS)
            self._output.append({"type": "subscribed", "sub": self._subscription.number})
            return
        name = field(request, "name", str)
        reply = self._output.append if name in self._backend.names else self._promise
        self._named = self._backend.names.open(name, filter, self)
        reply({"type": "subscribed", "sub": self._named.number})

    def _promise(self, reply: Message) -> None:
        if self._first_promise is None:
            self._first_promise = len(self._output)
        self._output.append(reply)

    def _fail(self, error: str, message: str) -> None:
        """An error ends the connection, so that no pipelined request runs after a failed one."""
        self._output.append({"type": "error", "error": error, "message": message})
        self._failed = True

    def _release(self) -> None:
        if self._subscription:
            self._subscription.close()
        if self._named:
            self._named.reader = None
        if self._transfer:
            self._transfer.close()
        self._subscription = self._named = self._transfer = None
