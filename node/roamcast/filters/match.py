"""Whether an event matches a filter."""

from roamcast.filters.form import ALL, CONTAINS, EQUAL, LESS, LIKE, MISSING, NOT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast.filters.form import Filter
    from roamcast.wire.attrs import Attrs

# Two values compare only if their types have the same entry here.
KINDS: "dict[type, type]" = {int: float, float: float, bool: bool, str: str, bytes: bytes}


def matches(filter: "Filter", attrs: "Attrs") -> bool:
    """Whether the filter is true of the attributes, rather than false or unknown."""
    operator = filter[0]
    if operator > ALL:
        return truth(filter, attrs) is (not operator & NOT)
    settles = not operator  # a true term settles ANY, and any other settles ALL
    for at in range(1, len(filter)):
        if matches(filter[at], attrs) is settles:
            return settles
    return not settles


def truth(test: "Filter", attrs: "Attrs") -> "bool | None":
    """The outcome of one test, before its negation if it has one. None is unknown."""
    operator = test[0] & ~NOT
    value: "Any" = attrs.get(test[1])
    if operator == MISSING:
        return value is None
    if operator == LIKE:
        from roamcast.filters.like import like  # which few boards need

        return like(value, test) if type(value) is str else None
    if operator == CONTAINS:
        return _shares(value, test[2:]) if isinstance(value, (list, tuple)) else None
    kind = KINDS.get(type(value))
    outcome: "bool | None" = False
    for other in test[2:]:
        if type(other) is list:
            other = attrs.get(other[0])
        if not kind or KINDS.get(type(other)) is not kind:
            outcome = None
        elif (
            value == other
            if operator == EQUAL
            else (value < other if operator == LESS else value > other)
        ):
            return True
    return outcome


def _shares(items: "Any", values: "list[Any]") -> bool:
    for value in values:
        if value in items:  # quick, but takes True for 1
            for item in items:
                if KINDS.get(type(item)) is KINDS[type(value)] and item == value:
                    return True
    return False


class Matcher:
    """Filters under keys, tested one by one. Hosts with many filters use `index.Index`."""

    def __init__(self) -> None:
        self._entries: "list[tuple[Any, Filter]]" = []  # MicroPython's dicts keep no order

    def add(self, key: "Any", filter: "Filter") -> None:
        """Replaces any filter that the key had."""
        self.remove(key)
        self._entries.append((key, filter))

    def remove(self, key: "Any") -> None:
        """Does nothing if the key has no filter."""
        self._entries = [entry for entry in self._entries if entry[0] != key]

    def match(self, attrs: "Attrs") -> "list[Any]":
        """The keys whose filters match, in the order in which they were added."""
        return [key for key, filter in self._entries if matches(filter, attrs)]
