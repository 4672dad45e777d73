"""All that the driver learns of a run: summary.json, and the sheets that the report draws on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any, NamedTuple

from pyspark.sql import DataFrame

from roamcast_tools.analysis.logs.ingest import Ingested
from roamcast_tools.analysis.metrics.causes import CAUSES, SUBSCRIBER_DOWN
from roamcast_tools.analysis.schemas import Row, Rows
from roamcast_tools.analysis.steps import collect
from roamcast_tools.analysis.summary import (
    aggregates,
    breakdowns,
    delay,
    flows,
    quality,
    rounds,
    topology,
)
from roamcast_tools.analysis.summary.energy import Energy
from roamcast_tools.analysis.summary.rounds import Rounds
from roamcast_tools.analysis.summary.tallies import Batch, Tallies
from roamcast_tools.analysis.timing.timeline import Timeline
from roamcast_tools.analysis.timing.trials import Phase, Plan
from roamcast_tools.common.estimates import Interval
from roamcast_tools.observe.delivery import share

SUMMARY_VERSION = 1


class Column(NamedTuple):
    """A run, a stack or a phase, as it stands beside others."""

    label: str
    wanted: int
    estimates: dict[str, Interval]
    causes: Counter[str]
    rounds: Rounds = MappingProxyType({})
    """Only a trial's stacks have them."""


class Sample(NamedTuple):
    """What one run adds to a stack's pooled figures."""

    phases: list[Batch]
    blocks: list[Batch]
    latencies: list[list[int]]
    """Each time in ms, and how many connected pairs took it."""


class Day(NamedTuple):
    """A run that was a trial, as it is pooled with others."""

    trial: str
    """Tells it from any other, even when the summary is anonymized."""
    stacks: list[str]
    workload: Any
    """These two are its design: as planned, if its record is there."""
    samples: dict[str, Sample]


@dataclass(frozen=True)
class Findings:
    name: str
    summary: dict[str, Any]
    sheets: dict[str, Rows]
    """Small tables by name. Times in them are seconds into the measured period."""
    whole: Column
    stacks: list[Column]
    phases: list[Column]
    """These two are empty unless the run was a trial."""
    topology: topology.Topology | None
    labels: dict[int, str]
    """What each node is called in the report."""
    day: Day | None = None

    def with_energy(self, energy: Energy | None) -> "Findings":
        if not energy:
            return self
        summary = self.summary | {"energy": energy.summary}
        return replace(self, summary=summary, sheets=self.sheets | {"energy": energy.nodes})


def gather(
    name: str, read: Ingested, timeline: Timeline, plan: Plan, **tables: DataFrame
) -> Findings:
    found = collect(aggregates.queries(timeline, read.census.has_latest), **tables)
    health = quality.counts(found, read, timeline, plan)
    tallies = Tallies(found["pairs"], found["frames"], timeline.radio, health["brief_nodes"] > 0)
    latency, everything = flows.latency(found, "all", 0), tallies.of("all", 0)
    everything.p50, everything.p95 = latency["p50"], latency["p95"]
    whole = _column(name, tallies, "all", 0, [phase.phase for phase in timeline.phases])
    stacks, phases = _trial_columns(tallies, timeline)
    nodes = sorted({boot.node for boot in timeline.boots} | plan.expected)
    by_flow = flows.metrics(found, tallies)
    any_kept = found["events"][0]["kept"] > 0
    delays, delay_sheets = delay.metrics(everything, timeline, any_kept, **tables)
    summary = {
        "v": SUMMARY_VERSION,
        **{key: getattr(timeline, key) for key in ("scenario", "stack", "seed", "mode")},
        "trial": timeline.trial and {"id": timeline.trial.id, "name": timeline.trial.name},
        "period_ms": {key: getattr(timeline, key) for key in ("begin", "start", "stop", "end")},
        **_delivery(found, tallies),
        "latency_ms": latency,
        "latency_all_ms": flows.latency(found, "every", 0),
        **delays,
        "flows": by_flow,
        **_traffic(found, tallies),
        "drops": _drops(found["drops"]),
        "connectivity": timeline.connectivity,
        **_network(found),
        "intervals": as_figures(whole),
        "phases": [
            {
                "phase": phase.phase,
                "stack": phase.stack,
                **tallies.of("phase", phase.phase).columns(),
            }
            | {"intervals": as_figures(column)}
            for phase, column in zip(timeline.phases, phases, strict=False)
        ],
        "stacks": {column.label: as_figures(column) for column in stacks},
        "differences": rounds.sheet(stacks),
        "clocks": quality.clocks(timeline),
        "quality": health,
    }
    sheets = {
        **breakdowns.of_delivery(tallies, timeline, found),
        **breakdowns.of_network(found, tallies),
        **breakdowns.of_latency(found),
        **quality.sheets(found, read, timeline, plan),
        **delay_sheets,
        "flows": flows.sheet(by_flow),
        "differences": summary["differences"],
        "nodes": breakdowns.by_node(nodes, found, tallies, read, timeline),
    }
    labels = {
        node: (plan.nodes[node].name if node in plan.nodes else None) or str(node) for node in nodes
    }
    drawn = topology.assemble(found, timeline)
    day = _day(found, tallies, timeline, plan)
    return Findings(name, summary, sheets, whole, stacks, phases, drawn, labels, day)


