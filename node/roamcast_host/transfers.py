"""A connection that sends a file, or receives files. docs/reference/socket.md has its lines.

The bytes pass through the socket and a spool in the state folder. The node may run as another user
than its client, so it never opens a path that a client names.
"""

import os
import time
from binascii import a2b_base64, a2b_hex, b2a_base64
from contextlib import suppress
from hashlib import sha256
from itertools import count
from pathlib import Path

from roamcast.errors import Refused
from roamcast.wire.files import check_size
from roamcast_host.intake import field, milliseconds, not_stored
from roamcast_host.jsonform import from_json
from roamcast_host.protocol import ERRORS, KEEP_SECONDS, Message
from roamcast_runtime.driver import Driver
from roamcast_runtime.files.arrivals import UNDECIDED, Arrival, Taker
from roamcast_runtime.files.offer import Offer, describe
from roamcast_runtime.files.parts import Parts, size_of
from roamcast_runtime.files.terms import DONE, FETCHING, LEFT, REFUSED, UNWANTED
from roamcast_runtime.spool import Spool

_RESERVE = 1 << 20  # bytes of the disk that files leave for the node's state
_IDLE_PARTS = 8
_IDLE_SECONDS = 7 * 86_400  # after which nobody is expected to resume a part
_SWEEP_MS = 3_600_000
_CHUNK = 48 * 1024
_PROGRESS_MS = 200
_REMINDER_MS = 1000  # between a sender's progress lines, while nothing changes


class Transfers:
    """What the connections of one node share."""

    def __init__(self, driver: Driver, state: Path) -> None:
        self.driver = driver
        self.numbers = count(1)
        self._parts = Parts(str(state / "files"), _RESERVE, _IDLE_PARTS)
        driver.node.clock.every(_SWEEP_MS, self._sweep)

    def open(self, request: Message) -> "Sending | Receiving":
        try:
            os.makedirs(self._parts.folder, 0o700, exist_ok=True)
            kind = Sending if request["op"] == "send" else Receiving
            return kind(self, self._parts, request)
        except OSError as error:
            raise not_stored(error.strerror, "it can't hold a file") from None

    def close(self) -> None:
        """Or the copies that are only being served would stay on the disk."""
        for arrival in list(self.driver.arrivals or ()):
            arrival.forget()

    def _sweep(self) -> None:
        used = {spool.path for spool in self._parts.open}
        with suppress(OSError):  # there is no folder before the first file
            for part in Path(self._parts.folder).iterdir():
                if str(part) not in used and time.time() - part.stat().st_mtime > _IDLE_SECONDS:
                    part.unlink()


def _earlier(request: Message) -> dict[int, tuple[str, int, str]]:
    """The receivers that a client has heard of from the node's previous boot."""
    receivers = request.get("receivers", [])
    if not isinstance(receivers, list) or not all(isinstance(r, dict) for r in receivers):
        raise Refused('"receivers" must be as in a progress line')
    return {
        field(r, "node", int): (DONE if r.get("state") == DONE else FETCHING, 0, "")
        for r in receivers
        if r.get("state") != LEFT
    }


class Sending:
    """Takes the bytes, and then offers them for as long as the connection lasts."""

    def __init__(self, shared: Transfers, parts: Parts, request: Message) -> None:
        self._driver = shared.driver
        self._size = size = field(request, "size", int)
        check_size(size)
        attrs, name = from_json(request.get("attrs")), field(request, "name", str)
        self._described = describe(attrs, name, size, shared.driver.node.limits.event_bytes)
        try:
            self._id = a2b_hex(field(request, "id", str, os.urandom(8).hex()))
        except ValueError:
            self._id = b""
        if len(self._id) != 8:
            raise Refused('"id" must be 16 hex digits')
        self._wait = milliseconds(request, "wait_ms", 0, KEEP_SECONDS, 10_000)
        self._timeout = milliseconds(request, "timeout_ms", 0, KEEP_SECONDS, 300_000)
        self._earlier = _earlier(request)
        self._parts = parts
        try:
            self._spool = parts.begin(f"out-{next(shared.numbers)}", size)
        except Refused as error:
            raise Refused(f"the sending node has {error}") from None
        os.remove(self._spool.path)  # so that a crash leaves nothing behind
        self._hash = sha256()
        self._offer: Offer | None = None
        self._told: object = None
        self.greeting: Message = {"type": "ready"}

    def run(self, request: Message) -> list[Message]:
        if self._offer or request.get("op") not in ("data", "offer"):
            raise Refused('this connection sends a file: it takes "data", and then one "offer"')
        if request["op"] == "data":
            self._add(field(request, "data", str))
            return []
        if self._spool.size() != self._size:
            raise Refused(f"{self._spool.size()} bytes came, of {self._size}")
        node = self._driver.node
        node.advance(self._driver.clock())
        copy = node.files().serve(self._hash.digest(), self._size, self._spool)
        self._offer = Offer(
            self._driver, copy, self._described, self._id, self._wait, self._timeout
        )
        self._offer.receivers.update(self._earlier)
        return []

    def _add(self, text: str) -> None:
        try:
            data = a2b_base64(text, strict_mode=True)
        except ValueError:
            raise Refused('"data" must be base64') from None
        if self._spool.size() + len(data) > self._size:
            raise Refused(f"more than {self._size} bytes came")
        try:
            self._spool.append(data)
        except OSError as error:
            raise not_stored(error.strerror or str(error), "the file was not offered") from None
        self._hash.update(data)

    def news(self) -> list[Message]:
        offer = self._offer
        if not offer:
            return []
        now = dict(offer.receivers), offer.over, self._driver.clock() // _REMINDER_MS
        if now == self._told:
            return []
        self._told = now
        receivers = [
            {"node": node, "state": state, "have": have}
            for node, (state, have, _) in sorted(offer.receivers.items())
        ]
        progress = {"type": "progress", "receivers": receivers}
        return [progress, self._outcome(offer)] if offer.over else [progress]

    def _outcome(self, offer: Offer) -> Message:
        if not offer.error:
            return {"type": "sent", "sha256": offer.copy.digest.hex(), "nodes": offer.result()}
        kinds = {error: kind for kind, error in ERRORS.items()}
        kind = kinds.get(type(offer.error), "not_stored")
        return {"type": "error", "error": kind, "message": str(offer.error)}

    def close(self) -> None:
        if self._offer:
            self._offer.close()
        self._parts.end(self._spool, keep=True)


