"""A table of `x` and `y`, or `latitude` and `longitude`, with optional `node` and `time`."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

from . import columns
from .gps import NO_FIX, Fix, GpsLog, movement, project
from .model import Movement, Places
from .source import Source, quoted
from .table import Row, Table, find_table
from .times import check_clocks
from .track import Point, Track

_ID_HEADING = re.compile(
    r"(?:\b|_)id\b|name|imei|identifier|(?:device|sensor|vehicle|tracker|user|unit|tag|animal)"
)
_SCATTER_METRES = 100  # no one receiver gives places this far apart for one time


class Sample(NamedTuple):
    line: int
    node: int
    time: float
    place: Point


def read_positions(source: Source, alone: bool) -> Movement | list[GpsLog] | None:
    """Degrees with times are GPS logs. Read `alone`, plain seconds stay on the file's clock."""
    table = find_table(source, columns.NAMES, {"x", "y"}, {"latitude", "longitude"})
    if table is None:
        for column, other in (*permutations("xy"), *permutations(("latitude", "longitude"))):
            if partial := find_table(source, columns.NAMES, {"node", column}, {"time", column}):
                raise source.refuse(partial.header_line, f"no column is named `{other}`")
        return None
    rows = list(table.rows())
    timed = columns.time_column(table, rows)
    has = table.columns.keys()
    # In a phone's log, x and y are the accelerometer's.
    phone = timed and "node" not in has and has >= {"latitude", "longitude"}
    metric = has >= {"x", "y"} and not phone
    nodes = _nodes(table, rows, timed)
    usable = _usable(table, rows, nodes, timed, metric)
    times = columns.Times([0.0] * len(usable), plain=True)
    if timed:
        times = columns.times(table, [row for row, _, _ in usable], timed)
        check_clocks([source])
    samples = [
        Sample(row.line, node, time, place)
        for (row, node, place), time in zip(usable, times.seconds, strict=True)
    ]
    own_clock = times.plain and ("node" in has or not columns.is_unix(samples[0].time))
    if timed and not metric:
        logs = _logs(table, samples, Counter(nodes))
        return movement(logs, samples[0].place, 0) if alone and own_clock else logs
    if origin := None if metric else samples[0].place:
        samples = [each._replace(place=project(each.place, origin)) for each in samples]
    if not own_clock:
        start = min(times.seconds)
        samples = [each._replace(time=round(each.time - start, 3)) for each in samples]
    if len(usable) < len(rows):
        source.facts["skipped"] = len(rows) - len(usable)
    tracks = tracks_of(source, samples)
    if timed:
        return Movement.of("csv", tracks)
    own_ids = "node" in has and not source.names()
    return Places("csv", sorted(tracks), 0.0, 0.0, tracks, own_ids, origin=origin)


def tracks_of(source: Source, samples: Iterable[tuple[int, int, float, Point]]) -> dict[int, Track]:
    places: dict[int, dict[float, Point]] = defaultdict(dict)
    for line, node, time, place in samples:
        if places[node].setdefault(time, place) != place:
            raise source.refuse(line, f"node {node} is in two places at one time")
    return {
        node: Track(sorted(timed), [timed[time] for time in sorted(timed)])
        for node, timed in places.items()
    }


def _nodes(table: Table, rows: Sequence[Row], timed: str | None) -> list[int]:
    """Each row's node. Without a column for it, a log is one node, and a list one for each row."""
    source = table.source
    if "node" not in table.columns:
        _check_no_ids(table, timed)
        return [source.admit(0 if timed else index) for index in range(len(rows))]
    names = [row.cells["node"] for row in rows]
    if all(re.search(r"[^\W\d_eE]", name) for name in set(names)):
        nodes = list(map(source.numbered(names).__getitem__, names))
    else:  # where one id is a number, a word is a slip
        nodes = [table.node_id(row, "node") for row in rows]
    if timed and 2 < len(rows) == len(set(nodes)) == len({row.cells[timed] for row in rows}):
        heading = quoted(table.headings[table.columns["node"]])
        source.warn(f"each row is a node of its own; if {heading} only counts rows, rename it")
    return nodes


def _check_no_ids(table: Table, timed: str | None) -> None:
    """Refuses a table in which another column could have been meant to tell the nodes apart."""
    known = set(table.columns.values())
    for index, heading in enumerate(table.headings):
        if not heading or index in known:
            continue
        if not timed or (_ID_HEADING.search(heading.lower()) and _recurs(table.column(index))):
            cause = f"no column is named `node`; if {quoted(heading)} holds the ids, rename it"
            raise table.source.refuse(table.header_line, f"{cause}, and if not, delete it")


def _recurs(cells: Sequence[str]) -> bool:
    return all(cells) and 1 < len(set(cells)) < len(cells)


def _usable(
    table: Table, rows: Sequence[Row], nodes: Sequence[int], timed: str | None, metric: bool
) -> list[tuple[Row, int, Point]]:
    """The rows that have a position and, if the table has times, one of those."""
    usable = []
    for row, node, place in zip(rows, nodes, columns.places(table, rows, metric), strict=True):
        if place and (not timed or columns.is_filled(row, timed)):
            usable.append((row, node, place))
    # A layout may have been drawn around 0,0. Elsewhere, that is a receiver without a fix.
    others = [math.hypot(*place) for _, _, place in usable if place != NO_FIX]
    if not metric and not (others and max(others) < 1):
        usable = [each for each in usable if each[2] != NO_FIX]
    if not usable:
        cause = "no row has a fix and a time" if rows and timed else "there are no positions"
        raise table.source.refuse(None, f"{cause} under the header")
    for node in sorted(set(nodes) - {node for _, node, _ in usable})[:10]:
        table.source.warn(f"node {node} has no position, and is left out")
    return usable


def _logs(table: Table, samples: Sequence[Sample], points: Counter[int]) -> list[GpsLog]:
    fixes: dict[int, list[Fix]] = defaultdict(list)
    first: dict[tuple[int, float], Point] = {}
    named = "node" in table.columns
    for line, node, time, place in samples:
        other = first.setdefault((node, time), place)
        if other != place and math.hypot(*project(place, other)) > _SCATTER_METRES:
            hint = "; give the times in full" + ("" if named else ", or the ids in a column `node`")
            raise table.source.refuse(line, f"node {node} is in two places at one time{hint}")
        fixes[node].append(Fix(time, *place))
    logs = [
        replace(GpsLog.of(table.source, "csv", own, points[node]), node=node if named else None)
        for node, own in sorted(fixes.items())
    ]
    # The rows of nodes that were left out count too.
    lost = sum(count for node, count in points.items() if node not in fixes)
    return [replace(logs[0], skipped=logs[0].skipped + lost), *logs[1:]]
