"""What telemetry costs: the real agents on simulated nodes, with no other traffic.

    python benchmarks/telemetry.py [STACK...]

The share is the airtime that a subscriber adds, summed over all nodes as if they were in one cell.
"""

import sys
from typing import Any, NamedTuple

from roamcast.services.subscriptions import Delivery
from roamcast_runtime.agent import Agent
from roamcast_runtime.watch import Watch
from roamcast_tools.scenario import build, load
from roamcast_tools.sim.simulation import Simulation
from roamcast_tools.sim.station import Station

STACKS = ("adaptive", "flood")
BOARD = {"free": 41, "volts": 3.75}
PI = {"free": 812_345, "battery": 87, "volts": 3.91, "lat": 45.4781234, "lon": 9.2273456}
# name: what the sensors read, and the scenario's settings
SETUPS: dict[str, tuple[dict[str, Any], list[str]]] = {
    "Pis": (PI, []),
    "boards": (BOARD, ["radio.mtu=250", "stack.profile=board"]),
    "Pis on ESP-NOW": (PI, ["radio.mtu=250"]),
}


class Cost(NamedTuple):
    share: float
    heard: int
    """Nodes whose reports arrived."""
    interval: int


def measure(stack: str, seconds: int = 600, setup: str = "Pis") -> Cost:
    idle, _ = _run(stack, seconds, setup, watched=False)
    watched, reports = _run(stack, seconds, setup, watched=True)
    heard = {report.source for report in reports}
    return Cost((watched - idle) / (1000 * seconds), len(heard), reports[-1].attrs["interval"])


def _run(stack: str, seconds: int, setup: str, watched: bool) -> tuple[float, list[Delivery]]:
    readings, settings = SETUPS[setup]
    times = ("warmup=10", f"duration={seconds}", "drain=0")
    silence = ("workload.rate=0", "workload.subscribers=0")
    simulation = Simulation(
        build(load("walk", [f"stack.name={stack}", *times, *silence, *settings]))
    )
    agents = [Agent(each.node, lambda: readings) for each in simulation.stations.values()]
    sinks: dict[int, Any] = {}
    reports = []

    def deliver(_: Station, delivery: Delivery) -> None:
        if delivery.subscription in sinks:
            sinks[delivery.subscription].put(delivery)
        else:
            reports.append(delivery)

    simulation.on_delivery.append(deliver)
    simulation.run_until(10_000)
    if watched:
        Watch(agents[0], sinks)
        station = simulation.stations[agents[0].node.id]
        station.node.subscribe("roamcast = 'telemetry'", station.now())
        station.settle()
    return simulation.finish()["airtime_ms"], reports


if __name__ == "__main__":
    print("| Nodes | Stack | Share of the channel | Heard | Interval, s |\n|---|---|---|---|---|")
    for stack in sys.argv[1:] or STACKS:
        for setup in SETUPS:
            share, heard, interval = measure(stack, setup=setup)
            print(f"| {setup} | `{stack}` | {share:.1%} | {heard} | {interval} |", flush=True)
