"""Readers for movement, contact and link traces. A format is recognised by its content."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import tzinfo
from functools import partial
from pathlib import Path

from .bonnmotion import read_bonnmotion
from .contacts import read_one, read_sociopatterns
from .gps import GpsLog, combine
from .joining import joined, shifted
from .k7 import read_k7
from .limits import MAX_NODES
from .model import ContactList, MeasuredLinks, Movement, Places, Trace
from .nmea import read_nmea
from .ns2 import read_ns2
from .one_movement import read_one_movement
from .positions import read_positions
from .recordings import read_recording
from .source import Source, quoted, read_sources
from .sumo import read_fcd

__all__ = ["ContactList", "MeasuredLinks", "Movement", "Places", "Trace", "read_trace"]

_Content = Trace | list[GpsLog]


def read_trace(
    *paths: Path,
    zone: tzinfo | None = None,
    align: bool = False,
    shift: Mapping[int, float] | None = None,
) -> Trace:
    """Reads one trace, or several GPS logs as a node each, and any tables of fixed positions.

    `zone` is that of times which name none. `align` brings together logs of different times, and
    `shift` makes some nodes' tracks so many seconds later.
    """
    sources = [replace(source, zone=zone) for path in paths for source in read_sources(path)]
    files = [(source, _read(source, len(sources) == 1 and not align)) for source in sources]
    timed = [file for file in files if not isinstance(file[1], Places)] or files[:1]
    [(first, content), *others] = timed
    if isinstance(content, list) and content[0].format == "csv" and not (others or align):
        timed = [(first, _read(first, alone=True))]  # fixed positions mustn't change its clock
    trace = shifted(_combined(timed, align, shift or {}), shift or {})
    for source, places in files:
        if isinstance(places, Places) and source is not first:
            trace = joined(trace, places, source)
    return replace(
        trace,
        facts={**trace.facts, **({} if others else first.facts)},
        warnings=[warning for source in sources for warning in source.warnings],
    )


def _combined(
    files: list[tuple[Source, _Content]], align: bool, shift: Mapping[int, float]
) -> Trace:
    logs = []
    for source, content in files:
        if isinstance(content, list):
            logs.append(content)
        elif len(files) == 1:
            return content
        else:
            cause = "only GPS logs and fixed positions can be read together; give this file alone"
            raise source.refuse(None, cause)
    if sum(map(len, logs)) > MAX_NODES:
        raise files[-1][0].refuse(None, f"too many logs: the limit is {MAX_NODES:,} nodes")
    return combine(logs, align, shift)


def _read(source: Source, alone: bool) -> _Content:
    # Each returns None for a file that isn't its own. Those told by bare numbers come last.
    for reader in (
        read_recording,
        read_fcd,
        read_ns2,
        read_nmea,
        read_one,
        read_k7,
        partial(read_positions, alone=alone),
        read_one_movement,
        read_sociopatterns,
        read_bonnmotion,
    ):
        content = reader(source)
        if isinstance(content, Movement):
            return replace(content, names={**source.names(), **content.names})
        if content is not None:
            return content
    line, text = next(source.lines(), (None, ""))
    if line is None:
        raise source.refuse(None, "the file holds no data")
    raise source.refuse(
        line,
        f"{quoted(text)} starts no known trace: ns-2, BonnMotion, SUMO's FCD, k7, ONE, "
        "SocioPatterns, GPX, KML, TCX, NMEA, or CSV with a header such as node,x,y or time,lat,lon",
    )
