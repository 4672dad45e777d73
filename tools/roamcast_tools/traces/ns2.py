"""ns-2 movement files, as `setdest`, BonnMotion, SUMO and CORE write them. Parsed, never run."""

import math
import re
from collections import defaultdict
from typing import NamedTuple

from .model import Movement
from .source import Source, quoted
from .track import Track

_NODE = re.compile(r"\$node_\(\s*\d+\s*\)\s+set", re.IGNORECASE)
_COMMAND = re.compile(
    r"""(?:\$ns_?\s+at\s+(?P<time>\S+)\s+["{]\s*\\?)?
    \$node_\(\s*(?P<node>\w+)\s*\)\s++(?P<words>[^"};]++)["}]?\s*;?""",
    re.IGNORECASE | re.VERBOSE,
)
_AXES = ("x_", "y_", "z_")


class _Command(NamedTuple):
    time: float
    line: int
    axis: int | None
    """Which coordinate to set, or None for `setdest`."""
    values: list[float]


def read_ns2(source: Source) -> Movement | None:
    if not _NODE.search(source.text):
        return None
    commands: dict[int, list[_Command]] = defaultdict(list)
    for line, text in source.lines():
        text = text.partition("#")[0].rstrip()
        if "god_" in text.lower():  # setdest's own hop counts
            continue
        match = _COMMAND.fullmatch(text)
        if not match:
            raise source.refuse(line, f"not an ns-2 movement command: {quoted(text)}")
        commands[source.node_id(line, match["node"])].append(_command(source, line, match))
    if not commands:
        return None
    tracks = {node: _track(source, node, sorted(each)) for node, each in commands.items()}
    return Movement.of("ns-2", tracks)


def _command(source: Source, line: int, match: re.Match[str]) -> _Command:
    time = source.number(line, match["time"], "the time") if match["time"] else -math.inf
    if match["time"] and time < 0:
        raise source.refuse(line, "the time is negative")
    match match["words"].lower().split():
        case ["set", axis, value] if axis in _AXES:
            return _Command(time, line, _AXES.index(axis), [source.number(line, value, axis)])
        case ["setdest", *words] if len(words) == 3:
            values = [source.number(line, word, "each of x, y and speed") for word in words]
            if values[2] < 0:
                raise source.refuse(line, "the speed is negative")
            return _Command(max(time, 0), line, None, values)
    raise source.refuse(line, "expected `set X_ METRES`, `set Y_ METRES` or `setdest X Y SPEED`")


def _track(source: Source, node: int, commands: list[_Command]) -> Track:
    first = {each.axis: each.values[0] for each in commands if each.time <= 0}
    if 0 not in first or 1 not in first:
        raise source.refuse(commands[0].line, f"node {node} has no starting X_ and Y_")
    track = Track([0.0], [(first[0], first[1])])
    for time, _, axis, values in commands:
        if axis is None:
            # A new destination takes over from wherever the node then is.
            x, y, speed = values
            track.stop_at(time)
            if speed > 1e-9:
                track.add(time + math.dist(track.points[-1], (x, y)) / speed, (x, y))
        elif time > 0 and axis < 2:
            track.stop_at(time)
            x, y = track.points[-1]
            track.add(time, (values[0], y) if axis == 0 else (x, values[0]))
    return track
