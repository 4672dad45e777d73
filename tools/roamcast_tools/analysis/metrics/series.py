"""Series: the `latest` events of one publisher and name, of which each replaces the one before."""

from pyspark.sql import DataFrame

from roamcast_tools.analysis.schemas import columns
from roamcast_tools.analysis.steps import step
from roamcast_tools.analysis.timing.timeline import Timeline

SUCCESSORS = columns("event string, node long, successor string")


@step
def successors(subscriptions: DataFrame, events: DataFrame, deliveries: DataFrame) -> str:
    """Each superseded pair, with the first newer event that its node got or didn't want.

    A node that wanted every newer event in vain is left without the value, which is a loss.
    """
    # Along an unbroken streak of misses, a place in the series and among the misses rise together.
    return """
        WITH series AS (
            SELECT event, source, latest, t, filters,
                   row_number() OVER (PARTITION BY source, latest ORDER BY t, n) AS place
            FROM events WHERE latest IS NOT NULL),
        wanted AS (
            SELECT DISTINCT event, source, latest, place, node
            FROM (SELECT *, explode(filters) AS filter FROM series)
            JOIN subscriptions USING (filter) WHERE node != source AND start <= t AND t < stop),
        missed AS (
            SELECT *, place - row_number() OVER (PARTITION BY source, latest, node ORDER BY place)
                          AS streak
            FROM wanted ANTI JOIN (SELECT * FROM deliveries WHERE matches) USING (event, node))
        SELECT event, node, successor
        FROM (SELECT event, node, source, latest,
                     max(place) OVER (PARTITION BY source, latest, node, streak) + 1 AS place
              FROM missed)
        JOIN (SELECT event AS successor, source, latest, place FROM series)
        USING (source, latest, place)"""


def value_ages(timeline: Timeline) -> str:
    """SQL for each flow's percentiles, over time, of the age of the value that a subscriber holds.

    While a value is the newest, its age takes each ms of a range once. So the ranges' ends are
    swept, and `depth` is how many of them cover the ages from one end to the next.
    """
    holder = "PARTITION BY source, latest, node, boot ORDER BY arrived, t"
    return f"""
        SELECT flow, percentile, age + (nth - (upto - ms)) div depth AS ms
        FROM (
            WITH arrivals AS (
                SELECT source, latest, node, boot, t, t + latency AS arrived, stop
                FROM (SELECT *, subscription AS name FROM deliveries WHERE matches)
                JOIN (SELECT event, source, latest, t FROM events) USING (event)
                JOIN subscriptions USING (node, boot, name)
                WHERE latest IS NOT NULL AND node != source),
            held AS (
                SELECT source, latest, greatest(arrived, {timeline.start}) - t AS youngest,
                       least(lead(arrived) OVER ({holder}), stop, {timeline.stop}) - t AS oldest
                FROM (SELECT *, max(t) OVER ({holder} ROWS BETWEEN UNBOUNDED PRECEDING
                                                       AND 1 PRECEDING) AS newest
                      FROM arrivals)
                WHERE newest IS NULL OR t > newest),
            ends AS (
                SELECT flow, age, sum(change) AS change
                FROM (SELECT flow, stack(2, youngest, 1, oldest, -1) AS (age, change)
                      FROM held JOIN (SELECT DISTINCT flow, source, latest FROM events)
                      USING (source, latest) WHERE youngest < oldest AND flow IS NOT NULL)
                GROUP BY flow, age),
            swept AS (
                SELECT flow, age, depth, depth * width AS ms
                FROM (SELECT *, sum(change) OVER (PARTITION BY flow ORDER BY age) AS depth,
                             lead(age) OVER (PARTITION BY flow ORDER BY age) - age AS width
                      FROM ends))
            SELECT *, (percentile * total - 1) div 100 AS nth
            FROM (SELECT *, explode(array(50, 95, 99)) AS percentile
                  FROM (SELECT *, sum(ms) OVER (PARTITION BY flow ORDER BY age) AS upto,
                               sum(ms) OVER (PARTITION BY flow) AS total
                        FROM swept)))
        WHERE upto - ms <= nth AND nth < upto"""
