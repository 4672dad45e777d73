"""Carries kept events across gaps, in the stores of nodes that move.

The publisher answers for an event until it has a receipt, so a copy may be lost at any time. Here:

- `subscribers` remembers those that are out of reach, and `returns` the receipts that came by hand;
- `cargo` has a `parcel` for each of the node's own events and of the `copies` that it stores;
- a `visit` offers them to one of the `contacts`, as the `policy` or a `baseline` says;
- `wishes` answers the neighbours' own offers.

This joins them, and follows the stack's peers. A node loads it only on a sign of a gap.
"""

from roamcast.filters.interest import filter_of
from roamcast.routing.adaptive import Adaptive
from roamcast.services.carrying.cargo import Cargo
from roamcast.services.carrying.contacts import Contacts
from roamcast.services.carrying.policy import Policy
from roamcast.services.carrying.returns import Returns
from roamcast.services.carrying.subscribers import Subscribers
from roamcast.services.carrying.visit import Visit
from roamcast.services.carrying.wishes import Wishes
from roamcast.wire.carry import (
    KEEPING,
    MORE,
    OFFER,
    PASSING,
    ROOM,
    ROUTES,
    STRANGER,
    read_carried_receipt,
    read_carry,
    read_grant,
)
from roamcast.wire.event import KEPT, LIFETIME, ROUTE, SPAN
from roamcast.wire.origin import tag_of
from roamcast.wire.receipt import read_receipt

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from roamcast.context import Context
    from roamcast.link.neighbours import Neighbour
    from roamcast.routing.dtn import Dtn
    from roamcast.services.carrying.parcel import Parcel
    from roamcast.services.carrying.visit import Introduction
    from roamcast.services.kept import KeptEvents
    from roamcast.services.subscriptions import Subscriptions
    from roamcast.stack import Stack
    from roamcast.wire.event import Event

_SETTLING = 10_000  # ms that a publisher has to itself with a subscriber that is back


