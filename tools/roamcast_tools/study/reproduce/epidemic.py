"""Costa and Migliavacca, "Epidemic Algorithms for Reliability in Mobile Content-Based Routing"
(2002), section 6.2.1: a tree of 100 nodes whose links lose 10% or 5% of all frames.

Their load of 5,000 events a second is too slow to simulate at will. Each case has less, and keeps
what decides an event's fate: how long it stays cached, and how many rounds concern it meanwhile.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

from roamcast_tools.study.reproduce.experiment import Case, Claim, Result

SCENARIO = Path(__file__).with_suffix(".toml")

_RATE = 5000
_INTERVAL = 30  # ms
_SOURCE_SHARE = 0.3
_RETENTION = 4000  # ms: what their cache of 1,500 events comes to under their load


def plain(loss: float) -> Case:
    return Case(SCENARIO, {"wire.loss": loss, "workload.rate": 500, "duration": 2, "drain": 1})


def push(loss: float, retries: int = 3, seconds: float = 2) -> Case:
    """A digest lists all that is cached for its pattern, so the load doesn't matter."""
    settings = {
        "wire.loss": loss,
        "workload.rate": 150,
        "duration": seconds,
        "drain": _RETENTION / 1000,
        "stack.recovery": "push",
        "stack.interval": _INTERVAL,
        "stack.retention": _RETENTION,
        "stack.slowdown": 0,
        "stack.retries": retries,
    }
    return Case(SCENARIO, settings)


def pull_source(loss: float, publishers: float = 0.1, seconds: float = 1) -> Case:
    """A loss shows only with the source's next event, so fewer nodes publish, at the full rate.

    Source rounds are thinned in step, or each source would get more of them than in the thesis.
    """
    pull_rounds = 1 - _SOURCE_SHARE
    source_rounds = _SOURCE_SHARE * publishers
    settings = {
        "wire.loss": loss,
        "workload.rate": _RATE * publishers,
        "workload.publishers": publishers,
        "duration": seconds + _RETENTION / 1000,
        "stack.recovery": "pull-source",
        "stack.interval": round(_INTERVAL / (pull_rounds + source_rounds)),
        "stack.source_share": source_rounds / (pull_rounds + source_rounds),
        "stack.retention": _RETENTION,
    }
    return Case(SCENARIO, settings, counted=seconds)


# The longest come first, so that the cores finish together.
CASES = {
    ("pull-source", 0.1): pull_source(0.1),
    ("pull-source", 0.05): pull_source(0.05),
    ("push", 0.1): push(0.1),
    ("push", 0.05): push(0.05),
    ("push without retries", 0.1): push(0.1, retries=0),
    ("no recovery", 0.1): plain(0.1),
    ("no recovery", 0.05): plain(0.05),
}


def claims(results: Mapping[tuple[str, float], Result]) -> Iterator[Claim]:
    def delivers(
        name: str, loss: float, paper: float, low: float, high: float | None = None
    ) -> Claim:
        measured = results[name, loss]["delivery"]
        return Claim(f"{loss:.0%} loss, {name}: delivery", paper, measured, low, high)

    yield delivers("no recovery", 0.1, 0.5, 0.45, 0.55)
    yield delivers("push", 0.1, 0.9, 0.85)
    yield delivers("push without retries", 0.1, 0.9, 0.85)
    yield delivers("pull-source", 0.1, 0.9, 0.85)
    yield delivers("no recovery", 0.05, 0.7, 0.65, 0.75)
    yield delivers("push", 0.05, 0.98, 0.96)
    yield delivers("pull-source", 0.05, 0.98, 0.96)
