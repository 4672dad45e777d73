"""Changes to movement once it is read: tracks shifted in time, and fixed positions beside them."""

from collections.abc import Mapping
from dataclasses import replace

from roamcast.errors import Refused

from .gps import project, unproject
from .limits import MAX_NODE_ID, MAX_NODES
from .model import Movement, Places, Trace
from .source import Source
from .track import Point, Track


def shifted(trace: Trace, seconds: Mapping[int, float]) -> Trace:
    """Some nodes' tracks made later, or earlier. The others keep their times."""
    if not seconds:
        return trace
    if not isinstance(trace, Movement):
        raise Refused(f"a {trace.format} trace has no tracks to shift")
    for node in sorted(seconds.keys() - trace.tracks.keys()):
        known = f"the ids run from {trace.nodes[0]} to {trace.nodes[-1]}"
        raise Refused(f"there is no track of node {node} to shift; {known}")
    tracks = {node: track.later(seconds.get(node, 0)) for node, track in trace.tracks.items()}
    moved = Movement.of(trace.format, tracks)
    return replace(trace, tracks=tracks, start=moved.start, end=moved.end)


def joined(trace: Trace, places: Places, source: Source) -> Movement:
    """The trace keeps its ids, clock and metres. Places without ids take the next ones."""
    if not isinstance(trace, Movement):
        raise source.refuse(None, f"a {trace.format} trace has no positions to join these to")
    try:
        points = in_frame(places, trace.origin)
    except Refused as error:
        raise source.refuse(None, str(error)) from None
    first = 0 if places.own_ids else trace.nodes[-1] + 1
    fixed = {first + node: Track([trace.start], [point]) for node, point in points.items()}
    for node in sorted(fixed.keys() & trace.tracks.keys()):
        raise source.refuse(None, f"another file has a node {node} too: give this one another id")
    if max(fixed) > MAX_NODE_ID:
        raise source.refuse(None, f"no id is left after {trace.nodes[-1]}: add a column `node`")
    if len(fixed) + len(trace.nodes) > MAX_NODES:
        raise source.refuse(None, f"too many nodes: the limit is {MAX_NODES:,}")
    tracks = {**trace.tracks, **fixed}
    names = {**trace.names, **{first + node: name for node, name in places.names.items()}}
    return replace(trace, nodes=sorted(tracks), tracks=tracks, names=names)


def in_frame(places: Places, origin: Point | None) -> dict[int, Point]:
    """In the metres of tracks that have this origin."""
    points = {node: places.tracks[node].points[0] for node in places.nodes}
    if (own := places.origin) is None:
        return points
    return {node: from_degrees(unproject(point, own), origin) for node, point in points.items()}


def from_degrees(place: Point, origin: Point | None) -> Point:
    if origin is None:
        raise Refused("this is in degrees, and the other nodes are in metres: give x and y")
    return project(place, origin)
