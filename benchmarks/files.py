"""Files on the simulator: over three hops, and among driving rovers.

python -m benchmarks.files [PART...] [--out FOLDER]
"""

import tempfile
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from random import Random
from statistics import mean

from roamcast.limits import PROFILES
from roamcast.services.subscriptions import Delivery
from roamcast_runtime.files.arrivals import UNDECIDED, Taker
from roamcast_runtime.files.offer import Offer, describe
from roamcast_runtime.files.parts import Parts
from roamcast_runtime.files.terms import DONE, FETCHING
from roamcast_runtime.spool import Spool
from roamcast_tools.scenario import Plan
from roamcast_tools.sim import Simulation, simulate
from roamcast_tools.sim.station import Station

from .bench import SEEDS, Bench, Result, from_command_line, heading, marked, row
from .rovers import BASE, FLOWS

BITRATE, HOPS = 1_000_000, 3
SMALL, LARGE = 60_000, 1_000_000
# Each hop of the three spoils the others' frames, and each sender has its budget.
ALLOWED = BITRATE * min(1 / HOPS, PROFILES["host"].airtime_percent / 100)
STEP_MS = 10


def three_hops(loss: float) -> tuple[str, ...]:
    return (
        f"topology={{model = 'line', nodes = {HOPS + 1}, spacing = 100}}",
        f"radio={{range = 150, loss = {loss}, collisions = true, bitrate = {BITRATE}}}",
        "groups={}",
        "workload={model = 'custom'}",
    )


class Program:
    """What the daemon and a client do about files, on one station."""

    def __init__(self, simulation: Simulation, node: int, folder: Path) -> None:
        self.station = station = simulation.stations[node]
        self.node, self.clock, self.sinks = station.node, station.now, {}
        self.arrivals = self.taker = None
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        simulation.on_delivery.append(self._hand)

    def wake(self) -> None:
        """The station settles after each delivery and timer, and `attend` sees to the rest."""

    def send(self, size: int, dice: Random) -> Offer:
        data = dice.randbytes(size)
        (path := self.folder / "out").write_bytes(data)
        self.node.advance(self.clock())
        copy = self.node.files().serve(sha256(data).digest(), size, Spool(str(path), False))
        path.unlink()
        described = describe({"kind": "file"}, "a.bin", size, self.node.limits.event_bytes)
        offer = Offer(self, copy, described, dice.randbytes(8), 10_000, 300_000)
        self.station.settle()
        return offer

    def receive(self) -> None:
        self.taker = Taker(self, "kind = 'file'", Parts(str(self.folder), 0, 1), lambda: None)
        self.station.settle()

    def attend(self) -> None:
        for arrival in self.taker.arrivals():
            if arrival.states[self.taker] == UNDECIDED:
                arrival.decide(self.taker, FETCHING)
            elif arrival.ready(self.taker):
                arrival.decide(self.taker, DONE)
        self.station.settle()

    def _hand(self, station: Station, delivery: Delivery) -> None:
        if station is self.station and delivery.subscription in self.sinks:
            self.sinks[delivery.subscription].put(delivery)


def _stream(plan: Plan, source: int, sinks: Iterable[int], size: int, again: bool) -> Result:
    """`seconds` run from `send` until the sender knows that all have the file."""
    simulation, dice = Simulation(plan), Random(plan.seed)
    with tempfile.TemporaryDirectory() as folder:
        sender = Program(simulation, source, Path(folder))
        receivers = [Program(simulation, node, Path(folder)) for node in sinks]
        for receiver in receivers:
            receiver.receive()
        simulation.run_until(plan.measure_from)
        offer, moved = sender.send(size, dice), 0
        while simulation.now < plan.measure_until and (again or not offer.over):
            if offer.over:
                moved += size * len(offer.result())
                offer = sender.send(size, dice)
            simulation.run_until(simulation.now + STEP_MS)
            for receiver in receivers:
                receiver.attend()
        seconds = (simulation.now - plan.measure_from) / 1000
        if not again:
            assert offer.over and len(offer.result()) == len(receivers)
        moved += sum(have for _, have, _ in offer.receivers.values())
        offer.close()
        return simulation.finish() | {"seconds": seconds, "kbit_s": moved * 8 / seconds / 1000}


def small_file(plan: Plan) -> Result:
    return _stream(plan, 0, [HOPS], SMALL, False)


def large_file(plan: Plan) -> Result:
    return _stream(plan, 0, [HOPS], LARGE, False)


def rover_to_base(plan: Plan) -> Result:
    return _stream(plan, 1, [BASE], LARGE, True)


def _cell(values: list[float], most: float, form: str) -> str:
    return f"{marked(format(mean(values), form), mean(values) <= most)} ({max(values):{form}})"


def hops(bench: Bench, seeds: Iterable[int] = SEEDS) -> None:
    heading("One file over three hops: mean (worst seed)", "File", "Target", "Seconds", "kbit/s")
    for title, how, loss, target in (
        ("60 KB at 20% loss", small_file, 0.2, 6),
        ("1 MB, lossless", large_file, 0, 8 * LARGE / (ALLOWED / 2)),
    ):
        runs = bench.runs("rovers", "adaptive", *three_hops(loss), seeds=seeds, how=how)
        seconds = _cell([run["seconds"] for run in runs], target, ".1f")
        row(title, f"{target:.0f} s", seconds, f"{mean(run['kbit_s'] for run in runs):.0f}")


def rovers(bench: Bench, seeds: Iterable[int] = SEEDS) -> None:
    both = [bench.runs("rovers", "adaptive", seeds=seeds, how=h) for h in (simulate, rover_to_base)]
    title = "`rovers`, while a rover sends files to the base: mean (worst seed)"
    heading(title, "Metric", "Target", "No file", "A file always under way")
    for metric in FLOWS[:-1]:
        row(metric.label, format(metric.target, metric.form), *(metric.cell(r, True) for r in both))
    rates = [run["kbit_s"] for run in both[1]]
    row("The files, in kbit/s", "", "", f"{mean(rates):.1f} ({min(rates):.1f})")


PARTS = {"hops": hops, "rovers": rovers}

if __name__ == "__main__":
    with from_command_line(__doc__, list(PARTS)) as (bench, parts):
        for part in parts:
            PARTS[part](bench)
