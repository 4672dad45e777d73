"""The columns of the Parquet tables. `make docs` lists them in docs/reference/logs.md."""

import re
from collections.abc import Iterable
from typing import Any

import pyarrow

from roamcast import records

VERSION = 1
FOLDER = f"tables/v{VERSION}"

Columns = dict[str, str]
Row = dict[str, Any]
Rows = list[Row]

_ARROW = {
    **{"int": "int32", "long": "int64", "boolean": "bool"},
    "array<string>": pyarrow.list_(pyarrow.string()),
    "map<string,long>": pyarrow.map_(pyarrow.string(), pyarrow.int64()),
}


def columns(spelled: str) -> Columns:
    return dict(column.split() for column in re.split(r",\s", spelled))


def ddl(schema: Columns) -> str:
    return ", ".join(f"`{name}` {kind}" for name, kind in schema.items())


def casts(schema: Columns) -> list[str]:
    return [f"cast(`{name}` AS {kind}) AS `{name}`" for name, kind in schema.items()]


def arrow_schema(schema: Columns) -> Any:
    return pyarrow.schema([(name, _ARROW.get(kind, kind)) for name, kind in schema.items()])


def as_arrow(rows: Iterable[Row], schema: Columns) -> Any:
    return pyarrow.Table.from_pylist(list(rows), arrow_schema(schema))


_TYPES = columns("""
    int32 int, int64 long, float double, bool boolean, text string, texts array<string>,
    counts map<string,long>, object string""")
NODE_FIELDS = {name: _TYPES[kind] for name, (kind, _) in records.FIELDS.items()}
TRUTH_FIELDS = columns("""
    v int, scenario string, stack string, seed long, mode string, start long, stop long, end long,
    links_known boolean, node long, boot string, crashed boolean, offset double, drift double,
    sub long, name string, event string, t long, a long, b long, link int, bitrate double,
    first long, last long, x double, y double, flow string, urgent boolean, expires long,
    latest string, type string""")

FRAME_COLUMNS = list(dict.fromkeys(("file", "repeats", *records.HEAD, *records.TX, *records.RX)))
"""All that the files of `tx` and `rx` records hold. A null takes time to write too."""

SCHEMAS = {
    "records": columns("file string, repeats string") | NODE_FIELDS,
    "truth": columns("file string") | TRUTH_FIELDS,
    "gateway": columns(
        "event string, source long, wall long, age long, attrs string, time_bound boolean"
    ),
    "names": columns("node long, name string"),
    "boots": columns("""
        node long, boot string, start long, stop long, logged_from long, logged_until long,
        level string, profile string, offset double, drift double, anchor string,
        uncertainty double"""),
    "gaps": columns("node long, boot string, start long, stop long, missing long, kind string"),
    "phases": columns("phase int, stack string, start long, stop long, end long"),
    "media": columns("node long, link string, mtu int, bitrate double, broadcast boolean"),
    "positions": columns("node long, t long, x double, y double, lat double, lon double"),
    "subscriptions": columns("""
        node long, boot string, sub long, name string, filter string, start long, stop long"""),
    "events": columns("""
        event string, source long, boot string, t long, phase int, measured boolean, own boolean,
        keep long, attrs string, filters array<string>, n long, flow string, urgent boolean,
        expires long, latest string, asks boolean"""),
    "deliveries": columns("""
        event string, node long, subscription string, own boolean, matches boolean, latency long,
        age long, hops int, via string, clocks_agree boolean, boot string, late boolean,
        phase int"""),
    "frames": columns("""
        frame string, node long, link string, t long, kind string, own boolean, size int,
        bitrate double"""),
    "links": columns("""
        sender long, sender_boot string, port int, receiver long, receiver_boot string,
        link string, spell int, start long, stop long, first long, last long, sent long,
        heard long, signal double, distance double"""),
    "contacts": columns("a long, b long, start long, stop long, two_way boolean"),
    "partitions": columns("t long, nodes int, groups int, largest int"),
    "repairs": columns("node long, to string, peer long, broken long, repaired long"),
    "pairs": columns("""
        event string, source long, node long, t long, phase int, connected boolean, path int,
        distance double, delivered boolean, latency long, hops int, via string, cause string,
        holder long, peer long, reason string, flow string, successor string, hindrance string"""),
    "left_out": columns("event string, source long, node long, t long, cause string, phase int"),
}

# The tables whose rows are each of one phase, with the column that says which: itself, or a time.
PHASED = {
    **dict.fromkeys(("events", "deliveries", "pairs", "left_out"), "phase"),
    **dict.fromkeys(("positions", "frames", "partitions"), "t"),
    **{"links": "start", "repairs": "broken"},
}


def labels(table: str) -> Columns:
    """The columns that a table gains when it is stored, so that those of many runs can be one."""
    every = columns("run string, phase int, stack string" if table in PHASED else "run string")
    return {name: kind for name, kind in every.items() if name not in SCHEMAS[table]}


# What one row of each table stands for, other than the logs' own `records` and `truth`.
ROWS = {
    "gateway": "Event in the gateway's database",
    "names": "Named node",
    "boots": "Boot, logged or only heard",
    "gaps": "Unlogged period; `kind` is `start`, `middle`, `end` or `all`",
    "phases": "Phase; without a trial, only 0",
    "media": "Link of a node",
    "positions": "Fix, east and north of the first, from log, track, telemetry or else roster",
    "subscriptions": "Subscription in a boot",
    "events": "Event; `own` if Roamcast's, with the `filters` that it matches. Not a reply",
    "deliveries": "Delivery",
    "frames": "Counted frame",
    "links": "Up to 10 s of hearing a sender's link `port`; `spell` is an unbroken period's id",
    "contacts": "Contact, true or inferred; `a` < `b`",
    "partitions": "Measured second; coarser in a run of over 55 hours",
    "repairs": "Route whose next hop left",
    "pairs": "Wanted pair, with its shortest `path`, and its first delivery or `cause`",
    "left_out": "Matching pair that isn't wanted: `no_log` or `subscriber_down`",
}
