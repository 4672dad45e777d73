"""Delimited text as people and spreadsheets save it.

The header is found by its column names, so titles may stand above it. It fixes the delimiter, and
the numbers themselves tell whether a comma or a point marks decimals.
"""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from .limits import MAX_MAGNITUDE
from .source import Source, quoted

_HEADER_WITHIN_LINES = 50
_DELIMITERS = ",;\t| "
_UNIT = re.compile(r"(.*?) ?[(\[](.*)[)\]]")
_UNITS = (
    "m",
    "metres",
    "meters",
    "s",
    "sec",
    "seconds",
    "deg",
    "degrees",
    "degree",
    "°",
    "dbm",
    "dd",
    "wgs84",
)
_OTHER_UNITS = ("km", "cm", "mm", "ft", "mi", "ms", "min", "h", "rad", "utc")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,' \u00a0\u202f\u2019])\d{3}(?:\1\d{3})*")
_NUMERIC = re.compile(r"[-+]?[\d.,' \u00a0\u202f\u2019]+(?:[eE][-+]?\d+)?")

Names = Mapping[str, tuple[str, ...]]
"""For each column, the headings that it may have, in lower case and without separators."""


class Row(NamedTuple):
    line: int
    cells: dict[str, str]


@dataclass
class Table:
    source: Source
    header_line: int
    delimiter: str
    headings: list[str]
    names: Names
    # Long tables repeat a few values, and reading one with care is slow.
    _ids: dict[str, int] = field(default_factory=dict)
    _numbers: dict[str, dict[str, float]] = field(default_factory=dict)

    @cached_property
    def columns(self) -> dict[str, int]:
        """Of two headings for one column, the one that comes first among its names is taken."""
        ranked: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for index, heading in enumerate(self.headings):
            if column := _column(heading, self.names):
                ranked[column][self.names[column].index(_parts(heading)[0])].append(index)
        columns = {}
        for column, ranks in ranked.items():
            columns[column], *others = ranks[min(ranks)]
            if others:
                both = " and ".join(quoted(self.headings[n]) for n in (columns[column], others[0]))
                raise self.source.refuse(self.header_line, f"{both} both give the {column}")
        return columns

    def unit(self, column: str) -> str:
        """From the heading or a row of units, in lower case. Empty if neither gives one."""
        index = self.columns[column]
        return _parts(self.headings[index])[1] or self._units.get(index, "")

    def check_unit(self, column: str) -> None:
        if (unit := self.unit(column)) and unit not in _UNITS:
            heading = quoted(self.headings[self.columns[column]])
            cause = f"{heading} must be in metres, seconds or degrees, not {quoted(unit)}"
            raise self.source.refuse(self.header_line, cause)

    @cached_property
    def _units(self) -> dict[int, str]:
        """What a row of units under the header says of each column, if there is such a row."""
        _, cells = next(self._filled(), (0, []))
        units = {index: cell.lower().strip("()[]-") for index, cell in enumerate(cells)}
        known = [units.get(index, "") for index in self.columns.values()]
        if any(re.match(r"[-+.]*\d", unit) for unit in known):
            return {}
        return units if not any(known) or set(known) & {*_UNITS, *_OTHER_UNITS} else {}

    def column(self, index: int) -> list[str]:
        """The cells under any heading."""
        return [cells[index] for _, cells in islice(self._filled(), bool(self._units), None)]

    def rows(self) -> Iterator[Row]:
        for line, cells in islice(self._filled(), bool(self._units), None):
            yield Row(line, {column: cells[index] for column, index in self.columns.items()})

    def _filled(self) -> Iterator[tuple[int, list[str]]]:
        width = len(self.headings)
        for line, cells in self._records():
            if cells == self.headings or not any(cells):
                continue
            if any(cells[width:]):
                cause = f"{len(cells)} values under {width} headings"
                raise self.source.refuse(line, f"{cause}; is {self.delimiter!r} part of a value?")
            yield line, cells + [""] * (width - len(cells))

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        lines = self.source.text.split("\n")[self.header_line :]
        lines = ["" if self._is_comment(text) else text.rstrip(" ") + "\n" for text in lines]
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                yield self.header_line + reader.line_num, [cell.strip() for cell in cells]
        except csv.Error as error:
            cause = f"a quotation mark here or above is out of place ({error})"
            raise self.source.refuse(self.header_line + reader.line_num, cause) from None

    def _is_comment(self, text: str) -> bool:
        """A row can start with `#` too: a spreadsheet's #DIV/0!, or an id written as #7."""
        return text.startswith("# ") or (text.startswith("#") and self.delimiter not in text)

    def node_id(self, row: Row, column: str) -> int:
        cell = row.cells[column]
        if cell not in self._ids:
            self._ids[cell] = self.source.node_id(row.line, cell)
        return self._ids[cell]

    def number(self, row: Row, column: str) -> float:
        """In metres, seconds or degrees."""
        known = self._numbers.get(column)
        if known is None:
            self.check_unit(column)
            known = self._numbers[column] = {}
        cell = row.cells[column]
        if cell not in known:
            known[cell] = self.value(row, column)
        return known[cell]

    def value(self, row: Row, column: str, limit: float = MAX_MAGNITUDE) -> float:
        """In whatever unit the column has."""
        text = row.cells[column].replace("\u2212", "-")
        if _NUMERIC.fullmatch(text):
            text = self._plain(row.line, text)
        return self.source.number(row.line, text, column, limit)

    def _plain(self, line: int, text: str) -> str:
        """The number with a decimal point and no marks between thousands."""
        mark = _decimal_mark(text)
        if mark is None and ("." in text or "," in text):
            mark = self._usual_mark
            if mark is None:
                cause = f"{quoted(text)} could be thousands or decimals"
                raise self.source.refuse(line, f"{cause}; drop the mark or add a final 0")
        whole, point, decimals = text.partition(mark or ".")
        if _GROUPED.fullmatch(whole):
            whole = re.sub(r"[^-+\d]", "", whole)
        return f"{whole}.{decimals}" if point else whole

    @cached_property
    def _usual_mark(self) -> str | None:
        """How to read `1.234` and `1,234`: as the other numbers are written, if they agree."""
        cells = {cell for row in self.rows() for cell in row.cells.values()}
        numbers = [cell for cell in cells if _NUMERIC.fullmatch(cell)]
        marks = {_decimal_mark(number) for number in numbers} - {None}
        if marks:
            return marks.pop() if len(marks) == 1 else None
        commas = self.delimiter == ";" or any("," in number for number in numbers)
        return None if commas else "."


