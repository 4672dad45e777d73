"""What the logs say of each pair of radios, in each step of time.

A frame that the sender's counter shows and the receiver's log lacks was missed, and that holds in
silences too, where the table `links` has no row. But a node logs nothing of a stranger. So until a
round trip has admitted the sender, all that is known is that no round trip succeeded.
"""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy
from numpy.typing import NDArray

from roamcast.records import SAMPLE
from roamcast_tools.analysis.finished import Finished
from roamcast_tools.analysis.schemas import Row

HEARD, MISSED, FAILED = slice(0, 2), slice(2, 4), 4
"""The columns of counts: frames there and back that were heard and missed, and round trips."""

_FORGOTTEN_MS = 100_000  # of silence, after which a neighbour is a stranger again
_FRAME = re.compile(r"(\d{1,10}-\w+-\d+)-(\d{1,12})", re.ASCII)  # its stream and its counter

Numbers = NDArray[numpy.float64]


class Pair(NamedTuple):
    a: int
    b: int


class _Frames(NamedTuple):
    """Of one counter, in its order."""

    counters: Numbers
    times: Numbers
    signals: Numbers

    @staticmethod
    def of(noted: "array[float]") -> "_Frames":
        """`noted` has the three numbers of each frame. Of a counter's repeats, the first holds."""
        rows = numpy.array(noted).reshape(-1, 3)
        counters, times, signals = rows[numpy.unique(rows[:, 0], return_index=True)[1]].T
        return _Frames(counters, numpy.maximum.accumulate(times), signals)


_NO_FRAMES = _Frames(*numpy.empty((3, 0)))


class Logs:
    """A stream is one counter's frames, and is named by what their ids have in common."""

    def __init__(self, report: Finished, medium_of: Mapping[str, str]) -> None:
        """`medium_of` has the links on which every neighbour hears each frame."""
        self._boots: dict[int, list[Row]] = defaultdict(list)
        self._streams: dict[tuple[str, int], set[str]] = defaultdict(set)
        self._heard: dict[tuple[str, int, str], _Frames] = {}
        self._gaps: dict[tuple[int, str], list[Row]] = defaultdict(list)
        self.pairs: dict[str, set[Pair]] = defaultdict(set)
        """On each medium, those of which one has heard the other."""
        sightings: dict[str, array[float]] = defaultdict(lambda: array("d"))
        for (node, name), boot in sorted(report.boots.items()):
            if not boot["level"]:
                continue
            self._boots[node].append(boot)
            for way in ("tx", "rx"):
                for (stream, link), noted in _read(report, way, boot).items():
                    medium, sender = medium_of.get(link), int(stream.partition("-")[0])
                    if medium is None or (way == "rx" and sender == node):  # twins play as one
                        continue
                    sightings[stream] += noted
                    self._streams[medium, sender].add(stream)
                    if way == "rx":
                        self._heard[stream, node, name] = _Frames.of(noted)
                        self.pairs[medium].add(Pair(*sorted((sender, node))))
        # Others' logs time the frames of a sender whose own is brief or missing.
        self._sent = {stream: _Frames.of(noted) for stream, noted in sightings.items()}
        for gap in report.rows("gaps"):
            self._gaps[gap["node"], gap["boot"]].append(gap)

    def has_log(self, node: int) -> bool:
        return bool(self._boots[node])

    def counts(self, medium: str, pair: Pair, edges: Numbers) -> Numbers:
        """A row for each step between two `edges`."""
        ways = numpy.zeros((2, 4, len(edges) - 1))
        for way, (sender, receiver) in enumerate((pair, pair[::-1])):
            for stream, boot, frames in self._hearings(medium, sender, receiver):
                counted = _counted(self._sent[stream], frames, boot, edges)
                for gap in self._gaps[receiver, boot["boot"]]:
                    if gap["kind"] == "middle":
                        counted[:, (edges[1:] > gap["start"]) & (edges[:-1] < gap["stop"])] = 0
                ways[way] += counted
        heard, missed, failed, admitted = ways.transpose(1, 0, 2)
        # An admission shows that a frame passed the other way too.
        heard = numpy.maximum(heard, admitted[::-1])
        return numpy.vstack([heard, missed, failed.sum(axis=0)]).T

    def signals(self, medium: str, sender: int, receiver: int) -> tuple[Numbers, Numbers]:
        """The times and strengths of the frames that have one."""
        hearings = [_NO_FRAMES, *(each for *_, each in self._hearings(medium, sender, receiver))]
        _, times, signals = numpy.hstack(hearings)
        known = ~numpy.isnan(signals)
        return times[known], signals[known]

    def _hearings(
        self, medium: str, sender: int, receiver: int
    ) -> Iterator[tuple[str, Row, _Frames]]:
        for stream in self._streams[medium, sender]:
            first, last = self._sent[stream].times[[0, -1]]
            for boot in self._boots[receiver]:
                if first <= boot["logged_until"] and boot["logged_from"] <= last:
                    yield (
                        stream,
                        boot,
                        self._heard.get((stream, receiver, boot["boot"]), _NO_FRAMES),
                    )


def _read(report: Finished, way: str, boot: Row) -> dict[tuple[str, str], "array[float]"]:
    """By stream and link. One boot's records at a time, as they take far more room than these."""
    noted: dict[tuple[str, str], array[float]] = defaultdict(lambda: array("d"))
    for record in report.records(way, node=boot["node"], boot=boot["boot"]):
        if found := _FRAME.fullmatch(record["frame"] or ""):
            signal = numpy.nan if record.get("signal") is None else record["signal"]
            noted[found[1], record["link"] or ""].extend((int(found[2]), record["t"], signal))
    return noted


def _counted(sent: _Frames, heard: _Frames, boot: Row, edges: Numbers) -> Numbers:
    """Frames heard and missed, round trips that failed, and admissions, for one stream and boot."""
    stride = SAMPLE if boot["level"] == "brief" else 1
    logged = numpy.clip(edges, boot["logged_from"], boot["logged_until"] + 1) - 0.5
    # The last frame before each edge, in a numbering of those that this log would have.
    last = numpy.interp(logged, sent.times, sent.counters, left=sent.counters[0] - 1) // stride
    sampled = heard.counters % stride == 0
    numbers = numpy.append(heard.counters[sampled] // stride, numpy.inf)
    before = numpy.searchsorted(numbers, last, "right")
    latest = numpy.append(-numpy.inf, heard.times[sampled])[before[:-1]]
    known = edges[:-1] - latest < _FORGOTTEN_MS * stride
    frames, arrived = numpy.diff(last), numpy.diff(before)
    admitted = ~known & (arrived > 0)
    since_admission = numpy.where(admitted, last[1:] - numbers[before[:-1]] + 1, 0)
    missed = numpy.where(known, frames, since_admission) - arrived
    # A node challenges a stranger ever more rarely, so a step is one try however busy it is.
    failed = ~known & ~admitted & (frames > 0)
    return numpy.array([arrived, missed, failed, admitted], float)
