"""Costa and Picco, "Semi-probabilistic Content-Based Publish-Subscribe" (2005), section 4.

These are the claims about their static network of 300 nodes, the shipped scenario `regular`.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from roamcast_tools.study.reproduce.experiment import Case, Claim, Result


class Setting(NamedTuple):
    degree: int
    threshold: float
    horizon: int

    def __str__(self) -> str:
        return f"degree {self.degree}, threshold {self.threshold:g}, horizon {self.horizon}"


def case(setting: Setting, events: int) -> Case:
    """The wires lose nothing and have no limit, so the rate only sets the size of the sample."""
    settings = {
        "topology.degree": setting.degree,
        "stack.overlay": "given",
        "stack.threshold": setting.threshold,
        "stack.horizon": setting.horizon,
        "workload.rate": events,
        "warmup": 4,
        "duration": 1,
        "drain": 1,
    }
    return Case("regular", settings)


# A walk with a fanout of one is cheap and its length varies widely, so those get more events.
_EVENTS = {
    Setting(5, 1, 0): 20,
    Setting(5, 0.5, 0): 100,
    Setting(5, 0.5, 1): 60,
    Setting(5, 0.5, 2): 60,
    Setting(5, 0.25, 0): 600,
    Setting(5, 0.25, 1): 600,
    Setting(5, 0.25, 2): 600,
    Setting(5, 0.25, 3): 600,
    Setting(9, 0.25, 0): 60,
    Setting(9, 0.25, 1): 60,
    Setting(11, 0.2, 1): 60,
    Setting(11, 0.2, 2): 60,
}
CASES = {setting: case(setting, events) for setting, events in _EVENTS.items()}


def claims(results: Mapping[Setting, Result]) -> Iterator[Claim]:
    def delivers(setting: Setting, paper: float, low: float, high: float | None = None) -> Claim:
        return Claim(f"{setting}: delivery", paper, results[setting]["delivery"], low, high)

    def frames(setting: Setting) -> float:
        return float(results[setting]["event_frames"] / results[setting]["events"])

    flooding = Setting(5, 1, 0)
    claim = "degree 5, threshold 1: frames per event"
    yield Claim(claim, 1201, frames(flooding), 1200.5, 1201.5, "frames")
    yield delivers(Setting(5, 0.5, 0), 0.96, 0.94, 0.98)
    yield delivers(Setting(5, 0.5, 1), 1, 0.995)
    yield delivers(Setting(5, 0.5, 2), 1, 0.995)

    walk = [results[Setting(5, 0.25, horizon)]["delivery"] for horizon in range(4)]
    claim = "degree 5, threshold 0.25: delivery at horizon"
    yield Claim(f"{claim} 1 over that at 0", 2, walk[1] / walk[0], 1.5, 2.5, "ratio")
    yield Claim(f"{claim} 2 less that at 1", 0.08, walk[2] - walk[1], 0.04, 0.12)
    yield Claim(f"{claim} 3 less that at 2", 0, walk[3] - walk[2], -0.04, 0.04)
    dearer = frames(Setting(5, 0.5, 0)) / frames(Setting(5, 0.25, 0))
    claim = "degree 5, horizon 0: frames at threshold 0.5 over those at 0.25"
    yield Claim(claim, 10, dearer, 7.5, 12.5, "ratio")

    yield delivers(Setting(9, 0.25, 0), 0.9, 0.87, 0.93)
    yield delivers(Setting(9, 0.25, 1), 1, 0.995)
    yield delivers(Setting(11, 0.2, 1), 1, 0.995)
    yield delivers(Setting(11, 0.2, 2), 0.99, 0.99)
    saved = 1 - frames(Setting(11, 0.2, 2)) / frames(Setting(11, 0.2, 1))
    yield Claim("degree 11, threshold 0.2: frames saved by horizon 2 over 1", 0.6, saved, 0.5, 0.7)
