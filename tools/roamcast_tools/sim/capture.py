"""802.11b among signals of different strengths, for a radio with path loss.

Each frame fades afresh at each node. It is received where, over its whole length, it is `capture`
dB above the noise and all other frames together, whichever began first. The noise is set that far
below the sensitivity, so a frame that is alone arrives just as `PathLoss` says. A node takes the
air to be busy while the frames at its antenna add up to its threshold for sensing.

Powers here are multiples of the sensitivity.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf
from operator import itemgetter

from roamcast_tools.scenario.plan import Hearer
from roamcast_tools.sim.air import Air
from roamcast_tools.sim.clock import MS

# A frame at one antenna: its end, its power, and its set of spoiled hearers.
Arrival = tuple[int, float, set[int]]


def _power(decibels: float) -> float:
    return 10 ** (decibels / 10)


@dataclass(eq=False)
class CapturingAir(Air):
    _arrivals: defaultdict[int, list[Arrival]] = field(default_factory=lambda: defaultdict(list))

    def __post_init__(self) -> None:
        assert self.link.receiver
        self._receiver = self.link.receiver
        self._capture = _power(self._receiver.capture)
        self._sensed = _power(-self._receiver.sensing)

    def spread(self, sender: int, end: int, reserve: int, spoiled: set[int]) -> Iterable[Hearer]:
        receiver, hearers = self._receiver, []
        signals = self.topology.signals(sender, self.link.name, self.scheduler.now / MS)
        self._start(sender, (end, inf, spoiled), reserve)  # its own frame drowns all others
        for node, mean, delivery in signals:
            margin = self.random.gauss(mean, receiver.fading)
            if delivery is None:  # fading is cut off, so it never makes a hearer of this node
                margin = min(margin, -0.01)
            else:
                strength = min(round(receiver.sensitivity + margin), -1)
                hearers.append(Hearer(node, delivery if margin >= 0 else 0, strength))
            self._start(node, (end, _power(margin), spoiled), reserve)
        return hearers

    def _start(self, node: int, arrival: Arrival, reserve: int) -> None:
        now, arrivals = self.scheduler.now, self._arrivals[node]
        if not arrivals or arrivals[0][0] <= now:
            self._arrivals[node] = [arrival]
            busy_until = arrival[0] if arrival[1] >= self._sensed else 0
        else:
            while arrivals[-1][0] <= now:
                arrivals.pop()
            arrivals.append(arrival)
            arrivals.sort(key=itemgetter(0), reverse=True)
            busy_until = self._overlap(node, arrivals)
        if arrival[1] >= self._sensed:
            busy_until = max(busy_until, arrival[0] + reserve)
        if busy_until:
            self._radios[node].defer(now, busy_until)

    def _overlap(self, node: int, arrivals: list[Arrival]) -> int:
        """Spoils the frames that the others drown, and gives the time until which they are sensed.

        Interference grows only when a frame starts, so that is the only time to look. The frames
        come with the last to end first.
        """
        total = sum(power for _, power, _ in arrivals)
        lasting, busy_until = 0.0, 0
        for end, power, spoiled in arrivals:
            if 1 <= power < 1 + self._capture * (total - power):
                spoiled.add(node)
            lasting += power
            if not busy_until and lasting >= self._sensed:
                busy_until = end
        return busy_until
