"""A short run of benchmarks/witree.py."""

import pytest
from benchmarks.witree import VARIANTS, measure

from roamcast_tools.study.reproduce.experiment import Case
from roamcast_tools.study.reproduce.overlays import REPAIRS, walk


@pytest.mark.slow
def test_single_subscriptions_take_more_frames_and_only_in_their_own_run():
    small = {"topology.area": 400, "topology.speed": [10, 10], "warmup": 5, "drain": 1}
    case = Case("walk", {**walk(10, seconds=15, **REPAIRS["Strawman"]).settings, **small})
    single, packed = (
        measure(VARIANTS[name], case, 1)["by_kind"]["reliable"]["frames"]
        for name in ("2 Mbit/s, one subscription a frame", "2 Mbit/s")
    )
    assert single > 2 * packed
