"""What a node knows of one publisher's tree, and the filters that all its trees share."""

from roamcast.filters.form import ANY, check
from roamcast.filters.interest import ALL_EVENTS
from roamcast.filters.widen import union
from roamcast.wire import cbor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.context import Context
    from roamcast.filters import Filter
    from roamcast.link.neighbours import Neighbour

NO_EVENTS = cbor.encode([ANY])
HERE = "here"  # the parent of a tree's root


class Branch:
    """One publisher's rows of table 3.3. Every peer but the parent is a child."""

    def __init__(self, origin: bytes, now: int) -> None:
        self.origin = origin
        self.parent: "Neighbour | str | None" = None
        self.heard = now  # when the parent last sent an event: the publisher timer
        # Encoded filters, each with the time of its message. A peer without one has TRUE.
        self.wanted: "dict[Neighbour, tuple[bytes, int]]" = {}  # received: the filter timers
        self.told: "dict[Neighbour, tuple[bytes, int]]" = {}  # sent: the suppression timers


class Filters:
    """Most publishers' trees leave a node by the same links, so the same few filters recur."""

    def __init__(self, node: "Context", comparisons: int) -> None:
        self.limits = node.limits
        self.comparisons = comparisons
        self.decoded: "dict[bytes, Filter]" = {}
        self.unions: dict[tuple[bytes, ...], bytes] = {}

    def read(self, encoded: bytes) -> "Filter":
        """Raises `Malformed` for what is no filter."""
        if encoded not in self.decoded:
            if len(self.decoded) >= self.limits.neighbours:
                self.decoded.clear()
            self.decoded[encoded] = check(cbor.decode(encoded))
        return self.decoded[encoded]

    def union(self, filters: list[bytes]) -> bytes:
        """The composite of some encoded filters, within this node's budget."""
        if ALL_EVENTS in filters:
            return ALL_EVENTS
        key = tuple(sorted({each for each in filters if each != NO_EVENTS}))
        if key not in self.unions:
            if len(self.unions) >= self.limits.neighbours:
                self.unions.clear()
            terms = [self.read(each) for each in key]
            self.unions[key] = union(terms, self.limits.interest_bytes, self.comparisons)
        return self.unions[key]
