"""The simulated radio's saturation throughput against theory, in one cell without loss.

python benchmarks/medium.py

The theory is Bianchi's, from "Performance Analysis of the IEEE 802.11 Distributed Coordination
Function" (2000), for basic access. Throughput is the share of the time that carries the content of
frames which arrive. Times are microseconds, and are written out here so that a wrong one in the
simulator would show.
"""

from collections.abc import Sequence
from random import Random
from typing import cast

from roamcast_tools.scenario.plan import Hearer, LinkSpec, Topology
from roamcast_tools.sim.air import Air
from roamcast_tools.sim.clock import Scheduler

STATIONS = (2, 5, 10, 20, 50)
SIZE = 100
_SLOT, _WINDOW, _DOUBLINGS = 20, 32, 5
_CONTENT = SIZE * 8
_BROADCAST = 192 + 36 * 8 + _CONTENT + 50  # the preamble, headers, content and DIFS
_UNICAST = _BROADCAST + 10 + 192 + 14 * 8  # with SIFS and an acknowledgement, or the wait for one


def bianchi(stations: int, unicast: bool) -> float:
    attempt = _attempt_chance(stations, _DOUBLINGS if unicast else 0)
    busy, success = _slot(stations, attempt)
    return success * _CONTENT / ((1 - busy) * _SLOT + busy * (_UNICAST if unicast else _BROADCAST))


def frozen(stations: int) -> float:
    """Broadcast, exactly, where a backoff stands still while the air is busy.

    Bianchi's takes a step in each busy period, and the standard's doesn't. Counted in idle slots,
    stations are then independent, and each sends after one in 16. Straight after a frame only its
    senders can send, and each does if it draws 0, so a crowd thins out until one gets through.
    """
    rounds = [_slot(stations, 2 / _WINDOW / _WINDOW**zeros) for zeros in range(8)]
    busy, success = (sum(each) for each in zip(*rounds, strict=True))
    return success * _CONTENT / (_SLOT + busy * _BROADCAST)


def _attempt_chance(stations: int, doublings: int) -> float:
    """The fixed point, by bisection: more attempts bring more collisions, and those bring fewer."""
    low, high = 0.0, 1.0
    for _ in range(50):
        attempt = (low + high) / 2
        collision = 1 - (1 - attempt) ** (stations - 1)
        widening = collision * sum((2 * collision) ** stage for stage in range(doublings))
        if attempt < 2 / (1 + _WINDOW * (1 + widening)):
            low = attempt
        else:
            high = attempt
    return low


def _slot(stations: int, attempt: float) -> tuple[float, float]:
    """The chances that anybody sends, and that just one does."""
    return 1 - (1 - attempt) ** stations, stations * attempt * (1 - attempt) ** (stations - 1)


class _Cell:
    def __init__(self, size: int) -> None:
        everybody = [Hearer(node, 1, None) for node in range(size)]
        self._hearers = [everybody[:node] + everybody[node + 1 :] for node in range(size)]

    def hearers(self, node: int, link: str, at: float) -> Sequence[Hearer]:
        return self._hearers[node]


class _Saturated:
    """A port that always has another frame, once it has been asked for the first."""

    def __init__(self, air: Air, node: int, to: int | None) -> None:
        self.heard = 0
        self._air, self._node, self._to = air, node, to
        air.ports[node] = self

    def pull(self) -> tuple[bytes, object]:
        self._air.request(self._node)
        return bytes(SIZE), self._to

    def receive(self, frame: bytes, sender: int, signal: int | None) -> None:
        self.heard += 1

    def on_outcome(self, frame: bytes, to: int, acknowledged: bool, attempts: int) -> None:
        """Only arrivals count."""


def simulated(stations: int, unicast: bool, seconds: int) -> float:
    """As a node that only listens sees it, after a second in which the windows settle."""
    link = LinkSpec("radio", SIZE, 1_000_000, broadcast=True, collisions=True)
    air = Air(link, cast(Topology, _Cell(stations + 1)), Scheduler(), Random(1))
    listener = _Saturated(air, stations, None)
    for node in range(stations):
        _Saturated(air, node, stations if unicast else None)
        air.request(node)
    air.scheduler.run_until(1_000_000)
    listener.heard = 0
    air.scheduler.run_until((1 + seconds) * 1_000_000)
    return listener.heard * _CONTENT / (seconds * 1e6)


def _beside(measured: float, theory: float) -> str:
    return f"{theory:.3f} ({measured / theory - 1:+.1%})"


if __name__ == "__main__":
    print("| Stations | Unicast | Bianchi | Broadcast | Bianchi | With frozen backoffs |")
    print("|---" * 6 + "|")
    for count in STATIONS:
        one, everybody = simulated(count, True, 60), simulated(count, False, 60)
        print(
            f"| {count} | {one:.3f} | {_beside(one, bianchi(count, True))} | {everybody:.3f} "
            f"| {_beside(everybody, bianchi(count, False))} | {_beside(everybody, frozen(count))} |"
        )
