"""The ONE simulator's external movement: a line of bounds, then lines of `time id x y`."""

import re
from itertools import islice

from .model import Movement
from .positions import tracks_of
from .source import Source, quoted

_BOUNDS = re.compile(r"(?:[-+]?[\d.]++(?:[eE][-+]?\d+)?(?:\s+|$)){6,8}")


def read_one_movement(source: Source) -> Movement | None:
    match [text for _, text in islice(source.lines(), 2)]:
        case [bounds, first] if _BOUNDS.fullmatch(bounds) and len(first.split()) == 4:
            if re.match(r"\s*#\s*3[dD]\b", source.text):  # BonnMotion's waypoints of four numbers
                return None
        case _:
            return None
    rows = []
    for line, text in islice(source.lines(), 1, None):
        match text.split():
            case [time, name, x, y]:
                place = source.number(line, x, "x"), source.number(line, y, "y")
                rows.append((line, name, source.number(line, time, "the time"), place))
            case _:
                raise source.refuse(line, f"expected `TIME ID X Y`, not {quoted(text)}")
    nodes = source.numbered(name for _, name, _, _ in rows)
    tracks = tracks_of(source, [(line, nodes[name], time, at) for line, name, time, at in rows])
    return Movement.of("one-movement", tracks)
