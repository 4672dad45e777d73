"""What the stored events say about each node now: its health, links and latest values.

It is saved now and then with the number of the last event in it, and brought up to date from the
database at the next start.
"""

import logging
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import starmap
from typing import Any

from roamcast.drops import explain_full
from roamcast.journal import TABLES
from roamcast_gateway import database, readings, versions
from roamcast_gateway.database import OWN, Damaged, Stored, Unavailable, format_time, now_ms
from roamcast_gateway.liveness import Liveness
from roamcast_gateway.readings import Reading
from roamcast_gateway.store import Store
from roamcast_host.roster import MAX_NODES, Entry, Roster

VALUES = 2000
VALUES_PER_NODE = 32
FORGET_MS = 30 * 86_400_000
_NOTE = "network"
_SAVE_SECONDS = 30
_NAMED = 5  # nodes in one warning


@dataclass
class _Node:
    liveness: Liveness
    report: dict[str, Any] = field(default_factory=dict)
    reported_ms: int = 0
    values: dict[tuple[str, str, str], Reading] = field(default_factory=dict)
    report_id: str = ""


class Network:
    """The collector's thread changes it, and any may read it."""

    def __init__(self, store: Store, roster: Roster) -> None:
        self.untracked = 0
        """How often a node or a value found its table full."""
        self._store = store
        self._roster = roster
        self._lock = threading.Lock()
        self._nodes: dict[int, _Node] = {}
        self._current: bool | None = None  # None until the collector has said
        self._current_since_ms = 0
        self._excused: set[int] = set()  # those not yet silent when the gateway stopped hearing
        self._values = 0
        self._seq = 0
        self._pace = 0.0
        self._warned_of_version = False
        self._save_at = time.monotonic() + _SAVE_SECONDS
        self._restore()

    @property
    def current(self) -> bool:
        """Whether all that the gateway's node held is stored, so that silence means something."""
        return bool(self._current)

    @current.setter
    def current(self, current: bool) -> None:
        now = now_ms()
        with self._lock:
            if current and not self._current:
                self._current_since_ms = now
            elif not current and self._current is not False:
                self._excused = {n for n in self._nodes if self._state(n, now) != "silent"}
            self._current = current

    def observe(self, events: Iterable[Stored]) -> None:
        with self._lock:
            for event in events:
                self._take(event)
        if time.monotonic() >= self._save_at:
            self.forget_before(now_ms() - FORGET_MS)
            self.save()

    def name(self, node: int) -> str:
        return self._roster.get(node, Entry()).name or str(node)

    def nodes(self, text: bool = True) -> list[dict[str, Any]]:
        """Without `text`, their values are numbers and booleans alone."""
        now = now_ms()
        with self._lock:
            reports = {number: node.report for number, node in self._nodes.items()}
            differs = versions.differences(reports, self._roster)
            return [
                self._describe(node, now, text) | {"differs": differs.get(node, [])}
                for node in sorted({*self._nodes, *self._roster})
            ]

    def warnings(self) -> list[str]:
        """One for each table that is full somewhere."""
        now = now_ms()
        with self._lock:
            full = {number: self._full(number, now) for number in sorted(self._nodes)}
        where = {table: [self.name(n) for n in full if table in full[n]] for table in TABLES}
        return [explain_full(table, _listed(names)) for table, names in where.items() if names]

    def forget_before(self, time_ms: int) -> None:
        with self._lock:
            for node in self._nodes.values():
                node.values = {k: v for k, v in node.values.items() if v.time_ms >= time_ms}
            self._nodes = {k: v for k, v in self._nodes.items() if v.liveness.heard_ms >= time_ms}
            self._values = sum(len(node.values) for node in self._nodes.values())

    def save(self) -> None:
        self._save_at = time.monotonic() + _SAVE_SECONDS
        nodes = [
            [
                number,
                vars(n.liveness),
                n.report,
                n.reported_ms,
                list(n.values.values()),
                n.report_id,
            ]
            for number, n in self._nodes.items()
        ]
        with suppress(Unavailable):  # the next start then reads more events
            self._store.save_note(_NOTE, [self._seq, nodes])

    def _restore(self) -> None:
        try:
            self._seq, nodes = self._store.note(_NOTE, [0, []])
            for number, liveness, report, reported_ms, rows, *rest in nodes:
                values = {each.key: each for each in starmap(Reading, rows)}
                self._nodes[number] = _Node(
                    Liveness(**liveness), report, reported_ms, values, *rest
                )
                self._values += len(values)
        except (TypeError, IndexError):
            raise Damaged(self._store.path, "its record of the nodes can't be read") from None
        with database.reading(self._store.path) as db:
            for event in database.arrived_after(db, self._seq):
                self._take(event)

    def _take(self, event: Stored) -> None:
        self._seq = event.seq
        if (node := self._nodes.get(event.source)) is None:
            if len(self._nodes) >= MAX_NODES:
                self.untracked += 1
                return
            node = self._nodes[event.source] = _Node(Liveness(event.time_ms, event.time_ms))
        ordinary = readings.is_ordinary(event.attrs)
        if _supersedes(event, node.liveness.heard_ms):
            node.liveness.hear(event.time_ms)
            if ordinary:
                node.liveness.stated = readings.stated_interval(event.attrs) or node.liveness.stated
        if ordinary:
            self._take_readings(node, event)
        elif OWN in event.attrs and _supersedes(event, node.reported_ms, node.report_id):
            self._take_report(node, event)

    def _take_readings(self, node: _Node, event: Stored) -> None:
        for reading in readings.readings(event):
            old = node.values.get(reading.key)
            if not old and (len(node.values) >= VALUES_PER_NODE or self._values >= VALUES):
                self.untracked += 1
            elif not old or _supersedes(event, old.time_ms, old.event):
                node.values[reading.key] = reading
                self._values += not old

    def _take_report(self, node: _Node, event: Stored) -> None:
        if (report := readings.report(event.attrs)) is None:
            version = event.attrs.get("v", 0)
            newer = readings.is_number(version) and version > readings.REPORT_VERSION
            if newer and not self._warned_of_version:
                self._warned_of_version = True
                logging.warning("node %d reports in a newer format: upgrade Roamcast", event.source)
            return
        node.report = versions.merged(node.report, report)
        node.reported_ms, node.report_id = event.time_ms, event.id
        pace = readings.stated_interval(report)  # an answer to a roll call has none
        node.liveness.telemetry = pace or node.liveness.telemetry
        if pace and node.liveness.interval()[1] != "stated":
            if pace > self._pace:
                self._slow_down(pace, event.time_ms)
            self._pace = pace

    def _slow_down(self, pace: float, time_ms: int) -> None:
        """Telemetry slows everywhere at once, before most nodes have had a turn to say so."""
        for node in self._nodes.values():
            if node.liveness.telemetry and not node.liveness.silent(time_ms):
                node.liveness.telemetry = max(node.liveness.telemetry, pace)

    def _state(self, number: int, now: int) -> str:
        if (node := self._nodes.get(number)) is None:
            return "unheard"
        if self._current is False:
            return "unknown"
        if not node.liveness.silent(now):
            return "alive"
        timed_out = now - self._current_since_ms > node.liveness.timeout() * 1000
        judged = self._current and (timed_out or number not in self._excused)
        return "silent" if judged else "unknown"

    def _full(self, number: int, now: int) -> list[str]:
        """A silent node can't take back what it last said."""
        tables = self._nodes[number].report.get("full")
        return tables if tables and self._state(number, now) != "silent" else []

    def _describe(self, number: int, now: int, text: bool) -> dict[str, Any]:
        entry = self._roster.get(number, Entry())
        node = self._nodes.get(number)
        values = node.values.values() if node else ()
        report = dict(node.report) if node else {}
        report.pop("full", None)
        report.pop("remembered", None)
        fixed = None if entry.lat is None else {"lat": entry.lat, "lon": entry.lon}
        interval, known_from = node.liveness.interval() if node else (None, None)
        return {
            "id": number,
            "name": self.name(number),
            "leaf": entry.leaf,
            "state": self._state(number, now),
            "time": node and format_time(node.liveness.heard_ms),
            "age_ms": node and max(0, now - node.liveness.heard_ms),
            "interval": interval,
            "interval_from": known_from,
            "position": report.pop("position", fixed),
            "neighbours": report.pop("neighbours", []),
            "full": self._full(number, now) if node else [],
            "telemetry": report,
            "values": [
                _describe_value(each, now) for each in values if text or type(each.value) is not str
            ],
        }


def _listed(names: list[str]) -> str:
    if len(names) > _NAMED:
        names = [*names[: _NAMED - 1], f"{len(names) - _NAMED + 1} more"]
    *others, last = names
    return f"nodes {', '.join(others)} and {last}" if others else f"node {last}"


def _describe_value(reading: Reading, now: int) -> dict[str, Any]:
    fields = reading._asdict()
    del fields["event"]
    fields["age_ms"] = max(0, now - fields.pop("time_ms"))
    return fields


def _supersedes(event: Stored, known_ms: int, known_id: str = "") -> bool:
    """Times are estimates, so they decide only between events that no one counter numbered."""
    origin, _, number = event.id.rpartition("-")
    known_origin, _, known_number = known_id.rpartition("-")
    if known_origin and origin == known_origin:
        return int(number) > int(known_number)
    # A late event is old news, unless what is known lies in the future of a clock set back.
    return not event.time_ms < known_ms <= event.time_ms + event.delay_ms
