"""Interest gradients: how far each subscriber is through each neighbour.

This is a distance vector after Babel (RFC 8966). A node builds only on a *feasible* offer, one that
can't stem from its own announcements: it has a newer sequence number, or is less than a hop longer
than the node's best. So a subscriber that has gone is retracted rather than counted to infinity.
Babel allows only shorter offers. The slack lets a node turn to an equal at once when a link breaks;
if two turn to each other, their next announcements end the loop. Subscribers number each beacon
anew, so a node with no feasible offer is soon served, and it can also ask for a new number.

Beacons list only the gradients that the `table` has active. The quiet ones take turns, and a tally
of them all shows a neighbour that has missed something.
"""

import struct

from roamcast.clock import newer
from roamcast.filters.interest import new_tag
from roamcast.overlay import HOP
from roamcast.routing.adaptive.gradient import DISTANCE, UNREACHABLE, Gradient, newer_version
from roamcast.routing.adaptive.table import Table
from roamcast.wire.adaptive import (
    CUT,
    QUERY_RECORD,
    ROUTE_BYTES,
    ROUTE_RECORD,
    TALLY,
    WANT_FILTER,
    WANT_NUMBER,
    cut_clue,
)
from roamcast.wire.event import LIFETIME
from roamcast.wire.frame import records
from roamcast.wire.kinds import QUERY, ROUTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.link.neighbours import Neighbour
    from roamcast.protocol import StackContext
    from roamcast.routing.adaptive.cut import Cut
    from roamcast.routing.adaptive.quiet import Quiet

_SETTLED = 2000  # ms within which a filter that replaces another has mostly arrived
_FORGET = 120_000  # ms without a route
_FORGET_QUIET = 300_000  # a quiet one's retraction is repeated less often, so for longer
_BRISK = 1000  # ms between beacons where a route has broken, and at a subscriber that has none
AFTER_NEWS = 400  # and after a new route or filter: whoever missed it finds out only from a beacon
_AT_ONCE = 10  # ms, for each step in mending a route that an event is waiting for
_UNHURRIED = 1500  # ms for which a retraction may wait to share a frame
_ASK_AGAIN = 500  # ms between queries about one subscriber
_NEW = 6000  # ms for which a peer is new
_AWAY = 5000  # ms without a route, after which a quiet subscriber's return is news


