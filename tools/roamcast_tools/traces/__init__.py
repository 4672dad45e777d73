"""Readers for movement, contact and link traces. A format is recognised by its content."""

from dataclasses import replace
from datetime import tzinfo
from functools import partial
from pathlib import Path

from .bonnmotion import read_bonnmotion
from .contacts import read_one, read_sociopatterns
from .gps import GpsLog, combine
from .k7 import read_k7
from .limits import MAX_NODES
from .model import ContactList, MeasuredLinks, Movement, Trace
from .nmea import read_nmea
from .ns2 import read_ns2
from .one_movement import read_one_movement
from .positions import read_positions
from .recordings import read_recording
from .source import Source, quoted, read_sources
from .sumo import read_fcd

__all__ = ["ContactList", "MeasuredLinks", "Movement", "Trace", "read_trace"]


def read_trace(*paths: Path, zone: tzinfo | None = None, align: bool = False) -> Trace:
    """Reads one trace, or several GPS logs as a node each.

    `zone` is that of times which name none. `align` brings together logs of different times.
    """
    sources = [replace(source, zone=zone) for path in paths for source in read_sources(path)]
    trace = _combined(sources, align)
    return replace(
        trace,
        facts={**trace.facts, **(sources[0].facts if len(sources) == 1 else {})},
        warnings=[warning for source in sources for warning in source.warnings],
    )


def _combined(sources: list[Source], align: bool) -> Trace:
    files = []
    for source in sources:
        content = _read(source, alone=len(sources) == 1 and not align)
        if isinstance(content, list):
            files.append(content)
        elif len(sources) == 1:
            return content
        else:
            raise source.refuse(None, "only GPS logs can be read together; give this file alone")
    if sum(map(len, files)) > MAX_NODES:
        raise sources[-1].refuse(None, f"too many logs: the limit is {MAX_NODES:,} nodes")
    return combine(files, align)


def _read(source: Source, alone: bool) -> Trace | list[GpsLog]:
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
        if (content := reader(source)) is not None:
            return content
    line, text = next(source.lines(), (None, ""))
    if line is None:
        raise source.refuse(None, "the file holds no data")
    raise source.refuse(
        line,
        f"{quoted(text)} starts no known trace: ns-2, BonnMotion, SUMO's FCD, k7, ONE, "
        "SocioPatterns, GPX, KML, TCX, NMEA, or CSV with a header such as node,x,y or time,lat,lon",
    )
