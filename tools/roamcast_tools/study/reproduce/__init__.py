"""The papers' experiments. Each is a module here with a table of `CASES` and their `claims`."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

from roamcast.errors import Refused
from roamcast_tools.study.reproduce.experiment import Claim
from roamcast_tools.study.reproduce.workers import run_all

EXPERIMENTS = (
    "semiprobabilistic",
    "epidemic",
    "reconfiguration",
    "overlays",
    "filter-propagation",
    "multipath",
)
_SEEDS = range(2**32)

__all__ = ["EXPERIMENTS", "Claim", "reproduce"]


def reproduce(
    name: str, seed: int = 1, progress: Callable[[int, int], None] = lambda done, total: None
) -> list[Claim]:
    """Runs an experiment's cases, one on each core, and judges the paper's claims by them."""
    if seed not in _SEEDS:
        raise Refused(f"the seed must be from 0 to {_SEEDS[-1]:,}, not {seed}")
    experiment = import_module(f"{__name__}.{name.replace('-', '_')}")
    results = run_all([partial(case.run, seed) for case in experiment.CASES.values()], progress)
    return list(experiment.claims(dict(zip(experiment.CASES, results, strict=True))))
