"""GPS logs, whatever their format: a log is one node, and several share a clock and an origin."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import PurePath
from typing import NamedTuple

from roamcast_host.position import GPS_ERA_SECONDS

from .model import Movement
from .source import Source
from .times import ALIGN_HINT, DAY, check_clocks, nearest, shown
from .track import Point, Track

CLOCK_STEP_SECONDS = 60
"""How far a receiver's clock may be out as it locks on."""

NO_FIX = (0, 0)
"""The place that receivers give until they know better."""

_LONGEST_GAP_SECONDS = 366 * DAY
_EQUATOR_RADIUS = 6_378_137.0  # WGS 84
_ECCENTRICITY_SQUARED = 6.694379990e-3


class Fix(NamedTuple):
    time: float
    latitude: float
    longitude: float


@dataclass(frozen=True)
class GpsLog:
    source: Source
    format: str
    fixes: list[Fix]
    """At least one, each later than the one before."""
    skipped: int
    node: int | None = None
    """Its id, if the file gives one."""

    @staticmethod
    def of(source: Source, format: str, fixes: Sequence[Fix], points: int) -> "GpsLog":
        """From those of a file's `points` that have a position and a time, in any order."""
        if not fixes:
            cause = "no track point has a time and a position: export a recording, not a route"
            raise source.refuse(None, cause)
        timed: dict[float, Fix] = {}
        latest = max(fix.time for fix in fixes)
        for written in fixes:
            fix = written._replace(time=unwrap(source, written.time, latest))
            timed.setdefault(round(fix.time, 3), fix)
        if len(timed) == 1 and len({fix[1:] for fix in fixes}) > 1:
            cause = f"all {len(fixes):,} points have one time, so the pace is unknown"
            raise source.refuse(None, f"{cause}; export the recording with each point's own time")
        if len(timed) <= len(fixes) / 2 and len({fix[1:] for fix in fixes}) > len(timed):
            source.warn(f"{len(fixes) - len(timed):,} points repeat a time, and are skipped")
        usable = sorted(timed.values())
        for before, after in pairwise(usable):
            if after.time - before.time > _LONGEST_GAP_SECONDS:
                leap = " to ".join(shown(fix.time, [source]) for fix in (before, after))
                raise source.refuse(None, f"the time leaps from {leap}; delete the wrong points")
        return GpsLog(source, format, usable, points - len(usable))

    def name(self) -> str | None:
        """What its rows call it, or else the name of its file."""
        if self.node is not None:
            return self.source.names().get(self.node)
        return PurePath(self.source.name.rpartition(":")[2].removesuffix(".gz")).stem


def check_degrees(source: Source, line: int, place: Point) -> None:
    if not on_earth(*place):
        raise source.refuse(line, f"{place} is no latitude and longitude in degrees")


def on_earth(latitude: float, longitude: float) -> bool:
    return abs(latitude) <= 90 and abs(longitude) <= 180


def combine(files: Sequence[Sequence[GpsLog]], align: bool, shift: Mapping[int, float]) -> Movement:
    """Measures from the earliest fix. `align` brings together logs of different times.

    So may the `shift` that each node's track is yet to get.
    """
    if align:
        files = _aligned(files)
    logs = [log for logs in files for log in logs]
    if not align:
        check_clocks(logs[0].source for logs in files)
        shifts = (shift.get(node, 0) for node in _ids(logs))
        _check_overlap([[_shifted([log], next(shifts))[0] for log in logs] for logs in files])
    origin = min(log.fixes[0] for log in logs)
    return movement(logs, origin[1:], origin.time)


def movement(logs: Sequence[GpsLog], origin: Point, start: float) -> Movement:
    by_node = dict(zip(_ids(logs), logs, strict=True))
    tracks = {
        node: Track(
            [round(fix.time - start, 3) for fix in log.fixes],
            [project(fix[1:], origin) for fix in log.fixes],
        )
        for node, log in by_node.items()
    }
    found = Movement.of(
        "+".join(sorted({log.format for log in logs})),
        tracks,
        fixes=sum(len(log.fixes) for log in logs),
        skipped=sum(log.skipped for log in logs),
        first_fix=[round(origin[0], 7), round(origin[1], 7)],
    )
    names = {node: name for node, log in by_node.items() if (name := log.name())}
    return replace(found, origin=origin, names=names)


