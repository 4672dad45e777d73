"""Dates and times as loggers write them, and whether several files' times can be compared."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from roamcast.errors import Refused

from .source import Clock, Source, quoted

DAY = 86_400
ALIGN_HINT = "line the logs up with --align (`align = true` in a scenario)"

_FIRST_DAY = date(1970, 1, 1)
_STAMP = re.compile(
    r"""(?:(?P<date>.{6,20}?)(?:T|_|,?\s+))?
    (?P<time>\d\d?:\d\d?(?::\d\d?(?:[.,]\d+)?)?|\d{6}(?:\.\d+)?)
    \s*(?P<half>[AP]M)?\s*(?P<utc>Z|UTC|GMT)?(?P<offset>[-+]\d\d?(?::?\d\d)?)?""",
    re.VERBOSE | re.ASCII,
)
# Of the readings that fit equally well, the first is taken.
_DATE_FORMATS = (
    *(f"%Y{mark}%m{mark}%d" for mark in ("-", "/", ".", "")),
    *(f"%d{mark}%m{mark}{year}" for mark in "./-" for year in ("%Y", "%y")),
    *(f"%m{mark}%d{mark}{year}" for mark in "/-" for year in ("%Y", "%y")),
    *("%y%m%d", "%d%m%y", "%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
)


def zone(name: str) -> tzinfo:
    """A time zone, given as `+02:00`, `UTC` or `Europe/Rome`."""
    with suppress(ValueError, LookupError, OSError):
        if found := re.fullmatch(r"(?:UTC|GMT|Z)|(?:UTC|GMT)?([-+][\d:]+)", name.upper()):
            return _offset(found[1] or "+0")
        return ZoneInfo(name)
    raise Refused(f"a time zone is like UTC+2, UTC-5 or Europe/Rome, not {quoted(name)}")


def read_times(source: Source, cells: Sequence[tuple[int, str]], utc: bool = False) -> list[float]:
    """Seconds since 1970 for each line and text, or since the first midnight if there is no date.

    `utc` says that the file declares its times to be so.
    """
    stamps = [(line, _stamp(source, line, text)) for line, text in cells]
    days = _days(source, {stamp["date"]: line for line, stamp in stamps[::-1] if stamp["date"]})
    times: list[float] = []
    for line, stamp in stamps:
        try:
            moment = datetime.combine(days.get(stamp["date"], _FIRST_DAY), _time_of_day(stamp))
        except ValueError:
            raise _unreadable(source, line, stamp[0]) from None
        known = moment.tzinfo or (UTC if utc else source.zone)
        moment = moment.replace(tzinfo=known or UTC)
        seconds, latest = moment.timestamp(), times[-1] if times else None
        if not stamp["date"]:
            seconds = nearest(seconds, latest, DAY)
        elif latest is not None and seconds < latest:  # the hour that comes twice in autumn
            seconds = min(
                seconds, moment.replace(fold=1).timestamp(), key=lambda s: abs(s - latest)
            )
        clock = Clock.UNDATED if not stamp["date"] else Clock.UTC if known else Clock.LOCAL
        source.clocks.setdefault(clock, line)
        times.append(seconds)
    return times


def nearest(seconds: float, other: float | None, period: int) -> float:
    """The time, moved by the whole number of periods that brings it nearest the other."""
    return seconds if other is None else seconds + round((other - seconds) / period) * period


def check_clocks(sources: Iterable[Source]) -> None:
    """Refuses times that can't be put on one clock."""
    first = {clock: source for source in sources for clock in source.clocks}
    if len(first) < 2:
        return
    clock = Clock.UNDATED if Clock.UNDATED in first else Clock.LOCAL
    source = first.pop(clock)
    other = next(iter(first.values()))
    others = "other times here have" if other is source else f"{other.name} has"
    if clock is Clock.LOCAL:
        lack, way_out = "time zone", 'give it with --zone UTC+2 (`zone = "UTC+2"` in a scenario)'
    else:
        lack, way_out = "date", "add it" if other is source else f"add it, or {ALIGN_HINT}"
    cause = f"this time has no {lack}, and {others} one; {way_out}"
    raise source.refuse(source.clocks[clock], cause)


def shown(seconds: float, sources: Iterable[Source]) -> str:
    if any(Clock.UNDATED in source.clocks for source in sources):
        return f"{seconds:.15g} s"
    with suppress(OverflowError):
        return f"{datetime(1970, 1, 1) + timedelta(seconds=seconds):%Y-%m-%d %H:%M:%S}"
    return f"Unix time {seconds:.15g}"


def _stamp(source: Source, line: int, text: str) -> re.Match[str]:
    found = _STAMP.fullmatch(text.upper().replace("\u202f", " ").replace("\xa0", " "))
    if not found:
        raise _unreadable(source, line, text)
    return found


def _unreadable(source: Source, line: int, text: str) -> Refused:
    return source.refuse(line, f"a time must be like 2026-05-04T10:00:00Z, not {quoted(text)}")


def _time_of_day(stamp: re.Match[str]) -> time:
    read = time.fromisoformat(re.sub(r"(?<![\d.,])\d(?!\d)", r"0\g<0>", stamp["time"]))
    if stamp["half"]:
        read = read.replace(hour=read.hour % 12 + 12 * (stamp["half"] == "PM"))
    if stamp["offset"] or stamp["utc"]:
        return read.replace(tzinfo=_offset(stamp["offset"] or "+0"))
    return read


@lru_cache(maxsize=64)
def _offset(text: str) -> tzinfo:
    padded = re.sub(r"(?<=[-+])\d(?=$|:?\d\d$)", r"0\g<0>", text)
    return time.fromisoformat(f"00:00{padded}").tzinfo or UTC


def _days(source: Source, lines: dict[str, int]) -> dict[str, date]:
    """Reads all the dates in one way. 04/05 beside 05/05 is a day later, not a month."""
    if not lines:
        return {}
    texts = sorted(lines, key=lines.__getitem__)
    attempts = [list(_dates(texts, format)) for format in _DATE_FORMATS]
    readings = list({tuple(days): None for days in attempts if len(days) == len(texts)})
    if not readings:
        text = texts[max(map(len, attempts))]
        raise source.refuse(lines[text], f"a date must be like 2026-05-04, not {quoted(text)}")
    if len(readings) > 1:
        readings = [days for days in readings if (max(days) - min(days)).days < len(days)]
    if not readings:
        cause = f"{quoted(texts[0])} could have the day or the month first"
        raise source.refuse(lines[texts[0]], f"{cause}; write dates like 2026-05-04")
    return dict(zip(texts, readings[0], strict=True))


def _dates(texts: Iterable[str], format: str) -> Iterator[date]:
    """As many as can be read in this format."""
    with suppress(ValueError):
        for text in texts:
            if format == "%Y%m%d" and len(text) != 8:  # it would take 090421 for the year 904
                return
            yield datetime.strptime(text, format).date()
