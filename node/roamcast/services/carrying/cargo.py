"""All that a node has to hand on: its own kept events, and the copies that it carries."""

from roamcast.errors import Busy, Malformed
from roamcast.services.carrying.parcel import Parcel
from roamcast.services.running_time import LONGEST
from roamcast.wire import attrs
from roamcast.wire.carry import stamped
from roamcast.wire.event import OPTIONS
from roamcast.wire.handles import TAG_BYTES
from roamcast.wire.options import not_urgent
from roamcast.wire.origin import id_of, origin_of, tag_of, text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.context import Context
    from roamcast.services.carrying.copies import Copies
    from roamcast.services.carrying.policy import Policy
    from roamcast.services.carrying.returns import Returns
    from roamcast.services.carrying.subscribers import Subscriber, Subscribers
    from roamcast.services.kept import KeptEvents
    from roamcast.services.kept_store import Held
    from roamcast.wire.carry import Receipt
    from roamcast.wire.event import Event

_SHED = 4  # copies that go each second while memory is short
_MEANT = 8  # subscribers that a copy remembers through a restart


class Cargo:
    policy: "Policy"
    copies: "Copies | None" = None  # a board that only passes on news needn't load the code
    keeping = False  # whether any node is known to keep events; until then, news is of little use

    def __init__(
        self,
        node: "Context",
        subscribers: "Subscribers",
        returns: "Returns",
        own: "Callable[[], KeptEvents | None]",
        make_own: "Callable[[], KeptEvents]",
    ) -> None:
        self.node = node
        self.subscribers = subscribers
        self.returns = returns
        self.own = own
        self.make_own = make_own
        self.elsewhere: list[bytes] = []  # subscribers that the router is not to take copies to
        self.table: dict[bytes, Parcel] = {}  # by name; one that is gone stays until the next tick
        self.unsorted = False

    def carried(self) -> "list[Held]":
        return self.copies.store.held if self.copies else []

    def published(self) -> "list[Held]":
        own = self.own()
        return own.store.held if own else []

    def parcels(self) -> list[Parcel]:
        """The node's own first, and each publisher's in order."""
        self._sort()
        found = [self.find(held.name) for held in self.published() + self.carried()]
        return [parcel for parcel in found if parcel]

    def find(self, name: bytes) -> Parcel | None:
        parcel = self.table.get(name)
        return None if not parcel or parcel.gone() else parcel

    def lacking(self, parcel: Parcel) -> "list[Subscriber]":
        """Those who want it, and of whom there is no receipt."""
        held, lacking = parcel.held, []
        for each in parcel.wanted_by(self.subscribers):
            if each.tag not in held.receipts:
                if self.returns.show(each, held.name):
                    parcel.holder.receipted(held, each.tag)
                else:
                    lacking.append(each)
        return lacking

    def tick(self) -> list[Parcel]:
        """Gives the node's own events that have got tickets, for the first time or anew."""
        self._sort()
        for name in [name for name, parcel in self.table.items() if parcel.gone()]:
            del self.table[name]
        if self.node.short:
            for held in self.carried()[:_SHED]:
                self._evict(held)
        own = self.own()
        return self._issue(own) if own else []

    def _issue(self, own: "KeptEvents") -> list[Parcel]:
        issued = []
        for held in own.store.held:
            round = self.policy.round(own.time.now() - held.born)
            parcel = self.find(held.name)
            if parcel and not parcel.own:  # a leaf's reading, which came by another parent too
                parcel.holder.release(parcel.held)
                parcel = None
            if round > (parcel.round if parcel else -1):
                parcel = self.table[held.name] = parcel or Parcel(own, held, 0)
                parcel.own, parcel.round, parcel.passed = True, round, b""
                parcel.tickets = self.policy.tickets
                issued.append(parcel)
        return issued

    # Copies that come.

    def has_room(self, size: int, name: bytes = b"") -> bool:
        """Without a name, for an event that no subscriber has had."""
        node, own = self.node, self.own()
        if node.tight or node.stopping or (own and not own.subscriptions.storage.working):
            return False
        return self.policy.willing and self._to_evict(size, name) is not None

    def would_take(self, name: bytes, size: int, tickets: int) -> bool:
        parcel = self.find(name)
        return self.policy.wants(tickets, parcel.tickets) if parcel else self.has_room(size, name)

    def take(self, event: "Event", tickets: int) -> Parcel | None:
        """Stores a copy, or gives more tickets to the one that is here."""
        if parcel := self.find(event.name):
            return self._top_up(parcel, tickets, tag_of(event.key))
        delayed, lifetime = event.kept()
        if not delayed <= lifetime <= LONGEST:
            raise Malformed("bad copy")
        attrs.decode(event.body)
        try:
            copies = self._copies()
        except Busy:
            self.node.drop("low_memory", event.name)
            return None
        if not copies.supersede(event):
            self.node.drop("superseded", event.name)
            return None
        if not self.has_room(len(event.body), event.name):  # others took it since the wish
            self.node.drop("copy_evicted", event.name)
            return None
        for held in self._to_evict(len(event.body), event.name) or ():
            self._evict(held)
        parcel = self.table[event.name] = Parcel(copies, copies.add(event), tickets)
        parcel.giver = tag_of(event.key)
        parcel.meant = b"".join([each.tag for each in self.lacking(parcel)[:_MEANT]])
        self._save(parcel)
        self.unsorted = True
        self.node.journal.count("carried")
        self.node.note("carry", {"event": text(event.name), "peer": id_of(event.key)})
        return parcel

    def restore(self, key: bytes, value: bytes) -> None:
        copies = self._copies()
        held, tickets, meant = copies.restore(key, value)
        parcel = self.table[held.name] = Parcel(copies, held, tickets)
        parcel.meant = meant
        self.unsorted = True

    def _top_up(self, parcel: Parcel, tickets: int, giver: bytes) -> Parcel | None:
        if parcel.tickets >= tickets:
            return None
        parcel.tickets, parcel.giver, parcel.passed = tickets, giver, b""
        self._save(parcel)
        return parcel

    def _to_evict(self, size: int, name: bytes) -> "list[Held] | None":
        """The copies that would have to go for a new one; None if they may not.

        One that more subscribers have had gives way, as the rest may have left for good.
        """
        limits = self.node.limits
        known = self.subscribers.table.values() if name else ()
        had = sum([self.returns.show(each, name) for each in known])
        count = len(self.carried()) + 1 - limits.kept
        size += (self.copies.store.size if self.copies else 0) - limits.kept_bytes
        going = []
        for held in self.carried():
            if count <= 0 and size <= 0:
                break
            receipts = len(held.receipts) // TAG_BYTES
            if receipts > had or self.policy.may_evict(self.table[held.name]):
                going.append(held)
                count, size = count - 1, size - len(held.body)
        return going if count <= 0 and size <= 0 else None

    def _evict(self, held: "Held") -> None:
        self.node.drop("copy_evicted", held.name)
        self._copies().release(held)

    # Copies that go.

    def spend(self, parcel: Parcel, left: int, tag: bytes) -> None:
        parcel.given = parcel.tickets - left
        parcel.passed, parcel.moved = tag, self.node.clock.now
        if left != parcel.tickets:
            parcel.tickets = left
            self._save(parcel)

    def event(self, parcel: Parcel) -> "Event":
        """A copy that sets out now. It has waited, so it is in no hurry."""
        holder = parcel.holder
        kept, earlier, options = holder.store.slots(parcel.held)
        event = holder.publisher.new_event(parcel.held.body, kept, earlier, not_urgent(options))
        if event.latest:
            event.slots[OPTIONS] = stamped(event.slots[OPTIONS], event.key)
        return event

    # Receipts.

    def take_receipts(self, receipts: "list[Receipt]") -> bool:
        """Says whether any was news. One is of use for as long as its events could be held."""
        own, now = self.own(), self.node.clock.now
        if not own:
            return False
        until: dict[bytes, int] = {}
        for held in self.published() + self.carried():
            origin, left = origin_of(held.name), held.born + held.lifetime - own.time.now()
            until[origin] = max(until.get(origin, now), now + left)
        ours = {origin_of(held.name) for held in self.published()}
        news = False
        for receipt in receipts:
            origin = receipt[2]
            news |= self.returns.add(receipt, until.get(origin, now), until, origin in ours)
        return news

    def has_spread(self, origin: bytes) -> bool:
        """Whether other nodes may hold some of an origin's events."""
        spread = (each for each in self.table.values() if each.passed or not each.own)
        return any(origin_of(each.held.name) == origin for each in spread)

    def settle(self) -> None:
        """Clears the copies that everybody has. Their publisher may then spend its tickets anew."""
        for parcel in self.parcels():
            held, meant = parcel.held, parcel.meant
            if self.lacking(parcel) or not (held.claimed and self.policy.routed):
                continue
            tags = [meant[at : at + TAG_BYTES] for at in range(0, len(meant), TAG_BYTES)]
            if parcel.own:
                parcel.tickets = self.policy.tickets
            elif all(tag in held.receipts or tag in self.subscribers.table for tag in tags):
                parcel.holder.release(held)

    def forget(self, tag: bytes) -> None:
        """A subscriber has a new filter, and may lack what it had."""
        for holder in (self.own(), self.copies):
            if holder:
                holder.forget_receipts(tag)

    def leave_to_visits(self, tags: list[bytes]) -> None:
        if self.copies and (released := [tag for tag in self.elsewhere if tag not in tags]):
            self.copies.look_again(released)
        self.elsewhere = tags

    def _served(self, held: "Held") -> list[bytes]:
        self.lacking(self.table[held.name])  # which applies the receipts that came by hand
        # The router may have found one before we have looked.
        table = self.subscribers.table
        full = len(table) >= self.node.limits.subscribers
        audience = self._copies().audience
        unseen = [tag for tag in audience if (table[tag].absent if tag in table else not full)]
        return self.elsewhere + unseen

    def _save(self, parcel: Parcel) -> None:
        if not parcel.own:
            self._copies().save(parcel)

    def _sort(self) -> None:
        """Numbers tell the order within an origin, where ages that came different ways may not."""
        if self.unsorted:
            self.unsorted = False
            first: dict[bytes, int] = {}
            for held in self.carried():
                origin = origin_of(held.name)
                first[origin] = min(first.get(origin, held.born), held.born)
            self.carried().sort(key=lambda held: (first[origin_of(held.name)], held.name))

    def _copies(self) -> "Copies":
        if not self.copies:
            own = self.make_own()
            from roamcast.services.carrying.copies import Copies

            self.copies = Copies(own, self._served)
        return self.copies
