"""The copies of other nodes' kept events, which a carrier stores and sends as a publisher would.

They have a store to themselves, so that none ever takes the place of the node's own event.
"""

from roamcast.errors import Malformed
from roamcast.services.holder import Holder
from roamcast.services.kept_store import KeptStore
from roamcast.services.saved_keys import COPY
from roamcast.wire import cbor
from roamcast.wire.event import OPTIONS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container

    from roamcast.services.carrying.parcel import Parcel
    from roamcast.services.kept import KeptEvents
    from roamcast.services.kept_store import Held
    from roamcast.wire.event import Event


class Copies(Holder):
    def __init__(self, own: "KeptEvents", served: "Callable[[Held], list[bytes]]") -> None:
        """`served` gives the subscribers to whom the router needn't take a copy for now."""
        store = KeptStore(own.node, own.time, COPY)
        super().__init__(own.node, own.publisher, own.subscriptions, store)
        self.own = own
        self.served = served

    def add(self, event: "Event") -> "Held":
        """The caller saves it, once it has its parcel."""
        delayed, lifetime = event.kept()
        earlier, bound = event.earlier()
        age = delayed + self.clock.now - event.born
        held = self.store.add(event.name, age, lifetime, event.body, earlier, event.slots[OPTIONS])
        if bound:
            held.gaps = self.time.gaps - 1
        return held

    def save(self, parcel: "Parcel") -> None:
        held = parcel.held
        record = [held.born, held.lifetime, held.body, held.off, held.gaps, held.options]
        self.node.saves[COPY + held.name] = cbor.encode(record + [parcel.tickets, parcel.meant])

    def restore(self, key: bytes, value: bytes) -> "tuple[Held, int, bytes]":
        """Gives the copy, its tickets, and for whom it is meant."""
        tickets, meant = cbor.decode(value)[6:8]
        if not (type(tickets) is int and 0 < tickets <= 0xFF and type(meant) is bytes):
            raise Malformed("bad copy")
        self.store.restore(key, value)
        return self.store.held[-1], tickets, meant

    def supersede(self, event: "Event") -> bool:
        """Gives up any value that an event replaces. False if there is a newer one here."""
        if not event.latest:
            return True
        if any(held.latest == event.latest for held in self.own.store.held):
            return False  # it is an earlier one of our own, come back
        for held in self.store.held[:]:
            if held.latest == event.latest:
                if not event.replaces(self._local(held)):
                    return False
                self.release(held)
                self.node.drop("superseded", held.name)
        return True

    def ready(self) -> bool:
        return not self.own.backlog and super().ready()

    def _drop(self, held: "Held", reason: str) -> None:
        self.node.drop("copy_expired", held.name)
        self.release(held)

    def _owed(self, held: "Held", but: "Container[bytes]" = ()) -> bool:
        served = self.served(held)
        return super()._owed(held, served + [tag for tag in self.audience if tag in but])

    def _probe(self, now: int) -> None:
        """That is left to the publishers, or every copy would be flooded."""

    def look_again(self, tags: list[bytes]) -> None:
        """These subscribers are no longer `served`."""
        self._start_over([self.audience[tag] for tag in tags if tag in self.audience])
