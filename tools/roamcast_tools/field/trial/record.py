"""Makes the coordinator's record of a trial, and stores it until the trial is collected."""

import os
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

from roamcast_host.files import refusing, write_whole
from roamcast_host.protocol import STATE_AT_HOME, callers_state
from roamcast_host.roster import Entry, Roster
from roamcast_tools.field.trial.plan import Plan
from roamcast_tools.observe.trial_record import VERSION, Record, read, write


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def new(plan: Plan, trial: int, nodes: Collection[int], roster: Roster) -> Record:
    workload = ("rate", "payload", "patterns", "per_event", "per_subscriber")
    return {
        "v": VERSION,
        "id": trial,
        "name": plan.name,
        "started": now_ms(),
        "stopped": None,
        **{key: getattr(plan, key) for key in ("lead", "warmup", "duration", "drain", "seed")},
        "phases": plan.phases,
        "workload": {key: getattr(plan, key) for key in workload},
        "subscribers": plan.chosen(nodes),
        "nodes": {str(node): describe(roster.get(node, Entry())) for node in sorted(nodes)},
        "marks": [],
    }


def describe(entry: Entry) -> dict[str, Any]:
    """What of the roster belongs with the results: not how to log in."""
    fields = {"name": entry.name, "lat": entry.lat, "lon": entry.lon}
    return {key: value for key, value in fields.items() if value is not None}


def has_name(record: Record, name: str | None) -> bool:
    """Two trials may share a name, so an id serves too. None stands for any."""
    return name in (None, record["name"], str(record["id"]))


class RecordStore:
    """The records of the trials that were started through one node."""

    def __init__(self, state: Path) -> None:
        # A provisioned node's state folder is not its operator's to write to.
        own = os.access(state, os.W_OK) or not state.exists()
        self.folder = (state if own else Path.home() / STATE_AT_HOME) / "trials"
        self.folders = [self.folder]
        # A trial that was started without sudo may be stopped or collected with it.
        theirs = callers_state()
        if theirs and state.exists() and str(state.stat().st_uid) != os.environ["SUDO_UID"]:
            self.folders.append(Path(theirs, "trials"))

    def prepare(self) -> None:
        """Finds out before a trial starts whether its record can be stored."""
        with refusing(f"can't write to {self.folder}"):
            self.folder.mkdir(parents=True, exist_ok=True)
            write_whole(self.folder / ".probe", [bytes(4096)])
            (self.folder / ".probe").unlink()

    def put(self, record: Record) -> None:
        write(self._path(record["id"]), record)

    def get(self, trial: int) -> Record | None:
        path = self._path(trial)
        return read(path) if path.exists() else None

    def ids(self) -> list[int]:
        names = {path.stem for folder in self.folders for path in folder.glob("*.json")}
        return [int(name) for name in names if name.isdecimal()]

    def latest(self, name: str | None = None) -> Record | None:
        records = filter(None, map(self.get, sorted(self.ids(), reverse=True)))
        return next((record for record in records if has_name(record, name)), None)

    def _path(self, trial: int) -> Path:
        paths = [folder / f"{trial}.json" for folder in self.folders]
        return next(filter(os.path.exists, paths), paths[0])
