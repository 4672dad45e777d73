"""This node's subscriptions, and the record that lets each have an event at most once."""

import struct
import sys

from roamcast import filters
from roamcast.errors import Malformed, Refused
from roamcast.filters.form import ALL, ANY, check, join
from roamcast.filters.match import Matcher
from roamcast.ledger import Ledger
from roamcast.wire import cbor
from roamcast.wire.event import KEPT, KEPT_LAYOUT, LIFETIME, SPAN, text
from roamcast.wire.interest import ALL_EVENTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast.filters import Filter
    from roamcast.ledger import Entry
    from roamcast.node import Node
    from roamcast.wire.event import Event

SAVED = b"d"  # followed by an origin: the key under which its ledger entry is saved

# An event's age leaves out time on the air, in buffers and since a holder's last checkpoint.
_MARGIN = 90_000


def asks(filter: "Filter", attrs: "dict[str, Any]") -> bool:
    """Whether a filter asks for one of Roamcast's own events by a test on `roamcast`."""
    if filter[0] <= ALL:
        return any(asks(term, attrs) for term in filter[1:])
    return filter[1] == "roamcast" and filters.matches(filter, attrs)


class Delivery:
    age_bound = False  # whether the event may be older than its age says

    def __init__(
        self, subscription: int, name: bytes, age_ms: int, attrs: "dict[str, Any]", hops: int = 0
    ) -> None:
        self.subscription = subscription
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
        self.delivered = Ledger(node.limits.publishers, node.drop, self._save)

    def add(self, source: str, durable: bool) -> int:
        if len(self.table) >= self.node.limits.subscriptions:
            raise Refused("this node has its limit of %d subscriptions" % len(self.table))
        parsed = filters.parse(source)
        now = self.clock.now
        self.number += 1
        self.table[self.number] = (parsed, now, now - LIFETIME if durable else now)
        self.joined = b""
        self.matcher.add(self.number, parsed)
        return self.number

    def remove(self, number: int) -> bool:
        self.joined = b""
        self.matcher.remove(number)
        return bool(self.table.pop(number, None))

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

    def offer(self, event: "Event", via: str) -> bool:
        """Delivers an event to those who want it and haven't had it. Says whether any want it."""
        if not self.table:
            return False
        node = self.node
        now = self.clock.now
        attrs = event.attrs
        numbers = self.matcher.match(attrs)
        if "roamcast" in attrs:  # a filter that is merely broad doesn't mean these
            numbers = [number for number in numbers if asks(self.table[number][0], attrs)]
        age = now - event.born
        local = via == "local"
        if event.slots[KEPT]:
            _, before, lifetime = struct.unpack(KEPT_LAYOUT, event.slots[KEPT])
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
            numbers = node.parent.hold(numbers, event, age, window, expires)
            if local:  # a leaf's filter counts only for a holder elsewhere, which needs a receipt
                wanted = numbers
        if wanted and self.delivered.add(event.name, window, expires, now):
            for number in numbers:
                earlier, bound = event.earlier()
                delivery = Delivery(number, event.name, age + earlier, attrs, event.hops)
                delivery.age_bound = bound
                node.deliveries.append(delivery)
                node.journal.count("delivered")
                node.note(
                    "deliver",
                    {
                        "event": delivery.id,
                        "sub": number,
                        "age": age,
                        "hops": event.hops,
                        "via": via,
                    },
                )
        return bool(wanted)

    def _save(self, origin: bytes, entry: "Entry | None") -> None:
        self.node.saves[SAVED + origin] = entry and cbor.encode(
            [entry[0], hex(entry[1]), entry[2] - self.clock.now]
        )

    def restore(self, origin: bytes, value: bytes) -> None:
        top, missing, remaining = cbor.decode(value)
        if type(top) is not int or type(remaining) is not int or not 0 <= top <= 0xFFFF:
            raise Malformed("bad ledger entry")
        self.delivered.entries[origin] = (top, int(missing, 16), self.clock.now + remaining)
