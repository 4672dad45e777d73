import pytest
from benchmarks.analysis import injection


@pytest.mark.slow
def test_each_fault_of_a_flood_makes_losses_that_the_truth_puts_down_to_it(tmp_path):
    known = injection.with_faults(tmp_path / "run", "flood", rounds=3)
    felt = {p.cause for p in known.pairs.values() if p.fault and p.fault.cause == p.cause}
    assert felt == set(injection.FAULTS["flood"])
