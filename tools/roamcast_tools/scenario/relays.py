"""`[relays]`: fixed nodes that only pass events on.

They take the ids after the topology's and no part in the workload, so that a scenario with them and
one without have the same movement, subscriptions and events.
"""

from collections.abc import Sequence
from pathlib import Path

from roamcast_tools.common.terminal import say
from roamcast_tools.traces import Places, read_trace
from roamcast_tools.traces.joining import from_degrees, in_frame
from roamcast_tools.traces.limits import MAX_MAGNITUDE, MAX_NODE_ID, MAX_NODES
from roamcast_tools.traces.track import Point

from .layout import Layout
from .schema import Mistake, Section, key, listed, number, table, text, under, whole
from .stack import profile_name
from .values import located

_coordinate = number(-MAX_MAGNITUDE, MAX_MAGNITUDE)


class _Place(Section):
    x: float | None = key(_coordinate, None)
    y: float | None = key(_coordinate, None)
    lat: float | None = key(number(-90, 90), None)
    lon: float | None = key(number(-180, 180), None)

    def point(self, origin: Point | None) -> Point:
        match self.x, self.y, self.lat, self.lon:
            case float(x), float(y), None, None:
                return x, y
            case None, None, float(lat), float(lon):
                return from_degrees((lat, lon), origin)
        raise Mistake("needs either x and y, in metres, or lat and lon")


class Relays(Section):
    file: str | None = key(text, None)
    at: Sequence[_Place] = key(listed(table(_Place)), ())
    count: int | None = key(whole(0, MAX_NODES), None)
    links: Sequence[str] | None = key(listed(text, at_least=1), None)
    profile: str | None = key(profile_name, None)

    def places(self, layout: Layout, folder: Path) -> dict[int, Point]:
        """By id: those of the file, then those of `at`, as far as `count` goes."""
        with under("file"):
            points = _read(located(self.file, folder), layout.origin) if self.file else []
        for index, place in enumerate(self.at):
            with under("at", index):
                points.append(place.point(layout.origin))
        if (self.count or 0) > len(points):
            raise Mistake(f"must be at most the number of places, which is {len(points)}", "count")
        places = dict(enumerate(points[: self.count], max(layout.nodes) + 1))
        if places and layout.tracks is None:
            raise Mistake("need a topology with positions, and this one has only links")
        if len(layout.nodes) + len(places) > MAX_NODES or max(places, default=0) > MAX_NODE_ID:
            limits = f"{MAX_NODES:,} nodes, with ids up to {MAX_NODE_ID}"
            raise Mistake(f"would take the scenario past its limit of {limits}")
        return places


def _read(path: Path, origin: Point | None) -> list[Point]:
    trace = read_trace(path)
    if not isinstance(trace, Places):
        raise Mistake("this is no list of fixed positions, with x and y or lat and lon and no time")
    for warning in trace.warnings:
        say(f"Warning: {warning}")
    return list(in_frame(trace, origin).values())
