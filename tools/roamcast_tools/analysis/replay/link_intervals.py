"""A run's measured links as a scenario plays them: intervals of steady quality."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy

from roamcast.records import SAMPLE
from roamcast_tools.analysis.finished import Finished
from roamcast_tools.analysis.replay.media import Medium
from roamcast_tools.analysis.replay.shares import Sample, Shares
from roamcast_tools.analysis.schemas import Row, Rows
from roamcast_tools.scenario.layout import LinkInterval

_ENOUGH_FRAMES = 30  # for a share to say more about the link than about chance
_REACH_MS = 30_000  # by which a contact may outlast the frames heard one way: a beacon's interval
_MARGIN_MS = 500
_TRY_MS = 1000  # between the frames of a node that is meeting another
_WINDOW_MS = 10_000  # as in the table `links`
_STEP_MS = 3000  # at which a changing signal is followed


class _Stream(NamedTuple):
    """One counter's frames, as one node heard them."""

    sender: int
    sender_boot: str
    receiver: int
    receiver_boot: str
    port: int
    medium: str
    stride: int
    """The receiver logs one frame in so many."""


class _Heard(NamedTuple):
    """One direction of a contact."""

    stream: _Stream
    rows: Rows
    start: int
    stop: int


def measured(report: Finished, media: list[Medium]) -> Iterator[LinkInterval]:
    streams = _streams(report, media)
    samples: dict[str, list[Sample]] = defaultdict(list)
    for stream, rows in streams.items():
        samples[stream.medium] += _samples(rows, stream.stride)
    shares = {medium: Shares(own) for medium, own in samples.items()}
    widened = (
        heard
        for ways in _meetings(streams, report.rows("contacts"))
        for heard in _widened(ways, shares[ways[0].stream.medium])
    )
    for heard in _apart(widened):
        stream = heard.stream
        # What a node without a log heard is unknown, and taken to be as the other way.
        logged = report.boots.get((stream.sender, stream.sender_boot), {}).get("level")
        for interval in _intervals(heard, shares[stream.medium]):
            yield interval
            if not logged:
                yield interval._replace(sender=interval.receiver, receiver=interval.sender)


def _streams(report: Finished, media: list[Medium]) -> dict[_Stream, Rows]:
    medium_of = {link: medium.name for medium in media for link in medium.links}
    streams = defaultdict(list)
    for row in sorted(report.rows("links"), key=lambda row: row["start"]):
        ends = row["sender"], row["sender_boot"], row["receiver"], row["receiver_boot"]
        stride = SAMPLE if report.boots.get(ends[2:], {}).get("level") == "brief" else 1
        streams[_Stream(*ends, row["port"], medium_of[row["link"] or ""], stride)].append(row)
    return streams


