"""NMEA 0183, as a receiver sends it."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import date

from roamcast_host.position import has_fix

from .gps import CLOCK_STEP_SECONDS, NO_FIX, Fix, GpsLog, on_earth, unwrap
from .source import Clock, Source
from .times import DAY, nearest

_POSITION_SENTENCE = re.compile(
    r"\$[A-Z]{2}(?:RMC|GGA|GLL),[^$*]*(?:\*[0-9A-F]{2})?", re.IGNORECASE
)


def read_nmea(source: Source) -> list[GpsLog] | None:
    """RMC, GGA and GLL describe the same fixes, so the kind that has the most is read."""
    if not _POSITION_SENTENCE.search(source.text):
        return None
    kinds: dict[str, list[Fix]] = {"RMC": [], "GGA": [], "GLL": []}
    unused: Counter[str] = Counter()
    damaged = 0
    latest = None  # seconds since the first midnight
    midnight = None  # that midnight, since 1970
    for line, sentence in _position_sentences(source):
        try:
            fix, day = _reading(sentence)
        except (ValueError, TypeError, AttributeError):  # pynmea2's ParseError is the first
            damaged += 1
            continue
        kind = sentence[3:6]
        if fix is None:
            unused[kind] += 1
            continue
        time = nearest(fix.time, latest, DAY)
        if day is not None and midnight is None:
            midnight = day * DAY - round(time - fix.time)
        elif day is not None and midnight is not None:
            time = fix.time + day * DAY - midnight
            time = unwrap(source, time, latest or 0)
        if latest is not None and time < latest - CLOCK_STEP_SECONDS:
            raise source.refuse(line, "time runs backwards here; split the log")
        latest, fix, fixes = time, fix._replace(time=time), kinds[kind]
        # A receiver's clock can step back as it locks on. Under a second, that costs no fix.
        back = fixes[-1].time - time if fixes else 0
        if back >= 1:
            unused[kind] += 1
        elif back > 0:
            fixes.append(fix._replace(time=fixes[-1].time + 0.001))
        elif fixes[-1:] != [fix]:  # two talkers may give one fix
            fixes.append(fix)
    kind = max(kinds, key=lambda kind: len(kinds[kind]))
    fixes = [fix._replace(time=fix.time + (midnight or 0)) for fix in kinds[kind]]
    if not fixes:
        raise source.refuse(None, "no point has both a position and a time: there was no fix")
    source.clocks[Clock.UNDATED if midnight is None else Clock.UTC] = None
    return [GpsLog.of(source, "nmea", fixes, len(fixes) + unused[kind] + damaged)]


def _position_sentences(source: Source) -> Iterator[tuple[int, str]]:
    for line, text in source.lines():
        yield from ((line, sentence.upper()) for sentence in _POSITION_SENTENCE.findall(text))


def _reading(text: str) -> tuple[Fix | None, int | None]:
    """The fix, timed from midnight, and its day since 1970 if the sentence has one."""
    import pynmea2  # only here: Spark's executors load this package, and may lack it

    sentence = pynmea2.parse(text)
    if not has_fix(sentence):
        return None, None
    sided = sentence.lat_dir in ("N", "S") and sentence.lon_dir in ("E", "W")
    if not (sided and sentence.lat and sentence.lon):
        raise ValueError("a fix without a position")
    place = sentence.latitude, sentence.longitude
    if not on_earth(*place):
        raise ValueError("a position that is not on Earth")
    if place == NO_FIX:
        return None, None
    clock = sentence.timestamp
    time = clock.hour * 3600 + clock.minute * 60 + clock.second + clock.microsecond / 1e6
    day = getattr(sentence, "datestamp", None)
    return Fix(time, *place), (day - date(1970, 1, 1)).days if day else None
