"""Puts a run on one clock: from its ground truth if it has one, or else from the nodes' logs."""

import math
from dataclasses import dataclass, field
from typing import Any

from roamcast.errors import Refused
from roamcast_tools.analysis.logs.census import Census
from roamcast_tools.analysis.logs.ingest import Ingested
from roamcast_tools.analysis.logs.runs import Run
from roamcast_tools.analysis.schemas import Rows
from roamcast_tools.analysis.steps import collect
from roamcast_tools.analysis.timing import anchors, boots, clocks, sightings, trials
from roamcast_tools.analysis.timing.anchors import Anchor, Placement
from roamcast_tools.analysis.timing.boots import Boot
from roamcast_tools.analysis.timing.clocks import Clock
from roamcast_tools.analysis.timing.trials import Phase, Plan, Trial

_SURVEY = {
    "filters": "SELECT DISTINCT filter FROM records WHERE type = 'subscribe'",
    "stacks": "SELECT DISTINCT stack FROM records WHERE type = 'stack'",
    "media": """
        SELECT node, link, max(mtu) AS mtu, max(bitrate) AS bitrate, max(broadcast) AS broadcast
        FROM records WHERE type = 'link' GROUP BY ALL""",
    "heard": boots.HEARD,
}
_TRUTH = {
    "run": """
        SELECT scenario, stack, seed, mode, start, stop, end, links_known
        FROM truth WHERE type = 'truth.run' LIMIT 1""",
    "boots": "SELECT node, boot, start, stop, offset, drift FROM truth WHERE type = 'truth.boot'",
    "radio": "SELECT 1 FROM truth WHERE type = 'truth.frames' AND bitrate > 0 LIMIT 1",
}
OWN = "get_json_object(attrs, '$.roamcast') IS NOT NULL"
"""SQL for whether an event is Roamcast's own, and no part of the workload."""
_PUBLISHING = f"""
    SELECT node, boot, min(t) AS first, max(t) AS last
    FROM records WHERE type = 'publish' AND NOT {OWN} GROUP BY ALL"""


@dataclass(frozen=True)
class Timeline:
    begin: int
    end: int
    phases: list[Phase]
    """A run that was no trial has one, numbered 0."""
    boots: list[Boot]
    anchor: Anchor
    filters: list[str]
    media: Rows
    radio: bool
    """Whether any link's bitrate is known."""
    connectivity: str | None
    """Either "truth" or "inferred", or None if nothing tells."""
    stack: str | None
    scenario: str | None = None
    seed: int | None = None
    mode: str | None = None
    trial: Trial | None = None
    marks: Rows = field(default_factory=list)

    @property
    def start(self) -> int:
        """Of the measured period."""
        return self.phases[0].start

    @property
    def stop(self) -> int:
        return self.phases[-1].stop

    @property
    def from_truth(self) -> bool:
        return self.anchor.source == "truth"


def lay_out(run: Run, read: Ingested, plan: Plan, trial: str | None = None) -> Timeline:
    records, census = read.records, read.census
    found = collect(_SURVEY | (_TRUTH if read.truth else {}), records=records, truth=read.truth)
    # A run that was interrupted never wrote its truth.run, and the truth knows of no trial.
    if found.get("run") and trial in (None, trials.NO_TRIAL):
        return _from_truth(run, census, found)
    queries = sightings.queries(census) | trials.QUERIES | {"publishing": _PUBLISHING}
    found |= collect(queries, records=records, gateway=read.gateway, spans=sightings.spans(census))
    return _from_logs(census, found, trials.choose(run, plan, found["parts"], trial))


def _from_truth(run: Run, census: Census, found: dict[str, Rows]) -> Timeline:
    [facts] = found["run"]
    true = {(r["node"], r["boot"]): Clock(r["offset"], r["drift"]) for r in found["boots"]}
    if not true.keys() & census.logs.keys():
        raise Refused(
            f"{run.folder}: truth.jsonl and the logs under nodes/ are of different runs; "
            "move it away to analyse the logs alone"
        )
    stop = max(facts["stop"], facts["start"] + 1)  # an emulation may be ended in its warmup
    placement = Placement(true, dict.fromkeys(true, "truth"), Anchor("truth", 0))
    return Timeline(
        begin=0,
        end=facts["end"],
        phases=[Phase(0, facts["stack"], facts["start"], stop, facts["end"])],
        boots=boots.lay_out(census, placement, found["heard"], found["boots"]),
        anchor=placement.anchor,
        filters=_values(found["filters"], "filter"),
        media=found["media"],
        radio=bool(found["radio"]),
        connectivity="truth" if facts["links_known"] else None,
        **{key: facts[key] for key in ("stack", "scenario", "seed", "mode")},
    )


def _from_logs(census: Census, found: dict[str, Rows], trial: Trial | None) -> Timeline:
    spans = {key: (log.first_t, log.last_t) for key, log in census.logs.items()}
    groups = list(clocks.align(spans, sightings.sightings(found["sightings"])))
    readings = sightings.readings(found["readings"])
    if trial:
        members = trial.boots
        groups = [group for group in groups if group.keys() & members]
        readings += trial.readings()
    placement = anchors.place(groups, census.logs, readings)
    lives = boots.lay_out(census, placement, found["heard"], [])
    begin, end = min(boot.start for boot in lives), max(boot.stop for boot in lives)
    stack = ", ".join(_values(found["stacks"], "stack")) or None
    if trial:
        begin, phases = trial.schedule(placement.clocks, end)
        if not phases:
            raise Refused(
                f"trial {trial.name!r} ended before anything was measured: "
                f"take all that the logs hold with --trial {trials.NO_TRIAL}"
            )
        end = phases[-1].end
        lives = [boot for boot in lives if boot.start < end and boot.stop > begin]
        stack = ", ".join(dict.fromkeys(phase.stack or "" for phase in phases))
    else:
        phases = [
            Phase(0, stack, *_publishing(found["publishing"], placement) or (begin, end), end)
        ]
    return Timeline(
        begin=begin,
        end=end,
        phases=phases,
        boots=lives,
        anchor=placement.anchor,
        filters=_values(found["filters"], "filter"),
        media=found["media"],
        radio=any(row["bitrate"] and row["broadcast"] for row in found["media"]),
        connectivity="inferred" if found["heard"] else None,
        stack=stack,
        trial=trial,
        marks=trials.marks(found["marks"], placement.clocks, begin, end),
    )


def _publishing(rows: Rows, placement: Placement) -> tuple[int, int] | None:
    times = [
        math.floor(clock.common(row[end]))
        for row in rows
        if (clock := placement.clocks.get((row["node"], row["boot"])))
        for end in ("first", "last")
    ]
    return (min(times), max(times) + 1) if times else None


def _values(rows: list[dict[str, Any]], column: str) -> list[str]:
    return sorted(row[column] for row in rows if row[column] is not None)