def find_table(source: Source, names: Names, *needed: set[str]) -> Table | None:
    """The table under the first line that has every column of one of the `needed` sets."""
    for line, text in enumerate(islice(source.text[:65536].split("\n"), _HEADER_WITHIN_LINES), 1):
        for delimiter in _DELIMITERS:
            reader = csv.reader(
                [text.removeprefix("#")], delimiter=delimiter, skipinitialspace=True
            )
            headings = [cell.strip() for cell in next(reader, [])]
            found = [_column(heading, names) for heading in headings]
            prose = delimiter == " " and any(
                heading and not column for heading, column in zip(headings, found, strict=True)
            )
            if not prose and any(columns <= set(found) for columns in needed):
                return Table(source, line, delimiter, headings, names)
    return None


def _column(heading: str, names: Names) -> str | None:
    name = _parts(heading)[0]
    return next((column for column in names if name in names[column]), None)


def _parts(heading: str) -> tuple[str, str]:
    """The name and the unit in a heading such as `Node ID` or `X (m)`."""
    match = _UNIT.fullmatch(heading.lower()[:80])
    name, unit = match.groups() if match else (heading.lower(), "")
    return re.sub(r"[\s_-]", "", name), unit


def _decimal_mark(number: str) -> str | None:
    """The mark that this number shows to be the decimal one, if it does."""
    last = max(number.rfind("."), number.rfind(","))
    if last < 0:
        return None
    if not _GROUPED.fullmatch(number):
        return number[last]
    if number.count(number[last]) > 1:
        return "." if number[last] == "," else ","
    return None
