"""The columns of a table of positions, as phones, loggers and people name and fill them."""

import re
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from .gps import check_degrees
from .source import Clock, quoted
from .table import Row, Table
from .times import read_times
from .track import Point

NAMES = {
    "node": ("node", "nodeid", "id"),
    "time": (
        *("time", "t", "seconds", "timestamp", "utctime", "timeutc", "timestamputc", "utc"),
        *("datetimeutc", "utcdatetime", "datetime", "date/time", "isotime", "gpstime", "unixtime"),
        *("unixtimestamp", "epoch", "timems", "timestampms", "millis", "times", "localtime"),
    ),
    "date": ("date", "utcdate", "dateutc", "gpsdate", "localdate"),
    "x": ("x", "xm", "east", "easting"),
    "y": ("y", "ym", "north", "northing"),
    "latitude": ("latitude", "lat", "latituden/s", "gpslatitude", "latitudedeg", "latdeg"),
    "longitude": (
        *("longitude", "lon", "lng", "long", "longitudee/w", "gpslongitude", "longitudedeg"),
        "londeg",
    ),
    "latitude side": (
        *("n/s", "ns", "n/sindicator", "gpslatituderef"),
        *(name + side for name in ("lat", "latitude") for side in ("ns", "dir", "ref", "hem")),
        *("lathemisphere", "latitudehemisphere", "latitudedirection"),
    ),
    "longitude side": (
        *("e/w", "ew", "e/windicator", "gpslongituderef"),
        *(name + side for name in ("lon", "longitude") for side in ("ew", "dir", "ref", "hem")),
        *("lonhemisphere", "longitudehemisphere", "longitudedirection"),
    ),
    "fix": ("fix", "gpsfix", "hasfix", "fixquality", "fixvalid", "valid", "fixtype", "fixmode"),
    "status": ("fixstatus", "gpsstatus", "status"),
}

_NOTHING = {"", "-", "nan", "na", "n/a", "#n/a", "null", "none"}
_NO_FIX = {"v", "no fix", "nofix", "no_fix", "invalid", "void"}
_FALSE = {"0", "0.0", "false", "no", "n", "none"}
_SIDES = {"latitude": ("north", "south"), "longitude": ("east", "west")}
_LETTERED = re.compile(r"([NSEW]?)\s*+(.*?[\d°º'\"\u2032\u2033])\s*+([NSEW]?)", re.IGNORECASE)
_SEXAGESIMAL = re.compile(
    r"""(-?)(\d{1,3})\s*[°º]\s*(\d\d?(?:\.\d+)?)\s*['\u2032]?\s*(?:(\d\d?(?:\.\d+)?)\s*(?:["\u2033]|'')?)?"""
)
_PER_SECOND = {"ms": 1e3, "msec": 1e3, "milliseconds": 1e3, "us": 1e6, "µs": 1e6, "ns": 1e9}
_UNIX = 1e8  # 1973: larger numbers are no times since a start
_SPREADSHEET_DAY = re.compile(r"[3-6]\d{4}[.,]\d{5,}")  # this century


class Times(NamedTuple):
    seconds: list[float]
    plain: bool
    """They are written as a number of seconds."""


def places(table: Table, rows: Sequence[Row], metric: bool) -> Iterator[Point | None]:
    """None for a row that has no position, or says that the receiver had no fix."""
    axes = ("x", "y") if metric else ("latitude", "longitude")
    # 1 is a fix where the column holds GGA's quality, and none where 2 and 3 stand for 2D and 3D.
    dimensions = any(row.cells.get("fix") == "3" for row in rows)
    no_fix = _NO_FIX | _FALSE | ({"1"} if dimensions else set())
    for row in rows:
        fix, status = (row.cells.get(name, "").lower() for name in ("fix", "status"))
        if metric:
            filled = all(row.cells[axis] for axis in axes) or "time" not in row.cells
            yield (table.number(row, "x"), table.number(row, "y")) if filled else None
        elif fix in no_fix or status in _NO_FIX or not all(is_filled(row, axis) for axis in axes):
            yield None
        else:
            degrees = _degrees(table, row, "latitude"), _degrees(table, row, "longitude")
            check_degrees(table.source, row.line, degrees)
            yield degrees


def _degrees(table: Table, row: Row, column: str) -> float:
    text, side = row.cells[column], row.cells.get(f"{column} side", "")
    if len(text) < 64 and (found := _LETTERED.fullmatch(text)):
        text, side = found[2], found[1] + found[3] or side
    if parts := _SEXAGESIMAL.fullmatch(text.replace(",", ".")):
        whole, minutes, seconds = map(float, parts.groups("0")[1:])
        value = (whole + minutes / 60 + seconds / 3600) * (-1 if parts[1] else 1)
    else:
        value = table.number(Row(row.line, {column: text.rstrip("°º ")}), column)
    positive, negative = _SIDES[column]
    if side.lower() in (negative, negative[0]):
        return -abs(value)
    if side and (side.lower() not in (positive, positive[0]) or value < 0):
        raise table.source.refuse(row.line, f"a {column} of {value:g} can't be {quoted(side)}")
    return value


def time_column(table: Table, rows: Sequence[Row]) -> str | None:
    """A `date` stands for the time if it has the time of day too."""
    if "time" in table.columns:
        return "time"
    return "date" if any(":" in row.cells.get("date", "") for row in rows) else None


def is_filled(row: Row, column: str) -> bool:
    return row.cells[column].lower() not in _NOTHING


def times(table: Table, rows: Sequence[Row], column: str) -> Times:
    heading = table.headings[table.columns[column]].lower()
    cells = [(row.line, _with_date(row, column)) for row in rows]
    if any(re.search(r":|\d[T ]\d{6}", text) for _, text in cells[:1]):
        utc = bool(re.search("utc|gmt", f"{heading} {table.unit(column)}"))
        return Times(read_times(table.source, cells, utc), plain=False)
    numbers = [table.value(row, column, limit=1e19) for row in rows]
    if all(_SPREADSHEET_DAY.fullmatch(text) for _, text in cells) and 0 < _span(numbers) < 1:
        cause = f"{quoted(cells[0][1])} looks like a spreadsheet's count of days"
        raise table.source.refuse(rows[0].line, f"{cause}; format it as a date and time")
    unit = "ms" if re.search(r"(ms|millis)$", heading) else table.unit(column)
    if unit not in _PER_SECOND and unit != "utc":
        table.check_unit(column)
    usual = median(numbers)
    sized = next((scale for scale in (1e9, 1e6, 1e3) if usual >= _UNIX * scale), 1)
    scale = _PER_SECOND.get(unit, sized)
    table.source.clocks[Clock.UTC if is_unix(usual / scale) else Clock.UNDATED] = rows[0].line
    return Times([number / scale for number in numbers], plain=scale == 1)


def is_unix(seconds: float) -> bool:
    return seconds >= _UNIX


def _span(numbers: Sequence[float]) -> float:
    return max(numbers) - min(numbers)


def _with_date(row: Row, column: str) -> str:
    time, day = row.cells[column], row.cells.get("date", "")
    if re.fullmatch(r"(19|20)\d{12}", time):
        return f"{time[:8]} {time[8:]}"
    if column == "time" and re.match(r"\d\d?:", time) and day:
        return f"{day} {time}"
    packed = re.fullmatch(r"(\d{1,6})(\.\d+)?", time)
    if packed and re.fullmatch(r"\d{5,8}", day) and "latitude" in row.cells:
        # DDMMYY or the like, and HHMMSS. A spreadsheet drops their leading zeros.
        return f"{day:0>6} {packed[1]:0>6}{packed[2] or ''}"
    return time