class Gradients:
    cut: "Cut | None" = None  # made when one is first declared or heard of
    on_asked: "Callable[[Gradient, int], None]"  # for its filter, which may wait some ms
    on_own: "Callable[[int], None]"  # told which version of our filter a neighbour has
    on_found: "Callable[[bytes], None]"  # told of each subscriber that has a route again
    on_cut: "Callable[[], None]"  # told when more events have to go by chance

    def __init__(self, stack: "StackContext", peers: "dict[Neighbour, int]") -> None:
        self.stack = stack
        self.node = stack.node
        self.clock = stack.clock
        self.link = stack.link
        self.peers = peers
        self.table = Table(stack, peers)
        self.table.overflowed = self._make_room
        self.offering: "list[Neighbour]" = []  # all who may have an offer in the table
        self.unheard: "dict[Neighbour, int]" = {}  # new peers whose routes have yet to come; since
        self.broken = self.clock.now - LIFETIME  # when a route last ended at one of our links
        # It outlives the stack, or after a restart the others would take its numbers for old ones.
        self.own: Gradient = stack.lasting.setdefault(
            "gradient", Gradient(self.node.tag, self.clock.now)
        )
        self.link.handlers[ROUTES] = self._on_routes
        self.link.handlers[QUERY] = self._on_query

    def use(self, tag: bytes, in_use: bool = True) -> Gradient | None:
        """A gradient, made active: for long if events depend on it."""
        gradient = self.table.get(tag)
        if gradient:
            if gradient.quiet:
                self._select(gradient)
            self.table.activate(gradient, in_use)
        return gradient

    def find(self, tag: bytes) -> Gradient | None:
        """Our own or another's. A quiet one is a copy, for the caller to put back."""
        gradient = self.own if tag == self.node.tag else self.table.get(tag)
        if gradient and gradient.quiet and not gradient.next:  # which may have left since its turn
            self._select(gradient)
        return gradient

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

    def beacon(self) -> None:
        now = self.clock.now
        own = self.own
        if own.interest or (own.version and now - own.changed < _FORGET):
            self._announce(own, 0)
        routes = []
        for gradient in self.table.active.values():
            self._select(gradient)
            routes.append(self.route(gradient))
        each = self.link.room // ROUTE_BYTES
        for at in range(0, len(routes), each):
            self.link.batch(ROUTES, b"".join(routes[at : at + each]), 0)
        if self.table.quiet:
            self._send_tally(0)
        if self.cut:
            self.cut.beacon()

    def _send_tally(self, wait: int) -> None:
        record = struct.pack(ROUTE_RECORD, TALLY, self.table.tally(self.own), UNREACHABLE, 0)
        self.link.batch(ROUTES, record, wait)

    def _announce(self, gradient: Gradient, wait: int) -> None:
        self.link.batch(ROUTES, self.route(gradient), wait)

    def route(self, gradient: Gradient) -> bytes:
        """The record to announce it with. Our own gets a new sequence number each time."""
        if gradient is self.own:
            gradient.number = (gradient.number + 1) & 0xFFFF
        return gradient.announcement()

    def stranded(self, tag: bytes) -> None:
        """An event has found no route here: keeps more from coming, and asks for a way on."""
        gradient = self.use(tag) or Gradient(tag, self.clock.now)
        if self.clock.now - gradient.asked >= _ASK_AGAIN:
            self._announce(gradient, _AT_ONCE)
            self._unstarve(gradient)
            gradient.asked = self.clock.now

    def _unstarve(self, gradient: Gradient) -> None:
        """Asks for a new sequence number, if there are offers and none is feasible."""
        offers = gradient.offers
        peers = [peer for peer in offers if peer in self.peers]
        if peers and gradient.best:
            nearest = min(peers, key=lambda peer: offers[peer] & DISTANCE)
            number = gradient.best[0]
            if gradient.awaited is not None and newer(gradient.awaited, number):
                number = gradient.awaited
            self._query(gradient, nearest, WANT_NUMBER, number)

    def _query(self, gradient: Gradient, whom: "Neighbour", what: int, number: int) -> None:
        if self.clock.now - gradient.asked >= _ASK_AGAIN:
            gradient.asked = self.clock.now
            record = struct.pack(QUERY_RECORD, gradient.tag, whom.handle, what, number)
            self.link.batch(QUERY, record, _AT_ONCE if what == WANT_NUMBER else self.soon(), whom)

    def soon(self) -> int:
        """A wait that keeps apart the neighbours who react to one frame."""
        return self.clock.between(10, 80)

    # Listening.

    def _on_routes(self, payload: bytes, sender: "Neighbour") -> None:
        handle = sender.handle
        self.unheard.pop(sender, None)
        for tag, number, distance, version in records(ROUTE_RECORD, payload):
            if tag == CUT:
                self._cut().hear(cut_clue(distance, version), number)
            elif tag == TALLY:
                if number != self.table.tally(self.own):
                    self.table.packed().rounds.hurry()
            elif tag == self.node.tag:
                if self.own.interest:
                    if distance == UNREACHABLE:
                        self.stack.beacons.reset(_BRISK)
                    self.on_own(version)
            elif not self.table.absorb(tag, handle, number, distance, version):
                self._on_route(tag, sender, number, distance, version)

    def _on_route(
        self, tag: bytes, sender: "Neighbour", number: int, distance: int, version: int
    ) -> None:
        gradient = self.find(tag)
        if not gradient and self.table.full():  # its filter decides whether it gets in
            if distance < UNREACHABLE and version and not self._cut().stands_for(tag, version):
                self._query(Gradient(tag, self.clock.now), sender, WANT_FILTER, 0)
            return
        gradient = gradient or self.admit(tag, distance)
        if not gradient:
            return
        retracted = sender in gradient.offers
        self.offer(gradient, sender, number, distance)
        if distance == UNREACHABLE and gradient.next:  # it lacks what we have
            if retracted and not gradient.quiet:  # and may well find another way by itself
                self.stack.beacons.nudge()
            elif gradient.next is not sender:
                self._announce(gradient, self.clock.between(50, 1000 if gradient.quiet else 400))
        if version != gradient.version and newer_version(version, gradient.version):
            self.table.activate(gradient)
            gradient.source = sender
            self._query(gradient, sender, WANT_FILTER, 0)
        self.table.put(gradient)

    def _on_query(self, payload: bytes, _: "Neighbour") -> None:
        for tag, handle, what, number in records(QUERY_RECORD, payload):
            gradient = self.find(tag) if handle == self.node.handle else None
            if not gradient:
                continue
            if what == WANT_FILTER:
                self.on_asked(gradient, self.soon())
            elif gradient is self.own or (gradient.next and newer(gradient.number, number)):
                self._announce(gradient, _AT_ONCE)
            else:
                self.table.activate(gradient)
                gradient.awaited = number
                if gradient.next:
                    self._query(gradient, gradient.next, WANT_NUMBER, number)
                else:
                    self._unstarve(gradient)
            self.table.put(gradient)

    def offer(self, gradient: Gradient, sender: "Neighbour", number: int, distance: int) -> None:
        if distance == UNREACHABLE:
            gradient.offers.pop(sender, None)
        elif not gradient.take(sender, number << 8 | distance, self.peers, self.node.limits.offers):
            return
        if sender is gradient.next or distance + HOP < gradient.distance:
            self._select(gradient)

    def glimpse(
        self, tag: bytes, sender: "Neighbour", distance: int, in_use: bool
    ) -> Gradient | None:
        """Takes a distance from a passing event, which keeps the routes in use the freshest."""
        gradient = self.table.active.get(tag)
        if gradient and (gradient.next or sender in gradient.offers):
            if in_use:
                self.table.activate(gradient, True)
            number = gradient.offers.get(sender, gradient.number << 8) >> 8
            self.offer(gradient, sender, number, distance)
        return gradient

    def reconsider(self, peer: "Neighbour") -> None:
        """A peer has come or gone. Its offers stay while it is a neighbour: it may be back."""
        if peer not in self.offering:
            self.offering.append(peer)
            self.unheard[peer] = self.clock.now
            if self.table.quiet and peer.lonely:
                self.table.quiet.rounds.hurry(at_once=True)
            if self.cut:
                self.cut.announce()
        for gradient in self.table.active.values():
            if peer in gradient.offers:
                self._select(gradient)
            elif gradient.tag == peer.tag and gradient.interest:  # its beacon may be far off
                self.offer(gradient, peer, gradient.number, 0)

    def _select(self, gradient: Gradient) -> None:
        """Chooses the next hop. If that changes much it speaks up, and may activate a quiet one."""
        hop, had = gradient.next, gradient.distance < UNREACHABLE
        gradient.choose(self.peers)
        if gradient.next is not hop and self.node.journal.full:
            self.node.note(
                "route", {"to": gradient.tag.hex(), "peer": gradient.next and gradient.next.id}
            )
        if had != bool(gradient.next):
            if gradient.quiet and not had and self.clock.now - gradient.changed > _AWAY:
                self.table.activate(gradient)  # so that kept events find it
            gradient.changed = self.clock.now
            if not had:
                self.on_found(gradient.tag)
            if not gradient.quiet:
                if had and hop not in self.peers:  # it may soon be back in range
                    self.broken = self.clock.now
                    self.stack.beacons.reset(_BRISK)
                elif gradient.best:  # other news of a known route isn't worth a volley
                    self.stack.beacons.nudge()
                else:
                    self.stack.beacons.reset(AFTER_NEWS)
            if gradient.version:  # or else the route goes out with the filter
                self._announce(gradient, _UNHURRIED if had else 4 * self.soon())
        if gradient.awaited is not None and newer(gradient.number, gradient.awaited):
            self._announce(gradient, _AT_ONCE)
            gradient.awaited = None

    def tick(self) -> None:
        neighbours = self.link.neighbours.all()
        gone = [neighbour for neighbour in self.offering if neighbour not in neighbours]
        self.offering = [neighbour for neighbour in self.offering if neighbour not in gone]
        recent = self.clock.now - _NEW
        self.unheard = {peer: at for peer, at in self.unheard.items() if at > recent}
        for gradient in list(self.table.active.values()):
            for neighbour in gone:
                gradient.offers.pop(neighbour, None)
            self._tend(gradient)
        self.table.tick()
        if self.table.quiet:
            self._take_turns(self.table.quiet)
        if self.cut:
            self.cut.tick()

    def _tend(self, gradient: Gradient) -> bool:
        """Asks for what a gradient lacks, or forgets it. Says whether it stays."""
        now = self.clock.now
        if gradient.interest and not gradient.next and now - gradient.changed > LIFETIME:
            self.stack.on_gap()
        if gradient.source and gradient.source not in self.peers:
            gradient.source = None
        if gradient.source:
            self._query(gradient, gradient.source, WANT_FILTER, 0)
        elif gradient.next:
            pass
        elif self.unheard and gradient.best and not gradient.quiet:  # it may have a way
            newest = max(self.unheard, key=lambda peer: (self.unheard[peer], peer.id))
            self._query(gradient, newest, WANT_NUMBER, gradient.best[0])
        elif now - gradient.changed > (_FORGET_QUIET if self.table.quiet else _FORGET):
            self.table.remove(gradient)
            return False
        elif now - gradient.asked > (_ASK_AGAIN if now - gradient.changed < 5000 else 2000):
            self._unstarve(gradient)
        return True

    def _take_turns(self, quiet: "Quiet") -> None:
        """Announces a few of the quiet gradients, if it can in frames that are leaving anyway."""
        for gradient in quiet.due():
            self._select(gradient)
            if self._tend(gradient):
                self._announce(gradient, quiet.rounds.wait(quiet.count))
                self.table.put(gradient)
        if quiet.rounds.just_hurried():  # it may be the neighbour that knows more
            self._send_tally(200)

    def admit(self, tag: bytes, distance: int) -> Gradient | None:
        """A gradient for a new subscriber. In a full table it starts quiet, and may not stay."""
        if distance >= UNREACHABLE:
            return None
        gradient = Gradient(tag, self.clock.now)
        if self.table.full():
            gradient.quiet = True
        else:
            self.table.activate(gradient)
        return gradient

    def _make_room(self, quiet: "Quiet") -> None:
        while quiet.size > self.node.limits.subscriber_bytes:
            tag = self._cut().turn_one_away(quiet)
            self._announce(Gradient(tag, self.clock.now), _UNHURRIED)  # as unreachable

    def _cut(self) -> "Cut":
        if not self.cut:
            from roamcast.routing.adaptive.cut import Cut

            self.cut = Cut(self.stack, self.on_cut)
        return self.cut
