"""This node's subscriptions, and which of them gets an event."""

import struct
import sys

from roamcast import filters
from roamcast.delivered import Delivered
from roamcast.errors import Refused
from roamcast.filters.form import ALL, ANY, check, join
from roamcast.filters.match import Matcher
from roamcast.wire import cbor
from roamcast.wire.event import KEPT, KEPT_LAYOUT, LIFETIME, SPAN, text
from roamcast.wire.interest import ALL_EVENTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast.filters import Filter
    from roamcast.node import Node
    from roamcast.wire.event import Event

# An event's age leaves out time on the air, in buffers and since a holder's last checkpoint.
_MARGIN = 90_000


def asks(filter: "Filter", attrs: "dict[str, Any]") -> bool:
    """Whether a filter asks for one of Roamcast's own events by a test on `roamcast`."""
    if filter[0] <= ALL:
        return any(asks(term, attrs) for term in filter[1:])
    return filter[1] == "roamcast" and filters.matches(filter, attrs)


class Delivery:
    kept = False
    age_bound = False  # whether the event may be older than its age says

    def __init__(
        self, subscription: int, name: bytes, age_ms: int, attrs: "dict[str, Any]", hops: int = 0
    ) -> None:
        self.subscription = subscription
        self.name = name
        self.id = text(name)
        self.source = int.from_bytes(name[:4], "big")
        self.age_ms = age_ms
        self.attrs = attrs
        self.hops = hops


class Subscriptions:
    def __init__(self, node: "Node") -> None:
        self.node = node
        self.clock = node.clock
        self.number = 0
        self.table: "dict[int, tuple[Filter, int, int]]" = {}  # filter, made, earliest event wanted
        self.joined = b""  # the interest, once asked for
        self.matcher: "Any" = Matcher()
        if sys.implementation.name == "cpython" and node.limits.subscriptions > 16:
            from roamcast.filters.index import Index

            self.matcher = Index()
        self.delivered = Delivered(node)
        self.names: dict[int, bytes] = {}  # of those that have one
        self.paused: set[int] = set()  # those that have no room for kept events
        self.deferred = False  # whether a kept event has been left with its holder
        self.edition = 0  # rises when a subscription may lack kept events that this node has had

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
            self.edition += 1
        return self.number

    def remove(self, number: int) -> bool:
        self.joined = b""
        self.matcher.remove(number)
        self.paused.discard(number)
        if number in self.names:
            self.delivered.forget(self.names.pop(number))
        return bool(self.table.pop(number, None))

    def pause(self, number: int, paused: bool) -> None:
        """While a subscription is paused, the kept events that it wants stay with their holders."""
        if paused:
            self.paused.add(number)
        elif number in self.paused:
            self.paused.remove(number)
            self.ask_again()

    def ask_again(self) -> None:
        """Has the holders of any deferred events send them now."""
        if self.deferred:
            self.deferred = False
            self.edition += 1
            self.node.resubscribe()

    def interest(self) -> bytes:
        """One encoded filter that accepts all that any subscription does; empty without one."""
        if self.table and not self.joined:
            self.joined = self._join()
        return self.joined

    def _join(self) -> bytes:
        try:
            if len(self.table) <= 256:  # more could hardly fit, and joining them takes long
                joined = join(ANY, [self.table[number][0] for number in sorted(self.table)])
                return cbor.encode(check(joined))
        except ValueError:
            pass
        return ALL_EVENTS

    def since(self) -> int:
        """The earliest time of publication that a recent subscription still wants."""
        now = self.clock.now
        return min(
            [now] + [since for _, made, since in self.table.values() if now - made < LIFETIME]
        )

    def offer(self, event: "Event", via: str) -> list[int]:
        """Delivers an event to those who want it and haven't had it. Gives all who want it."""
        if not self.table:
            return []
        node = self.node
        now = self.clock.now
        attrs = event.attrs
        numbers: list[int] = self.matcher.match(attrs)
        if "roamcast" in attrs:  # a filter that is merely broad doesn't mean these
            numbers = [number for number in numbers if asks(self.table[number][0], attrs)]
        age = now - event.born
        local = via == "local"
        kept = event.slots[KEPT]
        if kept:
            _, before, lifetime = struct.unpack(KEPT_LAYOUT, kept)
            age += before
            window = SPAN
            via = "kept" if before else via
        else:
            numbers = [number for number in numbers if event.born >= self.table[number][2]]
            lifetime = LIFETIME
            window = node.limits.reorder
        expires = now + max(lifetime - age, 0) + LIFETIME + _MARGIN
        wanted = numbers
        if node.parent:
            numbers = node.parent.hold(numbers, event, age + event.earlier()[0], window, expires)
            if local:  # a leaf's filter counts only for a holder elsewhere, which needs a receipt
                wanted = numbers
        if not wanted:
            return []
        if kept:
            numbers = self._lacking(event.name, numbers, expires)
        elif not self.delivered.shared.add(
            event.key, window, expires, now, node.limits.reorder_fast
        ):
            numbers = []
        for number in numbers:
            self._deliver(number, event, attrs, age, via)
        return wanted

    def _lacking(self, name: bytes, numbers: list[int], expires: int) -> list[int]:
        """Those of the subscriptions that are to get a kept event now. The ledgers say so then."""
        if not self.node.storing:  # without a stored record, a restart would deliver it again
            self.node.drop("not_stored", name)
            self.deferred = True
            return []
        now = self.clock.now
        plain = [number for number in numbers if number not in self.names]
        lacking = []
        # They share a ledger, so one that is stuck can't be waited for while another is reading.
        if plain and all(number in self.paused for number in plain):
            self.node.drop("slow_subscriber", name)
            self.deferred = True
        elif self.delivered.shared.add(name, SPAN, expires, now):
            lacking = plain
        for number, reader in self.names.items():
            ledger = self.delivered.of(reader)
            if number not in numbers:
                ledger.add(name, SPAN, expires, now)  # its filter is for life, so it never will
            elif number in self.paused:
                self.node.drop("subscription_full", name)
                self.deferred = True
            elif ledger.add(name, SPAN, expires, now):
                lacking.append(number)
        return sorted(lacking)

    def _deliver(
        self, number: int, event: "Event", attrs: "dict[str, Any]", age: int, via: str
    ) -> None:
        earlier, bound = event.earlier()
        delivery = Delivery(number, event.name, age + earlier, attrs, event.hops)
        if event.slots[KEPT]:
            delivery.kept = True
            delivery.age_bound = bound
        node = self.node
        node.deliveries.append(delivery)
        node.journal.count("delivered")
        fields = {"event": delivery.id, "sub": number, "age": age, "hops": event.hops, "via": via}
        node.note("deliver", fields)
