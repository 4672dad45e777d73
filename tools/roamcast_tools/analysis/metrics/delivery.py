"""Who wanted each event, who got it, and why the others didn't: `pairs` and `left_out`."""

from pyspark.sql import DataFrame

from roamcast.wire.event import LIFETIME
from roamcast_tools.analysis.logs.frame_ids import sender_boot
from roamcast_tools.analysis.metrics import causes, graph
from roamcast_tools.analysis.metrics.causes import NO_LOG, PARTITIONED, SUBSCRIBER_DOWN
from roamcast_tools.analysis.metrics.links import bucket, contacts_by_bucket
from roamcast_tools.analysis.metrics.places import with_distance
from roamcast_tools.analysis.steps import register, step
from roamcast_tools.analysis.timing.boots import stamped
from roamcast_tools.analysis.timing.timeline import Timeline

_CLOCK_ERROR_MS = 10  # by which a delivery just inside a gap may seem to be published after it
_PATH = "struct<node: long, path: int, in_touch: boolean>"
_VERDICT = "event: string, node: long, cause: string, holder: long, peer: long, reason: string"


@step
def candidates(
    timeline: Timeline,
    boots: DataFrame,
    gaps: DataFrame,
    subscriptions: DataFrame,
    events: DataFrame,
    deliveries: DataFrame,
) -> str:
    """Each event with each node that wanted it, or would have but for being down."""
    return f"""
        WITH uptimes AS (
            SELECT node, boot, stop AS down,
                   coalesce(lead(start) OVER (PARTITION BY node ORDER BY start), {timeline.end})
                       AS back
            FROM boots),
        standing AS (
            SELECT node, boot, filter, start, stop, down,
                   min(start) OVER (PARTITION BY node, boot, filter) AS subscribed,
                   if(stop >= down, greatest(stop, back), stop) AS until
            FROM subscriptions JOIN uptimes USING (node, boot)),
        matched AS (
            SELECT event, source, events.boot AS source_boot, t, phase, keep, flow, expires, node,
                   bool_or(t < stop) AS wanted, max(standing.boot) AS boot,
                   min(subscribed) AS subscribed, max(down) AS down
            FROM (SELECT *, explode(filters) AS filter FROM events WHERE measured) events
            JOIN standing USING (filter)
            WHERE node != source AND start <= t AND t < until GROUP BY ALL),
        arrived AS (
            SELECT event, node, min(latency) AS latency, min_by(hops, latency) AS hops,
                   min_by(via, latency) AS via
            FROM deliveries WHERE matches GROUP BY event, node),
        holes AS (SELECT node, collect_list(struct(start, stop)) AS holes FROM gaps GROUP BY node)
        SELECT * EXCEPT (holes),
               array_min(filter(holes, hole -> hole.stop + {_CLOCK_ERROR_MS} > t
                                AND hole.start < t + coalesce(keep, 0) + {LIFETIME})).start AS gap
        FROM matched LEFT JOIN arrived USING (event, node) LEFT JOIN holes USING (node)"""


@step
def traced(timeline: Timeline, candidates: DataFrame, contacts: DataFrame) -> str:
    """The wanted pairs, with the path that joined each at publication."""
    register("paths", graph.paths, f"array<struct<event: string, paths: array<{_PATH}>>>")
    return f"""
        WITH published AS (
            SELECT {_bucket(timeline)} AS bucket,
                   collect_list(struct(event, source, t, nodes)) AS events
            FROM (SELECT event, source, t, collect_list(node) AS nodes
                  FROM candidates WHERE wanted GROUP BY ALL)
            GROUP BY bucket),
        routed AS (
            SELECT inline(paths(contacts, events))
            FROM published LEFT JOIN {contacts_by_bucket(timeline)} USING (bucket))
        SELECT *, latency IS NULL
                  AND (in_touch OR gap IS NOT NULL OR down < t + {LIFETIME}) AS unexplained
        FROM candidates JOIN (SELECT event, inline(paths) FROM routed) USING (event, node)"""


def _bucket(timeline: Timeline) -> str:
    # A trial's node may publish a moment outside the measured period.
    return bucket(timeline, f"greatest({timeline.start}, least(t, {timeline.stop} - 1))")


@step
def verdicts(
    timeline: Timeline,
    records: DataFrame,
    boots: DataFrame,
    gaps: DataFrame,
    contacts: DataFrame,
    traced: DataFrame,
) -> str:
    """Only the misses that a partition doesn't plainly explain have their journeys gathered."""
    register("diagnose", causes.diagnose, f"array<struct<{_VERDICT}>>")
    return f"""
        WITH learned AS (
            SELECT node AS source, boot AS source_boot, to, collect_list(t) AS times
            FROM {stamped("interest", "to")} GROUP BY ALL),
        missed AS (
            SELECT event, traced.source, traced.source_boot, t,
                   collect_list(struct(
                       node, subscribed, if(down < {timeline.end}, down, null) AS down, gap,
                       array_min(filter(times, at -> at >= subscribed - 5)) AS learned)) AS misses
            FROM traced LEFT JOIN learned
              ON traced.source = learned.source AND traced.source_boot = learned.source_boot
             AND to = left(boot, 8)
            WHERE unexplained GROUP BY ALL),
        journeys AS ({_JOURNEYS}),
        routers AS ({_ROUTERS}),
        cases AS (
            SELECT {_bucket(timeline)} AS bucket,
                   collect_list(struct(event, source, t, logs IS NOT NULL, visits, misses))
                       AS events
            FROM missed LEFT JOIN journeys USING (event) LEFT JOIN routers USING (event)
            GROUP BY bucket)
        SELECT inline(diagnose(contacts, events))
        FROM cases LEFT JOIN {contacts_by_bucket(timeline, LIFETIME)} USING (bucket)"""


