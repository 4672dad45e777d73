"""The three things that a trace can tell. Times are seconds on the file's clock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .proximity import Contact
from .track import Point, Track


@dataclass(frozen=True)
class Trace:
    format: str
    nodes: Sequence[int]
    start: float
    end: float
    facts: Mapping[str, object] = field(default_factory=dict, kw_only=True)
    """What else `roamcast trace info` says about this format."""
    warnings: Sequence[str] = field(default=(), kw_only=True)
    """What was wrong with the files, and didn't stop their reading."""


@dataclass(frozen=True)
class Movement(Trace):
    tracks: Mapping[int, Track]
    origin: Point | None = field(default=None, kw_only=True)
    """The latitude and longitude of 0, 0, if the file was in degrees."""
    names: Mapping[int, str] = field(default_factory=dict, kw_only=True)

    @staticmethod
    def of(format: str, tracks: Mapping[int, Track], **facts: object) -> "Movement":
        start = min(track.times[0] for track in tracks.values())
        end = max(track.times[-1] for track in tracks.values())
        return Movement(format, sorted(tracks), start, end, tracks, facts=facts)


@dataclass(frozen=True)
class Places(Movement):
    """A table without times. Its nodes stand still, so it can be joined to any tracks."""

    own_ids: bool


@dataclass(frozen=True)
class ContactList(Trace):
    contacts: Sequence[Contact]


class Measurement(NamedTuple):
    delivery: float
    signal: int | None


@dataclass(frozen=True)
class MeasuredLinks(Trace):
    channels: Mapping[int, Mapping[tuple[int, int], Measurement]]
    """For each channel, the links by sender and receiver."""
