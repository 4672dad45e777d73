"""This node's subscriptions, and which of them gets an event."""

from roamcast import filters
from roamcast.errors import Refused
from roamcast.filters.form import ALL, ANY, check, join
from roamcast.filters.interest import ALL_EVENTS
from roamcast.filters.matchers import new_matcher
from roamcast.services.delivered import Delivered
from roamcast.services.newest import Newest
from roamcast.services.saved_keys import TAG
from roamcast.wire import cbor
from roamcast.wire.event import KEPT, LIFETIME, OPTIONS, SPAN
from roamcast.wire.origin import ID_BYTES, id_of, sender_of, tag_of, text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from roamcast.context import Context
    from roamcast.filters import Filter
    from roamcast.services.owed import Owed
    from roamcast.services.storage import Storage
    from roamcast.wire.event import Event

# An event's age leaves out time on the air, in buffers and since a holder's last checkpoint.
_MARGIN = 90_000
_OVERSTATED = 30  # ms by which each hop may have added too much to an expiring event's age
_JOINABLE = 256  # filters: more could hardly fit in one, and joining them takes long


def asks(filter: "Filter", attrs: "dict[str, Any]") -> bool:
    """Whether a filter asks for one of Roamcast's own events by a test on `roamcast`."""
    if filter[0] <= ALL:  # or `ANY`: it joins terms, and is no test
        return any(asks(term, attrs) for term in filter[1:])
    return filter[1] == "roamcast" and filters.matches(filter, attrs)


class Delivery:
    kept = False
    age_bound = False  # whether the event may be older than its age says
    late = False  # whether a later event of its publisher came first
    urgent = False
    latest = b""  # the same for all events that replace each other; empty for others
    expires = 0  # the age in ms past which it must not be handed over
    token = b""  # of a request, for `Node.reply`
    request = ""  # for a reply, which is for no subscription: the id of what it answers

    def __init__(
        self, subscription: int, name: bytes, age_ms: int, attrs: "dict[str, Any]", hops: int = 0
    ) -> None:
        self.subscription = subscription
        self.name = name
        self.id = text(name)
        self.source = id_of(name)
        self.age_ms = age_ms
        self.attrs = attrs
        self.hops = hops


