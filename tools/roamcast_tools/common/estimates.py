"""Means over seeds, with 95% confidence intervals by Student's t."""

import math
import statistics
from collections.abc import Iterable
from typing import NamedTuple

from scipy.special import stdtrit

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    mean: float | None
    margin: float | None
    """Half the interval's width; one value gives none."""


def estimate(samples: Iterable[float | None]) -> Estimate:
    """Runs in which the metric is unknown are left out."""
    known = [sample for sample in samples if sample is not None]
    if len(known) < 2:
        return Estimate(known[0] if known else None, None)
    error = statistics.stdev(known) / math.sqrt(len(known))
    return Estimate(statistics.fmean(known), critical_t(len(known) - 1) * error)


def critical_t(freedom: int) -> float:
    """The margin in standard errors: a quantile of Student's t."""
    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2))
