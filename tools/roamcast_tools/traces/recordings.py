"""What phones and watches export: GPX, KML and TCX. All the tracks of a file make one node."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple
from xml.etree.ElementTree import Element

from .gps import NO_FIX, Fix, GpsLog, check_degrees
from .limits import MAX_RECORDING_BYTES
from .markup import elements, has_root
from .source import Source
from .times import read_times


class _Point(NamedTuple):
    """As written. What is missing is empty."""

    line: int
    time: str = ""
    latitude: str = ""
    longitude: str = ""


def read_recording(source: Source) -> list[GpsLog] | None:
    for format, root, read in (
        ("gpx", "gpx", _gpx),
        ("kml", "kml", _kml),
        ("tcx", "TrainingCenterDatabase", _tcx),
    ):
        if has_root(source, root):
            if len(source.text) > MAX_RECORDING_BYTES:
                limit = f"{MAX_RECORDING_BYTES // 2**20} MiB"
                raise source.refuse(None, f"too large: the limit for {format.upper()} is {limit}")
            return [_log(source, format, list(read(source)))]
    return None


def _log(source: Source, format: str, points: list[_Point]) -> GpsLog:
    stamps, places = [], []
    for line, time, *degrees in points:
        if not all(degrees) or "nan" in map(str.lower, degrees):
            continue
        latitude, longitude = (source.number(line, each, "a coordinate") for each in degrees)
        check_degrees(source, line, (latitude, longitude))
        # A logger that doesn't know the date yet writes the year 0 or 1.
        if (latitude, longitude) != NO_FIX and time and not time.startswith("000"):
            stamps.append((line, time))
            places.append((latitude, longitude))
    times = read_times(source, stamps)
    fixes = [Fix(time, *place) for time, place in zip(times, places, strict=True)]
    return GpsLog.of(source, format, fixes, len(points))


def _gpx(source: Source) -> Iterator[_Point]:
    for line, point, _ in elements(source, "GPX", "trkpt"):
        if _text(point, "fix").lower() == "none":
            yield _Point(line)
        else:
            degrees = (point.get(name, "").strip() for name in ("lat", "lon"))
            yield _Point(line, _text(point, "time"), *degrees)


def _tcx(source: Source) -> Iterator[_Point]:
    paths = ("Time", "Position/LatitudeDegrees", "Position/LongitudeDegrees")
    for line, point, _ in elements(source, "TCX", "Trackpoint"):
        yield _Point(line, *(_text(point, path) for path in paths))


def _kml(source: Source) -> list[_Point]:
    """A track lists its times and its places apart. Without one, each placemark is a point."""
    times: dict[Element, list[str]] = defaultdict(list)
    places: dict[Element, list[tuple[int, list[str]]]] = defaultdict(list)
    for line, element, ancestors in elements(
        source, "KML", "when", "begin", "coord", "coordinates"
    ):
        text = _text(element, ".")
        match [each.tag for each in ancestors[-2:]], element.tag:
            case [_, "Track"], "when":
                times[ancestors[-1]].append(text)
            case [_, "Track"], "coord":
                places[ancestors[-1]].append((line, text.replace(",", " ").split()))
            case ["Placemark", "TimeStamp" | "TimeSpan"], _:
                times[ancestors[-2]].append(text)
            case ["Placemark", "Point"], "coordinates":
                places[ancestors[-2]].append((line, text.replace(",", " ").split()))
    points = []
    for owner in [each for each in places if each.tag == "Track"] or places:
        # Only a file that was cut short can have lost the end of either list, and no more.
        if owner.tag == "Track" and len(times[owner]) != len(places[owner]) and not source.warnings:
            counts = f"{len(times[owner])} times for {len(places[owner])} places"
            raise source.refuse(places[owner][0][0], f"this track has {counts}")
        for (line, place), time in zip_longest(places[owner], times[owner][: len(places[owner])]):
            points.append(_Point(line, time or "", *place[1::-1]))
    return points


def _text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()
