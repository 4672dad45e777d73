"""A run's findings, saved beside its tables, so that adding a day costs only that day."""

import json
from collections import Counter
from typing import Any

from roamcast_tools.analysis.logs import reuse
from roamcast_tools.analysis.logs.runs import Run
from roamcast_tools.analysis.schemas import FOLDER, Row
from roamcast_tools.analysis.summary.findings import Column, Day, Findings, Sample
from roamcast_tools.analysis.summary.tallies import Batch
from roamcast_tools.analysis.summary.topology import Moment, Topology
from roamcast_tools.common.estimates import Interval

_NAME = "_findings.json"


def save(report: str, run: Run, trial: str | None, found: Findings) -> None:
    """Once all the tables are in `report`."""
    note = {"asked": _asked(run, trial), "findings": as_plain(found)}
    reuse.leave(f"{report}/{FOLDER}/{_NAME}", f"{report}/{FOLDER}", note)


def recall(report: str, run: Run, trial: str | None) -> Findings | None:
    """Only if the very same was asked of the very same files."""
    note = reuse.find(f"{report}/{FOLDER}/{_NAME}", f"{report}/{FOLDER}")
    try:
        return (
            from_plain(note["findings"]) if note and note["asked"] == _asked(run, trial) else None
        )
    except (ValueError, TypeError, KeyError):
        return None


def _asked(run: Run, trial: str | None) -> str:
    return json.dumps([run.name, run.folder, run.logs, run.others, trial])


def as_plain(found: Findings) -> Row:
    """As JSON can hold it."""
    return vars(found) | {
        "whole": found.whole._replace(rounds={}),
        "phases": [column._replace(rounds={}) for column in found.phases],
        "topology": found.topology and vars(found.topology),
    }


def from_plain(plain: Row) -> Findings:
    restored: Row = {
        "whole": _column(*plain["whole"]),
        "stacks": [_column(*column) for column in plain["stacks"]],
        "phases": [_column(*column) for column in plain["phases"]],
        "topology": plain["topology"] and _topology(**plain["topology"]),
        "labels": _by_number(plain["labels"]),
        "day": plain["day"] and _day(*plain["day"]),
    }
    return Findings(**plain | restored)


def _by_number(table: Row) -> dict[Any, Any]:
    return {int(key): value for key, value in table.items()}


def _column(label: str, wanted: int, estimates: Row, causes: Row, rounds: Row) -> Column:
    intervals = {metric: Interval(*each) for metric, each in estimates.items()}
    return Column(label, wanted, intervals, Counter(causes), _by_number(rounds))


def _topology(moments: list[Any], **rest: Any) -> Topology:
    def pairs(table: Row) -> dict[int, Any]:
        return {node: tuple(pair) for node, pair in _by_number(table).items()}

    return Topology(
        moments=[
            Moment(second, running, edges, pairs(places), pairs(wanted))
            for second, running, edges, places, wanted in moments
        ],
        **rest,
    )


def _day(trial: str, stacks: list[str], workload: Any, samples: Row) -> Day:
    restored = {
        stack: Sample([Batch(*b) for b in phases], [Batch(*b) for b in blocks], latencies)
        for stack, (phases, blocks, latencies) in samples.items()
    }
    return Day(trial, stacks, workload, restored)
