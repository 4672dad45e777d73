"""What a `[topology]` model gives: the nodes, and where they are or how they are joined."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from roamcast_tools.traces.model import Measurement
from roamcast_tools.traces.proximity import Contact
from roamcast_tools.traces.track import Point, Track

from .underlay import Underlay


class LinkInterval(NamedTuple):
    """From `start` until before `stop`, the receiver hears a share of the sender's frames."""

    start: int
    stop: int
    sender: int
    receiver: int
    link: str | None
    """None stands for every link that both have."""
    delivery: float
    signal: int | None


@dataclass(frozen=True)
class Layout:
    """Times are milliseconds on the run's clock."""

    nodes: Sequence[int]
    tracks: Mapping[int, Track] | None = None
    graph: Mapping[tuple[int, int], Measurement] | None = None
    """Links by sender and receiver. A radio prefers `tracks`, where there are both."""
    contacts: Sequence[Contact] | None = None
    intervals: Sequence[LinkInterval] | None = None
    underlay: Underlay | None = None
    origin: Point | None = None
    """The latitude and longitude of 0, 0, if the positions were given in degrees."""
    names: Mapping[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Setting:
    seed: int
    seconds: float
    """How long the run lasts."""
    folder: Path


class Model(Protocol):
    def layout(self, setting: Setting) -> Layout: ...


def on_run_clock(tracks: Mapping[int, Track], start: float = 0) -> dict[int, Track]:
    """From seconds on their own clock to milliseconds since `start`."""
    return {
        node: Track(
            [(time - start) * 1000 for time in track.times],
            track.points,
            [
                (round((comes - start) * 1000, 0), round((goes - start) * 1000, 0))
                for comes, goes in track.stays
            ],
        )
        for node, track in sorted(tracks.items())
    }


def lossless(edges: Iterable[tuple[int, int]]) -> dict[tuple[int, int], Measurement]:
    return {link: Measurement(1.0, None) for a, b in edges for link in ((a, b), (b, a))}
