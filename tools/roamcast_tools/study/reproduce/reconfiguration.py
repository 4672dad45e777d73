"""Frey, "Publish Subscribe on Large-Scale Dynamic Topologies" (2006), chapter 7: what it costs to
repair the routes when one link of a tree of 100 takes the place of another.

As in its section 7.3.2, nothing is published while the cost is measured. Each repair meets the same
trees, subscriptions and moves.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from roamcast_tools.scenario.plan import Hearer, Plan
from roamcast_tools.sim import Simulation
from roamcast_tools.sim.clock import MS
from roamcast_tools.sim.medium import Wires
from roamcast_tools.sim.rewiring import Move, Wiring, replacements
from roamcast_tools.study.reproduce.experiment import Case, Claim, Result
from roamcast_tools.study.reproduce.overhead import OverheadMeter

SCENARIO = Path(__file__).with_suffix(".toml")

_DEGREE = 4
_MOVING = range(3000, 7000)  # ms
_SEARCH = 100  # ms from a link's breaking until its replacement is in use
_TIMEOUT = 150

_DEFERRED = {"stack.unsubscribe_after": _TIMEOUT}
_INFORMED = _DEFERRED | {"stack.subscribe_after": _TIMEOUT}
# Each repair's router and options. The thesis's Reconfiguration Path has no timers to set.
REPAIRS: dict[str, tuple[str, dict[str, int]]] = {
    "Strawman": ("tree", {}),
    "Timed Deferred Unsubscription": ("tree.timed", _DEFERRED),
    "Notified Deferred Unsubscription": ("tree.notified", _DEFERRED),
    "Informed Link Activation": ("tree.informed-symmetric", _INFORMED),
    "Informed Link Activation, one message": ("tree.informed", _INFORMED),
    "Reconfiguration Path": ("tree.path", {}),
}


class _MovingWires(Wires):
    """Wires that follow `wiring` in place of the plan's topology, and weigh what they carry."""

    wiring: Wiring
    simulation: Simulation
    meter: OverheadMeter | None = None

    def hearers(self, node: int) -> Sequence[Hearer]:
        return [Hearer(peer, 1, None) for peer in sorted(self.wiring.peers[node])]

    def pull(self, node: int) -> tuple[bytes, object] | None:
        pulled = super().pull(node)
        if pulled and self.meter:
            ciphers = self.simulation.stations[node].node.shared.ciphers
            self.meter.weigh(node, pulled[1], pulled[0], ciphers)
        return pulled


class _Run:
    def __init__(self, plan: Plan, rate: int) -> None:
        self.simulation = Simulation(plan, medium=_MovingWires)
        (wires,) = self.simulation.media.values()
        assert isinstance(wires, _MovingWires)
        self.wires = wires
        # The root has four children, and every other inner node three.
        self.wiring = Wiring((n, max(0, (n - 2) // 3)) for n in range(1, len(plan.nodes)))
        wires.wiring, wires.simulation = self.wiring, self.simulation
        self.random = Random(f"{plan.seed} moves")
        self.times = [_MOVING.start + 1000 * n // rate for n in range(len(_MOVING) * rate // 1000)]

    def run(self) -> Result:
        self.simulation.run_until(_MOVING.start)
        self.wires.meter = meter = OverheadMeter()
        for at in self.times:
            self.simulation.scheduler.at(at * MS, self._break)
        result = self.simulation.finish()
        return result | {"weights": dict(meter.weights), "moves": len(self.times)}

    def _break(self) -> None:
        move, repair = self.wiring.move(self.random, _DEGREE), self.random.randbytes(4)
        # The new wire is laid at once, so that its ends have met when the search is over.
        for a, b in (move.old, move.old[::-1], move.new, move.new[::-1]):
            self._tell(a, "remove_link", b, repair)
        scheduler = self.simulation.scheduler
        scheduler.at(scheduler.now + _SEARCH * MS, self._mend, move, repair)

    def _mend(self, move: Move, repair: bytes) -> None:
        for a, b in (move.new, move.new[::-1]):
            if b in self.wiring.peers[a]:  # or else a later move has broken it already
                self._tell(a, "add_link", b, repair)
        handles = {
            n: self.simulation.stations[n].node.context.handle for n in move.head + move.tail
        }
        for node, replacement in replacements(repair, move.head, move.tail, handles):
            self._tell(node, "replace_link", replacement)

    def _tell(self, node: int, method: str, *arguments: Any) -> None:
        station = self.simulation.stations[node]
        station.node.advance(station.now())
        getattr(station.node.stacks[0].overlay, method)(*arguments)
        station.settle()


@dataclass(frozen=True)
class Moves:
    """Runs of one repair, with `rate` moves a second."""

    repair: str
    rate: int = 3
    runs: int = 10
    nodes: int = 100

    def run(self, seed: int) -> Result:
        router, options = REPAIRS[self.repair]
        case = Case(SCENARIO, {"stack.router": router, "topology.nodes": self.nodes, **options})
        seeds = range(seed * self.runs, (seed + 1) * self.runs)
        results = [_Run(case.plan(each), self.rate).run() for each in seeds]
        moves, wanted, delivered = (
            sum(result[key] for result in results) for key in ("moves", "wanted", "delivered")
        )
        weights = {
            name: sum(result["weights"].get(name, 0) for result in results) / moves
            for name in sorted({name for result in results for name in result["weights"]})
        }
        return {"cost": sum(weights.values()), "weights": weights, "delivery": delivered / wanted}


CASES = {(repair, 3): Moves(repair) for repair in REPAIRS}
CASES |= {(repair, 30): Moves(repair, 30, runs=1) for repair in list(REPAIRS)[:-1]}


def claims(results: Mapping[tuple[str, int], Result]) -> Iterator[Claim]:
    for rate in (3, 30):
        worst = min(result["delivery"] for key, result in results.items() if key[1] == rate)
        yield Claim(f"{rate} moves a second: delivery afterwards, at worst", 1, worst, 1, 1)
    for repair in REPAIRS:
        yield Claim(f"{repair}: cost of a move", None, results[repair, 3]["cost"], unit="weight")
    strawman = results["Strawman", 3]["cost"]
    for repair in list(REPAIRS)[1:]:
        paper = 0.5 if "Deferred" in repair else 0.7
        saving = 1 - results[repair, 3]["cost"] / strawman
        yield Claim(f"{repair}: saving over Strawman", paper, saving, paper - 0.1, paper + 0.1)
