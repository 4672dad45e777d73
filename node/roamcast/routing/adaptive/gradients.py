"""Interest gradients: what each subscriber wants, and how far it is through each neighbour.

This is a distance vector after Babel (RFC 8966). A node builds only on a *feasible* offer, one that
can't stem from its own announcements: it has a newer sequence number, or is less than a hop longer
than the node's best. So a subscriber that has gone is retracted rather than counted to infinity.
Babel allows only shorter offers. The slack lets a node turn to an equal at once when a link breaks;
if two turn to each other, their next announcements end the loop. Subscribers number each beacon
anew, so a node with no feasible offer is soon served, and it can also ask for a new number.

Beacons carry only the version of a subscriber's filter. The filter itself is flooded when it
changes and fetched from a neighbour by whoever missed that. A node that has restarted withdraws the
filter of its former tag, so that nobody goes on holding events for that. If it still wants those,
it names its new tag in the filter's place.
"""

import struct
import sys

from roamcast.clock import newer
from roamcast.filters.interest import moved_to, new_tag, read_interest
from roamcast.overlay import HOP
from roamcast.routing.adaptive.horizon import UNREACHABLE, Horizon
from roamcast.wire.adaptive import (
    CUT,
    LONGEST_AGE,
    QUERY_RECORD,
    ROUTE_BYTES,
    ROUTE_RECORD,
    WANT_FILTER,
    WANT_NUMBER,
    pack_filter,
    read_filter,
)
from roamcast.wire.frame import records
from roamcast.wire.kinds import FILTERS, QUERY, ROUTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.filters import Filter
    from roamcast.link.neighbours import Neighbour
    from roamcast.protocol import StackContext

DISTANCE = 0xFF  # its bits in an offer, which is one integer so that it takes no memory

_SETTLED = 2000  # ms within which a filter that replaces another has mostly arrived
_FORGET = 120_000  # ms without a route
_BRISK = 1000  # ms between beacons when a route has come or gone, however little it is used
_PROMPT = 400  # and after a new route or filter: whoever missed it finds out only from a beacon


class Gradient:
    older = False  # whether the subscriber has subscriptions from before `since`
    edition = 0  # of this node's subscriptions, in its own gradient

    def __init__(self, tag: bytes, now: int) -> None:
        self.tag = tag
        self.interest = b""
        self.filter: "Filter" = read_interest(b"", 0)[1]
        self.version = 0  # no filter yet
        self.since = now
        self.offers: "dict[Neighbour, int]" = {}  # sequence number << 8 | distance
        self.next: "Neighbour | None" = None
        self.number = 0
        self.distance = UNREACHABLE
        self.best: tuple[int, int] | None = None  # of all that we have announced
        self.changed = now  # when it last got or lost a route
        self.asked = now - 1000  # when we last sent a query about it
        self.source: "Neighbour | None" = None  # who has a newer filter
        self.awaited = False  # somebody is waiting for its next number

    def feasible(self, number: int, distance: int) -> bool:
        best = self.best
        return not best or distance < best[1] + HOP or newer(number, best[0])


