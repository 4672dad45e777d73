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

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.clock import Timer
    from roamcast.link import Link
    from roamcast.link.layer import LinkLayer
    from roamcast.link.neighbours import Neighbour

# Transfer, index, count, the message's kind, for whom it is, length of the event's name.
_HEADER = ">HBBBBB"
_WANTED = ">2sHB"  # the sender's handle, transfer, index
_HOLD = 3000  # ms for which fragments can be asked for, once the last has left
_PATIENCE = 12  # requests in a row that bring nothing
_ENVELOPE = 1100  # the most that an event's header and slots, or a path, add to its body


def _bit(tag: bytes) -> int:
    """A node's bit in a one-byte set of receivers, which keeps most bystanders from asking."""
    return 1 << (tag[0] & 7)


class _Partial:
    def __init__(self, count: int, now: int) -> None:
        self.pieces = [b""] * count  # emptied once whole, to ignore what others ask to have resent
        self.started = now
        self.asked = 0
        self.timer: "Timer | None" = None


class Fragments:
    def __init__(self, layer: "LinkLayer") -> None:
        self.layer = layer
        self.node = layer.node
        self.clock = layer.clock
        self.number = 0
        self.outgoing: list[tuple[int, list[Message]]] = []
        self.incoming: "dict[tuple[Neighbour, int], _Partial]" = {}

    def split(self, link: "Link", message: Message, payload: bytes) -> None:
        """Puts fragments in the place of a message that has reached the head of its queue."""
        name = carried(message.kind, payload)
        size = link.room - 7 - len(name)
        count = (len(payload) + size - 1) // size
        if count > 0xFF:  # only what is passed on from a link of far larger frames
            message.withdraw()
            self.node.drop("too_large", name)
            return
        self.number = (self.number + 1) & 0xFFFF
        now = self.clock.now
        meant = 0xFF if message.peers is None else sum({_bit(peer.tag) for peer in message.peers})
        pieces = []
        for index in range(count):
            header = struct.pack(_HEADER, self.number, index, count, message.kind, meant, len(name))
            data = header + name + payload[index * size : (index + 1) * size]
            piece = Message(FRAGMENT, data, now, max(message.expires, now + _HOLD), message.address)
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
        for handle, wanted, index in records(_WANTED, payload):
            for number, pieces in self.outgoing:
                if handle == self.node.handle and number == wanted and index < len(pieces):
                    piece = pieces[index]
                    if piece not in piece.queue:
                        # Meant for nobody new: a bystander would start over, and ask for the rest.
                        piece.payload = piece.payload[:5] + b"\0" + piece.payload[6:]
                        piece.sent = None
                        piece.queue.insert(0, piece)

    def on_fragment(self, payload: bytes, sender: "Neighbour") -> None:
        if len(payload) < 8:
            raise Malformed("fragment cut short")
        number, index, count, kind, meant, skip = struct.unpack_from(_HEADER, payload)
        key = (sender, number)
        partial = self.incoming.get(key)
        if not partial and meant & _bit(self.node.tag):
            partial = self._begin(key, count)
        if not (partial and partial.pieces):
            return
        pieces = partial.pieces
        if not index < count == len(pieces) or kind == FRAGMENT:
            raise Malformed("fragment out of place")
        if not pieces[index]:
            pieces[index] = payload[7 + skip :]
            partial.asked = 0
        self._wait(key, partial)
        if sum([len(piece) for piece in pieces]) > self.node.limits.event_bytes + _ENVELOPE:
            partial.pieces = []
            self.node.drop("too_large")
        elif all(pieces):
            partial.pieces = []
            self.layer.dispatch(kind, b"".join(pieces), sender, self.clock.now - partial.started)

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
                    record = struct.pack(_WANTED, sender.handle, number, index)
                    self.layer.batch(RESEND, record, 0, sender)
            self._wait(key, partial)

        cancel(partial.timer)
        partial.timer = self.clock.after(self.clock.between(30, 60) + 20 * partial.asked, ask)
