"""Matches an event against many filters at once. For hosts: a board uses `Matcher`.

This is the counting method that Frey's thesis surveys in section 2.4.2: tests are indexed by
attribute, so that an event finds the ones that it satisfies without trying the rest. It departs in
keeping no counter per filter. A filter is read as alternatives, each alternative as clauses that
must all hold, and each clause has one bit in a long integer:

    guard  clause  clause  clause     guard  clause  clause
      0      1       1       1          0      0       1       set by the event's tests
      0      0       0       1          0      0       1       plus one, for each alternative
      1      0       0       0          0      1       0       a full run carries into its guard

One addition thus settles every filter. A test that the index can't decide sets its bit whenever it
might hold, and its clause is then tried if all the others hold.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import accumulate
from operator import or_
from typing import Any

from roamcast.filters.form import ALL, ANY, CONTAINS, EQUAL, GREATER, LESS, LIKE, MISSING, NOT
from roamcast.filters.match import KINDS, matches

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.filters.form import Filter
    from roamcast.wire.attrs import Attrs

# A mask is as wide as its table, so these two bound memory, and the cost of adding a filter.
_FILTERS_PER_TABLE = 256
_BITS_PER_FILTER = 32


class Index:
    """Has the interface of `Matcher`, and gives the same answers in the same order."""

    def __init__(self) -> None:
        self._groups: list[dict[Hashable, Filter]] = []
        self._tables: list[_Table | None] = []  # one per group; None until it is next needed

    def add(self, key: Hashable, filter: "Filter") -> None:
        """Replaces any filter that the key had."""
        self.remove(key)
        if not self._groups or len(self._groups[-1]) == _FILTERS_PER_TABLE:
            self._groups.append({})
            self._tables.append(None)
        self._groups[-1][key] = filter
        self._tables[-1] = None

    def remove(self, key: Hashable) -> None:
        """Does nothing if the key has no filter."""
        for at, group in enumerate(self._groups):
            if group.pop(key, None):
                self._tables[at] = None
                self._merge(at)
                self._merge(at - 1)
                return

    def match(self, attrs: "Attrs") -> list[Any]:
        """The keys whose filters match, in the order in which they were added."""
        keys: list[Any] = []
        for at, table in enumerate(self._tables):
            if table is None:
                table = self._tables[at] = _Table(self._groups[at])
            keys += table.match(attrs)
        return keys

    def _merge(self, at: int) -> None:
        """Joins a group with the next if they fit, so that churn leaves no trail of small ones."""
        pair = self._groups[at : at + 2] if at >= 0 else []
        if len(pair) == 2 and len(pair[0]) + len(pair[1]) <= _FILTERS_PER_TABLE:
            self._groups[at : at + 2] = [pair[0] | pair[1]]
            self._tables[at : at + 2] = [None]


class _Table:
    """The index of a fixed group of filters."""

    def __init__(self, filters: "dict[Hashable, Filter]") -> None:
        self._columns: defaultdict[str, _Column] = defaultdict(_Column)
        self._assumed = self._ones = self._guards = 0
        # By guard: the key, the clauses still to try, and a mask of the filters that follow.
        self._alternatives: dict[int, tuple[Hashable, list[Filter], int]] = {}
        bit = 1
        for key, filter in filters.items():
            bit = self._add(key, filter, bit)
        for column in self._columns.values():
            column.finish()

    def match(self, attrs: "Attrs") -> Iterator[Hashable]:
        satisfied = self._assumed
        for name, column in self._columns.items():
            satisfied |= column.satisfied_by(attrs.get(name))
        full = (satisfied + self._ones) & self._guards
        while full:
            guard = full & -full
            key, undecided, following = self._alternatives[guard.bit_length()]
            for clause in undecided:
                if not matches(clause, attrs):
                    full ^= guard
                    break
            else:
                full &= following
                yield key

    def _add(self, key: Hashable, filter: "Filter", bit: int) -> int:
        """Gives the filter its bits from `bit` up, and returns the next free one."""
        alternatives = [_terms(ALL, term) for term in _terms(ANY, filter)]
        if sum(len(clauses) + 1 for clauses in alternatives) > _BITS_PER_FILTER:
            alternatives = [[[ANY, [ALL, filter]]]]  # one clause that the index won't look into
        following = -(bit << sum(len(clauses) + 1 for clauses in alternatives))
        for clauses in alternatives:
            self._ones |= bit
            undecided = []
            for clause in clauses:
                decided = [self._add_test(test, bit) for test in _terms(ANY, clause)]
                if not all(decided):
                    undecided.append(clause)
                bit <<= 1
            self._guards |= bit
            self._alternatives[bit.bit_length()] = key, undecided, following
            bit <<= 1
        return bit

    def _add_test(self, test: "Filter", bit: int) -> bool:
        """Returns whether the bit will be set only when the test is true."""
        if test[0] > ALL:
            return self._columns[test[1]].add(test, bit)
        self._assumed |= bit
        return False


class _Column:
    """The tests of one attribute, each leading to the bits of the clauses that it satisfies."""

    def __init__(self) -> None:
        self._present = self._missing = 0
        self._equal: defaultdict[tuple[type, Any], int] = defaultdict(int)
        self._held: defaultdict[tuple[type, Any], int] = defaultdict(int)
        # What a text must begin or end with, under the slice of it to look at.
        self._affixes: defaultdict[tuple[int, int | None], dict[str, int]] = defaultdict(dict)
        self._ranges: defaultdict[type, dict[int, _Bounds]] = defaultdict(dict)

    def add(self, test: "Filter", bit: int) -> bool:
        operator, _, *values = test
        literal = list not in map(type, values)
        if literal and operator in (EQUAL, CONTAINS):
            lookup = self._equal if operator == EQUAL else self._held
            for value in values:
                lookup[KINDS[type(value)], value] |= bit
            return True
        if literal and len(values) == 1 and operator < CONTAINS:
            by_operator = self._ranges[KINDS[type(values[0])]]
            for side in (LESS, GREATER) if operator == EQUAL | NOT else (operator,):
                by_operator.setdefault(side, _Bounds(side)).add(values[0], bit)
            return True
        if operator == MISSING:
            self._missing |= bit
            return True
        if operator == LIKE and values and type(prefix := values[0]) is str:
            self._add_affix((0, len(prefix)), prefix, bit)
            return values[1:] == [0]
        if operator == LIKE and values and type(suffix := values[-1]) is str and suffix:
            self._add_affix((-len(suffix), None), suffix, bit)
            return values[:-1] == [0]
        self._present |= bit
        return bool(operator == MISSING | NOT)

    def _add_affix(self, place: tuple[int, int | None], affix: str, bit: int) -> None:
        alike = self._affixes[place]
        alike[affix] = alike.get(affix, 0) | bit

    def finish(self) -> None:
        for by_operator in self._ranges.values():
            for bounds in by_operator.values():
                bounds.finish()

    def satisfied_by(self, value: Any) -> int:
        if value is None:
            return self._missing
        bits = self._present
        if isinstance(value, list | tuple):
            for item in value:
                bits |= self._held.get((KINDS[type(item)], item), 0)
            return bits
        kind = KINDS[type(value)]
        bits |= self._equal.get((kind, value), 0)
        if kind in self._ranges:
            for bounds in self._ranges[kind].values():
                bits |= bounds.satisfied_by(value)
        if kind is str:
            for (start, stop), alike in self._affixes.items():
                bits |= alike.get(value[start:stop], 0)
        return bits


class _Bounds:
    """The operands of one of < <= > >=, sorted, so that one search finds all that a value meets."""

    def __init__(self, operator: int) -> None:
        self._upper = operator in (LESS, GREATER | NOT)
        self._search = bisect_right if operator & ~NOT == LESS else bisect_left
        self._bits: defaultdict[Any, int] = defaultdict(int)

    def add(self, operand: Any, bit: int) -> None:
        self._bits[operand] |= bit

    def finish(self) -> None:
        self._operands = sorted(self._bits)
        # A value meets the upper bounds from its place on, or the lower bounds before its place.
        step = -1 if self._upper else 1
        bits = [self._bits[operand] for operand in self._operands[::step]]
        self._met = list(accumulate(bits, or_, initial=0))[::step]

    def satisfied_by(self, value: Any) -> int:
        return self._met[self._search(self._operands, value)]


def _terms(junction: int, filter: "Filter") -> "list[Filter]":
    return filter[1:] if filter[0] == junction else [filter]
