"""What was asked for, published and handed over: `subscriptions`, `events` and `deliveries`."""

from pyspark.sql import DataFrame

from roamcast_tools.analysis import udfs
from roamcast_tools.analysis.steps import register, step
from roamcast_tools.analysis.timing.boots import run_time, stamped
from roamcast_tools.analysis.timing.timeline import OWN, Timeline

CLOCK_TOLERANCE_MS = 1000
"""Past this gap between an event's own age and the clocks' account of it, one of them is wrong."""


@step
def subscriptions(records: DataFrame, boots: DataFrame, truth: DataFrame | None = None) -> str:
    if truth:
        return """
            SELECT * FROM (SELECT * FROM truth WHERE type = 'truth.subscription')
            LEFT JOIN (SELECT DISTINCT node, boot, sub, filter FROM records
                       WHERE type = 'subscribe') USING (node, boot, sub)"""
    return f"""
        SELECT node, boot, sub, concat(boot, '/', sub) AS name, made.filter,
               {run_time("made.t")} AS start,
               coalesce({run_time("ended.t")} + 1, boots.stop) AS stop
        FROM (SELECT DISTINCT node, boot, sub, filter, t FROM records WHERE type = 'subscribe') made
        LEFT JOIN (SELECT * FROM records WHERE type = 'unsubscribe') ended USING (node, boot, sub)
        JOIN boots USING (node, boot)"""


@step
def events(
    timeline: Timeline,
    records: DataFrame,
    boots: DataFrame,
    phases: DataFrame,
    truth: DataFrame | None = None,
) -> str:
    filters = list(filter(udfs.is_filter, timeline.filters))
    register("matching", udfs.Matching(filters), "array<string>")
    published = stamped(
        "publish", "event, n, attrs, keep, string(null) AS flow, urgent, expires, latest, asks"
    )
    if truth:  # what it doesn't list belongs to a user's own program, or to us
        published = f"""(
            SELECT event, coalesce(fact.node, logged.node) AS node, logged.boot,
                   coalesce(fact.t, logged.t) AS t, n, attrs, keep, fact.flow, asks,
                   if(n IS NULL, fact.urgent, logged.urgent) AS urgent,
                   coalesce(logged.expires, fact.expires) AS expires,
                   coalesce(logged.latest, fact.latest) AS latest
            FROM (SELECT * FROM truth WHERE type = 'truth.publish') fact
            FULL JOIN {published} logged USING (event)
            WHERE fact.t IS NOT NULL OR {OWN})"""
    # A trial's own events say which phase they are of, and its nodes are not quite in step.
    stated = "null"
    if timeline.trial:
        stated = f"""if(get_json_object(attrs, '$.trial') = '{timeline.trial.id}',
                        try_cast(get_json_object(attrs, '$.phase') AS int), null)"""
    return f"""
        SELECT event, node AS source, boot, t, n, keep, attrs, {OWN} AS own, flow, expires, latest,
               urgent IS true AS urgent, asks IS true AS asks,
               coalesce({stated}, phases.phase) AS phase,
               coalesce({stated}, phases.phase) IS NOT NULL AND NOT own AS measured,
               matching(attrs) AS filters
        FROM {published} LEFT JOIN phases ON t >= start AND t < stop
        WHERE event IS NOT NULL AND t BETWEEN {timeline.begin} AND {timeline.end}"""


@step
def deliveries(
    timeline: Timeline,
    records: DataFrame,
    boots: DataFrame,
    subscriptions: DataFrame,
    events: DataFrame,
) -> str:
    join = "JOIN" if timeline.from_truth else "LEFT JOIN"
    agree = "true" if timeline.from_truth else f"abs(elapsed - age) <= {CLOCK_TOLERANCE_MS}"
    within = f"deliver.t BETWEEN {timeline.begin} AND {timeline.end}" if timeline.trial else "true"
    return f"""
        SELECT event, node, coalesce(name, concat(deliver.boot, '/', sub)) AS subscription, own,
               array_contains(filters, filter) AS matches, age, hops, via,
               deliver.boot, late IS true AS late, phase,
               deliver.t - published AS elapsed, {agree} AS clocks_agree,
               greatest(0, if(clocks_agree, elapsed, age)) AS latency
        FROM {stamped("deliver", "event, sub, age, hops, via, late")} deliver
        {join} subscriptions USING (node, boot, sub)
        {join} (SELECT event, own, filters, phase, t AS published FROM events) USING (event)
        WHERE {within}"""
