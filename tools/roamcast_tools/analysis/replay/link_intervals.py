"""A run's links as a scenario plays them: intervals of steady quality, in several draws."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import groupby, pairwise, product
from typing import NamedTuple

import numpy
from numpy.random import Generator, default_rng

from roamcast_tools.analysis.finished import Finished
from roamcast_tools.analysis.replay import chain
from roamcast_tools.analysis.replay.counts import Logs, Numbers, Pair
from roamcast_tools.analysis.replay.media import Medium
from roamcast_tools.analysis.schemas import Row, Rows
from roamcast_tools.scenario.layout import LinkInterval

_STEP_MS = 1000
_MOST_STEPS = 20_000  # a longer run has longer steps
_MOST_CHANCES = 2**24  # in memory at once
_FIT_STEPS, _FIT_SPANS = 200, 400  # a model is fitted to at most so many spans of one pair's steps
_SIGNAL_STEPS = 5  # over which a signal is averaged
_REACH_MS = 30_000  # by which a wire may outlast the frames heard one way: a beacon's interval
_MARGIN_MS = 500


class _Way(NamedTuple):
    """One direction of a radio link."""

    sender: int
    receiver: int
    medium: str
    shares: Numbers
    """By state."""
    states: chain.States
    """By step and draw."""
    signals: Numbers | None
    """By step."""


def drawn(report: Finished, media: list[Medium], draws: int) -> Iterator[list[LinkInterval]]:
    """Each draw is one history of all the links. The same report always gives the same draws."""
    medium_of = {link: medium.name for medium in media for link in medium.links}
    rows, period = report.rows("links"), report.summary["period_ms"]
    wired = [row for row in rows if row["sent"] is None]
    wires = list(_wires(report, wired, medium_of))
    counted = {row["link"] or "" for row in rows if row["sent"] is not None}
    radios = {medium_of[link] for link in counted}
    logs = Logs(report, {link: name for link, name in medium_of.items() if name in radios})
    step = max(_STEP_MS, (period["end"] - period["begin"]) // _MOST_STEPS)
    edges = numpy.arange(period["begin"], period["end"] + step + 1, step, dtype=float)
    random = default_rng(0)
    ways = [way for name in sorted(logs.pairs) for way in _ways(logs, name, edges, draws, random)]
    for draw in range(draws):
        yield [*wires, *(each for way in ways for each in _intervals(way, draw, edges))]


def _ways(logs: Logs, medium: str, edges: Numbers, draws: int, random: Generator) -> Iterator[_Way]:
    pairs = sorted(logs.pairs[medium])
    model = chain.fitted(_sample(logs, medium, pairs, edges, random))
    shares = model.shares().round(2)
    at_once = max(1, _MOST_CHANCES // (len(edges) * chain.STATES))
    for first in range(0, len(pairs), at_once):
        batch = pairs[first : first + at_once]
        counts = numpy.stack([logs.counts(medium, pair, edges) for pair in batch], axis=1)
        histories = model.histories(counts, draws, random).swapaxes(0, 1)
        for pair, states in zip(batch, histories, strict=True):
            for way, (sender, receiver) in enumerate((pair, pair[::-1])):
                if logs.has_log(receiver):
                    signals = _signals(*logs.signals(medium, sender, receiver), edges)
                    found = _Way(sender, receiver, medium, shares[:, way], states, signals)
                    yield found
                    # What a node without a log heard is unknown, and taken to be as the other way.
                    if not logs.has_log(sender):
                        yield found._replace(sender=receiver, receiver=sender)


def _sample(
    logs: Logs, medium: str, pairs: list[Pair], edges: Numbers, random: Generator
) -> Numbers:
    """Counts to fit a model to: all of a small run, and spans picked at random of a large one."""
    steps = min(_FIT_STEPS, len(edges) - 1)
    starts = numpy.linspace(0, len(edges) - 1 - steps, -(-(len(edges) - 1) // steps), dtype=int)
    spans = list(product(pairs, starts))
    picked = (spans[index] for index in random.permutation(len(spans))[:_FIT_SPANS])
    counts = [logs.counts(medium, pair, edges[at : at + steps + 1]) for pair, at in picked]
    return numpy.stack(counts, axis=1)


def _signals(times: Numbers, signals: Numbers, edges: Numbers) -> Numbers | None:
    if not len(times):
        return None
    width = (edges[1] - edges[0]) * _SIGNAL_STEPS
    windows, which = numpy.unique((times - edges[0]) // width, return_inverse=True)
    means = numpy.bincount(which, signals) / numpy.bincount(which)
    return numpy.interp(numpy.arange(len(edges) - 1) // _SIGNAL_STEPS, windows, means).round()


def _intervals(way: _Way, draw: int, edges: Numbers) -> Iterator[LinkInterval]:
    shares = way.shares[way.states[:, draw]]
    changes = numpy.diff(shares) != 0
    if way.signals is not None:
        changes |= numpy.diff(way.signals) != 0
    for first, after in pairwise([0, *numpy.flatnonzero(changes) + 1, len(shares)]):
        if share := float(shares[first]):
            signal = None if way.signals is None else int(way.signals[first])
            start, stop = int(edges[first]), int(edges[after])
            yield LinkInterval(start, stop, way.sender, way.receiver, way.medium, share, signal)


def _wires(report: Finished, rows: Rows, medium_of: dict[str, str]) -> Iterator[LinkInterval]:
    """A wire's counter serves every peer and tells no losses, so a contact passes all frames."""
    contacts, streams = defaultdict(list), defaultdict(list)
    for row in report.rows("contacts"):
        contacts[row["a"], row["b"]].append(range(row["start"], row["stop"]))
    for row in sorted(rows, key=lambda row: row["start"]):
        ends = row["sender"], row["sender_boot"], row["receiver"], row["receiver_boot"]
        streams[*ends, medium_of[row["link"] or ""]].append(row)
    for (sender, boot, receiver, _, medium), heard in streams.items():
        periods = contacts[min(sender, receiver), max(sender, receiver)]
        for contact, group in groupby(heard, partial(_contact, periods)):
            own = list(group)
            start, stop = own[0]["start"] - _MARGIN_MS, own[-1]["stop"] + _MARGIN_MS
            if isinstance(contact, range):
                start = max(contact.start, start - _REACH_MS)
                stop = min(contact.stop, stop + _REACH_MS)
            yield LinkInterval(start, stop, sender, receiver, medium, 1, None)
            if not report.boots.get((sender, boot), {}).get("level"):
                yield LinkInterval(start, stop, receiver, sender, medium, 1, None)


def _contact(periods: list[range], row: Row) -> range | int:
    """Rows outside any contact go by their interval's number."""
    around = (each for each in periods if each.start <= row["stop"] and row["start"] < each.stop)
    return next(around, int(row["spell"]))