class Receiving:
    """Tells of each offer, fetches those that the client accepts, and lets it read them."""

    def __init__(self, shared: Transfers, parts: Parts, request: Message) -> None:
        self._clock = shared.driver.clock
        self._taker = Taker(shared.driver, field(request, "filter", str), parts, lambda: None)
        self._numbers = count(1)
        self._open: dict[int, Arrival] = {}  # by the number under which the client knows each
        self._told: dict[int, tuple[int, int]] = {}  # how many bytes it has, and when
        self._reading = 0  # the file that it has last been told is whole
        self.greeting: Message = {"type": "subscribed", "sub": self._taker.number}

    def run(self, request: Message) -> list[Message]:
        if request.get("op") == "quit":
            self._taker.close(quits=True)
            return []
        if request.get("op") not in ("decide", "read"):
            raise Refused('this connection receives files: it takes "decide", "read" and "quit"')
        number = field(request, "file", int)
        arrival = self._open.get(number)
        if arrival not in self._taker.arrivals():
            arrival = None
        if request["op"] == "read":
            return [self._read(number, arrival, field(request, "offset", int))]
        state = field(request, "state", str)
        if state not in (FETCHING, DONE, REFUSED, UNWANTED):
            raise Refused(f'"state" must be {FETCHING}, {DONE}, {REFUSED} or {UNWANTED}')
        reason = field(request, "reason", str, "").encode(errors="replace").decode()
        if arrival:
            arrival.decide(self._taker, state, reason)
        return [{"type": "decided", "file": number}]

    def _read(self, number: int, arrival: Arrival | None, offset: int) -> Message:
        spool: Spool | None = arrival.ready(self._taker) if arrival else None
        data = b""
        with suppress(OSError):  # the client finds the file short, and refuses it
            if spool and 0 <= offset < spool.size():
                data = spool.read(offset, _CHUNK)
        return {"type": "data", "file": number, "data": b2a_base64(data, newline=False).decode()}

    def news(self) -> list[Message]:
        news: list[Message] = []
        arrivals = self._taker.arrivals()
        for number, arrival in list(self._open.items()):
            if arrival not in arrivals:
                del self._open[number], self._told[number]
                failed = arrival.states.get(self._taker) == REFUSED
                news.append({"type": "ended", "file": number, "reason": arrival.reason * failed})
        for number, arrival in self._open.items():
            if arrival.states[self._taker] != UNDECIDED:
                news += self._progress(number, arrival)
        for arrival in arrivals:
            if arrival not in self._open.values():
                self._open[number := next(self._numbers)] = arrival
                self._told[number] = (-1, 0)
                news.append(_offer_message(number, arrival, self._taker.parts))
        return news

    def _progress(self, number: int, arrival: Arrival) -> list[Message]:
        told, when = self._told[number]
        if number == self._reading:
            return []
        if arrival.ready(self._taker):
            if self._reading in self._open:  # a client that exits after that one gets no other
                return []
            self._reading = number
            return [{"type": "whole", "file": number}]
        if told == arrival.have or self._clock() - when < _PROGRESS_MS:
            return []
        self._told[number] = (arrival.have, self._clock())
        return [{"type": "progress", "file": number, "have": arrival.have}]

    def close(self) -> None:
        self._taker.close(quits=False)


def _offer_message(number: int, arrival: Arrival, parts: Parts) -> Message:
    return {
        "type": "offer",
        "file": number,
        "id": arrival.id.hex(),
        "name": arrival.name,
        "size": arrival.size,
        "have": max(size_of(f"{parts.folder}/{arrival.part}"), 0),
        "sha256": arrival.digest.hex(),
        "source": arrival.source,
        "attrs": arrival.attrs,
    }