class Gradients:
    def __init__(self, stack: "StackContext", peers: "dict[Neighbour, int]") -> None:
        self.stack = stack
        self.node = stack.node
        self.clock = stack.clock
        self.link = stack.link
        self.peers = peers
        self.table: dict[bytes, Gradient] = {}
        self.offering: "list[Neighbour]" = []  # all who may have an offer in the table
        # It outlives the stack, or after a restart the others would take its numbers for old ones.
        self.own: Gradient = stack.lasting.setdefault(
            "gradient", Gradient(self.node.tag, self.clock.now)
        )
        self.dirty = False  # this node's subscriptions have changed
        self.horizon = Horizon(stack)
        self.complete = self.horizon.complete
        self.learned: "Callable[[Gradient], None]"  # told of each new filter
        self.link.handlers[ROUTES] = self._on_routes
        self.link.handlers[FILTERS] = self._on_filter
        self.link.handlers[QUERY] = self._on_query
        self.former = stack.wants.former
        if self.former:
            self.table[self.former] = Gradient(self.former, self.clock.now)

    def successor(self, tag: bytes) -> bytes:
        """The tag under which a subscriber has restarted and wants its events; empty if none."""
        gradient = self.table.get(tag)
        return new_tag(gradient.filter) if gradient else b""

    def withdrawn(self, tag: bytes) -> bool:
        gradient = self.table.get(tag)
        if not gradient or gradient.interest or not gradient.version:
            return False
        return self.clock.now - gradient.since > _SETTLED

    # Announcing.

    def on_subscriptions(self) -> None:
        if not self.dirty:  # a program that makes many at once causes one announcement
            self.dirty = True
            self.clock.after(max(10, self.own.asked + 1000 - self.clock.now), self._renew)

    def _renew(self) -> None:
        self.dirty = False
        own = self.own
        interest = self.node.interest()
        if sys.implementation.name == "cpython":  # a board has no room for the code
            from roamcast.routing.adaptive.fitting import fitted

            interest = fitted(self.stack.wants, interest, self.node.limits.interest_bytes)
        edition = self.stack.wants.edition
        if interest != own.interest or (interest and edition != own.edition):
            self.stack.wants.announced()
            own.interest = interest
            own.edition = edition
            own.version = own.version % 255 + 1
            own.since, own.older = self.stack.wants.since()
            own.distance = 0 if interest else UNREACHABLE
            own.changed = own.asked = self.clock.now
            self._send_filter(own, 0)
            self.stack.beacons.reset(_PROMPT)

    def beacon(self) -> None:
        now = self.clock.now
        own = self.own
        if own.interest or (own.version and now - own.changed < _FORGET):
            self._announce(own, 0)
        routes = []
        for gradient in self.table.values():
            self._select(gradient)
            routes.append(self._route(gradient))
        each = self.link.room // ROUTE_BYTES
        for at in range(0, len(routes), each):
            self.link.batch(ROUTES, b"".join(routes[at : at + each]), 0)
        if not self.complete():
            self.link.batch(ROUTES, struct.pack(ROUTE_RECORD, CUT, self.horizon.seconds(), 0, 0), 0)

    def _announce(self, gradient: Gradient, wait: int) -> None:
        self.link.batch(ROUTES, self._route(gradient), wait)

    def _route(self, gradient: Gradient) -> bytes:
        """The record that announces a route. It binds this node from now on."""
        if gradient is self.own:
            gradient.number = (gradient.number + 1) & 0xFFFF
        elif gradient.next:
            best = gradient.best
            if not best or newer(gradient.number, best[0]):
                gradient.best = (gradient.number, gradient.distance)
            else:
                gradient.best = (best[0], min(best[1], gradient.distance))
        return struct.pack(
            ROUTE_RECORD, gradient.tag, gradient.number, gradient.distance, gradient.version
        )

    def stranded(self, tag: bytes) -> None:
        """An event has found no route here: keeps more from coming, and asks for a way on."""
        gradient = self.table.get(tag) or Gradient(tag, self.clock.now)
        if self.clock.now - gradient.asked >= 500:
            self._announce(gradient, 50)
            self._unstarve(gradient)
            gradient.asked = self.clock.now

    def _unstarve(self, gradient: Gradient) -> None:
        """Asks for a new sequence number, if there are offers and none is feasible."""
        offers = gradient.offers
        peers = [peer for peer in offers if peer in self.peers]
        if peers and gradient.best:
            nearest = min(peers, key=lambda peer: offers[peer] & DISTANCE)
            self._query(gradient, nearest, WANT_NUMBER, gradient.best[0])

    def _send_filter(self, gradient: Gradient, wait: int) -> None:
        age = self.clock.now + wait - gradient.since
        payload = pack_filter(self._route(gradient), age, gradient.older, gradient.interest)
        self.link.send(FILTERS, payload, wait)

    def _query(self, gradient: Gradient, whom: "Neighbour", what: int, number: int) -> None:
        if self.clock.now - gradient.asked >= 500:
            gradient.asked = self.clock.now
            record = struct.pack(QUERY_RECORD, gradient.tag, whom.handle, what, number)
            self.link.batch(QUERY, record, self._soon(), whom)

    def _soon(self) -> int:
        """While chance covers for the gradients, their upkeep can wait to be piggybacked."""
        return self.clock.between(10, 80) if self.complete() else 1500

    # Listening.

    def _on_routes(self, payload: bytes, sender: "Neighbour") -> None:
        for tag, number, distance, version in records(ROUTE_RECORD, payload):
            if tag == CUT:
                self.horizon.note_cut(number)
                continue
            if tag == self.node.tag and self.own.interest:
                if distance == UNREACHABLE:
                    self.stack.beacons.reset(_BRISK)
                self._defend(version)
            gradient = self.table.get(tag) or self._admit(tag, distance)
            if gradient:
                self.offer(gradient, sender, number, distance)
                if distance == UNREACHABLE and gradient.next and self.complete():
                    self.stack.beacons.reset()  # it lacks what we have
                if version != gradient.version and _newer_version(version, gradient.version):
                    gradient.source = sender
                    self._query(gradient, sender, WANT_FILTER, 0)

    def _defend(self, version: int) -> None:
        """A node that started from a copy of our state takes our tag for its former one."""
        own = self.own
        if version == own.version % 255 + 1:
            own.version = version
            own.edition = -1
            self.on_subscriptions()

    def _on_filter(self, payload: bytes, sender: "Neighbour") -> None:
        tag, number, distance, version, age, older, interest = read_filter(payload)
        gradient = self.table.get(tag) or self._admit(tag, distance)
        if not gradient:
            if tag == self.node.tag and self.own.interest:
                self._defend(version)
            return
        self.offer(gradient, sender, number, distance)
        if _newer_version(version, gradient.version):
            if tag == self.former:
                interest = moved_to(self.node.tag) if self.stack.wants.durable() else b""
                self.former, version, age, older = b"", version % 255 + 1, 0, False
            limit = self.node.limits.interest_bytes
            gradient.interest, gradient.filter = read_interest(interest, limit)
            # The age is that of the latest subscriptions, and a version that we missed had others.
            missed = older and version != gradient.version % 255 + 1
            gradient.version = version
            gradient.older = older
            gradient.since = self.clock.now - (LONGEST_AGE if missed else age)
            gradient.source = None
            if self.node.journal.full:
                self.node.note("interest", {"to": tag.hex()})
            if self.complete():
                self._send_filter(gradient, self._soon())
                self.stack.beacons.reset(_PROMPT)
            self.learned(gradient)

    def _on_query(self, payload: bytes, _: "Neighbour") -> None:
        for tag, handle, what, number in records(QUERY_RECORD, payload):
            gradient = self.own if tag == self.node.tag else self.table.get(tag)
            if handle != self.node.handle or not gradient:
                continue
            if what == WANT_FILTER:
                self._send_filter(gradient, self._soon())
            elif gradient is self.own or newer(gradient.number, number):
                self._announce(gradient, self._soon())
            elif gradient.next:
                gradient.awaited = True
                self._query(gradient, gradient.next, WANT_NUMBER, number)

    def offer(self, gradient: Gradient, sender: "Neighbour", number: int, distance: int) -> None:
        offers = gradient.offers
        if distance < UNREACHABLE:
            if offers.get(sender) == number << 8 | distance:
                return
            if len(offers) >= self.node.limits.offers and sender not in offers:
                worst = max(offers, key=lambda peer: self._dispensable(gradient, peer))
                if self._dispensable(gradient, worst) <= distance:
                    return
                del offers[worst]
            offers[sender] = number << 8 | distance
        else:
            offers.pop(sender, None)
        if sender is gradient.next or distance + HOP < gradient.distance:
            self._select(gradient)

    def _dispensable(self, gradient: Gradient, peer: "Neighbour") -> int:
        """The distance that a new offer must beat to take the place of a peer's."""
        offer = gradient.offers[peer]
        if peer is gradient.next:
            return 0
        usable = peer in self.peers and gradient.feasible(offer >> 8, offer & DISTANCE)
        return offer & DISTANCE if usable else UNREACHABLE

    def glimpse(self, tag: bytes, sender: "Neighbour", distance: int) -> Gradient | None:
        """Takes a distance from a passing event, which keeps the routes in use the freshest."""
        gradient = self.table.get(tag)
        if gradient and sender in gradient.offers:
            self.offer(gradient, sender, gradient.offers[sender] >> 8, distance)
        return gradient

    def reconsider(self, peer: "Neighbour") -> None:
        """A peer has come or gone. Its offers stay while it is a neighbour: it may be back."""
        if peer not in self.offering:
            self.offering.append(peer)
        for gradient in self.table.values():
            if peer in gradient.offers:
                self._select(gradient)

    def _select(self, gradient: Gradient) -> None:
        """Takes the shortest feasible offer, and speaks up if that changes much."""
        had = gradient.next
        before = gradient.number
        gradient.next = None
        least = UNREACHABLE
        for peer, offer in gradient.offers.items():
            distance = offer & DISTANCE
            if distance + HOP < least:
                total = distance + self.peers.get(peer, UNREACHABLE)
                if total < least and gradient.feasible(offer >> 8, distance):
                    gradient.next = peer
                    gradient.number = offer >> 8
                    least = total
        gradient.distance = least
        if gradient.next is not had and self.node.journal.full:
            self.node.note(
                "route", {"to": gradient.tag.hex(), "peer": gradient.next and gradient.next.id}
            )
        if bool(had) != bool(gradient.next):
            gradient.changed = self.clock.now
            if self.complete():
                self.stack.beacons.reset(_BRISK if had else _PROMPT)
            if gradient.version:  # or else the route goes out with the filter
                self._announce(gradient, 1500 if had else 4 * self._soon())
        elif gradient.awaited and gradient.number != before:
            self._announce(gradient, self._soon())
            gradient.awaited = False

    def tick(self) -> None:
        now = self.clock.now
        neighbours = self.link.neighbours.all()
        gone = [neighbour for neighbour in self.offering if neighbour not in neighbours]
        self.offering = [neighbour for neighbour in self.offering if neighbour not in gone]
        for gradient in list(self.table.values()):
            for neighbour in gone:
                gradient.offers.pop(neighbour, None)
            if gradient.source and gradient.source not in self.peers:
                gradient.source = None
            if gradient.source:
                self._query(gradient, gradient.source, WANT_FILTER, 0)
            elif gradient.next:
                continue
            elif now - gradient.changed > _FORGET:
                del self.table[gradient.tag]
            elif now - gradient.changed > 1000 and now - gradient.asked > 2000:
                self._unstarve(gradient)
        self.horizon.tick(len(self.table), self.node.limits.subscribers)

    def _admit(self, tag: bytes, distance: int) -> Gradient | None:
        """Starts a gradient, if it is within the horizon. A full table gives up its farthest."""
        if distance >= UNREACHABLE or tag == self.node.tag:
            return None
        table = self.table
        horizon = self.horizon
        if distance < horizon.reach and len(table) >= self.node.limits.subscribers:
            farthest = max(table.values(), key=lambda gradient: gradient.distance)
            if farthest.next:
                horizon.draw_in(farthest.distance)
                horizon.note_cut()
            if distance < horizon.reach:
                del table[farthest.tag]
                self.stranded(farthest.tag)
        if distance >= horizon.reach:
            horizon.note_cut()
            return None
        gradient = table[tag] = Gradient(tag, self.clock.now)
        return gradient


def _newer_version(this: int, that: int) -> bool:
    """Versions run from 1 to 255 and round again; 0 is none."""
    return bool(this) and (not that or 0 < (this - that) % 255 < 192)
