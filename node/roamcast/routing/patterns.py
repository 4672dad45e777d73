"""The subscription table of Costa's papers: for each pattern, the peers that lead to it.

A *pattern* is one alternative of what a node wants: `a = 1 OR b IN (2, 3)` makes three. So
subscribers whose filters differ still share the patterns that they have in common.

With *covering* (Frey, section 2.4.1) the table also knows which patterns match all that others do.
"""

from hashlib import sha256

from roamcast.filters.form import ANY, CONTAINS, EQUAL
from roamcast.filters.interest import ALL_EVENTS, read_interest
from roamcast.filters.matchers import new_matcher
from roamcast.wire import cbor
from roamcast.wire.forwarding import LABEL_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from roamcast.context import Context
    from roamcast.filters import Filter
    from roamcast.link.neighbours import Neighbour


def alternatives(interest: bytes) -> list[bytes]:
    """The encoded patterns of an encoded filter."""
    whole: "Filter" = cbor.decode(interest) if interest else [ANY]
    parts = []
    for term in whole[1:] if whole[0] == ANY else [whole]:
        if term[0] in (EQUAL, CONTAINS):
            parts += [term[:2] + [value] for value in term[2:]]
        else:
            parts.append(term)
    return [cbor.encode(part) for part in parts]


class Pattern:
    def __init__(self, encoded: bytes) -> None:
        self.encoded = encoded
        self.filter = read_interest(encoded, len(encoded))[1]
        self.label = sha256(encoded).digest()[:LABEL_BYTES]
        self.local = False  # whether this node subscribes to it
        self.via: "dict[Neighbour, int]" = {}  # the hops to a subscriber, through each peer
        self.told: "dict[Neighbour, int]" = {}  # the same, as announced to each peer
        self.wider: list[Pattern] = []  # those that cover it
        self.narrower: list[Pattern] = []
        # Most patterns test for one value. No two of those cover each other, so nobody need ask.
        self.point = self.filter[0] in (EQUAL, CONTAINS) and len(self.filter) == 3


class Patterns:
    def __init__(self, node: "Context", covers: "Callable[[Filter, Filter], bool] | None") -> None:
        self.limits = node.limits
        self.covers = covers
        self.table: dict[bytes, Pattern] = {}
        # Labels serve recoveries only, so two that clash can cost a repair but never a route.
        self.labelled: dict[bytes, Pattern] = {}
        self.filters: "dict[bytes, Filter]" = {}  # by label too
        self.matcher = new_matcher(node.limits)

    def all(self) -> list[Pattern]:
        return list(self.table.values())

    def add(self, encoded: bytes) -> Pattern | None:
        """A pattern's entry, or None if there is no room. `ALL_EVENTS` always has room."""
        pattern = self.table.get(encoded)
        limits = self.limits
        others = len(self.table) - (ALL_EVENTS in self.table)
        fits = others < limits.patterns - 1 and len(encoded) <= limits.interest_bytes
        if not pattern and (fits or encoded == ALL_EVENTS):
            pattern = Pattern(encoded)
            self._relate(pattern)
            self.table[encoded] = self.labelled[pattern.label] = pattern
            self.filters[pattern.label] = pattern.filter
            self.matcher.add(pattern, pattern.filter)
        return pattern

    def _relate(self, new: Pattern) -> None:
        """Of patterns that mean the same, the older covers the newer and never the reverse."""
        covers = self.covers
        if not covers:
            return
        others = [other for other in self.table.values() if not (new.point and other.point)]
        new.wider = [other for other in others if covers(other.filter, new.filter)]
        above = set()
        ahead = new.wider[:]
        while ahead:  # `covers` may fail to prove a step that follows from two others
            pattern = ahead.pop()
            if pattern not in above:
                above.add(pattern)
                ahead += pattern.wider
        new.narrower = [o for o in others if o not in above and covers(new.filter, o.filter)]
        for other in new.wider:
            other.narrower.append(new)
        for other in new.narrower:
            other.wider.append(new)

    def remove(self, pattern: Pattern) -> None:
        for other in pattern.wider:
            other.narrower.remove(pattern)
        for other in pattern.narrower:
            other.wider.remove(pattern)
        del self.table[pattern.encoded]
        self.labelled.pop(pattern.label, None)
        self.filters.pop(pattern.label, None)
        self.matcher.remove(pattern)

    def distances(self, attrs: "dict[str, Any]") -> "dict[Neighbour, int]":
        """The peers that lead to a subscriber of an event, with the hops to the nearest."""
        nearest: "dict[Neighbour, int]" = {}
        for pattern in self.matcher.match(attrs):
            for peer, distance in pattern.via.items():
                nearest[peer] = min(distance, nearest.get(peer, distance))
        return nearest
