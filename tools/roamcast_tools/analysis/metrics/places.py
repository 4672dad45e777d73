"""Where the nodes were: the table `positions`, and distances between nodes."""

from pyspark.sql import DataFrame

from roamcast_tools.analysis.logs.ingest import Ingested
from roamcast_tools.analysis.logs.runs import GATEWAY, Run
from roamcast_tools.analysis.schemas import columns
from roamcast_tools.analysis.steps import constant, step
from roamcast_tools.analysis.tables import Tables
from roamcast_tools.analysis.timing.boots import stamped
from roamcast_tools.analysis.timing.timeline import Timeline
from roamcast_tools.analysis.timing.trials import Plan

_MOST_STEPS = 3000
_METRES_PER_DEGREE = 111_195  # on a sphere, which is within half a percent of the Earth

_FIXES = {  # A node's positions come from the first of these that has any.
    "records": f"SELECT node, t, lat, lon FROM {stamped('position', 'lat, lon')}",
    "tracks": r"""
        SELECT try_cast(regexp_extract(file, '(\\d+)\\.csv$') AS long) AS node, wall AS t, lat, lon
        FROM tracks""",
    "gateway": """
        SELECT source AS node, wall AS t,
               try_cast(get_json_object(attrs, '$.lat') AS double) AS lat,
               try_cast(get_json_object(attrs, '$.lon') AS double) AS lon
        FROM gateway WHERE get_json_object(attrs, '$.roamcast') = 'telemetry'""",
    "roster": "SELECT node, t, lat, lon FROM roster",
}


def with_distance(timeline: Timeline, rows: str, a: str, b: str, t: str) -> str:
    """SQL for a table's rows, with the `distance` between two of their nodes by `places`."""
    return f"""
        SELECT {rows}.*, hypot(here.x - there.x, here.y - there.y) AS distance
        FROM {rows} CROSS JOIN {grid(timeline)}
        LEFT JOIN places here ON here.node = {rows}.{a} AND here.since = {since(t)}
        LEFT JOIN places there ON there.node = {rows}.{b} AND there.since = {since(t)}"""


def grid(timeline: Timeline) -> str:
    return f"(SELECT {timeline.begin}L AS origin, {_step_ms(timeline)}L AS step)"


def since(t: str) -> str:
    """SQL for the row of `places` that holds at a time, given the columns of `grid`."""
    return f"{t} - pmod({t} - origin, step)"


def sources(
    tables: Tables, run: Run, read: Ingested, timeline: Timeline, plan: Plan
) -> dict[str, DataFrame]:
    """The inputs of `positions` that may have any."""
    if read.truth and timeline.from_truth:
        return {"truth": read.truth}
    found = {"records": read.records} if read.census.types["position"] else {}
    if run.tracks and timeline.anchor.source != "none":
        fix = "wall long, lat double, lon double"
        found["tracks"] = tables.files(run.tracks, "csv", fix, header="true")
    if run.named(GATEWAY) and timeline.anchor.source != "none":
        found["gateway"] = read.gateway
    placed = ((node, entry) for node, entry in plan.nodes.items() if entry.lat is not None)
    if fixed := [{"node": n, "t": timeline.begin, "lat": e.lat, "lon": e.lon} for n, e in placed]:
        found["roster"] = constant(fixed, columns("node long, t long, lat double, lon double"))
    return found


@step
def positions(timeline: Timeline, boots: DataFrame, **sources: DataFrame) -> str:
    """From the `truth`, or else from any of `records`, `tracks`, `gateway` and `roster`."""
    if "truth" in sources:
        return "SELECT *, null AS lat, null AS lon FROM truth WHERE type = 'truth.position'"
    fixes = (
        f"""SELECT *, {rank} AS rank FROM ({query})
            WHERE t BETWEEN {timeline.begin} - 60000 AND {timeline.end}
              AND abs(lat) <= 90 AND abs(lon) <= 180"""
        for rank, (name, query) in enumerate(_FIXES.items())
        if name in sources
    )
    return f"""
        WITH fixes AS ({" UNION ALL ".join(fixes)})
        SELECT node, t, lat, lon, (lat - first.north) * {_METRES_PER_DEGREE} AS y,
               (pmod(lon - first.east + 180, 360) - 180) * cos(radians((lat + first.north) / 2))
                   * {_METRES_PER_DEGREE} AS x
        FROM (SELECT *, min(rank) OVER (PARTITION BY node) AS best FROM fixes)
        CROSS JOIN (SELECT min(struct(t, lat AS north, lon AS east)) AS first FROM fixes)
        WHERE rank = best"""


def _step_ms(timeline: Timeline) -> int:
    return 1000 * (1 + (timeline.end - timeline.begin) // (1000 * _MOST_STEPS))


@step
def places(timeline: Timeline, positions: DataFrame) -> str:
    """Each node's latest position at evenly spaced times, which makes finding one a plain join."""
    begin, step = timeline.begin, _step_ms(timeline)
    return f"""
        SELECT node, x, y,
               explode(sequence({begin} + first * {step}, {begin} + last * {step}, {step})) AS since
        FROM (SELECT node, x, y,
                     if(lag(t) OVER track IS NULL, 0, greatest(0, ceil((t - {begin}) / {step})))
                         AS first,
                     ceil((coalesce(lead(t) OVER track, {timeline.end} + 1) - {begin}) / {step}) - 1
                         AS last
              FROM positions WINDOW track AS (PARTITION BY node ORDER BY t, x, y))
        WHERE first <= last"""