def _samples(rows: Rows, stride: int) -> Iterator[Sample]:
    """The frames between the first and the last that were heard in each window of time.

    The windows are fixed. Contacts end where frames were lost, so theirs would leave out losses.
    """
    for _, window in groupby(rows, lambda row: row["start"] // _WINDOW_MS):
        own = list(window)
        heard = sum(row["heard"] for row in own)
        sent = (own[-1]["last"] - own[0]["first"]) // stride + 1
        if own[0]["sent"] is not None:  # or else it is a wire, whose counter serves every peer
            yield Sample(max(0, heard - 2), max(0, heard - 2, sent - 2), _signal(own))


def _signal(rows: Rows) -> float | None:
    known = [(row["signal"], row["heard"]) for row in rows if row["signal"] is not None]
    return sum(dbm * n for dbm, n in known) / sum(n for _, n in known) if known else None


def _meetings(streams: dict[_Stream, Rows], contacts: Rows) -> list[list[_Heard]]:
    """The directions of each contact on each medium, in order of time."""
    periods = defaultdict(list)
    for row in contacts:
        periods[row["a"], row["b"]].append(range(row["start"], row["stop"]))
    meetings = defaultdict(list)
    for stream, rows in streams.items():
        pair = min(stream.sender, stream.receiver), max(stream.sender, stream.receiver)
        for contact, group in groupby(rows, partial(_contact, periods[pair])):
            own = list(group)
            start, stop = own[0]["start"] - _MARGIN_MS, own[-1]["stop"] + _MARGIN_MS
            whose: object = stream
            if isinstance(contact, range):
                start = max(contact.start, start - _REACH_MS)
                stop = min(contact.stop, stop + _REACH_MS)
                whose = pair, stream.medium
            meetings[whose, contact].append(_Heard(stream, own, start, stop))
    return sorted(meetings.values(), key=lambda ways: ways[0].start)


def _contact(periods: list[range], row: Row) -> range | int:
    """True contacts leave out the weakest links, whose rows go by their interval's number."""
    around = (each for each in periods if each.start <= row["stop"] and row["start"] < each.stop)
    return next(around, int(row["spell"]))


def _widened(ways: list[_Heard], shares: Shares) -> Iterator[_Heard]:
    """A weak link is there before the log shows it, and after.

    Nothing is logged until a round trip has admitted the sender, and a replay that began there
    would have to wait for another. So each end moves out by the tries that one success takes.
    """

    def wasted(chance: float) -> int:
        return round(min(_TRY_MS * (1 / max(chance, 0.01) - 1), _REACH_MS))

    first = [shares.usual(heard.rows[0]["signal"]) for heard in ways]
    lead = wasted(min(first) * max(first))
    for heard in ways:
        tail = wasted(shares.usual(heard.rows[-1]["signal"]))
        yield heard._replace(start=heard.start - lead, stop=heard.stop + tail)


def _apart(contacts: Iterable[_Heard]) -> Iterator[_Heard]:
    """A start that was moved out must not take the place of the contact before."""
    stops: dict[tuple[int, int, str], int] = {}
    for heard in contacts:
        way = heard.stream.sender, heard.stream.receiver, heard.stream.medium
        free = min(stops.get(way, heard.start), heard.rows[0]["start"])
        stops[way] = heard.stop
        yield heard._replace(start=max(heard.start, free))


def _intervals(heard: _Heard, shares: Shares) -> Iterator[LinkInterval]:
    """The signal is followed from one row to the next, and the share with it."""
    stream, start = heard.stream, heard.start
    known = [row for row in heard.rows if row["signal"] is not None]
    times = numpy.array([(row["start"] + row["stop"]) / 2 for row in known])
    signals = numpy.array([row["signal"] for row in known])

    def quality(departure: float, step: tuple[int, int]) -> tuple[float, int | None]:
        signal = float(numpy.interp(sum(step) / 2, times, signals)) if known else None
        share = max(0, min(shares.usual(signal) + departure, 1))
        return round(share, 2), None if signal is None else round(signal)

    for piece, until in _pieces(heard.rows, stream.stride, heard.stop):
        steps = pairwise([*range(start, until, _STEP_MS), until])
        for steady, group in groupby(steps, partial(quality, shares.departure(piece))):
            alike = list(group)
            way = stream.sender, stream.receiver, stream.medium
            yield LinkInterval(alike[0][0], alike[-1][1], *way, *steady)
        start = max(start, until)


def _pieces(rows: Rows, stride: int, stop: int) -> Iterator[tuple[list[Sample], int]]:
    """Cuts a contact wherever enough frames have been sent, and enough are yet to come."""
    piece: list[Sample] = []
    before = rows[0]["first"]  # the frames that bound a contact were heard by definition
    for row in rows:
        bounds = (row is rows[0]) + (row is rows[-1])
        heard = max(0, row["heard"] - bounds)
        sent = (row["last"] - before) // stride - (row is rows[-1])
        piece.append(
            Sample(heard, heard if row["sent"] is None else max(heard, sent), row["signal"])
        )
        before, left = row["last"], (rows[-1]["last"] - row["last"]) // stride
        if row is rows[-1] or min(sum(each.sent for each in piece), left) >= _ENOUGH_FRAMES:
            yield piece, stop if row is rows[-1] else min(row["stop"] + 1, stop)
            piece = []
