"""WiTree's delivery under the settings that Frey's chapter 16 leaves open.

python benchmarks/witree.py [--nodes 75] [--runs 4] [--seconds 100]

The thesis names no bit rate. It sends each subscription by itself, over a reliable hop whose timing
it doesn't give; here that is a frame each, sent as soon as the last is acknowledged.
"""

import argparse
import json
from contextlib import ExitStack
from statistics import fmean
from typing import NamedTuple
from unittest.mock import patch

from roamcast.link.reliable import Reliable
from roamcast_tools.sim import Simulation
from roamcast_tools.sim.clock import MS
from roamcast_tools.study.reproduce.experiment import Case, Result
from roamcast_tools.study.reproduce.overlays import REPAIRS, walk


class Variant(NamedTuple):
    settings: dict[str, object]
    singly: bool = False
    """Whether each subscription has a frame of its own."""
    repairs: tuple[str, ...] = ("Strawman", "deferred")


_FASTER: dict[str, object] = {"radio.bitrate": 2_000_000}
# The thesis's timer is 2 s. A far longer one shows what is lost when that runs out in mid-repair.
_PATIENT: dict[str, object] = {"stack.unsubscribe_after": 10_000}
VARIANTS = {
    "as reproduced": Variant({}),
    "2 Mbit/s": Variant(_FASTER),
    "no collisions": Variant({"radio.collisions": "false"}),
    "2 Mbit/s, one subscription a frame": Variant(_FASTER, True),
    "unsubscribing after 10 s": Variant(_PATIENT, False, ("deferred",)),
    "2 Mbit/s, one subscription a frame, after 10 s": Variant(
        _FASTER | _PATIENT, True, ("deferred",)
    ),
}


def measure(variant: Variant, case: Case, seed: int) -> Result:
    plan = Case(case.scenario, {**case.settings, **variant.settings}).plan(seed)
    simulation = Simulation(plan)
    with ExitStack() as patches:
        if variant.singly:  # only after the warm-up, which is too short to fill the tables that way
            single = patch.multiple(Reliable, _fitting=lambda *_: 1, _jitter=lambda *_: 1)
            simulation.scheduler.at(plan.measure_from * MS, patches.enter_context, single)
        return simulation.run()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=75)
    parser.add_argument("--runs", type=int, default=4)
    parser.add_argument("--seconds", type=int, default=100)
    args = parser.parse_args()
    for name, variant in VARIANTS.items():
        for repair in variant.repairs:
            case = walk(args.nodes, seconds=args.seconds, **REPAIRS[repair])
            runs = [measure(variant, case, seed) for seed in range(1, args.runs + 1)]
            deliveries = [round(run["delivery"] or 0, 3) for run in runs]
            row = {"variant": name, "repair": repair, "delivery": round(fmean(deliveries), 3)}
            row |= {"runs": deliveries, "frames": round(fmean(run["frames"] for run in runs))}
            print(json.dumps(row), flush=True)
