"""The days of a trial taken together, stack by stack.

Runs are of one design if they planned the same stacks under the same workload. Their rounds are
then more rounds of one experiment, whatever their number, length, seed or nodes.
"""

import json
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from roamcast_tools.analysis.schemas import Row
from roamcast_tools.analysis.summary import rounds, tallies
from roamcast_tools.analysis.summary.findings import Column, Findings, as_figures

_NAMED = 3  # runs in a pool's name


@dataclass(frozen=True)
class Pool:
    runs: list[Findings]
    stacks: list[Column]
    latencies: dict[str, list[int]]
    """Each stack's percentiles, from 0 to 100."""

    @property
    def name(self) -> str:
        first, *others = (run.name for run in self.runs)
        if len(others) < _NAMED:
            return " + ".join([first, *others])
        return f"{first} + {len(others)} more"

    @property
    def summary(self) -> Row:
        return {
            "runs": [run.name for run in self.runs],
            "stacks": {column.label: as_figures(column) for column in self.stacks},
            "differences": rounds.sheet(self.stacks),
        }


@dataclass(frozen=True)
class Study:
    """How the runs of one report stand to each other."""

    pools: list[Pool]
    alone: list[Findings]
    copies: dict[str, str]
    """Each run that is left out for being of the same trial as a fuller one, with that one."""

    @property
    def groups(self) -> list[Pool | Findings]:
        return [*self.pools, *self.alone]

    @property
    def columns(self) -> list[Column]:
        """What can only be set side by side, as no round pairs it. Stacks are never blended."""
        found = []
        for group in self.groups if len(self.groups) > 1 else ():
            if isinstance(group, Findings) and len(group.stacks) < 2:
                found.append(group.whole)
            else:
                found += [
                    stack._replace(label=f"{group.name}: {stack.label}", rounds={})
                    for stack in group.stacks
                ]
        return found

    def pool_of(self, run: Findings) -> Pool | None:
        return next((pool for pool in self.pools if any(each is run for each in pool.runs)), None)


def study(runs: Sequence[Findings]) -> Study:
    fullest: dict[str, str] = {}
    for run in sorted(runs, key=lambda run: -run.summary["quality"]["records"]):
        if run.day:
            fullest.setdefault(run.day.trial, run.name)
    designs, copies = defaultdict(list), {}
    for run in runs:
        if not run.day:
            designs[f"only {run.name}"].append(run)
        elif fullest[run.day.trial] != run.name:  # its rounds would count twice
            copies[run.name] = fullest[run.day.trial]
        else:
            designs[json.dumps([run.day.stacks, run.day.workload], sort_keys=True)].append(run)
    pools = [_pool(days) for days in designs.values() if len(days) > 1]
    return Study(pools, [days[0] for days in designs.values() if len(days) == 1], copies)


def _pool(runs: list[Findings]) -> Pool:
    stacks, latencies = [], {}
    for name in sorted({column.label for run in runs for column in run.stacks}):
        days = {run.name: column for run in runs for column in run.stacks if column.label == name}
        samples = [run.day.samples[name] for run in runs if run.day and run.name in days]
        latencies[name] = times = _percentiles([row for each in samples for row in each.latencies])
        p50, p95 = (times[50], times[95]) if times else (None, None)
        phases = [batch for each in samples for batch in each.phases]
        blocks = [batch for each in samples for batch in each.blocks]
        stacks.append(
            Column(
                name,
                sum(column.wanted for column in days.values()),
                tallies.estimates(p50, p95, phases, blocks),
                sum((column.causes for column in days.values()), Counter()),
                {(day, n): row for day, column in days.items() for n, row in column.rounds.items()},
            )
        )
    return Pool(runs, stacks, latencies)


def _percentiles(histogram: list[list[int]]) -> list[int]:
    """By nearest rank."""
    if not histogram:
        return []
    times, counts = zip(*sorted(histogram), strict=True)
    upto = list(accumulate(counts))
    return [times[bisect_left(upto, -(-percent * upto[-1] // 100))] for percent in range(101)]