# A node without a log is known by the frames that others heard from it.
_JOURNEYS = f"""
    WITH heard AS (
        SELECT * FROM {stamped("rx", "frame, explode(events) AS event")}
        SEMI JOIN (SELECT DISTINCT event FROM traced WHERE unexplained) USING (event)),
    steps AS (
        SELECT event, node, t, 'heard' AS step, null AS reason FROM heard
        UNION ALL
        SELECT event, gaps.node, t, 'sent', null FROM heard JOIN gaps
          ON gaps.boot = {sender_boot("frame")} AND t BETWEEN start AND stop
        UNION ALL
        SELECT * FROM (
            SELECT event, node, t, 'sent', null FROM {stamped("tx", "explode(events) AS event")}
            UNION ALL
            SELECT event, node, t, 'dropped', reason FROM {stamped("drop", "event, reason")})
        SEMI JOIN (SELECT DISTINCT event FROM traced WHERE unexplained) USING (event))
    SELECT event,
           collect_list(struct(node, heard, last_sent, dropped, reason, first_sent)) AS visits
    FROM (SELECT event, node, min(if(step = 'heard', t, null)) AS heard,
                 min(if(step = 'sent', t, null)) AS first_sent,
                 max(if(step = 'sent', t, null)) AS last_sent,
                 min(if(step = 'dropped', t, null)) AS dropped,
                 min_by(reason, if(step = 'dropped', t, null)) AS reason
          FROM steps GROUP BY event, node)
    GROUP BY event"""

# The events whose publisher then ran a stack that, somewhere in the run, logged what it learned.
_ROUTERS = f"""
    WITH stack_runs AS (
        SELECT node, boot, stack, t AS start,
               lead(t) OVER (PARTITION BY node, boot ORDER BY t) AS stop
        FROM {stamped("stack", "stack")}),
    logging_stacks AS (
        SELECT DISTINCT stack FROM stack_runs JOIN {stamped("interest", "to")} USING (node, boot)
        WHERE t >= start AND (t < stop OR stop IS NULL))
    SELECT DISTINCT event, true AS logs
    FROM traced JOIN stack_runs ON source = stack_runs.node AND source_boot = stack_runs.boot
    JOIN logging_stacks USING (stack) JOIN boots ON boots.boot = source_boot AND boots.node = source
    WHERE unexplained AND t >= stack_runs.start AND (t < stack_runs.stop OR stack_runs.stop IS NULL)
      AND level = 'full' AND NOT EXISTS (
          SELECT 1 FROM gaps WHERE gaps.boot = source_boot AND gaps.start < t)"""


@step
def pairs(
    timeline: Timeline,
    traced: DataFrame,
    verdicts: DataFrame,
    successors: DataFrame,
    places: DataFrame,
) -> str:
    """An outdated pair's verdict is not its cause, but may say what held the event up."""
    known = timeline.connectivity is not None
    # With no frame heard and no truth, a lack of contacts says nothing.
    verdict = f"coalesce(cause, '{PARTITIONED}')"
    if timeline.connectivity is None and not timeline.from_truth:
        verdict = f"if(cause = '{SUBSCRIBER_DOWN}', cause, '{causes.UNKNOWN}')"
    return f"""
        WITH judged AS (
            SELECT * EXCEPT (cause), latency IS NOT NULL AS delivered, {verdict} AS verdict
            FROM traced LEFT JOIN verdicts USING (event, node)
            LEFT JOIN successors USING (event, node)
            WHERE NOT cause <=> '{NO_LOG}' AND (gap <= t) IS NOT true),
        outcomes AS (
            SELECT *, if({known}, path IS NOT NULL, null) AS connected,
                   CASE WHEN delivered THEN null
                        WHEN successor IS NOT NULL THEN '{causes.SUPERSEDED}'
                        WHEN expires > 0 THEN '{causes.PAST_EXPIRY}'
                        ELSE verdict END AS cause,
                   if(cause != verdict AND verdict NOT IN {causes.EXPIRED, causes.UNKNOWN},
                      verdict, null) AS hindrance
            FROM judged)
        {with_distance(timeline, "outcomes", "source", "node", "t")}"""


@step
def left_out(candidates: DataFrame, verdicts: DataFrame) -> str:
    # What was published in a gap is left out even if it is known to have arrived after it: only
    # such late arrivals could be known, and they alone would flatter the delivery.
    return f"""
        SELECT event, source, node, t, phase, if(wanted, '{NO_LOG}', '{SUBSCRIBER_DOWN}') AS cause
        FROM candidates LEFT JOIN verdicts USING (event, node)
        WHERE if(wanted, verdicts.cause = '{NO_LOG}' OR gap <= t, latency IS NULL)"""
