"""Who hears whom on one medium, before scripted partitions. Times are milliseconds."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from statistics import NormalDist
from typing import Protocol, cast

from roamcast_tools.traces.model import Measurement
from roamcast_tools.traces.proximity import Contact, Proximity, merged
from roamcast_tools.traces.track import Point, Track

from .chance import scramble, uniform
from .plan import Hearer, Receiver, Signal
from .schema import Section, key, number

_NORMAL = NormalDist()
_TAIL = 2.5  # standard deviations; beyond them lies under 1% on each side
_UNDER_NOISE = 6  # dB; a signal that is further below the noise is left out
_LIST_WINDOW_MS = 600_000


class Reception(Protocol):
    def hearers(self, node: int, at: float) -> Sequence[Hearer]: ...

    def two_way(self, at: float) -> Iterable[tuple[int, int]]: ...

    def contacts(self) -> Iterable[Contact]:
        """When each two-way link exists, over the whole run."""


class Graded(Reception, Protocol):
    """Reception by path loss."""

    def signals(self, node: int, at: float) -> Sequence[Signal]: ...


class Timetable:
    """Reception that is all or nothing: by range, or by a list of contacts.

    The contacts of one window of time are filed under each node, so a frame costs a scan of a few
    entries and no geometry.
    """

    def __init__(
        self, windows: Sequence[float], window: Callable[[int], Iterable[Contact]], delivery: float
    ) -> None:
        self._windows = windows
        self._window = window
        self._delivery = delivery
        # A few, because callers look a little ahead and behind.
        self._filed = lru_cache(maxsize=3)(self._file)
        self._filed(0)  # a crowd past the limit is refused now, not in mid-run

    @staticmethod
    def of_motion(proximity: Proximity, delivery: float) -> "Timetable":
        return Timetable(proximity.windows, proximity.window, delivery)

    @staticmethod
    def of_list(contacts: Iterable[Contact], end: int, delivery: float) -> "Timetable":
        windows = range(0, end + 1, _LIST_WINDOW_MS)
        cut: list[list[Contact]] = [[] for _ in windows]
        for a, b, up, down in merged(sorted(contacts)):
            for index in range(int(up // _LIST_WINDOW_MS), len(windows)):
                first, last = max(up, windows[index]), min(down, windows[index] + _LIST_WINDOW_MS)
                if first >= last:
                    break
                cut[index].append(Contact(a, b, first, last))
        return Timetable(windows, cut.__getitem__, delivery)

    def hearers(self, node: int, at: float) -> list[Hearer]:
        entries = self._entries(at).get(node, ())
        return [hearer for start, end, hearer in entries if start <= at < end]

    def two_way(self, at: float) -> list[tuple[int, int]]:
        nodes = self._entries(at)
        return [(a, b) for a in nodes for b, _, _ in self.hearers(a, at) if a < b]

    def contacts(self) -> list[Contact]:
        return merged(each for index in range(len(self._windows)) for each in self._window(index))

    def _entries(self, at: float) -> Mapping[int, Sequence[tuple[float, float, Hearer]]]:
        return self._filed(max(bisect_right(self._windows, at) - 1, 0))

    def _file(self, index: int) -> Mapping[int, Sequence[tuple[float, float, Hearer]]]:
        entries = defaultdict(list)
        # Contacts come in order of their nodes, which leaves each node's hearers in order too.
        for a, b, start, end in self._window(index):
            entries[a].append((start, end, Hearer(b, self._delivery, None)))
            entries[b].append((start, end, Hearer(a, self._delivery, None)))
        return entries


class Graph:
    """Links that never change: measured ones, or wires."""

    def __init__(self, links: Mapping[tuple[int, int], Measurement], delivery: float) -> None:
        self._hearers: dict[int, list[Hearer]] = defaultdict(list)
        for (sender, receiver), link in sorted(links.items()):
            self._hearers[sender].append(Hearer(receiver, link.delivery * delivery, link.signal))
        good = {pair for pair, link in links.items() if link.delivery >= 0.5}
        self._two_way = [(a, b) for a, b in sorted(good) if a < b and (b, a) in good]

    def hearers(self, node: int, at: float) -> Sequence[Hearer]:
        return self._hearers.get(node, ())

    def two_way(self, at: float) -> list[tuple[int, int]]:
        return self._two_way

    def contacts(self) -> list[Contact]:
        return [Contact(a, b, 0, math.inf) for a, b in self._two_way]


class PathLoss(Section):
    """Log-distance path loss with log-normal shadowing.

    A link's margin over the receiver's sensitivity is 10 * exponent * log10(range / distance) dB,
    plus a fixed draw for the pair (`shadowing`) and one for each direction (`asymmetry`). A frame
    arrives if the margin outweighs its own draw of `fading`, so half do at a margin of 0.

    Among other frames it must be `capture` dB above their sum and the noise. Frames are sensed down
    to `sensing` dB below the sensitivity. Both defaults follow ns-2's settings for the WaveLAN
    direct-sequence radio: 10 dB, and sensing at 2.2 times the range, here at the default exponent.
    """

    exponent: float = key(number(1.5, 8), 3)
    shadowing: float = key(number(0, 16), 4)
    asymmetry: float = key(number(0, 8), 1.5)
    fading: float = key(number(0.01, 8), 2)
    sensitivity: float = key(number(-150, -20), -90)
    capture: float = key(number(1, 30), 10)
    sensing: float = key(number(0, 30), 10)

    def receiver(self) -> Receiver:
        return Receiver(self.sensitivity, self.fading, self.capture, self.sensing)


class Shadowed:
    """Grey and lopsided links, by `PathLoss`, between nodes that may move."""

    def __init__(
        self,
        tracks: Mapping[int, Track],
        end: int,
        range: float,
        path: PathLoss,
        salt: int,
        delivery: float,
    ) -> None:
        self._tracks, self._range, self._path = tracks, range, path
        self._end, self._salt, self._delivery = end, salt, delivery
        self._spread = _TAIL * math.hypot(path.shadowing, path.asymmetry)
        self._faintest = -_TAIL * path.fading
        self._gain = lru_cache(maxsize=2**18)(self._draw_gain)
        self._audible = self._timetable(end, max, self._faintest)
        good = self._timetable(end, min, 0)
        self.two_way, self.contacts = good.two_way, good.contacts

    def hearers(self, node: int, at: float) -> list[Hearer]:
        path, here, hearers = self._path, self._tracks[node].at(at), []
        for other, _, _ in self._audible.hearers(node, at):
            margin = self._margin(node, other, here, at)
            if margin >= self._faintest:
                delivery = _NORMAL.cdf(margin / path.fading) * self._delivery
                hearers.append(Hearer(other, delivery, min(round(path.sensitivity + margin), -1)))
        return hearers

    def signals(self, node: int, at: float) -> list[Signal]:
        here, signals = self._tracks[node].at(at), []
        for other, _, _ in self._disturbed.hearers(node, at):
            margin = self._margin(node, other, here, at)
            delivery = self._delivery if margin >= self._faintest else None
            signals.append(Signal(other, margin, delivery))
        return signals

    @cached_property
    def _disturbed(self) -> Timetable:
        """Made on first use: it is large, and only a simulation with collisions needs it."""
        path = self._path
        weakest = min(-path.capture - _UNDER_NOISE, self._faintest - path.sensing)
        return self._timetable(self._end, max, weakest)

    def _margin(self, sender: int, receiver: int, origin: Point, at: float) -> float:
        distance = math.dist(origin, self._tracks[receiver].at(at))
        loss = 10 * self._path.exponent * math.log10(max(distance / self._range, 1e-6))
        return self._gain(sender, receiver) - loss

    def _timetable(
        self, end: int, pick: Callable[[float, float], float], margin: float
    ) -> Timetable:
        """When the direction that `pick` chooses has at least this margin."""

        def distance(gain: float) -> float:
            return self._range * math.pow(10, (gain - margin) / (10 * self._path.exponent))

        def radius(a: int, b: int) -> float:
            return distance(pick(self._gain(a, b), self._gain(b, a)))

        return Timetable.of_motion(
            Proximity(self._tracks, 0, end, distance(self._spread), radius), 1
        )

    def _draw_gain(self, sender: int, receiver: int) -> float:
        pair = _pair_key(self._salt, sender, receiver)
        shared, own = (_NORMAL.inv_cdf(uniform(pair, n)) for n in (0, 1 + (sender < receiver)))
        gain = shared * self._path.shadowing + own * self._path.asymmetry
        return max(-self._spread, min(gain, self._spread))


class Bursty:
    """Gilbert's two-state loss on top of another reception: a pair loses everything for a while.

    In each short slot a pair draws its state afresh with a fixed chance. So the state at any time
    is found by looking back to the latest draw, and nothing needs to be remembered.
    """

    _REDRAW = 0.25

    def __init__(self, inner: Reception, salt: int, loss: float, burst_ms: float) -> None:
        self._inner, self._salt, self._loss = inner, salt, loss
        self._slot = burst_ms * self._REDRAW * (1 - loss)
        self.two_way, self.contacts = inner.two_way, inner.contacts

    def hearers(self, node: int, at: float) -> list[Hearer]:
        return [
            Hearer(hearer.node, 0.0, hearer.signal) if self._out(node, hearer.node, at) else hearer
            for hearer in self._inner.hearers(node, at)
        ]

    def signals(self, node: int, at: float) -> list[Signal]:
        return [
            each._replace(delivery=0.0)
            if each.delivery and self._out(node, each.node, at)
            else each
            for each in cast(Graded, self._inner).signals(node, at)
        ]

    def _out(self, a: int, b: int, at: float) -> bool:
        pair = _pair_key(self._salt, a, b)
        slot = math.floor(at / self._slot + pair / 2**64)  # pairs don't change in step
        while (draw := uniform(pair, slot)) >= self._REDRAW:
            slot -= 1
        return draw < self._REDRAW * self._loss


def _pair_key(salt: int, a: int, b: int) -> int:
    return scramble(salt, a << 32 | b if a < b else b << 32 | a)
