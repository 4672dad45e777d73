"""What an experiment is made of: cases to run, and claims to judge by their results."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Protocol

from roamcast_tools.scenario import build, load
from roamcast_tools.scenario.plan import Plan
from roamcast_tools.sim import simulate

Result = dict[str, Any]


class Runnable(Protocol):
    def run(self, seed: int) -> Result: ...


@dataclass(frozen=True)
class Case:
    """A scenario, with settings as `--set` takes them."""

    scenario: str | Path
    settings: Mapping[str, object]
    counted: float | None = None
    """Seconds: only the events of the first so many count, and the later ones are just load."""

    def run(self, seed: int = 1) -> Result:
        return simulate(self.plan(seed))

    def plan(self, seed: int) -> Plan:
        settings = {**self.settings, "seed": seed}
        plan = build(load(self.scenario, [f"{key}={value}" for key, value in settings.items()]))
        if self.counted is not None:
            plan = replace(plan, measure_until=plan.measure_from + round(1000 * self.counted))
        return plan


@dataclass(frozen=True)
class Claim:
    """A paper's figure and ours. It holds if ours is within those of the bounds it has.

    One without the paper's figure and without bounds is only there to be read.
    """

    claim: str
    paper: float | None
    measured: float
    low: float | None = None
    high: float | None = None
    unit: Literal["share", "ratio", "frames", "weight", "count"] = "share"

    @property
    def bounded(self) -> bool:
        return self.low is not None or self.high is not None

    @property
    def holds(self) -> bool | None:
        if not self.bounded:
            return None
        above = self.low is None or self.measured >= self.low
        return above and (self.high is None or self.measured <= self.high)
