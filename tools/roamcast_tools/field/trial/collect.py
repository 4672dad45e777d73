"""Gathers a trial's logs into one folder. A log only grows, so a run fetches just what is new."""

import fcntl
import os
import re
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, BinaryIO

from roamcast.errors import Refused
from roamcast.services.notices import LONGEST
from roamcast_gateway import database
from roamcast_host.files import refusing
from roamcast_host.logs import trial_mark
from roamcast_host.roster import Entry, Roster
from roamcast_tools.field.trial import coverage, record, tracks
from roamcast_tools.field.trial.sources import Log, Source
from roamcast_tools.observe import trial_record
from roamcast_tools.observe.trial_record import Record

_GATEWAY = database.FILE
_PARTS = ("nodes", "tracks", _GATEWAY)
_AT_ONCE = 4  # sources; they may share one radio channel
_TAIL_BYTES = 1 << 16  # longer than any record
_NEAR_MS = 6 * 3_600_000
_WITHOUT_TRIAL = ("missing", "not of this trial")
_OWNER = re.compile(rb'\{"v": ?\d+, ?"node": ?(0|[1-9]\d{0,9}),')


def choose(store: record.RecordStore, out: Path, name: str | None) -> Record:
    """The trial that was named, else the one that `out` holds, else the latest."""
    begun = (
        trial_record.read(out / trial_record.NAME) if (out / trial_record.NAME).is_file() else None
    )
    if begun:
        if not record.has_name(begun, name):
            raise Refused(f"{out} holds trial {begun['name']!r}: choose another --out")
        fresh = store.get(begun["id"])
        return fresh | {"nodes": fresh["nodes"] | begun["nodes"]} if fresh else begun
    if any(os.path.lexists(out / each) for each in _PARTS):
        raise Refused(f"{out} holds something other than a trial: choose another --out")
    if not (stored := store.latest(name)):
        trial = f"trial {name!r}" if name else "a trial"
        remedy = "collect as the user who started it, with the same --state"
        raise Refused(f"{store.folder} has no record of {trial}: {remedy}")
    return stored


def written(out: Path) -> list[Path]:
    """What collecting will write. A folder that exists may hold other things too."""
    return [out / name for name in (trial_record.NAME, *_PARTS)] if out.exists() else [out]


