"""Confidence intervals within one run, by batch means.

Losses come in bursts, so pairs are not independent trials. Stretches of time nearly are: each
gives one estimate, and their scatter gives the interval by Student's t.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from roamcast_tools.common.estimates import critical_t, estimate

FEWEST_BATCHES = 3


class Interval(NamedTuple):
    """A figure and its 95% confidence interval, as far as they are known."""

    value: float | None
    low: float | None = None
    high: float | None = None

    def apart_from(self, other: "Interval") -> bool:
        if self.low is None or self.high is None or other.low is None or other.high is None:
            return False
        return self.low > other.high or other.low > self.high


def ratio(batches: Sequence[tuple[float, float]]) -> Interval:
    """Of the sum of each batch's first number to the sum of its second."""
    whole = sum(below for _, below in batches)
    if not whole:
        return Interval(None)
    value, count = sum(above for above, _ in batches) / whole, len(batches)
    if sum(1 for _, below in batches if below) < FEWEST_BATCHES:
        return Interval(value)
    squares = sum((above - value * below) ** 2 for above, below in batches)
    margin = critical_t(count - 1) * math.sqrt(squares * count / (count - 1)) / whole
    return Interval(value, max(0, value - margin), value + margin)


def share(batches: Sequence[tuple[int, int]]) -> Interval:
    """Never narrower than Wilson's interval, which batches that all deliver everything would be."""
    value, low, high = ratio(batches)
    if value is None or low is None or high is None:
        return Interval(value)
    trials, z = sum(whole for _, whole in batches), 1.96
    middle = (value + z * z / (2 * trials)) / (1 + z * z / trials)
    margin = (
        z * math.sqrt(value * (1 - value) / trials + (z / trials / 2) ** 2) / (1 + z * z / trials)
    )
    return Interval(value, max(0, min(low, middle - margin)), min(1, max(high, middle + margin)))


def around(value: float | None, batches: Sequence[float | None]) -> Interval:
    """For a percentile of the whole, given the same percentile of each batch."""
    margin = estimate(batches).margin
    if value is None or margin is None or sum(b is not None for b in batches) < FEWEST_BATCHES:
        return Interval(value)
    return Interval(value, max(0, value - margin), value + margin)
