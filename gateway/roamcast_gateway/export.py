"""Stored events as CSV, JSON Lines or Parquet. Memory doesn't grow with their number."""

import csv
import io
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

from roamcast.errors import Refused
from roamcast_gateway.database import Stored, format_time
from roamcast_host.jsonform import dumps

COLUMNS = 1000
_FIXED = ("id", "time", "source", "time_bound")
_PREFIX = "attrs."
_GROUP_CELLS = 200_000
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # and their full-width forms

Events = Callable[[], Iterator[Stored]]
"""Gives the same events at each call: a table needs one pass to learn its columns."""


class _Columns(NamedTuple):
    fixed: tuple[str, ...]
    """With `time_bound` only if some time is a bound."""
    types: dict[str, set[str]]
    """Each attribute's name, and the types of its values, such as "int" and "list of str"."""


def write_jsonl(events: Events, out: BinaryIO) -> int:
    count = 0
    for event in events():
        out.write(dumps(event.fields()).encode() + b"\n")
        count += 1
    return count


def write_csv(events: Events, out: BinaryIO) -> int:
    fixed, names = _columns(events)
    # Without a byte order mark, Excel takes the file for the system's code page.
    text = io.TextIOWrapper(out, encoding="utf-8", newline="")
    text.write("\ufeff")
    # With all text in quotes, a spreadsheet that splits at ";" or a tab finds no new cell in it.
    table = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    table.writerow([*fixed, *(_cell(_heading(name)) for name in names)])
    count = 0
    for event in events():
        cells = (_cell(event.attrs.get(name, "")) for name in names)
        head = event.id, format_time(event.time_ms), event.source, _cell(event.time_bound)
        table.writerow([*head[: len(fixed)], *cells])
        count += 1
    text.detach()
    return count


def write_parquet(events: Events, out: BinaryIO) -> int:
    import pyarrow
    from pyarrow.parquet import ParquetWriter

    fixed, types = _columns(events)
    kinds = {name: _arrow_type(each) for name, each in types.items()}
    head = pyarrow.string(), pyarrow.timestamp("ms", "UTC"), pyarrow.int64(), pyarrow.bool_()
    attributes = ((_heading(name), kind or pyarrow.string()) for name, kind in kinds.items())
    schema = pyarrow.schema([*zip(fixed, head, strict=False), *attributes])
    count = 0
    rest = events()
    with ParquetWriter(out, schema) as writer:
        while group := list(islice(rest, min(_GROUP_CELLS // len(schema), 20_000))):
            heads = ((e.id, e.time_ms, e.source, e.time_bound) for e in group)
            columns = [*zip(*heads, strict=True)][: len(fixed)]
            for name, kind in kinds.items():
                values = (event.attrs.get(name) for event in group)
                columns.append(tuple(v if kind or v is None else dumps(v) for v in values))
            writer.write_table(pyarrow.table(columns, schema=schema))
            count += len(group)
    return count


WRITERS = {"csv": write_csv, "jsonl": write_jsonl, "parquet": write_parquet}


def _columns(events: Events) -> _Columns:
    types: dict[str, set[str]] = defaultdict(set)
    bounds = False
    for event in events():
        bounds |= event.time_bound
        for name, value in event.attrs.items():
            if type(value) is list:
                types[name].update(f"list of {_type(item)}" for item in value)
                types[name].add("list")
            else:
                types[name].add(_type(value))
        if len(types) > COLUMNS:
            raise Refused(f"the events have over {COLUMNS} attributes: filter them, or use jsonl")
    return _Columns(_FIXED if bounds else _FIXED[:-1], dict(sorted(types.items())))


def _type(value: object) -> str:
    # A column of floats can't hold such an integer exactly.
    return "long" if type(value) is int and abs(value) > 2**53 else type(value).__name__


def _arrow_type(types: set[str]) -> Any:
    """The type that holds them all exactly, or None if only JSON text can."""
    import pyarrow

    if "list" in types:
        items = {name.removeprefix("list of ") for name in types - {"list"}}
        only_lists = all(name.startswith("list") for name in types)
        item = _arrow_type(items) if only_lists else None
        return item and pyarrow.list_(item)
    holders = (
        ({"int", "long"}, pyarrow.int64()),
        ({"int", "float"}, pyarrow.float64()),
        ({"bool"}, pyarrow.bool_()),
        ({"str"}, pyarrow.string()),
        ({"bytes"}, pyarrow.binary()),
    )
    return next((kind for held, kind in holders if types <= held), None)


def _heading(name: str) -> str:
    clashes = name.lower() in _FIXED or name.startswith(_PREFIX) or not name
    return _PREFIX + name if clashes else name


def _cell(value: object) -> object:
    if type(value) in (int, float):
        return value
    text = value if type(value) is str else dumps(value)
    # A spreadsheet would run it as a formula.
    risky = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r"))
    return "'" + text if risky else text
