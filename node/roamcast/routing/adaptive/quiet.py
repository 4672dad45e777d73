"""The gradients of quiet subscribers, packed end to end in a few byte strings that take turns.

A row takes about 30 bytes and its filter's:

    head | offers, the next hop's first | the filter's clues | the encoded filter

It leaves out any further offers, and what a gradient knows of the queries about it.
"""

import struct

from roamcast.filters import clues, matches
from roamcast.filters.clues import CLUE_BYTES
from roamcast.filters.interest import filter_of
from roamcast.routing.adaptive.gradient import DISTANCE, UNREACHABLE, Gradient, tally
from roamcast.routing.adaptive.rounds import Rounds

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from roamcast.clock import Clock
    from roamcast.link.neighbours import Neighbour

STRINGS = 32
_OFFERS = 3

# Tag, bytes in the row, version, distance, `since`, `changed`, `best`, flags and counts.
_HEAD = ">4sHBBHHHBB"
_HEAD_BYTES = 16
_VERSION, _DISTANCE, _FLAGS = 6, 7, 15  # where these are
_OFFER = ">2sHB"  # handle, number, distance
_OFFER_BYTES = 5
_OLDER, _AWAITED = 0x80, 0x40  # the low four bits count the clues, and the two between the offers

_TICK = 250  # ms in a row's times
_OLDEST = 600_000  # ms: nobody tells greater ages apart


