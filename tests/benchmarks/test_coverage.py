"""Short runs of benchmarks/intervals.py: 95% intervals hold the truth 95 times in 100."""

import numpy as np
import pytest
from benchmarks import intervals

pytestmark = pytest.mark.slow


def test_a_sweeps_means_and_paired_differences_are_covered():
    random = np.random.default_rng(1)
    stacks = intervals.modelled(random, 0.1, 10)
    for metric in ("delivery", "latency_p95_ms"):
        for share in intervals.coverage(random, stacks, metric, 5, 600):
            assert 0.925 <= share <= 0.98, metric


def test_a_share_near_its_bound_is_covered_over_a_trials_rounds():
    assert 0.94 <= intervals.of_rounds(np.random.default_rng(1), 5, 2000) <= 0.98
