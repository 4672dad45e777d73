"""A pool's days, each set beside the whole as a check on it."""

from collections.abc import Iterator, Sequence
from typing import Any

from roamcast_tools.analysis.report import comparison, headlines
from roamcast_tools.analysis.report.comparison import METRICS, Row
from roamcast_tools.analysis.report.headlines import Headline
from roamcast_tools.analysis.summary import rounds
from roamcast_tools.analysis.summary.findings import Column
from roamcast_tools.analysis.summary.pools import Pool, Study
from roamcast_tools.common.estimates import Interval
from roamcast_tools.common.words import UNKNOWN, count, listed, percent

POOLED = "Pooled"
_WARNING = "#e69f00"

Table = tuple[str, list[str], list[Row]]
"""A title, the columns' labels, and the rows."""


def each(pool: Pool) -> list[tuple[str, dict[str, Column]]]:
    """Each day's name with its stacks by name, and last the pool's."""
    named = [*((run.name, run.stacks) for run in pool.runs), (POOLED, pool.stacks)]
    return [(name, {column.label: column for column in stacks}) for name, stacks in named]


def findings(pool: Pool) -> list[Headline]:
    played = len({key for stack in pool.stacks for key in stack.rounds})
    claim = f"{count(len(pool.runs), 'run')} of one design are pooled by stack"
    opening = Headline(f"{claim}: {count(played, 'round')} in all.")
    return [opening, *headlines.between(pool.stacks), *_agreement(pool)]


def _agreement(pool: Pool) -> Iterator[Headline]:
    """A day speaks against the pool's winner by another leader, and against a draw by a winner."""
    days = [run for run in pool.runs if len(run.stacks) == len(pool.stacks)]
    agreed = []
    for key, metric in METRICS.items():
        winner = comparison.best(key, pool.stacks)
        choose = comparison.best if winner is None else _sole_leader
        firsts = {run.name: at for run in days if (at := choose(key, run.stacks)) is not None}
        if len({winner, *firsts.values()} - {None}) > 1:
            leads = listed([f"{pool.stacks[at].label} led in {day}" for day, at in firsts.items()])
            advice = "Find out what differed before you quote the pooled figure."
            claim = f"The runs disagree on {metric.label.lower()}."
            yield Headline(claim, f"{leads}. {advice}", _WARNING)
        elif winner is not None and len(firsts) == len(pool.runs):
            agreed.append(metric.label.lower())
    if agreed:
        yield Headline(f"Each run alone has the same leader in {listed(agreed)}.")


def _sole_leader(key: str, columns: Sequence[Column]) -> int | None:
    first, values = comparison.leader(key, columns), [c.estimates[key].value for c in columns]
    return first if first is not None and values.count(values[first]) == 1 else None


def unpooled(study: Study) -> Iterator[Headline]:
    """Why any trial stands apart."""
    for copy, fuller in study.copies.items():
        claim = f"{copy} is the same trial as {fuller}."
        yield Headline(claim, "It is left out of the comparison and the shared tables.", _WARNING)
    firsts = [*(pool.runs[0] for pool in study.pools), *study.alone]
    trials = [(run.name, run.day) for run in firsts if run.day]
    for name, day in trials[1:]:
        other, usual = trials[0]
        why = "Their stacks differ" if day.stacks != usual.stacks else "Their workloads differ"
        if day.stacks == usual.stacks and None in (day.workload, usual.workload):
            why = "One lacks its trial.json, so its workload is unknown"
        yield Headline(f"{name} is not pooled with {other}.", f"{why}.")


def tables(pool: Pool) -> list[Table]:
    names = [stack.label for stack in pool.stacks]
    deliveries = []
    for day, stacks in each(pool):
        found = [stacks[n].estimates["delivery"] if n in stacks else Interval(None) for n in names]
        spans = [comparison.span(interval, percent) for interval in found]
        deliveries.append(Row(day, [percent(interval.value) for interval in found], spans))
    return [("Delivery by run", names, deliveries)] + [
        _differences(pool, pair) for pair in rounds.comparisons(pool.stacks)
    ]


def _differences(pool: Pool, pair: rounds.Comparison) -> Table:
    keys, rows = [key for key, difference in pair.differences.items() if difference.pairs], []
    for day, stacks in each(pool):
        if pair.stack in stacks and pair.against in stacks:
            one, other = stacks[pair.stack], stacks[pair.against]
            found = {key: rounds.difference(one, other, key) for key in keys}
            cells = [
                comparison.paired_cells(key, difference) if difference.pairs else [UNKNOWN, ""]
                for key, difference in found.items()
            ]
            shared = str(len(one.rounds.keys() & other.rounds.keys()))
            rows.append(Row(day, [shared, *(c[0] for c in cells)], ["", *(c[1] for c in cells)]))
    labels = ["Rounds", *(METRICS[key].label for key in keys)]
    return f"{pair.stack} against {pair.against}, by run", labels, rows


def sheets(pool: Pool) -> dict[str, list[dict[str, Any]]]:
    return {
        "stacks": comparison.sheet(pool.stacks),
        "differences": rounds.sheet(pool.stacks),
        "stacks_by_run": [
            {"run": run.name} | row for run in pool.runs for row in comparison.sheet(run.stacks)
        ],
        "latency_by_stack": [
            {"stack": stack, "percentile": percentile, "ms": ms}
            for stack, times in pool.latencies.items()
            for percentile, ms in enumerate(times)
        ],
    }