class Quiet:
    def __init__(self, clock: "Clock", peers: "dict[Neighbour, int]") -> None:
        self.clock = clock
        self.peers = peers
        self.strings = [bytearray() for _ in range(STRINGS)]  # a tag's last byte picks one
        self.count = self.size = 0
        self.tally = 0  # as `Table.tally`, of these alone
        self.rounds = Rounds(STRINGS)

    def get(self, tag: bytes) -> Gradient | None:
        row = self.find(tag)
        return self.unpack(row) if row else None

    def interest(self, tag: bytes) -> bytes:
        row = self.find(tag)
        return row and interest_in(row)

    def put(self, gradient: Gradient) -> None:
        self.remove(gradient.tag)
        offers = gradient.offers
        ranked = sorted(
            (peer is not gradient.next, offer & DISTANCE, peer.handle, offer >> 8)
            for peer, offer in offers.items()
            if peer in self.peers
        )[:_OFFERS]
        hints = gradient.clues or b"".join(clues.of_filter(gradient.filter))
        tail = b"".join([struct.pack(_OFFER, h, number, far) for _, far, h, number in ranked])
        tail += hints + gradient.interest
        flags = _OLDER * gradient.older | _AWAITED * (gradient.awaited is not None)
        head = struct.pack(
            _HEAD,
            gradient.tag,
            _HEAD_BYTES + len(tail),
            gradient.version,
            gradient.distance,
            self._stamp(gradient.since),
            self._stamp(gradient.changed),
            *(gradient.best or (0xFFFF, UNREACHABLE)),
            flags | len(ranked) << 4 | len(hints) // CLUE_BYTES,
        )
        self.strings[gradient.tag[-1] % STRINGS] += head + tail
        self.count += 1
        self.tally += tally(gradient.tag, gradient.version, gradient.distance)
        self.size += _HEAD_BYTES + len(tail)

    def find(self, tag: bytes) -> bytes:
        """A subscriber's row; empty if there is none."""
        string = self.strings[tag[-1] % STRINGS]
        at = _locate(string, tag)
        return bytes(string[at : _end(string, at)]) if at < len(string) else b""

    def remove(self, tag: bytes) -> None:
        string = self.strings[tag[-1] % STRINGS]
        at = _locate(string, tag)
        if at < len(string):
            end = _end(string, at)
            self.tally -= tally(tag, string[at + _VERSION], string[at + _DISTANCE])
            self.strings[tag[-1] % STRINGS] = string[:at] + string[end:]
            self.count -= 1
            self.size -= end - at

    def rows(self, number: int) -> "Iterator[bytes]":
        """Those of one string, as it is now."""
        string = bytes(self.strings[number])
        at = 0
        while at < len(string):
            end = _end(string, at)
            yield string[at:end]
            at = end

    def due(self) -> "Iterator[Gradient]":
        """Copies of the rows whose turn has come this second, each as it is when it is taken."""
        for number in self.rounds.tick():
            for row in self.rows(number):
                if gradient := self.get(tag_in(row)):
                    yield gradient

    def all(self) -> "Iterator[bytes]":
        for number in range(STRINGS):
            yield from self.rows(number)

    def wanting(self, attrs: "dict[str, Any]") -> list[tuple[int, bytes]]:
        """As `Table.wanting`. Clues spare decoding most filters, or even looking at their rows."""
        among = clues.of_event(attrs)
        return [
            (distance_in(row), tag_in(row))
            for number, string in enumerate(self.strings)
            if string and any(clue in string for clue in among)
            for row in self.rows(number)
            if any(clue in among for clue in clues_in(row))
            and matches(filter_of(interest_in(row)), attrs)
        ]

    def absorb(self, tag: bytes, handle: bytes, number: int, distance: int, version: int) -> bool:
        """Deals with a neighbour's route without unpacking a row, if it changes no distance."""
        string = self.strings[tag[-1] % STRINGS]
        row = _locate(string, tag)
        if row == len(string) or string[row + _VERSION] != version or distance == UNREACHABLE:
            return False
        ours, flags = string[row + _DISTANCE], string[row + _FLAGS]
        if ours == UNREACHABLE or flags & _AWAITED:
            return False
        count = flags >> 4 & 3
        at, theirs = row + _HEAD_BYTES, UNREACHABLE
        for _ in range(count):
            theirs = string[at + _OFFER_BYTES - 1]
            if string.startswith(handle, at):
                if theirs == distance:
                    struct.pack_into(_OFFER, string, at, handle, number, distance)
                return theirs == distance
            at += _OFFER_BYTES
        # A new offer is of no use if it leads away, or is no better than the last that has a place.
        return distance > ours or (count == _OFFERS and distance >= theirs)

    def unpack(self, row: bytes) -> Gradient:
        """A copy. Its next hop is the one that it had, if that is still a peer."""
        tag, _, version, distance, since, changed, number, best, flags = struct.unpack_from(
            _HEAD, row
        )
        gradient = Gradient(tag, self.clock.now)
        gradient.quiet = True
        gradient.interest = interest_in(row)
        gradient.clues = row[_clues_at(row) : _filter_at(row)]
        gradient.version = version
        gradient.distance = distance
        gradient.since = self._time(since)
        gradient.changed = self._time(changed)
        gradient.best = (number, best) if best < UNREACHABLE else None
        if flags & _OLDER:
            gradient.older = True
        if flags & _AWAITED:
            gradient.awaited = gradient.number
        end = _clues_at(row)
        for peer in self.peers:
            at = row.find(peer.handle, _HEAD_BYTES, end)
            if at > 0 and not (at - _HEAD_BYTES) % _OFFER_BYTES:
                _, number, far = struct.unpack_from(_OFFER, row, at)
                gradient.offers[peer] = number << 8 | far
                if at == _HEAD_BYTES and distance < UNREACHABLE:
                    gradient.next, gradient.number = peer, number
        return gradient

    def _stamp(self, time: int) -> int:
        return max(time, self.clock.now - _OLDEST) // _TICK & 0xFFFF

    def _time(self, stamp: int) -> int:
        now = self.clock.now // _TICK
        return (now - ((now - stamp) & 0xFFFF)) * _TICK


def tag_in(row: bytes) -> bytes:
    return row[:4]


def version_in(row: bytes) -> int:
    return row[_VERSION]


def distance_in(row: bytes) -> int:
    return row[_DISTANCE]


def clues_in(row: bytes) -> list[bytes]:
    return [row[at : at + CLUE_BYTES] for at in range(_clues_at(row), _filter_at(row), CLUE_BYTES)]


def interest_in(row: bytes) -> bytes:
    return row[_filter_at(row) :]


def _clues_at(row: bytes) -> int:
    return _HEAD_BYTES + _OFFER_BYTES * (row[_FLAGS] >> 4 & 3)


def _filter_at(row: bytes) -> int:
    return _clues_at(row) + CLUE_BYTES * (row[_FLAGS] & 15)


def _end(string: bytes | bytearray, at: int) -> int:
    return at + (string[at + 4] << 8 | string[at + 5])


def _locate(string: bytearray, tag: bytes) -> int:
    """Where a tag's row starts, or else the string's length."""
    at = 0
    while at < len(string) and not string.startswith(tag, at):
        at = _end(string, at)
    return at
