"""The queries that find what clocks are aligned by. Each gives a few rows per boot or pair."""

from pyspark.sql import DataFrame

from roamcast.records import SAMPLE
from roamcast_tools.analysis.logs.census import BootKey, Census
from roamcast_tools.analysis.logs.frame_ids import COUNTER
from roamcast_tools.analysis.schemas import Rows, columns
from roamcast_tools.analysis.steps import constant
from roamcast_tools.analysis.timing.anchors import Reading
from roamcast_tools.analysis.timing.clocks import Sighting

_ENOUGH_FRAMES = 250_000
_WINDOWS = 12  # into which a boot's time is cut; each gives one sighting
_AGE_SPREAD = 10  # an event's age leaves out its time on the air


def spans(census: Census) -> DataFrame:
    """The width of each boot's windows, for `queries`."""
    rows = [
        {"node": node, "boot": boot, "width": (log.last_t - log.first_t) // _WINDOWS + 1}
        for (node, boot), log in census.logs.items()
    ]
    return constant(rows, columns("node long, boot string, width long"))


def queries(census: Census) -> dict[str, str]:
    stride = 1
    while stride < SAMPLE and census.types["rx"] > stride * _ENOUGH_FRAMES:
        stride *= 2
    return {"sightings": _sightings(stride), "readings": _READINGS}


def _sightings(stride: int) -> str:
    # A frame is compared with its sending or, if the sender's log lacks that, with one hearing.
    # Of a window's sendings the one heard soonest was least delayed.
    return f"""
        WITH frames AS (
            SELECT node, boot, t, width, 1 AS spread,
                   first(struct(node, boot, t, width, type = 'tx' AS sent))
                       OVER (PARTITION BY frame ORDER BY type DESC, node) AS other
            FROM records JOIN spans USING (node, boot)
            WHERE type IN ('tx', 'rx')
              AND ({COUNTER} % {stride} = 0 OR {COUNTER} < {SAMPLE})),
        ages AS (
            SELECT node, boot, t - age AS t, width, {_AGE_SPREAD} AS spread, other
            FROM (SELECT event, struct(node, boot, t, width, true AS sent) AS other
                  FROM records JOIN spans USING (node, boot) WHERE type = 'publish')
            JOIN records USING (event) JOIN spans USING (node, boot)
            WHERE type = 'deliver' AND via != 'kept' AND hops = 1 AND age IS NOT NULL)
        SELECT other.node AS a, other.boot AS a_boot, node AS b, boot AS b_boot, other.sent, spread,
               min_by(array(other.t, t), if(other.sent, t - other.t, hash(t))) AS times
        FROM (SELECT * FROM frames UNION ALL SELECT * FROM ages)
        WHERE node != other.node OR boot != other.boot
        GROUP BY a, a_boot, b, b_boot, sent, spread, other.t div least(width, other.width)"""


_READINGS = """
    SELECT node, boot, source, max(t) AS t, max_by(wall, t) AS wall
    FROM (SELECT node, boot, coalesce(source, 'system') AS source, t, wall
          FROM records WHERE type = 'clock'
          UNION ALL
          SELECT node, boot, 'gateway', t, gateway.wall
          FROM records JOIN gateway USING (event)
          WHERE type = 'publish' AND gateway.age < 1000 AND NOT gateway.time_bound)
    JOIN spans USING (node, boot) WHERE wall IS NOT NULL
    GROUP BY node, boot, source, t div width"""


def sightings(rows: Rows) -> list[Sighting[BootKey]]:
    # Sorted, so that the fit rounds alike however Spark ordered the rows.
    return sorted(
        Sighting(
            (row["a"], row["a_boot"]),
            (row["b"], row["b_boot"]),
            row["times"][0],
            row["times"][1],
            row["sent"],
            row["spread"],
        )
        for row in rows
    )


def readings(rows: Rows) -> list[Reading]:
    return [Reading((r["node"], r["boot"]), r["source"], r["t"], r["wall"]) for r in rows]
