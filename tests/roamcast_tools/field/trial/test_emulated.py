"""A rehearsal. The whole way to the report, with a reboot, is in `tests/walks/test_trial.py`."""

import pytest

from needs import namespaces
from nodes import PATIENCE
from roamcast_tools.emulate import Emulation

pytestmark = pytest.mark.slow


def test_a_trial_is_started_stopped_and_collected_on_an_emulated_network(trial, tmp_path):
    namespaces()
    out = tmp_path / "orchard"
    with Emulation("grid", tmp_path / "field", nodes=3) as field:
        base = field.state(0)
        status, outcome = trial(base, "start", "orchard", "--stack", "flood", "--wait", PATIENCE)
        assert (status, len(outcome["nodes"])) == (0, 3)
        assert trial(base, "stop", "--wait", PATIENCE)[0] == 0

    assert trial(base, "collect", "--out", out)[1]["missing"] == [1, 2]
    status, outcome = trial(base, "collect", "--out", out, "--card", tmp_path / "field")
    assert (status, {row["log"] for row in outcome["nodes"]}) == (0, {"complete"})
