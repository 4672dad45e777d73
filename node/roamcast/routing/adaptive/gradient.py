"""What a node knows of one subscriber: its filter, and how far it is through each neighbour."""

import struct

from roamcast.clock import newer
from roamcast.filters.interest import filter_of
from roamcast.overlay import HOP
from roamcast.wire.adaptive import ROUTE_RECORD

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.filters import Filter
    from roamcast.link.neighbours import Neighbour

    Peers = dict[Neighbour, int]  # with the cost of the link to each

UNREACHABLE = 255
DISTANCE = 0xFF  # its bits in an offer, which is one integer so that it takes no memory


def newer_version(this: int, that: int) -> bool:
    """Versions run from 1 to 255 and round again; 0 is none."""
    return bool(this) and (not that or 0 < (this - that) % 255 < 192)


def tally(tag: bytes, version: int, distance: int) -> int:
    """What a subscriber adds to a checksum of those that can be reached, and of their filters."""
    return (tag[0] << 8 | tag[1]) + version * (tag[2] | 1) if distance < UNREACHABLE else 0


class Gradient:
    # Most never set these, and a board pays for each attribute that one has of its own.
    older = False  # whether the subscriber has subscriptions from before `since`
    edition = 0  # of this node's subscriptions, in its own gradient
    source: "Neighbour | None" = None  # who has a newer filter
    awaited: int | None = None  # the number that somebody is waiting for it to exceed
    quiet = False  # it belongs among the packed rows, so this object is only a copy
    clues = b""  # of its filter, once it has been packed

    def __init__(self, tag: bytes, now: int) -> None:
        self.tag = tag
        self.interest = b""
        self.version = 0  # no filter yet
        self.since = now
        self.offers: "dict[Neighbour, int]" = {}  # sequence number << 8 | distance
        self.next: "Neighbour | None" = None
        self.number = 0
        self.distance = UNREACHABLE
        self.best: tuple[int, int] | None = None  # of all that we have announced
        self.changed = now  # when it last got or lost a route
        self.asked = now - 1000  # when we last sent a query about it
        self.until = now  # when it may become quiet

    @property
    def filter(self) -> "Filter":
        return filter_of(self.interest)

    def feasible(self, number: int, distance: int) -> bool:
        best = self.best
        return not best or distance < best[1] + HOP or newer(number, best[0])

    def take(self, sender: "Neighbour", offer: int, peers: "Peers", most: int) -> bool:
        """Notes an offer, if need be in place of a worse one. Says whether it is new."""
        offers = self.offers
        if offers.get(sender) == offer:
            return False
        if len(offers) >= most and sender not in offers:
            worst = max(offers, key=lambda peer: self._dispensable(peer, peers))
            if self._dispensable(worst, peers) <= offer & DISTANCE:
                return False
            del offers[worst]
        offers[sender] = offer
        return True

    def _dispensable(self, peer: "Neighbour", peers: "Peers") -> int:
        """The distance that a new offer must beat to take the place of a peer's."""
        offer = self.offers[peer]
        if peer is self.next:
            return 0
        usable = peer in peers and self.feasible(offer >> 8, offer & DISTANCE)
        return offer & DISTANCE if usable else UNREACHABLE

    def choose(self, peers: "Peers") -> None:
        """Takes the shortest feasible offer."""
        self.next = None
        least = UNREACHABLE
        for peer, offer in self.offers.items():
            distance = offer & DISTANCE
            if distance + HOP < least:
                total = distance + peers.get(peer, UNREACHABLE)
                if total < least and self.feasible(offer >> 8, distance):
                    self.next = peer
                    self.number = offer >> 8
                    least = total
        self.distance = least

    def announcement(self) -> bytes:
        """The record that announces the route. It binds this node from now on."""
        if self.next:
            best = self.best
            if not best or newer(self.number, best[0]):
                self.best = (self.number, self.distance)
            else:
                self.best = (best[0], min(best[1], self.distance))
        return struct.pack(ROUTE_RECORD, self.tag, self.number, self.distance, self.version)