def _day(found: dict[str, Rows], tallies: Tallies, timeline: Timeline, plan: Plan) -> Day | None:
    if not timeline.trial:
        return None
    samples = {
        stack: Sample(
            *tallies.batches(numbers),
            sorted(
                [row["ms"], row["pairs"]] for row in found["histogram"] if row["stack"] == stack
            ),
        )
        for stack, numbers in _phases_by_stack(timeline.phases).items()
    }
    planned = plan if plan.id == timeline.trial.id else Plan()
    trial = f"{timeline.trial.id} {timeline.trial.name}"
    return Day(trial, sorted(planned.stacks | samples.keys()), planned.workload, samples)


def _phases_by_stack(phases: Sequence[Phase]) -> dict[str, list[int]]:
    """By name, so that a stack has one place and colour however a day shuffled them."""
    stacks = sorted({str(phase.stack) for phase in phases})
    return {stack: [p.phase for p in phases if str(p.stack) == stack] for stack in stacks}


def _column(label: str, tallies: Tallies, by: str, key: object, phases: list[int]) -> Column:
    pairs = tallies.of(by, key)
    return Column(label, pairs.wanted, tallies.estimates(pairs, phases), pairs.causes)


def _trial_columns(tallies: Tallies, timeline: Timeline) -> tuple[list[Column], list[Column]]:
    phases = timeline.phases if timeline.trial else []
    round_of = rounds.numbers(phases)
    return (
        [
            _column(stack, tallies, "stack", stack, numbers)._replace(
                rounds={round_of[phase]: tallies.figures(phase) for phase in numbers}
            )
            for stack, numbers in _phases_by_stack(phases).items()
        ],
        [_column(f"{p.phase}: {p.stack}", tallies, "phase", p.phase, [p.phase]) for p in phases],
    )


def as_figures(column: Column) -> Row:
    return {name: each._asdict() for name, each in column.estimates.items()}


def _delivery(found: dict[str, Rows], tallies: Tallies) -> Row:
    pairs, [events], [deliveries] = tallies.of("all", 0), found["events"], found["deliveries"]
    return {
        "events": events["events"],
        **pairs.metrics(),
        "duplicates": deliveries["duplicates"],
        "unwanted": deliveries["unwanted"],
        "late": deliveries["late"],
        "recovered": share(pairs.recovered, pairs.delivered),
        "causes": {cause: pairs.causes[cause] for cause in CAUSES},
        "published_while_down": sum(
            row["pairs"] for row in found["left_out"] if row["cause"] == SUBSCRIBER_DOWN
        ),
    }


def _traffic(found: dict[str, Rows], tallies: Tallies) -> Row:
    kinds = tallies.kinds()
    traffic = {
        **tallies.cost("kind", kinds),
        "event_frames": tallies.cost("kind", ["event"])["frames"],
        "by_kind": {kind: tallies.cost("kind", [kind]) for kind in kinds},
    }
    own = tallies.cost("kind", kinds, own=True)
    if tallies.sampled:
        traffic, own = dict.fromkeys(traffic) | {"by_kind": {}}, dict.fromkeys(own)
    return traffic | {"own": {"events": found["events"][0]["own"], **own}}


def _drops(rows: Rows) -> dict[str, int]:
    drops: Counter[str] = Counter()
    for row in rows:
        drops[row["reason"] or "unknown"] += row["drops"]
    return dict(sorted(drops.items()))


def _network(found: dict[str, Rows]) -> Row:
    spans = {row["what"]: row for row in found["spans"] if row["ended"]}
    samples = sum(row["samples"] for row in found["partitions"])

    def times(what: str) -> Row | None:
        row = spans.get(what)
        return row and {"count": row["ended"], **{f"p{p}": row["percentiles"][p] for p in (50, 95)}}

    return {
        "contact_ms": times("contact"),
        "inter_contact_ms": times("between"),
        "repair_ms": times("repair"),
        "partitions": {
            "share_of_time": share(sum(row["split"] for row in found["partitions"]), samples),
            "most_groups": max((row["most"] for row in found["partitions"]), default=None),
        },
    }
