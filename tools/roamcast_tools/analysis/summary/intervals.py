"""Confidence intervals within one run, by batch means.

Losses come in bursts, so pairs are not independent trials. Stretches of time nearly are: each
gives one estimate, and their scatter gives the interval by Student's t.
"""

import math
from collections.abc import Sequence

from roamcast_tools.common.estimates import Interval, critical_t, estimate, of_share

FEWEST_BATCHES = 3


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
    value, _, high = ratio(batches)
    margin = None if value is None or high is None else high - value
    return of_share(value, margin, sum(whole for _, whole in batches))


def around(value: float | None, batches: Sequence[float | None]) -> Interval:
    """For a percentile of the whole, given the same percentile of each batch."""
    margin = estimate(batches).margin
    if value is None or margin is None or sum(b is not None for b in batches) < FEWEST_BATCHES:
        return Interval(value)
    return Interval(value, max(0, value - margin), value + margin)
