"""When each boot ran, and for which of that time there is a log: the tables `boots` and `gaps`."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pyspark.sql import DataFrame

from roamcast.records import SAMPLE
from roamcast_tools.analysis.logs.census import BootKey, Census, Log
from roamcast_tools.analysis.logs.frame_ids import COUNTER, sender, sender_boot
from roamcast_tools.analysis.schemas import Rows
from roamcast_tools.analysis.steps import step
from roamcast_tools.analysis.timing.anchors import Placement
from roamcast_tools.analysis.timing.clocks import Clock

HEARD = f"""
    SELECT node, boot, {sender("stream")} AS sender, {sender_boot("stream")} AS sender_boot,
           first, last, last_sampled
    FROM (SELECT node, boot, substring_index(frame, '-', 2) AS stream, min(t) AS first,
                 max(t) AS last, max(if({COUNTER} % {SAMPLE} = 0, t, null)) AS last_sampled
          FROM records WHERE type = 'rx' GROUP BY ALL)"""

_LATE_MS = 1000  # after its last record, for which a boot's frames may still be arriving
_ROUNDING_MS = 2  # each node rounds its clock down, so two can see one instant this far apart


@dataclass
class Boot:
    """Times are on the run's clock. Without a log, a boot has only its `start` and `stop`."""

    node: int
    boot: str
    start: int
    stop: int
    logged_from: int | None = None
    logged_until: int | None = None
    level: str | None = None
    profile: str | None = None
    offset: float | None = None
    drift: float | None = None
    anchor: str | None = None
    uncertainty: float | None = None

    @property
    def whole(self) -> bool:
        return (self.logged_from, self.logged_until) == (self.start, self.stop)


class _Heard(NamedTuple):
    """When others heard a boot. Its own log, even a brief one, would have a `sampled` frame."""

    start: int
    stop: int
    last_sampled: float


def run_time(stamp: str) -> str:
    """SQL for a node's time stamp on the run's clock, given its boot's `offset` and `drift`."""
    # A stamp was rounded down, so the middle of its millisecond is the best guess.
    return f"floor(({stamp} + 0.5 - offset) / (1 + drift))"


def stamped(kind: str, fields: str) -> str:
    """SQL for the `records` of one type, of `boots` that are placed, with `t` in run time."""
    return f"""(
        SELECT node, boot, {run_time("t")} AS t, {fields}
        FROM records JOIN boots USING (node, boot) WHERE type = '{kind}')"""


def lay_out(census: Census, placement: Placement, heard: Rows, truth: Rows) -> list[Boot]:
    """`truth` has the boots' true start and stop, where they are known."""
    spans = _heard_spans(heard, placement.clocks)
    true = {(row["node"], row["boot"]): (row["start"], row["stop"]) for row in truth}
    known = true or {key: (span.start, span.stop) for key, span in spans.items()}
    boots = [Boot(*key, *known[key]) for key in known.keys() - census.logs.keys()]
    for key, clock in placement.clocks.items():
        if log := census.logs.get(key):
            boot = _logged(key, log, clock, spans.get(key), true.get(key))
            boot.anchor = placement.sources[key]
            boot.uncertainty = None if boot.anchor == "assumed" else round(clock.uncertainty, 2)
            boots.append(boot)
    return sorted(boots, key=lambda boot: (boot.node, boot.start, boot.boot))


def _heard_spans(heard: Rows, clocks: Mapping[BootKey, Clock]) -> dict[BootKey, _Heard]:
    times = defaultdict(list)
    for row in heard:
        clock = clocks.get((row["node"], row["boot"]))
        if clock and row["sender"] is not None:
            stamps = row["first"], row["last"] + 1, row["last_sampled"] or -math.inf
            times[row["sender"], row["sender_boot"]].append(list(map(clock.common, stamps)))
    spans = {}
    for key, rows in times.items():
        starts, stops, sampled = zip(*rows, strict=True)
        spans[key] = _Heard(math.floor(min(starts)), math.floor(max(stops)), max(sampled))
    return spans


def _logged(
    key: BootKey,
    log: Log,
    clock: Clock,
    heard: _Heard | None,
    true: tuple[int, int] | None,
) -> Boot:
    first, last = (math.floor(clock.common(t)) for t in (log.first_t, log.last_t))
    heard = heard or _Heard(first, last, last)
    # Nothing logs a crash. It came before the next record, half the time by ln 2 of their spacing.
    guess = max(last + round(log.spacing * math.log(2)), heard.stop) + _ROUNDING_MS
    began = min(first - 1, heard.start) if log.booted is None else clock.common(log.booted)
    start, stop = true or (math.floor(began) if log.first_n else first, guess)
    cut = (heard.stop if log.level == "full" else heard.last_sampled) > last + _LATE_MS
    logged = first if log.first_n else start, last + 1 if cut else stop
    return Boot(*key, start, stop, *logged, log.level, log.profile, clock.offset, clock.drift)


@step
def gaps(boots: DataFrame, irregular: DataFrame | None) -> str:
    """`irregular` has the records of the logs whose numbers have gaps."""
    edges = """
        SELECT * FROM (
            SELECT node, boot, inline(array(
                struct(start, logged_from AS stop, null AS missing, 'start' AS kind),
                struct(logged_until AS start, stop, null AS missing, 'end' AS kind),
                struct(start, if(level IS NULL, stop, start) AS stop, null AS missing,
                       'all' AS kind)))
            FROM boots)
        WHERE start < stop"""
    inner = f"""
        SELECT node, boot, {run_time("before")}, {run_time("t")} + 1, missing, 'middle'
        FROM (SELECT node, boot, t, lag(t) OVER log AS before, n - lag(n) OVER log - 1 AS missing
              FROM irregular WINDOW log AS (PARTITION BY node, boot ORDER BY n))
        JOIN boots USING (node, boot) WHERE missing > 0"""
    return f"{edges} UNION ALL {inner}" if irregular else edges