def _ids(logs: Sequence[GpsLog]) -> Sequence[int]:
    """Nodes keep their ids if all have one of their own, and are otherwise numbered from 0."""
    ids = list({log.node: None for log in logs if log.node is not None})
    return ids if len(ids) == len(logs) else range(len(logs))


def project(place: Point, origin: Point) -> Point:
    """Metres east and north of `origin`, both being latitude and longitude. For local use."""
    latitude = math.radians((place[0] + origin[0]) / 2)
    squash = 1 - _ECCENTRICITY_SQUARED * math.sin(latitude) ** 2
    east = math.radians(math.remainder(place[1] - origin[1], 360)) * math.cos(latitude)
    north = math.radians(place[0] - origin[0]) * (1 - _ECCENTRICITY_SQUARED) / squash
    radius = _EQUATOR_RADIUS / math.sqrt(squash)
    return east * radius, north * radius


def unproject(point: Point, origin: Point) -> Point:
    """The latitude and longitude that `project` takes to this point."""
    latitude, longitude = origin
    for _ in range(8):  # each round leaves under a hundredth of the error
        east, north = project((latitude, longitude), origin)
        across = _EQUATOR_RADIUS * math.cos(math.radians((latitude + origin[0]) / 2))
        latitude += math.degrees((point[1] - north) / _EQUATOR_RADIUS)
        longitude += math.degrees((point[0] - east) / across)
    return latitude, math.remainder(longitude, 360)


def unwrap(source: Source, time: float, latest: float) -> float:
    """The time, put right if a wrapped week number is what parts it from `latest`."""
    if not _is_wrapped(time, latest):
        return time
    source.warn("dates are 1024 weeks apart, as an old receiver writes them, and are put right")
    return nearest(time, latest, GPS_ERA_SECONDS)


def _is_wrapped(time: float, other: float) -> bool:
    moved = nearest(time, other, GPS_ERA_SECONDS)
    return moved != time and abs(moved - other) < 31 * DAY


def _aligned(files: Sequence[Sequence[GpsLog]]) -> list[list[GpsLog]]:
    """Moved by 1,024 weeks if that is what parts them, and otherwise started together."""
    starts = [_period(logs)[0] for logs in files]
    latest = max(starts)
    wrapped = any(_is_wrapped(start, latest) for start in starts)
    moved = [
        _shifted(logs, unwrap(logs[0].source, start, latest) - start if wrapped else -start)
        for logs, start in zip(files, starts, strict=True)
    ]
    if wrapped:
        check_clocks(logs[0].source for logs in moved)
        _check_overlap(moved)
    return moved


def _period(logs: Sequence[GpsLog]) -> tuple[float, float]:
    return min(log.fixes[0].time for log in logs), max(log.fixes[-1].time for log in logs)


def _shifted(logs: Sequence[GpsLog], by: float) -> list[GpsLog]:
    return [replace(log, fixes=[Fix(f.time + by, *f[1:]) for f in log.fixes]) for log in logs]


def _check_overlap(files: Sequence[Sequence[GpsLog]]) -> None:
    """Otherwise a run would hold some nodes still, at a first or last point, without a word."""
    periods = sorted(((*_period(logs), logs[0].source) for logs in files), key=lambda p: p[:2])
    first, reached, earlier = periods[0]
    for start, end, source in periods[1:]:
        # A single fix marks a place, and can hardly be taken while another log runs.
        slack = CLOCK_STEP_SECONDS if start == end or first == reached else 0
        if start > reached + slack:
            began, ended = (shown(time, [source]) for time in (start, reached))
            gap = f"this starts at {began}, and {earlier.name} ends at {ended}"
            way_out = f"each file is a node, so mend the times, or {ALIGN_HINT}"
            if _is_wrapped(start, reached):
                way_out = f"the dates are 1024 weeks apart, as with an old receiver: {ALIGN_HINT}"
            raise source.refuse(None, f"the logs never overlap in time: {gap}; {way_out}")
        if end > reached:
            first, reached, earlier = start, end, source
