"""What a node does about an order. It is the same for a board, a leaf and a Pi.

For each kind of update a node records the highest version that it has accepted, before it acts on
that, and in the end how it went. So an order that is played again changes nothing.
"""

from hashlib import sha256

from roamcast.wire import cbor, shapes
from roamcast_runtime.updates.reports import (
    ACCEPTS,
    BUSY,
    DONE,
    FAILED,
    LONGEST_TEXT,
    READY,
    RECEIVING,
    REFUSED,
    SEALS,
    STARTING,
)
from roamcast_runtime.updates.warrants import KEY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any, Protocol

    from roamcast.services.files import copy
    from roamcast_runtime.updates.warrants import Credentials, Order

    Status = tuple[int, bytes]  # a state, and some text
    Attempt = tuple[Order, int, bytes]

    class Store(copy.Store, Protocol):
        def close(self) -> None: ...

    class Host(Protocol):
        """What holds a node's code and keys. A method that writes may raise OSError."""

        credentials: Credentials | None
        since: int  # the owner's latest version when the node was given its secret
        roomy: bool  # whether it can serve all files for as long as their updates last

        def read_record(self) -> bytes: ...
        def write_record(self, record: bytes) -> None: ...
        def held_keys(self) -> list[bytes]: ...
        def use_keys(self, keys: list[bytes]) -> None: ...
        def store(self, digest: bytes) -> Store: ...

        def tidy(self, needed: list[bytes]) -> None:
            """Removes the stores of all other digests."""

        def runs(self, order: Order) -> bool:
            """Whether its code is installed already."""

        def install(self, order: Order, code: Iterator[bytes]) -> None:
            """Begins an attempt."""

        def attempt(self) -> Attempt | None:
            """The one that is under way or has ended, until it is dismissed."""

        def dismiss(self) -> None: ...

    class Board(Host, Protocol):
        switched: bool  # new code waits for a restart

        def advance(self, state: int) -> None:
            """The code on trial has proved itself so far. With `DONE` it is kept."""


NOT_LISTED = b"it isn't listed: add it to the roster"
_NO_SECRET = b"it has no secret: flash or provision it again, or run it with --secret"
_RECORD = [(int, bytes, int, bytes)]  # by kind: version and anchor; the state it ended in or 0; why
_PIECE = 512


class Recipient:
    def __init__(self, host: "Host") -> None:
        self.host = host
        self.record: "list[Any]" = [[0, b"", 0, b""]] * (KEY + 1)
        self.barred = b"" if host.credentials else _NO_SECRET
        try:
            if stored := host.read_record():
                app, image, key = shapes.read(stored, _RECORD)
                self.record = [app, image, key]
        except (ValueError, OSError):  # it couldn't tell a replay now
            self.barred = b"its record of updates is damaged: flash or provision it again"

    def attempt(self) -> "Attempt | None":
        """The host's. One that has ended goes on record."""
        attempt = self.host.attempt()
        if attempt and attempt[1] >= FAILED:
            order, state, text = attempt
            attempt = (order, state, text[-LONGEST_TEXT:])
            try:
                if order.version >= self.record[order.kind][0]:
                    self._note(*attempt)
                self.host.dismiss()
            except OSError:  # it stays with the host, then
                pass
        return attempt

    def known(self, order: "Order") -> "Status | None":
        """The status, if it takes no warrant to tell."""
        if self.barred:
            return REFUSED, self.barred
        attempt = self.attempt()
        if attempt and attempt[0].packed == order.packed:
            return attempt[1:]
        version, anchor, state, text = self.record[order.kind]
        return (state, text) if state and (version, anchor) == _name(order) else None

    def follow(
        self, order: "Order", warrant: bytes, token: bytes, first: bytes, code: "Store | None"
    ) -> "Status":
        """Goes as far as it may. `first` lets one node go ahead; `code` is None until it's here."""
        credentials = self.host.credentials
        if status := self.known(order):
            return status
        key = credentials.open(order, warrant) if credentials else None
        if key is None or not credentials:
            return REFUSED, b"its secret is revoked, or another owner's" if warrant else NOT_LISTED
        latest = tuple(self.record[order.kind][:2])
        try:
            if order.version > max(latest[0], self.host.since):
                self._note(order, 0, b"")
            elif latest != _name(order):
                return REFUSED, b"it has had a later update, or was set up since"
            if order.kind == KEY:
                return self._change_key(order, key, order.step(token))
            go = order.step(token) > 0 or first == credentials.tag(b"first", order)
            return self._change_code(order, code, go)
        except OSError as error:
            return self.fail(order, repr(error))

    def fail(self, order: "Order", why: str) -> "Status":
        """It holds until a restart, for the flash may take no record either."""
        text = b"it can't store the update: " + why.encode()[:200]
        if tuple(self.record[order.kind][:2]) == _name(order):  # and so it is the owner's
            self.record[order.kind] = [order.version, order.anchor, FAILED, text]
        return FAILED, text

    def _change_key(self, order: "Order", key: bytes, step: int) -> "Status":
        """The first key seals, and all of them open."""
        keys = present = self.host.held_keys()
        if not keys:
            return REFUSED, b"its network is open"
        if key not in keys:
            keys = [keys[0], key]
        if step:
            keys = [key] + [each for each in keys if each != key and step == 1]
        if keys != present:
            self.host.use_keys(keys)
        if keys == [key]:
            return self._note(order, DONE, b"")
        return SEALS if keys[0] == key else ACCEPTS, b""

    def _change_code(self, order: "Order", code: "Store | None", go: bool) -> "Status":
        if self.host.attempt():
            return BUSY, b""
        if self.host.runs(order):
            return self._note(order, DONE, b"")
        if not code:
            return RECEIVING, b""
        if not go:
            return READY, b""
        digest = sha256()
        for piece in _pieces(code):
            digest.update(piece)
        if digest.digest() != order.digest:
            code.clear()
            return REFUSED, b"the code that came isn't the owner's"
        self.host.install(order, _pieces(code))
        return STARTING, b""

    def _note(self, order: "Order", state: int, text: bytes) -> "Status":
        record = self.record[:]
        record[order.kind] = [order.version, order.anchor, state, text]
        self.host.write_record(cbor.encode(record))
        self.record = record
        return state, text


def _name(order: "Order") -> tuple[int, bytes]:
    return order.version, order.anchor


def _pieces(store: "Store") -> "Iterator[bytes]":
    for at in range(0, store.size(), _PIECE):
        yield store.read(at, _PIECE)