class Collection:
    def __init__(self, out: Path, trial: Record, say: Callable[[str], None]) -> None:
        self.errors: list[str] = []
        self._out = out
        self._trial = trial
        self._say = say
        with refusing(f"can't use {out} as the output folder"):
            out.mkdir(parents=True, exist_ok=True)
            trial_record.write(out / trial_record.NAME, trial)

    def fetch(self, sources: Sequence[Source]) -> None:
        pool = ThreadPoolExecutor(_AT_ONCE)
        try:
            list(pool.map(self._fetch, sources))
        finally:
            pool.shutdown(cancel_futures=True)

    def fetch_board(self, port: str) -> None:
        from roamcast_tools.field.boards import fetch_logs

        try:
            self._say(f"{port}: {fetch_logs(port, self._out).records} records")
        except (Refused, OSError) as error:
            self._failed(port, error)

    def fetch_gateway(self, state: Path) -> None:
        """Through SQLite, since the gateway may be writing."""
        if not (state / _GATEWAY).is_file():
            return
        stored, draft = self._out / _GATEWAY, self._out / f".{_GATEWAY}.new"
        try:
            with database.reading(state / _GATEWAY) as live:
                database.check(live, state / _GATEWAY)  # a backup would copy the damage
                if self._events_in(live) < self._events_copied():
                    self._say(
                        f"{stored} is unchanged: it has more of this trial than the gateway now"
                    )
                    return
                with database.explained(draft), closing(sqlite3.connect(draft)) as copy:
                    live.backup(copy)
                    copy.execute("PRAGMA journal_mode = DELETE")  # one file, which reads anywhere
            draft.replace(stored)
        except (Refused, OSError) as error:
            self._failed("the gateway", error)
        finally:
            draft.unlink(missing_ok=True)

    def attach(self, node: int, track: tracks.Track) -> None:
        """The doubts are only said: the coordinator's clock may be the one that is wrong."""
        tracks.write(self._out, node, track)
        started = self._trial["started"]
        if not track[0][0] - _NEAR_MS < started < track[-1][0]:
            self._say(f"the track for node {node} was not recorded during this trial")
        if str(node) not in self._trial["nodes"]:
            self._say(f"node {node} has a track, but was not in the plan")

    def finish(self, roster: Roster) -> dict[str, Any]:
        """Says what there is of each node, and completes `trial.json`."""
        trial = self._trial
        folders = (path.parent.name for path in self._out.glob("nodes/*/log"))
        found = {int(name) for name in folders if name.isdecimal()}
        states = {node: self._state_of(node) for node in found | set(map(int, trial["nodes"]))}
        rows = []
        for node, (state, hole) in sorted(states.items()):
            if str(node) in trial["nodes"] or state not in _WITHOUT_TRIAL:  # a late one
                known = trial["nodes"].setdefault(str(node), {})
                known |= record.describe(roster.get(node, Entry()))
                row = {"id": node, "name": known.get("name"), "log": state}
                rows.append(row | {"lacks": hole} if hole else row)
        missing = [row["id"] for row in rows if row["log"] in _WITHOUT_TRIAL]
        trial_record.write(self._out / trial_record.NAME, trial | {"missing": missing})
        ok = not (missing or self.errors or any("lacks" in row for row in rows))
        return {"nodes": rows, "missing": missing, "errors": self.errors, "ok": ok}

    def _fetch(self, source: Source) -> None:
        try:
            fetched, copies = 0, []
            for log in source.logs():
                if owner := _OWNER.match(log.head):
                    folder = self._out / "nodes" / owner[1].decode() / "log"
                    fetched += _resume(source, log, folder)
                    copies.append(folder / log.name)
                elif log.size:
                    self._say(f"{source.label}: skipped {log.name}, which doesn't begin like a log")
            self._say(f"{source.label}: {fetched} new bytes")
            self._release(source, copies)
        except OSError as error:
            self._failed(source.label, error)

    def _release(self, source: Source, copies: list[Path]) -> None:
        """Lets the node treat these files like any other, but for one that is still growing."""
        trial = self._trial["id"]
        if not coverage.examine(copies[-1:], trial).over:
            copies = copies[:-1]
        if copies:
            source.remove([trial_mark(copy.name, trial) for copy in copies])

    def _events_copied(self) -> int:
        with suppress(Refused), database.reading(self._out / _GATEWAY) as stored:
            return self._events_in(stored)
        return 0

    def _events_in(self, db: sqlite3.Connection) -> int:
        """Of the time that the trial may cover. Retention deletes them sooner or later."""
        sql = "SELECT count(*) FROM events WHERE time_ms - ? BETWEEN 0 AND ?"
        return int(database.scalar(db, sql, self._trial["started"], LONGEST))

    def _failed(self, label: str, error: Exception) -> None:
        self.errors.append(f"{label}: {getattr(error, 'strerror', None) or error}")
        self._say(self.errors[-1])

    def _state_of(self, node: int) -> tuple[str, str | None]:
        """What its log amounts to, and where that has a hole."""
        logs = list(self._out.glob(f"nodes/{node}/log/*.jsonl"))
        found = coverage.examine(logs, self._trial["id"])
        if not found.shown:
            return "not of this trial" if logs else "missing", None
        if found.hole:
            return "incomplete", found.hole
        return "complete" if found.over else "unfinished", None


def _resume(source: Source, log: Log, folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / log.name).open("a+b", buffering=0) as copy:
        fcntl.flock(copy, fcntl.LOCK_EX)  # two sources may be one node
        if copy.seek(0, os.SEEK_END) >= log.size:
            return 0
        # A node takes back half a record when its disk is full, so only whole ones are certain.
        start = copy.truncate(_after_last_line(copy))
        source.append(log, start, copy)
        size = copy.seek(0, os.SEEK_END)
    if size < log.size:
        raise OSError(f"{log.name} was cut short: collect again")
    return size - start


def _after_last_line(file: BinaryIO) -> int:
    start = file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
    return start + file.read().rfind(b"\n") + 1
