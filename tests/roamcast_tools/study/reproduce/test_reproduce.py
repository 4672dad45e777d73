import json

import pytest

from roamcast_tools.cli import main
from roamcast_tools.study.reproduce import epidemic, semiprobabilistic
from roamcast_tools.study.reproduce.experiment import Case, Claim
from roamcast_tools.study.reproduce.semiprobabilistic import Setting

SMALL = {"topology.nodes": 12, "warmup": 4, "workload.rate": 20, "drain": 1}


def test_a_claim_holds_within_the_bounds_that_it_has():
    measured = (0.4, 0.5, 0.6, 0.7)
    assert [Claim("", 0, m, 0.5, 0.6).holds for m in measured] == [False, True, True, False]
    assert [Claim("", 0, m, 0.5).holds for m in measured] == [False, True, True, True]


def test_events_after_the_counted_time_are_load_only():
    whole, part = (Case("regular", SMALL, counted).run() for counted in (None, 1))
    assert 10 < part["events"] < 30 < whole["events"]
    assert part["event_frames"] == whole["event_frames"]


@pytest.mark.slow
def test_the_command_measures_afresh_and_reports_a_miss_as_a_miss(monkeypatch, capsys):
    # On so small a tree, far more than half of the events survive 10% loss.
    small = {key: Case(epidemic.SCENARIO, SMALL | {"wire.loss": key[1]}) for key in epidemic.CASES}
    monkeypatch.setattr(epidemic, "CASES", small)
    assert main(["reproduce", "epidemic", "--seed", "3", "--json"]) == 0
    first = json.loads(capsys.readouterr().out)[0]
    measured = small["no recovery", 0.1].run(3)["delivery"]
    assert (first["paper"], first["measured"], first["holds"]) == (0.5, measured, False)

    assert main(["reproduce", "epidemic", "--seed", "3"]) == 0
    row = " ".join(capsys.readouterr().out.splitlines()[1].split())
    assert row == f"{first['claim']} 50.0% {measured:.1%} from 45.0% to 55.0% no"


def test_a_figure_that_cannot_fail_is_shown_but_not_said_to_hold(monkeypatch, capsys):
    claims = [Claim("context", None, 0.3), Claim("tested", 0.5, 0.5, 0.4)]
    monkeypatch.setattr("roamcast_tools.cli.reproduce.reproduce", lambda *_: claims)
    assert main(["reproduce", "epidemic", "--json"]) == 0
    assert [row["claim"] for row in json.loads(capsys.readouterr().out)] == ["tested"]
    assert main(["reproduce", "epidemic", "--json", "--all"]) == 0
    assert [row["holds"] for row in json.loads(capsys.readouterr().out)] == [None, True]
    assert main(["reproduce", "epidemic"]) == 0
    assert capsys.readouterr().out.splitlines()[1].split() == ["context", "30.0%"]


def test_a_bad_seed_is_refused(capsys):
    assert main(["reproduce", "semiprobabilistic", "--seed", str(2**32)]) == 2
    assert "seed" in capsys.readouterr().err


@pytest.mark.slow
def test_the_regular_graph_gives_costa_and_piccos_figures():
    def run(threshold, horizon, events):
        return semiprobabilistic.case(Setting(5, threshold, horizon), events).run()

    assert run(1, 0, 3)["event_frames"] == 3 * 1201
    assert run(0.5, 0, 30)["delivery"] == pytest.approx(0.96, abs=0.02)
    assert run(0.5, 1, 30)["delivery"] >= 0.995


@pytest.mark.slow
def test_gossip_lifts_delivery_on_the_tree_of_100():
    assert epidemic.plain(0.1).run()["delivery"] == pytest.approx(0.5, abs=0.05)
    assert epidemic.push(0.1, seconds=0.3).run()["delivery"] >= 0.85
    assert epidemic.pull_source(0.1, publishers=0.04, seconds=0.5).run()["delivery"] >= 0.8
