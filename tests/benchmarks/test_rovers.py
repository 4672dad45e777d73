"""The rovers benchmark measures what it says, on runs too short to judge a stack by."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from benchmarks import rovers
from benchmarks.bench import Bench

from roamcast_tools.scenario import build, load

SHORT = ("seed=101", "warmup=6", "duration=3", "drain=2")
NO_LOAD = ("workload.publish.0.every=1000", "workload.publish.1.every=1000")


def test_only_a_missed_target_of_the_judged_stack_is_marked():
    runs = [{"a": {"b": 1}}, {"a": {"b": 5}}]
    at_most, at_least = rovers.Metric("", "a.b", 2), rovers.Metric("", "a.b", 2, ".0f", True)
    assert [at_most.cell(runs, judged) for judged in (True, False)] == ["**3** (5)", "3 (5)"]
    assert at_least.cell(runs, True) == "3 (1)"
    assert at_most.cell([*runs, {"a": {"b": None}}], True) == "**n/a**"


@pytest.mark.parametrize(("spacing", "answered"), [(100, 1), (200, 0)])
def test_requests_are_answered_if_the_line_is_whole(spacing, answered):
    settings = [*rovers.THREE_HOPS, *SHORT, "radio.loss=0", f"topology.spacing={spacing}"]
    assert rovers.ask(build(load("rovers", settings)))["answered"] == answered


@pytest.mark.parametrize(
    ("script", "share"), [("", 0), ("{at = 8.2, do = 'partition', nodes = [0]}", 0.5)]
)
def test_a_trial_fails_if_its_stop_is_cut_off(script, share):
    settings = [*rovers.COMMANDS, *SHORT, *NO_LOAD, "radio.loss=0", f"script=[{script}]"]
    assert rovers.go_then_stop(build(load("rovers", settings)))["go_last"] == share


@pytest.mark.slow
def test_every_part_prints_a_column_for_each_stack(tmp_path, capsys):
    with ThreadPoolExecutor(1) as pool:
        for part in rovers.PARTS.values():
            part(Bench(tmp_path, pool), "warmup=6", "duration=2", "drain=1", seeds=[101])
    printed = capsys.readouterr().out
    assert printed.count("| `adaptive` | `flood` | `mpl` | `smf` |") == 3
    assert "| 1.000 (1.000) |" in printed  # flood's airtime over its own
