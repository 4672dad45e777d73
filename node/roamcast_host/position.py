"""Where the node is, and what time GPS says it is: from gpsd, an NMEA serial port or a file."""

import logging
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from roamcast.errors import Refused
from roamcast_host.files import read_text
from roamcast_host.jsonform import parse

GPS_ERA_SECONDS = 1024 * 7 * 86_400
"""GPS counts weeks in ten bits, and an old receiver's dates fall back by this much."""

_EARLIEST = datetime(2020, 1, 1, tzinfo=UTC).timestamp()
_LINE_BYTES = 16384  # more than gpsd's longest report
_SILENCE_SECONDS = 30
_RETRY_SECONDS = 1
_SPELLINGS = "gpsd, gpsd:HOST:PORT, nmea:PORT[,baud=N] or file:PATH"


class Fix(NamedTuple):
    lat: float
    lon: float
    wall: int | None = None
    """Unix milliseconds, by GPS."""


Source = Callable[[], Iterator[Fix]]


def source(spec: str) -> Source:
    """Opens nothing yet: a receiver may be plugged in later."""
    if found := re.fullmatch(r"gpsd(?::\[?(.+?)\]?:([0-9]{1,5}))?", spec):
        address = (found[1] or "127.0.0.1", int(found[2] or 2947))
        if address[1] < 65536:
            return partial(_gpsd, address)
    elif found := re.fullmatch(r"nmea:([^,]+)(?:,baud=([1-9][0-9]{2,6}))?", spec):
        return partial(_nmea, found[1], int(found[2] or 9600))
    elif found := re.fullmatch(r"file:(.+)", spec):
        return partial(_file, Path(found[1]))
    raise Refused(f"position must be {_SPELLINGS}, not {spec!r}")


class Receiver(threading.Thread):
    """Reads a source, which may block, and opens it again whenever it fails."""

    def __init__(self, source: Source, on_fix: Callable[[Fix], object]) -> None:
        super().__init__(daemon=True)
        self.error: str | None = None
        self._source = source
        self._on_fix = on_fix
        self._stopping = threading.Event()

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                for fix in self._source():
                    if self._stopping.is_set():
                        return
                    self.error = None
                    self._on_fix(fix)
            except (OSError, ValueError) as error:
                if str(error) != self.error:
                    logging.warning("no position: %s; the node keeps trying", error)
                self.error = str(error)
            self._stopping.wait(_RETRY_SECONDS)

    def stop(self) -> None:
        self._stopping.set()


def from_gpsd(line: bytes) -> Fix | None:
    """The fix in one of gpsd's reports. Modes 2 and 3 are fixes without and with altitude."""
    with suppress(ValueError, TypeError, LookupError, OverflowError):
        report = parse(line)
        if report["class"] == "TPV" and report["mode"] >= 2:
            when = datetime.fromisoformat(report["time"]) if "time" in report else None
            return _fix(report["lat"], report["lon"], when)
    return None


def from_nmea(line: bytes) -> Fix | None:
    """The fix in an RMC sentence, the one that every receiver sends and that has the date."""
    import pynmea2

    # Binary messages may share the port. A checksum is required, since serial lines garble.
    if found := re.search(rb"\$[A-Z]{2}RMC,[^$*]*\*[0-9A-Fa-f]{2}", line):
        with suppress(ValueError, TypeError, AttributeError):
            rmc = pynmea2.parse(found[0].decode())
            sided = rmc.lat_dir in ("N", "S") and rmc.lon_dir in ("E", "W")
            if has_fix(rmc) and rmc.lat and rmc.lon and sided:
                return _fix(rmc.latitude, rmc.longitude, rmc.datetime if rmc.datestamp else None)
    return None


def has_fix(sentence: Any) -> bool:
    """Whether an RMC, GLL or GGA sentence says that its position is valid."""
    if sentence.sentence_type == "GGA":
        return bool(sentence.gps_qual)
    # Not `is_valid`, which for RMC also wants a navigational status that receivers leave at V.
    mode = sentence.mode_indicator if sentence.sentence_type == "RMC" else sentence.faa_mode
    return bool(sentence.status == "A" and mode != "N")


def _fix(lat: Any, lon: Any, when: datetime | None = None) -> Fix | None:
    if not (abs(lat) <= 90 and abs(lon) <= 180):
        raise ValueError("not on Earth")
    if lat == lon == 0:  # what receivers give until they have a fix
        return None
    wall = None
    if when:
        wall = round(recent(when.replace(tzinfo=when.tzinfo or UTC).timestamp()) * 1000)
    return Fix(round(float(lat), 7), round(float(lon), 7), wall)


def recent(seconds: float) -> float:
    """The Unix time meant by a receiver at work today, whose week number may have wrapped."""
    return seconds if seconds >= _EARLIEST else _EARLIEST + (seconds - _EARLIEST) % GPS_ERA_SECONDS


def _gpsd(address: tuple[str, int]) -> Iterator[Fix]:
    try:
        with socket.create_connection(address, _SILENCE_SECONDS) as gpsd, gpsd.makefile("rb") as it:
            gpsd.sendall(b'?WATCH={"enable":true,"json":true};\n')
            yield from filter(None, map(from_gpsd, iter(partial(it.readline, _LINE_BYTES), b"")))
    except OSError as error:
        raise OSError(f"gpsd at {address[0]}:{address[1]}: {error.strerror or error}") from None


def _nmea(port: str, baud: int) -> Iterator[Fix]:
    import serial

    with serial.Serial(port, baud, timeout=_SILENCE_SECONDS) as receiver:
        lines = iter(partial(receiver.read_until, size=_LINE_BYTES), b"")
        yield from filter(None, map(from_nmea, lines))
    raise OSError(f"{port} is silent")


def _file(path: Path) -> Iterator[Fix]:
    while True:
        # An empty file is one that is being rewritten.
        if words := read_text(path, "position file").replace(",", " ").split():
            try:
                lat, lon = map(float, words)
                fix = _fix(lat, lon)
            except ValueError:
                raise Refused(f"{path} must hold degrees, like 45.4781 9.2273") from None
            if fix is None:
                raise Refused(f"{path} holds 0 0, which is what a receiver gives without a fix")
            yield fix
        time.sleep(1)