class Subscriptions:
    owed: "Owed | None" = None
    bridging = False  # see `Wants`, which this is to a stack
    # Set by a parent of leaves. It takes an event for their subscriptions, and gives the others.
    divert: "Callable[[list[int], Event, int, int, int], list[int]] | None" = None

    def __init__(self, node: "Context", storage: "Storage", changed: "Callable[[], None]") -> None:
        self.node = node
        self.storage = storage
        self.changed = changed
        self.deliveries: list[Delivery] = []
        self.clock = node.clock
        self.number = 0  # of the latest subscription
        self.table: "dict[int, tuple[Filter, int, int]]" = {}  # filter, made, earliest event wanted
        self.joined = b""  # the interest, once asked for
        self.matcher = new_matcher(node.limits)
        self.delivered = Delivered(node)
        self.newest = Newest(node)
        self.names: dict[int, bytes] = {}  # of those that have one
        self.paused: set[int] = set()  # those that have no room for kept events
        self.edition = 0  # see `Wants`
        self.former = b""  # likewise
        self.tag_saved = False

    def add(self, source: str, durable: bool, name: bytes = b"") -> int:
        if len(self.table) >= self.node.limits.subscriptions:
            raise Refused("this node has its limit of %d subscriptions" % len(self.table))
        parsed = filters.parse(source)
        now = self.clock.now
        self.number += 1
        self.table[self.number] = (parsed, now, now - LIFETIME if durable else now)
        self.joined = b""
        self.matcher.add(self.number, parsed)
        if name:
            self.names[self.number] = name
        if name or (self.owed and self.owed.retains):
            self.edition += 1
        self.changed()
        return self.number

    def remove(self, number: int) -> bool:
        if not self.table.pop(number, None):
            return False
        self.joined = b""
        self.matcher.remove(number)
        self.paused.discard(number)
        self.newest.forget(number)
        if number in self.names:
            self.delivered.forget(self.names.pop(number))
        self.changed()
        return True

    def pause(self, number: int, paused: bool) -> None:
        """While a subscription is paused, the kept events that it wants stay with their holders."""
        if paused:
            self.paused.add(number)
        elif number in self.paused:
            self.paused.remove(number)
            self.ask_again()

    def ask_again(self) -> None:
        """Has the holders of any deferred events send them now."""
        if self.owed and self.owed.deferred:
            self.owed.deferred = False
            self.edition += 1
            self.changed()

    def announced(self) -> None:
        """A router has told others of this boot's subscriptions, so the next must withdraw them."""
        if not self.tag_saved:
            self.tag_saved = True
            self.node.saves[TAG] = sender_of(self.node.origin)

    def restore(self, key: bytes, value: bytes) -> None:
        if key != TAG:
            self.delivered.restore(key, value)
        elif value == sender_of(value) and id_of(value) == self.node.id:
            self.former = tag_of(value)

    def kept(self) -> "Owed":
        """What decides who gets a kept event. It is made on first use."""
        if not self.owed:
            from roamcast.services.owed import Owed

            parts = self.storage, self.delivered, self.newest, self.names, self.paused
            self.owed = Owed(self.node, *parts)
        return self.owed

    def filters(self) -> "list[Filter]":
        return [self.table[number][0] for number in sorted(self.table)]

    def interest(self) -> bytes:
        """One encoded filter that accepts all that any subscription does; empty without one."""
        if self.table and not self.joined:
            joined = ALL_EVENTS
            try:
                if len(self.table) <= _JOINABLE:
                    joined = cbor.encode(check(join(ANY, self.filters())))
            except ValueError:
                pass  # it is past a filter's limits
            self.joined = joined
        return self.joined

    def since(self) -> tuple[int, bool]:
        """The earliest time of publication that a recent subscription wants; whether any is old."""
        now = self.clock.now
        recent = [since for _, made, since in self.table.values() if now - made < LIFETIME]
        return min([now] + recent), len(recent) < len(self.table)

    def durable(self) -> bool:
        """Whether any wants events from before it was made."""
        return any(since < made for _, made, since in self.table.values())

    def offer(self, event: "Event", via: str) -> list[int]:
        """Delivers an event to those who want it and haven't had it. Gives all who want it."""
        if not self.table:
            return []
        node = self.node
        now = self.clock.now
        if event.expires and now - event.born > event.life:
            node.drop("expired", event.name)
            return []
        attrs = event.attrs
        numbers: list[int] = self.matcher.match(attrs)
        if "roamcast" in attrs:  # a filter that is merely broad doesn't mean these
            numbers = [number for number in numbers if asks(self.table[number][0], attrs)]
        age = now - event.born
        local = via == "local"
        kept = event.slots[KEPT]
        if kept:
            before, lifetime = event.kept()
            age += before
            window = SPAN
            via = "kept" if before else via
        else:
            born = event.born + (_OVERSTATED * event.hops if event.expires else 0)
            numbers = [number for number in numbers if born >= self.table[number][2]]
            lifetime = LIFETIME
            window = node.limits.reorder
        expires = now + max(lifetime - age, 0) + LIFETIME + _MARGIN
        wanted = numbers
        if self.divert:
            numbers = self.divert(numbers, event, age + event.earlier()[0], window, expires)
            if local:  # a leaf's filter counts only for a holder elsewhere, which needs a receipt
                wanted = numbers
        if not wanted:
            return []
        if kept:
            numbers = self.kept().among(event, numbers, expires)
        elif not self.delivered.shared.add(
            event.key, window, expires, now, node.limits.reorder_fast
        ):
            numbers = []
        for number in numbers:
            self._deliver(number, event, attrs, age, via)
        return wanted

    def _deliver(
        self, number: int, event: "Event", attrs: "dict[str, Any]", age: int, via: str
    ) -> None:
        node = self.node
        if event.latest and not self.newest.note(number, event.latest, event):
            node.drop("superseded", event.name)
            return
        earlier, bound = event.earlier()
        delivery = Delivery(number, event.name, age + earlier, attrs, event.hops)
        if event.slots[KEPT]:
            delivery.kept = True
            delivery.age_bound = bound
        if event.slots[OPTIONS]:
            delivery.urgent, delivery.latest = event.urgent, event.latest
            delivery.expires = event.expires
        if event.asks:
            from roamcast.wire.options import pack_token

            delivery.token = pack_token(node.tag, event)
        self.deliveries.append(delivery)
        node.journal.count("delivered")
        fields = {"event": delivery.id, "sub": number, "age": age, "hops": event.hops, "via": via}
        publisher = event.name[:ID_BYTES]
        if not self.newest.note(number, publisher, event):
            delivery.late = fields["late"] = True
        if event.key[:ID_BYTES] != publisher:
            fields["carrier"] = id_of(event.key)
        node.note("deliver", fields)
