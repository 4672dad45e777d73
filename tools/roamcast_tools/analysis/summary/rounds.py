"""A trial's stacks compared round by round, since a round gives each of them the same events."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple, Protocol

from roamcast_tools.analysis.schemas import Rows
from roamcast_tools.analysis.timing.trials import Phase
from roamcast_tools.common.estimates import Difference, paired

Rounds = Mapping[Hashable, Mapping[str, float | None]]
"""A stack's figures in each round. To pool runs, make the key the run and the round."""


class Repeated(Protocol):
    @property
    def label(self) -> str: ...
    @property
    def wanted(self) -> int: ...
    @property
    def rounds(self) -> Rounds: ...


class Comparison(NamedTuple):
    stack: str
    against: str
    differences: dict[str, Difference]


def numbers(phases: Sequence[Phase]) -> dict[int, int]:
    """Each phase's round, from 1. It follows from the number, so a lost phase shifts no other."""
    stacks = len({phase.stack for phase in phases})
    return {phase.phase: (phase.phase - 1) // stacks + 1 for phase in phases}


def difference(one: Repeated, other: Repeated, metric: str) -> Difference:
    first, second = ({n: row[metric] for n, row in each.rounds.items()} for each in (one, other))
    if metric in ("delivery", "connected_delivery"):
        return paired(first, second, len(first) / (one.wanted or 1), limit=1)
    return paired(first, second, 1 if metric.startswith("latency") else 0)


def comparisons(stacks: Sequence[Repeated]) -> list[Comparison]:
    """Of every two that share at least two rounds."""
    found = []
    for one, other in combinations(stacks, 2):
        if len(shared := one.rounds.keys() & other.rounds.keys()) > 1:
            metrics = one.rounds[shared.pop()]
            differences = {metric: difference(one, other, metric) for metric in metrics}
            found.append(Comparison(one.label, other.label, differences))
    return found


def sheet(stacks: Sequence[Repeated]) -> Rows:
    return [
        {"stack": each.stack, "against": each.against, "metric": metric}
        | dict(zip(Difference.columns("rounds"), difference, strict=True))
        for each in comparisons(stacks)
        for metric, difference in each.differences.items()
    ]
