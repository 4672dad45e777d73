"""SUMO's floating car data, in XML or CSV. A vehicle exists only while it is listed."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from .gps import on_earth, project
from .markup import elements, has_root
from .model import Movement
from .source import Source, quoted
from .table import Table, find_table
from .track import Point, Track

_KINDS = ("vehicle", "person", "container")
_NAMES = {
    "time": ("timesteptime",),
    **{
        f"{kind}_{field}": (kind + field,) for kind in _KINDS for field in ("id", "x", "y", "speed")
    },
}
_GEO = re.compile(r'<fcd-output\.geo value="true"')  # among the options, which SUMO notes on top
_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d\d):(\d\d):(\d\d(?:\.\d+)?)", re.ASCII)
_MOMENT = 0.001  # for how long after its last listing a vehicle is still there


class _Listing(NamedTuple):
    line: int
    name: str
    place: Point
    speed: float


_Steps = dict[float, list[_Listing]]


def read_fcd(source: Source) -> Movement | None:
    if has_root(source, "fcd-export"):
        steps = _from_xml(source)
    elif table := find_table(source, _NAMES, {"time"}):
        steps = _from_table(table)
    else:
        return None
    times = sorted(steps)
    nodes = source.numbered(each.name for time in times for each in steps[time])
    listed: dict[int, list[tuple[int, float, _Listing]]] = defaultdict(list)
    for step, time in enumerate(times):
        for listing in steps[time]:
            listed[nodes[listing.name]].append((step, time, listing))
    if not listed:
        raise source.refuse(None, "no vehicle or person is listed")
    tracks = {node: _track(source, each) for node, each in listed.items()}
    if _GEO.search(source.text, 0, 65536) or _in_degrees(listed.values()):
        origin = next(iter(tracks.values())).points[0][::-1]
        for track in tracks.values():
            track.points = [project(point[::-1], origin) for point in track.points]
    return Movement.of("sumo-fcd", tracks)


def _from_xml(source: Source) -> _Steps:
    steps: _Steps = defaultdict(list)
    for line, element, ancestors in elements(source, "FCD", *_KINDS, "timestep"):
        step = ancestors[-1] if element.tag in _KINDS and ancestors else element
        listings = steps[_seconds(source, line, step.get("time", ""))]
        if element is not step:
            x, y = (source.number(line, element.get(axis, ""), axis) for axis in "xy")
            speed = source.number(line, element.get("speed", "0"), "speed")
            listings.append(
                _Listing(line, _name(element.tag, element.get("id", "")), (x, y), speed)
            )
    return steps


def _from_table(table: Table) -> _Steps:
    kinds = [kind for kind in _KINDS if table.columns.keys() >= set(_columns(kind))]
    if not kinds:
        missing = next(name for name in _columns("vehicle") if name not in table.columns)
        raise table.source.refuse(table.header_line, f"no column is named `{missing}`")
    steps: _Steps = defaultdict(list)
    for row in table.rows():
        cell = row.cells["time"]
        time = _seconds(table.source, row.line, cell) if ":" in cell else table.number(row, "time")
        listings = steps[time]  # a row without a vehicle is a step at which there is none
        for kind in kinds:
            name, x, y = _columns(kind)
            if row.cells[name]:
                place = table.number(row, x), table.number(row, y)
                speed = table.number(row, f"{kind}_speed") if row.cells.get(f"{kind}_speed") else 0
                listings.append(_Listing(row.line, _name(kind, row.cells[name]), place, speed))
    return steps


def _name(kind: str, id: str) -> str:
    """A person may have the id of a vehicle."""
    return id if kind == "vehicle" else f"{kind}:{id}"


def _columns(kind: str) -> Iterator[str]:
    return (f"{kind}_{field}" for field in ("id", "x", "y"))


def _seconds(source: Source, line: int, text: str) -> float:
    if found := _CLOCK.fullmatch(text):  # --human-readable-time
        days, hours, minutes, seconds = map(float, found.groups("0"))
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    return source.number(line, text, "a timestep's time")


def _track(source: Source, listed: list[tuple[int, float, _Listing]]) -> Track:
    track, stays = Track(), list[tuple[float, float]]()
    previous = None
    for step, time, listing in listed:
        if step == previous and listing.place != track.points[-1]:
            raise source.refuse(
                listing.line, f"{quoted(listing.name)} is in two places at one time"
            )
        since = stays.pop()[0] if previous in (step, step - 1) else time
        stays.append((since, time + _MOMENT))
        track.add(time, listing.place)
        previous = step
    track.stays = stays
    return track


def _in_degrees(vehicles: Iterable[list[tuple[int, float, _Listing]]]) -> bool:
    """`--fcd-output.geo` leaves no mark in a table, but the speeds then far outrun the places."""
    moved = driven = 0.0
    for listed in vehicles:
        for (step, time, one), (next_step, later, other) in pairwise(listed):
            if not on_earth(*one.place[::-1]):
                return False
            if next_step == step + 1:
                moved += math.dist(one.place, other.place)
                driven += other.speed * (later - time)
    return 0 < 1000 * moved < driven
