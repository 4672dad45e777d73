"""What a trial adds to its logs: which trial is meant, its phases and marks, and nodes' names."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import median_low
from typing import Any, NamedTuple

from roamcast.errors import Refused
from roamcast_host import roster
from roamcast_host.roster import Entry
from roamcast_tools.analysis.logs.census import BootKey
from roamcast_tools.analysis.logs.runs import PLAN, ROSTER, Run
from roamcast_tools.analysis.schemas import Rows
from roamcast_tools.analysis.storage import storage
from roamcast_tools.analysis.timing.anchors import Reading
from roamcast_tools.analysis.timing.clocks import Clock
from roamcast_tools.observe import trial_record

NO_TRIAL = "none"

QUERIES = {
    "parts": """
        SELECT node, boot, t, trial, name, phase, stack, part, elapsed FROM records
        WHERE type = 'phase' AND trial IS NOT NULL AND phase IS NOT NULL AND elapsed IS NOT NULL""",
    "marks": """
        SELECT node, boot, mark, text, min(t - age) AS t FROM records
        WHERE type = 'mark' AND age IS NOT NULL AND text IS NOT NULL GROUP BY ALL""",
}


class Phase(NamedTuple):
    """Events are published from `start` until `stop`, and can arrive until `end`."""

    phase: int
    stack: str | None
    start: int
    stop: int
    end: int


@dataclass(frozen=True)
class Plan:
    """What the files beside the logs say. A run that was no trial may still have a roster."""

    id: int | None = None
    started: int | None = None
    nodes: Mapping[int, Entry] = field(default_factory=dict)
    expected: frozenset[int] = frozenset()
    stacks: frozenset[str] = frozenset()
    workload: Any = None


def read_plan(run: Run) -> Plan:
    nodes: dict[int, Entry] = {}
    for file in run.named(ROSTER):
        with storage(file.location).fetched(file.location) as path:
            nodes |= roster.read(path)
    for file in run.named(PLAN):
        with storage(file.location).fetched(file.location) as path:
            plan = trial_record.read(path)
        listed = {int(node): _entry(fields) for node, fields in plan["nodes"].items()}
        phases = plan.get("phases")
        stacks = frozenset(map(str, phases if isinstance(phases, list) else ()))
        known = nodes | listed, frozenset(listed), stacks, plan.get("workload")
        return Plan(plan["id"], plan["started"], *known)
    return Plan(nodes=nodes)


def _entry(fields: dict[str, Any]) -> Entry:
    name, lat, lon = (fields.get(key) for key in ("name", "lat", "lon"))
    placed = isinstance(lat, int | float) and isinstance(lon, int | float)
    return Entry(str(name or "") or None, lat if placed else None, lon if placed else None)


@dataclass(frozen=True)
class Trial:
    id: int
    name: str
    started: int
    """Unix milliseconds, by the clock of whoever started it."""
    parts: Rows
    others: int
    """The number of other trials in the logs."""

    @property
    def boots(self) -> set[BootKey]:
        return {(row["node"], row["boot"]) for row in self.parts}

    def readings(self) -> list[Reading]:
        return [
            Reading((row["node"], row["boot"]), "trial", row["t"], self.started + row["elapsed"])
            for row in self.parts
        ]

    def schedule(self, clocks: Mapping[BootKey, Clock], end: int) -> tuple[int, list[Phase]]:
        """When it began on the run's clock, and its phases. `end` is that of the logs."""
        began = median_low(
            round(clocks[row["node"], row["boot"]].common(row["t"])) - row["elapsed"]
            for row in self.parts
            if (row["node"], row["boot"]) in clocks
        )
        # A node that joins late enters a part late, so the earliest is the schedule's.
        entered: dict[tuple[int, str], int] = {}
        stacks = {}
        for row in sorted(self.parts, key=lambda row: row["elapsed"]):
            entered.setdefault((row["phase"], row["part"]), began + row["elapsed"])
            if row["part"] == "measure":
                stacks[row["phase"]] = row["stack"]
        phases = []
        for number, stack in sorted(stacks.items()):
            start = entered[number, "measure"]
            later = [at for (other, _), at in entered.items() if other != number and at > start]
            over = min(later, default=max(end, start + 1))
            stop = max(start + 1, entered.get((number, "drain"), over))
            phases.append(Phase(number, stack, start, stop, over))
        return began, phases


def choose(run: Run, plan: Plan, parts: Rows, asked: str | None) -> Trial | None:
    """The trial that was asked for by name or id, else the folder's own, else the latest."""
    trials = defaultdict(list)
    for row in parts:
        trials[row["trial"]].append(row)
    names = {number: rows[0]["name"] or "" for number, rows in sorted(trials.items())}
    if asked == NO_TRIAL or not (asked or plan.id or trials):
        return None
    wanted = asked or str(plan.id or max(trials))
    found = [number for number, name in names.items() if wanted in (name, str(number))]
    if not found:
        held = ", ".join(f"{name!r} ({number})" for number, name in names.items()) or "no trial"
        where = "" if asked else f", which {PLAN} names"
        raise Refused(
            f"no log in {run.folder} is of trial {wanted!r}{where}; they hold {held}: "
            f"choose with --trial, or take everything with --trial {NO_TRIAL}"
        )
    number = found[-1]
    started = plan.started if number == plan.id and plan.started else number * 1000
    return Trial(number, names[number], started, trials[number], len(trials) - 1)


def marks(rows: Rows, clocks: Mapping[BootKey, Clock], begin: int, end: int) -> Rows:
    heard = defaultdict(list)
    for row in rows:
        if clock := clocks.get((row["node"], row["boot"])):
            heard[row["mark"], row["text"]].append(round(clock.common(row["t"])))
    made = sorted((median_low(times), text) for (_, text), times in heard.items())
    return [{"t": t, "text": text} for t, text in made if begin <= t <= end]
