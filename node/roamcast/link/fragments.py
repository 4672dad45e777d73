"""Messages larger than a frame.

A receiver that has part of one asks for the fragments that it lacks, and only those are sent again:
sending all of twenty fragments until they arrive together would never end on a lossy link.
"""

import struct

from roamcast.clock import cancel
from roamcast.errors import Malformed
from roamcast.link import Message
from roamcast.wire.frame import carried, records
from roamcast.wire.kinds import FRAGMENT, RESEND
from roamcast.wire.link import (
    FRAGMENT_BYTES,
    RESEND_RECORD,
    for_nobody_new,
    pack_fragment,
    read_fragment,
    receiver_bit,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.clock import Clock, Timer
    from roamcast.context import Context
    from roamcast.link import Link
    from roamcast.link.neighbours import Batch, Neighbour

_HOLD = 3000  # ms for which fragments can be asked for, once the last has left
_PATIENCE = 12  # requests in a row that bring nothing
_ENVELOPE = 1100  # the most that an event's header and slots, or a path, add to its body


class _Partial:
    def __init__(self, count: int, now: int) -> None:
        self.pieces = [b""] * count  # emptied once whole, to ignore what others ask to have resent
        self.started = now
        self.asked = 0
        self.timer: "Timer | None" = None


class _Piece(Message):
    """It reads its share of an event's body from the event, which has to be held anyway."""

    head: bytes
    share: memoryview

    @property
    def payload(self) -> bytes:
        return self.head + self.share

    @payload.setter
    def payload(self, head: bytes) -> None:
        self.head = head


class Fragments:
    def __init__(
        self,
        node: "Context",
        clock: "Clock",
        batch: "Batch",
        dispatch: "Callable[[int, bytes, Neighbour, int], None]",
    ) -> None:
        self.node = node
        self.clock = clock
        self.batch = batch
        self.dispatch = dispatch  # takes each whole message
        self.number = 0
        self.outgoing: list[tuple[int, list[_Piece]]] = []
        self.incoming: "dict[tuple[Neighbour, int], _Partial]" = {}

    def split(self, link: "Link", message: Message, payload: bytes) -> None:
        """Puts fragments in the place of a message that has reached the head of its queue."""
        name = carried(message.kind, payload)
        size = link.room - FRAGMENT_BYTES - len(name)
        count = (len(payload) + size - 1) // size
        if count > 0xFF:  # only what is passed on from a link of far larger frames
            message.withdraw()
            self.node.drop("too_large", name)
            return
        self.number = (self.number + 1) & 0xFFFF
        now = self.clock.now
        meant = (
            0xFF
            if message.peers is None
            else sum({receiver_bit(peer.tag) for peer in message.peers})
        )
        body = memoryview(message.event.body if message.event else payload)
        header = payload[: len(payload) - len(body)]
        pieces = []
        for index in range(count):
            start, end = index * size, (index + 1) * size
            part = header[start:end]
            data = pack_fragment(self.number, index, count, message.kind, meant, name, part)
            piece = _Piece(FRAGMENT, data, now, max(message.expires, now + _HOLD), message.address)
            piece.share = body[max(start - len(header), 0) : max(end - len(header), 0)]
            piece.queue = message.queue
            piece.whole = message
            pieces.append(piece)

        def done(_: Message) -> None:
            message.last = None
            for piece in pieces:
                piece.expires = self.clock.now + _HOLD
            if message.sent:
                message.sent(message)

        message.last = pieces[-1]
        pieces[-1].sent = done
        at = message.queue.index(message)
        message.queue[at : at + 1] = pieces
        self.outgoing = (self.outgoing + [(self.number, pieces)])[-self.node.limits.transfers :]

    def tick(self) -> None:
        self.outgoing = [held for held in self.outgoing if held[1][0].expires > self.clock.now]

    def on_resend(self, payload: bytes) -> None:
        for handle, wanted, index in records(RESEND_RECORD, payload):
            for number, pieces in self.outgoing:
                if handle == self.node.handle and number == wanted and index < len(pieces):
                    piece = pieces[index]
                    if piece not in piece.queue:
                        # Meant for nobody new: a bystander would start over, and ask for the rest.
                        piece.head = for_nobody_new(piece.head)
                        piece.sent = None
                        piece.queue.insert(0, piece)

    def on_fragment(self, payload: bytes, sender: "Neighbour") -> None:
        number, index, count, kind, meant, _, part = read_fragment(payload)
        key = (sender, number)
        partial = self.incoming.get(key)
        if not partial and meant & receiver_bit(self.node.tag):
            partial = self._begin(key, count)
        if not (partial and partial.pieces):
            return
        pieces = partial.pieces
        if not index < count == len(pieces) or kind == FRAGMENT:
            raise Malformed("fragment out of place")
        if not pieces[index]:
            pieces[index] = part
            partial.asked = 0
        self._wait(key, partial)
        if sum([len(piece) for piece in pieces]) > self.node.limits.event_bytes + _ENVELOPE:
            partial.pieces = []
            self.node.drop("too_large")
        elif all(pieces):
            partial.pieces = []
            self.dispatch(kind, b"".join(pieces), sender, self.clock.now - partial.started)

    def _begin(self, key: "tuple[Neighbour, int]", count: int) -> _Partial | None:
        incoming = self.incoming
        if len(incoming) >= self.node.limits.transfers:
            finished = [other for other in incoming if not incoming[other].pieces]
            if not finished:
                self.node.drop("transfers_full")
                return None
            cancel(incoming.pop(finished[0]).timer)
        partial = incoming[key] = _Partial(count, self.clock.now)
        self._wait(key, partial)
        return partial

    def _wait(self, key: "tuple[Neighbour, int]", partial: _Partial) -> None:
        """Asks for what is missing once the fragments have stopped coming."""

        def ask() -> None:
            partial.asked += 1
            if partial.asked > _PATIENCE:
                del self.incoming[key]
                if partial.pieces:
                    self.node.drop("incomplete")
                return
            sender, number = key
            for index, piece in enumerate(partial.pieces):
                if not piece:
                    record = struct.pack(RESEND_RECORD, sender.handle, number, index)
                    self.batch(RESEND, record, 0, sender)
            self._wait(key, partial)

        cancel(partial.timer)
        # Where frames are spaced the sender pauses too, and to ask then would widen its pauses.
        wait = self.clock.between(30, 60) + 20 * partial.asked + 2 * key[0].link.spacing
        partial.timer = self.clock.after(wait, ask)
