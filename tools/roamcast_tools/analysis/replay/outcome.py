"""Simulates a replay several times, and says what delivery to expect of it."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from roamcast_tools.common.estimates import CONFIDENCE, Interval, of_one_more, of_share
from roamcast_tools.scenario import build, load
from roamcast_tools.sim import simulate

RUNS = 5


class Outcome(NamedTuple):
    deliveries: list[float | None]
    """By seed, from 1. A run in which no event was wanted has none."""
    delivery: Interval
    """Their mean, and where one more run would fall, as the original is one."""

    def holds(self, original: float | None) -> bool | None:
        _, low, high = self.delivery
        return None if original is None or low is None or high is None else low <= original <= high

    def as_json(self, original: float | None) -> dict[str, Any]:
        figures = dict(zip(("mean", "low", "high"), self.delivery, strict=True))
        return figures | {"runs": self.deliveries, "original": original}

    def told(self, original: float | None) -> Iterator[str]:
        mean, low, high = self.delivery
        if mean is None:
            if self.deliveries:
                yield "no event of the replay was wanted, so it has no delivery"
            return
        if low is None or high is None:
            yield f"one replay delivers {mean:.1%}; an interval takes two or more"
        else:
            yield (
                f"{len(self.deliveries)} replays deliver {mean:.1%} in the mean; one run on such "
                f"links gets {low:.1%} to {high:.1%} ({CONFIDENCE:.0%} prediction interval)"
            )
        if original is not None:
            yield f"the original delivered {original:.1%}"
        if self.holds(original) is False:
            yield "warning: that is outside the interval, so it had rare luck or the replay is off"


def replayed(
    scenario: Path,
    runs: int = RUNS,
    overrides: Sequence[str] = (),
    progress: Callable[[str], None] = lambda line: None,
) -> Outcome:
    """Each seed has its own draw of the links, and its own luck on them."""

    def run(seed: int) -> tuple[float | None, int]:
        plan = build(load(scenario, [*overrides, f"seed={seed}"]))
        line = f"replay {seed} of {runs}: simulated {{:g}} of {plan.end / 1000:g} s"
        result = simulate(plan, progress=lambda t: progress(line.format(t / 1000)))
        return result["delivery"], result["wanted"]

    results = [run(seed) for seed in range(1, runs + 1)]
    deliveries = [delivery for delivery, _ in results]
    wanted = max((wanted for _, wanted in results), default=0)
    return Outcome(deliveries, of_share(*of_one_more(deliveries), wanted))
