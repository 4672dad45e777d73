"""A plan's topology: every medium's reception, less what scripted partitions cut."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar, cast

from roamcast_tools.traces.proximity import Contact
from roamcast_tools.traces.track import Point, Track

from .plan import Edge, Hearer, LinkChange, Signal
from .reception import Graded, Reception

_Other = TypeVar("_Other", Hearer, Signal)


class Cut(NamedTuple):
    """From `start` until just before `end`, nothing passes between `side` and the other nodes."""

    start: int
    end: float
    side: frozenset[int]

    def separates(self, a: int, b: int) -> bool:
        return (a in self.side) != (b in self.side)


@dataclass(eq=False)
class Network:
    media: Mapping[str, Reception]
    cuts: Sequence[Cut]
    """In order of start."""
    tracks: Mapping[int, Track]
    losses: Mapping[str, float]

    def hearers(self, node: int, link: str, at: float) -> Sequence[Hearer]:
        return self._on_same_side(node, self.media[link].hearers(node, at), at)

    def signals(self, node: int, link: str, at: float) -> Sequence[Signal]:
        return self._on_same_side(node, cast(Graded, self.media[link]).signals(node, at), at)

    def route(self, node: int, to: object, link: str, at: float) -> Sequence[Hearer]:
        if not isinstance(to, int):
            return ()
        return self._on_same_side(node, [Hearer(to, 1 - self.losses.get(link, 0), None)], at)

    def edges(self, at: float) -> set[Edge]:
        cuts = [cut for cut in self.cuts if cut.start <= at < cut.end]
        return {
            Edge(link, a, b)
            for link, medium in self.media.items()
            for a, b in medium.two_way(at)
            if not any(cut.separates(a, b) for cut in cuts)
        }

    def changes(self, until: int) -> Iterator[LinkChange]:
        changes: set[LinkChange] = set()
        for link, medium in self.media.items():
            for contact in medium.contacts():
                edge = Edge(link, contact.a, contact.b)
                for start, end in self._uncut(contact, until + 1):
                    # A break that ends within its millisecond is no change.
                    if (blink := LinkChange(start, edge, False)) in changes:
                        changes.remove(blink)
                    else:
                        changes.add(LinkChange(start, edge, True))
                    if end <= until:
                        changes.add(LinkChange(end, edge, False))
        return iter(sorted(changes))

    def positions(self, at: float) -> dict[int, Point]:
        return {node: track.at(at) for node, track in self.tracks.items() if track.exists(at)}

    def _on_same_side(self, node: int, others: Sequence[_Other], at: float) -> Sequence[_Other]:
        for cut in self.cuts:
            if cut.start <= at < cut.end:
                others = [each for each in others if not cut.separates(node, each.node)]
        return others

    def _uncut(self, contact: Contact, horizon: int) -> Iterator[tuple[int, int]]:
        """The parts of a contact that no partition covers, in whole milliseconds."""
        start, end = math.ceil(contact.start), math.ceil(min(contact.end, horizon))
        for cut in self.cuts:
            if cut.start < end and cut.separates(contact.a, contact.b):
                if start < cut.start:
                    yield start, cut.start
                start = max(start, math.ceil(min(cut.end, horizon)))
        if start < end:
            yield start, end
