"""Means and paired differences over seeds or rounds, with 95% confidence intervals.

`benchmarks/intervals.py` checks by simulation how often the intervals hold the truth.
"""

import math
import statistics
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeVar

from scipy.special import expit, logit, nctdtr, stdtrit

CONFIDENCE = 0.95
POWER = 0.8
"""The chance with which the further pairs that are advised would settle a difference."""
MOST_MORE = 1000
_Z = statistics.NormalDist().inv_cdf((1 + CONFIDENCE) / 2)

Key = TypeVar("Key")


class Estimate(NamedTuple):
    mean: float | None
    margin: float | None
    """Half the width of Student's interval; one value gives none."""


class Interval(NamedTuple):
    """A figure and its confidence interval, as far as they are known."""

    value: float | None
    low: float | None = None
    high: float | None = None

    def apart_from(self, other: "Interval") -> bool:
        if self.low is None or self.high is None or other.low is None or other.high is None:
            return False
        return self.low > other.high or other.low > self.high


class Difference(NamedTuple):
    """One thing less another, in the mean over the seeds or rounds that have both."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    pairs: int = 0
    higher: int = 0
    lower: int = 0
    """In how many pairs the first was."""
    more: int | None = None
    """Further pairs that would settle its sign: 0 if it is settled, None if there is no telling."""

    @property
    def settled(self) -> bool:
        return self.more == 0

    @staticmethod
    def columns(units: str) -> tuple[str, ...]:
        """What a sheet calls the fields, where "seeds" or "rounds" are paired."""
        return "difference", "low", "high", units, "higher", "lower", f"more_{units}"


def estimate(samples: Iterable[float | None]) -> Estimate:
    """Runs in which the metric is unknown are left out."""
    known = [sample for sample in samples if sample is not None]
    if len(known) < 2:
        return Estimate(known[0] if known else None, None)
    error = statistics.stdev(known) / math.sqrt(len(known))
    return Estimate(statistics.fmean(known), critical_t(len(known) - 1) * error)


def of_one_more(samples: Iterable[float | None]) -> Estimate:
    """With the margin of a prediction interval: for a further sample, and not for the mean."""
    known = [sample for sample in samples if sample is not None]
    mean, margin = estimate(known)
    return Estimate(mean, margin and margin * math.sqrt(len(known) + 1))


def critical_t(freedom: int) -> float:
    """The margin in standard errors: a quantile of Student's t."""
    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2))


def of_amount(mean: float | None, margin: float | None) -> Interval:
    """For what can't be negative, such as a time.

    A few runs tend to miss its long upper tail, so Student's interval alone would end too low.
    That end is taken on a logarithmic scale.
    """
    if mean is None or margin is None:
        return Interval(mean)
    return Interval(mean, max(mean - margin, 0), mean * math.exp(margin / mean) if mean else margin)


def of_share(mean: float | None, margin: float | None, trials: int) -> Interval:
    """Within 0 and 1: the span of three intervals, each of which is too short somewhere.

    Student's misses the long tail of a share near 0 or 1, and the same on the logit scale has it.
    Wilson's, over all the `trials`, is for runs that agree by chance, as when none has a loss.
    """
    if mean is None or margin is None:
        return Interval(mean)
    ends = [mean - margin, mean + margin]
    if 0 < mean < 1:
        ends += [expit(logit(mean) + side * margin / (mean * (1 - mean))) for side in (-1, 1)]
    if trials:
        spread = _Z * math.sqrt(trials * mean * (1 - mean) + _Z**2 / 4)
        ends += [(trials * mean + _Z**2 / 2 + side * spread) / (trials + _Z**2) for side in (-1, 1)]
    return Interval(mean, max(float(min(ends)), 0), min(float(max(ends)), 1))


def paired(
    one: Mapping[Key, float | None],
    other: Mapping[Key, float | None],
    grain: float = 0,
    limit: float = math.inf,
) -> Difference:
    """By the paired t test. A key is whatever pairs two values: a seed, or a run and a round.

    `grain` is the step in which the values come, and no difference can be beyond `limit`.
    """
    both = ((one[key], other[key]) for key in one if key in other)
    gaps = [a - b for a, b in both if a is not None and b is not None]
    if not gaps:
        return Difference()
    mean, pairs = statistics.fmean(gaps), len(gaps)
    counts = pairs, sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps)
    if (margin := estimate(gaps).margin) is None:
        return Difference(mean, None, None, *counts)
    if math.isclose(min(gaps), max(gaps)):
        # Counts can agree by chance, so they are given the scatter that counts have.
        margin = _Z * math.sqrt(max(abs(mean), grain / pairs) * grain / pairs)
    low, high = max(mean - margin, -limit), min(mean + margin, limit)
    return Difference(mean, low, high, *counts, _more(abs(mean), margin, pairs))


def _more(size: float, margin: float, pairs: int) -> int | None:
    """Supposes that the difference and its scatter are truly as they have been so far."""
    if size > margin or not size:
        return 0 if size else None
    effect = size / margin * critical_t(pairs - 1) / math.sqrt(pairs)

    def enough(more: int) -> bool:
        total = pairs + more
        missed = nctdtr(total - 1, effect * math.sqrt(total), critical_t(total - 1))
        return not missed > 1 - POWER  # it is NaN where it is too small to work out

    more = bisect_left(range(MOST_MORE + 1), True, lo=1, key=enough)
    return more if more <= MOST_MORE else None


def verdict(difference: Difference, unit: str, more_is_better: bool) -> str:
    """Of the first against the other. `unit` is what pairs them, such as "seed"."""
    if difference.value is None:
        return "unknown"
    if difference.settled:
        return "better" if (difference.value > 0) == more_is_better else "worse"
    if difference.pairs < 2:
        return f"needs more than one {unit}"
    if not (difference.higher or difference.lower):
        return f"equal in every {unit}"
    if difference.more is None:
        return f"too close for {MOST_MORE:,} more {unit}s"
    return f"open: about {difference.more:,} more {unit}{'s' * (difference.more > 1)}"