class Carrying:
    stack: "Stack | None" = None  # the one that carries

    def __init__(
        self,
        node: "Context",
        arrived: "Sequence[Neighbour]",
        stacks: "list[Stack]",
        subscriptions: "Subscriptions",
        own: "Callable[[], KeptEvents | None]",
        make_own: "Callable[[], KeptEvents]",
    ) -> None:
        """`arrived` are the peers that are new. `own` gives the node's kept events, if any."""
        self.node = node
        self.clock = node.clock
        self.arrived = arrived
        self.stacks = stacks
        self.subscriptions = subscriptions
        self.subscribers = Subscribers(node, self._on_renewed)
        self.returns = Returns(node, self.subscribers.stamp)
        self.contacts = Contacts(node)
        self.cargo = Cargo(node, self.subscribers, self.returns, own, make_own)
        self.cargo.policy = Policy(self.subscribers, self.contacts, False)
        self.restore = self.cargo.restore
        self.visits: "dict[Neighbour, Visit]" = {}
        self.wishes = Wishes(node, subscriptions, self.cargo, self._introduce)
        self.doubted: dict[bytes, int] = {}  # tag: until when its receipts may be of the old filter
        self.called = node.clock.now  # when we last called out
        self.unsettled = False  # whether some copy may no longer be needed
        self.clock.after(0, self._tick)
        self.clock.every(1000, self._tick)

    def count(self) -> int:
        return len(self.cargo.carried())

    # Following the stack.

    def _attach(self) -> "Stack | None":
        """The stack that carries. A trial, or a shortage of memory, may have replaced it."""
        if self.stack not in self.stacks:
            for peer in list(self.visits):
                self._leave(peer)
            self.stack = None
            for stack in self.stacks:
                if "carrying" in stack.router.gives and not self.stack:
                    self._join(stack)
        return self.stack

    def _join(self, stack: "Stack") -> None:
        self.stack = stack
        router = stack.router
        if isinstance(router, Adaptive):
            willing = stack.options.get("carry", True)
            self.cargo.policy = Policy(self.subscribers, self.contacts, willing)
            before = self.subscribers.regained  # what the router has known all along is no news
            self.subscribers.look(router.gradients.table)
            self.subscribers.regained = before
        else:
            from roamcast.services.carrying.baseline import Baseline

            dtn: "Dtn" = router  # type: ignore[assignment]
            self.cargo.policy = Baseline(dtn)
        for peer in stack.overlay.peers:
            self._visit(stack, peer, peer in self.arrived)
        self.arrived = ()

    def on_peer(self, stack: "Stack", peer: "Neighbour", up: bool) -> None:
        if stack is not self.stack:
            return
        if up:
            self._visit(stack, peer, not stack.link.starting())
        else:
            self._leave(peer)

    def _visit(self, stack: "Stack", peer: "Neighbour", passing: bool) -> None:
        contact = self.contacts.add(peer)
        if passing:
            self.contacts.arrived(contact)
        self.visits[peer] = Visit(stack, contact, self.contacts, self.cargo, self._introduce)
        self.visits[peer].wake()

    def _leave(self, peer: "Neighbour") -> None:
        if peer in self.visits:
            self.visits.pop(peer).close()
            self.subscribers.changed |= bool(self.contacts.remove(peer).seen)

    def _introduce(self) -> "Introduction":
        router = self.stack and self.stack.router
        if isinstance(router, Adaptive):  # which tells others the same
            version, interest = router.gradients.own.version, router.gradients.own.interest
        else:
            version = (self.subscriptions.number + self.subscriptions.edition) % 255 + 1
            interest = self.subscriptions.interest()
        myself = [self.node.tag, version, 0, interest]
        return self.cargo.has_room(1), myself

    def _tick(self) -> None:
        stack = self._attach()
        if not stack:
            return
        if isinstance(stack.router, Adaptive):
            self.subscribers.look(stack.router.gradients.table)
        else:
            for peer in self.visits:
                if known := self.subscribers.table.get(peer.tag):
                    self.subscribers.meet(peer.tag, known.version, known.interest)
        self.cargo.keeping |= bool(self.count() or self.cargo.published())
        self.subscribers.tick()
        self.returns.tick()
        self.subscribers.changed |= self.contacts.tick()
        now = self.clock.now
        self.doubted = {tag: until for tag, until in self.doubted.items() if until > now}
        self.wishes.tick()
        self._act(self.cargo.tick())
        if self.unsettled:
            self.unsettled = False
            self.cargo.settle()
        if self.cargo.policy.routed and self.cargo.keeping:
            self._call_out(stack)

    def _act(self, parcels: "list[Parcel]") -> None:
        """Has the visits look at some parcels, or at all if the subscribers have changed."""
        changed, self.subscribers.changed = self.subscribers.changed, False
        self.unsettled |= changed
        self.cargo.leave_to_visits(self._not_for_the_router())
        own = self.cargo.own()
        if own and (changed or parcels):
            # The publisher must know the absent too, to count an eviction that one of them misses.
            for each in self.subscribers.table.values():
                if each.absent and each.interest and each.tag not in own.known:
                    own.meet(each.tag, filter_of(each.interest), self.clock.now - each.seen)
        for visit in self.visits.values():
            visit.stale |= changed
            visit.consider(parcels)

    def _not_for_the_router(self) -> list[bytes]:
        """The tags of the neighbours, whom visits serve, and of those who have just come back.

        Where nothing moves, one who is back is within the publisher's reach too, so copies wait.
        """
        tags = [peer.tag for peer, visit in self.visits.items() if visit.contact.known]
        moving = any(contact.passing() for contact in self.contacts.table.values())
        settled = self.clock.now - (0 if moving else _SETTLING)
        unsettled = [each for each in self.subscribers.table.values() if each.since >= settled]
        return tags + [each.tag for each in unsettled]

    def _call_out(self, stack: "Stack") -> None:
        """A contact may last only seconds, and ordinary beacons are up to thirty apart."""
        last = max([self.called] + [peer.heard for peer in self.visits])
        alone = self.clock.now - last >= self.contacts.patience()
        missing = self.count() or self.subscribers.any_missing()
        if alone and missing and self.contacts.travelling():
            self.called = self.clock.now
            stack.overlay.hello()

    # What neighbours send.

    def on_message(self, payload: bytes, sender: "Neighbour") -> None:
        fields = read_carry(payload)
        (verb, handle, serial), rest = fields[:3], fields[3:]
        if handle != self.node.handle or not self._attach() or sender not in self.visits:
            return
        visit = self.visits[sender]
        if verb == OFFER:
            flags, meetings, subscribers, receipts, offers = rest
            self._on_news(visit, flags, meetings, subscribers, receipts)
            self.wishes.answer(visit, serial, offers)
        else:
            wishes, receipts = rest
            self._take_receipts(receipts)
            visit.on_wish(serial, wishes)
        self._act([])

    def _on_news(
        self, visit: Visit, flags: int, meetings: int, subscribers: "list[Any]", receipts: "Any"
    ) -> None:
        contact, table = visit.contact, self.subscribers
        router = visit.stack.router
        gradients = router.gradients if isinstance(router, Adaptive) else None
        self.cargo.keeping |= bool(flags & KEEPING)
        if flags & STRANGER and visit.said:
            visit.start_over()
        if not contact.known:
            contact.routes = bool(flags & ROUTES)
            if flags & PASSING and not contact.passing():
                self.contacts.arrived(contact)
        for tag, version, age, interest in subscribers:
            seen = self.clock.now - 1000 * age
            if tag == visit.peer.tag:
                contact.known, visit.rest = True, 0
                table.meet(tag, version, interest)
            elif tag != self.node.tag:
                table.hear(tag, version, seen, interest, gradients)
                if tag == self.subscriptions.former:
                    table.retire(tag)
                if tag in table.table:
                    contact.seen[tag] = seen
        for tag in [tag for tag in contact.seen if tag not in table.table]:
            del contact.seen[tag]
        self._take_receipts(receipts)
        room = bool(flags & ROOM)
        table.changed |= room != contact.room  # another neighbour may now be the best
        contact.room, contact.meetings = room, meetings
        visit.listening = bool(flags & MORE)
        visit.stale |= bool(subscribers or receipts)

    def on_recovered(self, event: "Event", stack: "Stack") -> None:
        """Sees each event that came outside the router, which is how a visit hands one over."""
        tickets = read_grant(event.slots[ROUTE], self.node.handle)
        if stack is not self.stack or not event.slots[KEPT] or tickets < 0:
            return
        self.wishes.add(event.name)
        if tickets and (parcel := self.cargo.take(event, tickets)):
            self.unsettled = True
            for peer, visit in self.visits.items():
                if peer.tag != tag_of(event.key):
                    visit.consider([parcel])

    def _take_receipts(self, receipts: list[bytes]) -> None:
        if receipts:
            self.unsettled |= self.cargo.take_receipts(list(map(read_carried_receipt, receipts)))

    def on_receipt(self, payload: bytes, sender: "Neighbour") -> None:
        """One that came over the router, which doesn't say for which version of the filter."""
        if self.cargo.copies:
            self.cargo.copies.on_receipt(payload, sender)
            self.unsettled = True
        tag, origin, top, missing, _ = read_receipt(payload)
        known = self.subscribers.table.get(tag)
        current = known and not known.absent and tag not in self.doubted
        if known and current and top < SPAN and self.cargo.has_spread(origin):
            self.unsettled |= self.cargo.take_receipts([(tag, known.version, origin, top, missing)])

    def _on_renewed(self, tag: bytes) -> None:
        if not self.subscribers.table[tag].absent:
            self.doubted[tag] = self.clock.now + LIFETIME
        self.cargo.forget(tag)
