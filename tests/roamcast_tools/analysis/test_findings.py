"""What the report and `explain` say, given the figures."""

from collections import Counter
from types import SimpleNamespace

import pytest

from roamcast_tools.analysis import explain
from roamcast_tools.analysis.metrics.graph import Contact
from roamcast_tools.analysis.report import comparison, headlines
from roamcast_tools.analysis.summary.findings import Column
from roamcast_tools.common.estimates import Interval


def column(label, **estimates):
    unknown = dict.fromkeys(comparison.METRICS, Interval(None))
    return Column(label, 100, unknown | estimates, Counter())


def around(share, margin):
    return Interval(share, share - margin, share + margin)


def test_a_win_where_paths_existed_is_a_finding_though_partitions_blur_the_whole():
    [finding] = headlines.between(
        [
            column("adaptive", delivery=around(0.7, 0.2), connected_delivery=around(0.97, 0.02)),
            column("flood", delivery=around(0.6, 0.2), connected_delivery=around(0.86, 0.03)),
        ]
    )
    assert finding.claim == "adaptive delivered the most where a path existed."
    assert "adaptive 97.0%, flood 86.0%" in finding.detail and "flood 60.0%" in finding.detail


@pytest.mark.parametrize(
    ("margin", "claim"), [(0.01, "a delivered the most."), (0.1, "Delivery has no clear winner.")]
)
def test_without_partitions_delivery_is_told_once(margin, claim):
    columns = [
        column(label, delivery=around(share, margin), connected_delivery=around(share, margin))
        for label, share in (("a", 0.9), ("b", 0.8))
    ]
    assert [finding.claim for finding in headlines.between(columns)] == [claim]


def test_explain_names_the_stack_in_force_and_when_each_partition_began():
    event = {"event": "e", "source": 1, "boot": "b", "t": 20_000, "phase": 0, "measured": True}
    missed = dict.fromkeys(("latency", "hops", "via", "holder", "peer", "reason", "delivered"))
    # 3 reaches 1 through 2 until 9 s, and keeps 2 for longer. 4 has a weak link, and 5 never any.
    contacts = [(1, 2, 0, 9000, True), (2, 3, 0, 15_000, True), (1, 3, 0, 4000, True)]
    contacts += [(1, 4, 0, 12_000, True), (1, 4, 12_000, 30_000, False)]
    tables = {
        "events": [event | {"attrs": "{}"}],
        "names": [{"node": 3, "name": "node 3"}],
        "pairs": [missed | {"node": node, "cause": "partitioned"} for node in (3, 4, 5)],
        "contacts": [Contact(*row)._asdict() for row in contacts],
    }
    stacks = [
        {"n": n, "t": t, "stack": stack, "links": ["air"]}
        for n, (t, stack) in enumerate([(0, "adaptive"), (5000, "flood"), (25_000, "mpr")])
    ]
    period = {"start": 1000, "end": 30_000}
    report = SimpleNamespace(
        summary={"period_ms": period, "connectivity": "truth", "trial": None},
        boots={},
        rows=lambda table, **_: tables.get(table, []),
        records=lambda kind, **_: stacks if kind == "stack" else [],
        frames=lambda *_: [],
    )
    lines = explain.text(explain.journey(report, "e")).splitlines()
    assert lines[0] == "Event e, from node 1 at 19.000 s, under flood"
    assert lines[-3:] == [
        "The last path between node 3 and node 1 broke at 8.0 s.",
        "The last two-way path between node 4 and node 1 broke at 11.0 s.",
        "No path had yet joined node 5 and node 1.",
    ]
