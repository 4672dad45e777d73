"""A trial's stacks, paired by round, from the aggregates' rows to what the report says."""

import csv
import tomllib
from collections import Counter
from types import SimpleNamespace

import pytest

from roamcast_tools.analysis import replay, report
from roamcast_tools.analysis.report import comparison, headlines
from roamcast_tools.analysis.summary import findings, rounds
from roamcast_tools.analysis.summary.aggregates import BLOCKS
from roamcast_tools.analysis.summary.tallies import Tallies
from roamcast_tools.analysis.timing.trials import Phase

# The day gets worse by more than the stacks differ, and the order within a round varies.
DAY = [("a", 990), ("b", 940), ("b", 750), ("a", 810), ("a", 650), ("b", 610)]


def stacks(day, lost=()):
    """Each phase has a stack, and delivers so many of 1,000 pairs."""
    phases, counts, frames = [], Counter(), []
    for number, (stack, delivered) in enumerate(day, 1):
        if number not in lost:
            phases.append(Phase(number, stack, 0, 1, 2))
            for by, key in (("phase", number), ("stack", stack), ("block", number * BLOCKS)):
                counts[by, str(key), None] += delivered
                counts[by, str(key), "link"] += 1000 - delivered
            sent = {"own": False, "bitrate": 1e6, "frames": 900, "bytes": 50_000}
            frames.append({"by": "block", "key": str(number * BLOCKS)} | sent)
    pairs = [
        {"by": by, "key": key, "cause": cause, "pairs": n, "connected": n}
        | {"recovered": 0, "latency": [10, 40], "within": []}
        for (by, key, cause), n in counts.items()
    ]
    timeline = SimpleNamespace(phases=phases, trial=True)
    return findings._trial_columns(Tallies(pairs, frames, True, False), timeline)[0]


def test_a_stack_that_wins_every_round_wins_though_the_intervals_overlap():
    a, b = columns = stacks(DAY)
    assert not a.estimates["delivery"].apart_from(b.estimates["delivery"])
    finding = next(headlines.between(columns))
    assert finding.claim == "a delivered the most."
    assert "over b is +5.0 points (95% CI +2.5 to +7.5), in 3 of 3 rounds." in finding.detail
    [(title, rows)] = comparison.paired(columns)
    assert (title, rows[2].cells[-1]) == ("a against b", "equal in every round")


def test_a_close_trial_says_how_many_more_rounds_would_settle_it():
    finding = next(headlines.between(stacks([*DAY[:-1], ("b", 655)])))
    assert finding.claim == "Delivery has no clear winner."
    assert finding.detail.endswith("in 2 of 3 rounds; open: about 7 more rounds.")


def test_a_phase_without_logs_costs_its_own_round_and_shifts_no_other():
    row = rounds.sheet(stacks(DAY, lost=[2]))[0]
    assert (row["rounds"], row["difference"]) == (2, pytest.approx(0.05))


def test_one_round_is_not_paired_and_the_report_says_why():
    columns = stacks(DAY[:2])
    assert rounds.sheet(columns) == []
    assert "--repeat 3" in list(headlines.between(columns))[-1].detail


def test_the_rounds_of_two_days_can_be_pooled():
    days = stacks(DAY), stacks(DAY[:4])
    pooled = [
        arm._replace(
            rounds={(d, n): row for d, day in enumerate(days) for n, row in day[at].rounds.items()}
        )
        for at, arm in enumerate(days[0])
    ]
    assert rounds.difference(*pooled, "delivery")[3:] == (5, 5, 0, 0)


@pytest.mark.slow
def test_a_trial_has_figures_for_a_paper_with_the_users_labels(capsys):
    run = SimpleNamespace(name="orchard", stacks=stacks([(f"g,p={s}", n) for s, n in DAY]))
    files = report.for_a_paper([run], ["g,p=a=Ours, p=$1$", "delivery=Zustellung", "c=Typo"])
    assert "--label c=Typo names none of orchard, g,p=a, g,p=b" in capsys.readouterr().err
    stem = "plots/paper/delivery_airtime"
    assert all(word in files[f"{stem}.svg"] for word in (b">Ours, p=$1$<", b">Zustellung<"))
    assert files[f"{stem}.pdf"].startswith(b"%PDF") and b"Date" not in files[f"{stem}.pdf"]
    ours, other = csv.DictReader(files[f"{stem}.csv"].decode().splitlines())
    assert (ours["name"], other["name"]) == ("Ours, p=$1$", "g, p=b")
    drawn = [float(ours[f"delivery{end}"]) for end in ("", "_low", "_high")]
    assert drawn == pytest.approx(run.stacks[0].estimates["delivery"])
    assert "plots/paper/latency.pdf" in files


@pytest.mark.parametrize(
    ("stack", "played"),
    [("gossip,probability=0.5", "gossip,probability=0.5"), ("mine.py,hops=2", "adaptive")],
)
def test_a_replay_keeps_the_options_of_a_phase(stack, played):
    phases = [Phase(1, stack, 0, 1000, 2000)._asdict()]
    finished = SimpleNamespace(rows=lambda _: phases, boots={})
    finished.summary = {"period_ms": {"begin": 0}, "phases": [{"phase": 1, "delivery": 0.9}]}
    period = replay._period(finished, 1)
    assert (period.stack, period.delivery) == (played, 0.9 if played == stack else None)
    written = tomllib.loads(replay._scenario(finished, period, [], [], []))["stack"]
    assert written.get("probability") == (0.5 if played == stack else None)
