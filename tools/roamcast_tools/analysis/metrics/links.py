"""Who heard whom: the tables `frames`, `links`, `contacts`, `partitions` and `repairs`."""

from pyspark.sql import DataFrame

from roamcast.records import SAMPLE
from roamcast_tools.analysis.logs.frame_ids import COUNTER, port, sender, sender_boot
from roamcast_tools.analysis.metrics import graph
from roamcast_tools.analysis.metrics.graph import BREAK_FRAMES, BREAK_MS, BREAK_PRODUCT
from roamcast_tools.analysis.metrics.places import with_distance
from roamcast_tools.analysis.schemas import SCHEMAS, ddl
from roamcast_tools.analysis.steps import register, step
from roamcast_tools.analysis.timing.boots import run_time, stamped
from roamcast_tools.analysis.timing.timeline import Timeline

_ROW_MS = 10_000  # of a link that one row of `links` covers
_PAUSE_MS = 5000  # of silence that ends an interval: it may hide a break that the other way shows
_MOST_BUCKETS = 20_000


def bucket(timeline: Timeline, t: str) -> str:
    """SQL for the bucket that holds a time. A task has only its own bucket's links."""
    return f"(({t}) - {timeline.start}) div {_bucket_ms(timeline)}"


def by_bucket(timeline: Timeline, table: str, fields: str, ahead: int = 0) -> str:
    """SQL for the rows of a table that overlap each bucket, or the time `ahead` of it."""
    first = bucket(timeline, f"greatest(start - {ahead}, {timeline.start})")
    last = bucket(timeline, f"least(stop, {timeline.stop})")
    return f"""(
        SELECT bucket, collect_list(struct({fields})) AS {table}
        FROM (SELECT *, explode(sequence({first}, {last})) AS bucket FROM {table}
              WHERE start - {ahead} < {timeline.stop} AND stop > greatest(start, {timeline.start}))
        GROUP BY bucket)"""


def contacts_by_bucket(timeline: Timeline, ahead: int = 0) -> str:
    return by_bucket(timeline, "contacts", "a, b, start, stop, two_way", ahead)


def _bucket_ms(timeline: Timeline) -> int:
    return 10_000 * (1 + (timeline.stop - timeline.start) // (10_000 * _MOST_BUCKETS))


@step
def frames(
    timeline: Timeline,
    records: DataFrame,
    boots: DataFrame,
    events: DataFrame,
    media: DataFrame,
    truth: DataFrame | None = None,
) -> str:
    sent = f"""
        SELECT sent.*, array_join(array_sort(array_distinct(kinds)), '+') AS mixture,
               if(size(sent.events) > 0, 'event', coalesce(mixture, '')) AS kind,
               ours IS NOT NULL OR kind = 'notice' AS own
        FROM {stamped("tx", "frame, link, size, kinds, events")} sent
        LEFT JOIN (SELECT event AS ours FROM events WHERE own) ON ours = get(sent.events, 0)"""
    if truth:
        return f"""
            SELECT sent.*, bitrate
            FROM ({sent}) sent JOIN truth
              ON type = 'truth.frames' AND truth.node = sent.node AND truth.boot = sent.boot
             AND truth.link = {port("frame")}
             AND {COUNTER} BETWEEN truth.first AND truth.last"""
    return f"""
        SELECT * EXCEPT (bitrate), if(broadcast AND bitrate > 0, bitrate, null) AS bitrate
        FROM ({sent}) LEFT JOIN media USING (node, link)
        WHERE {f"t >= {timeline.start} AND t < {timeline.end}" if timeline.trial else "true"}"""


@step
def links(
    timeline: Timeline, records: DataFrame, boots: DataFrame, media: DataFrame, places: DataFrame
) -> str:
    """Gaps in a sender's counter tell what was missed, so no frame is joined to its sending."""
    # Nothing shorter than a break matters, so hearings are first gathered where they are read.
    # They are sorted by a hash, which is several times quicker than by text. A malformed id is left
    # out by an aggregate, or Spark would move that test down to every frame.
    return f"""
        WITH gathered AS (
            SELECT node, boot, link, stream, count(*) AS heard, min(counter) AS first,
                   max(counter) AS last, min(t) AS first_t, max(t) AS last_t,
                   sum(signal) AS signal, count(signal) AS signals
            FROM (SELECT *, substring_index(frame, '-', 3) AS stream, {COUNTER} AS counter
                  FROM records WHERE type = 'rx')
            GROUP BY node, boot, link, stream, t div {BREAK_MS}),
        stepped AS (
            SELECT gathered.*, {run_time("first_t")} AS start, {run_time("last_t")} AS stop,
                   broadcast IS NOT false AS counted,
                   if(level = 'brief', {SAMPLE}, 1) AS stride,
                   first_t - lag(last_t) OVER heard AS silence,
                   greatest(0, (first - lag(last) OVER heard) div stride - 1) AS missed
            FROM (SELECT *, xxhash64(node, boot, link, stream) AS way FROM gathered) gathered
            JOIN boots USING (node, boot) LEFT JOIN media USING (node, link)
            WHERE first IS NOT NULL WINDOW heard AS (PARTITION BY way ORDER BY first_t)),
        breaks AS (
            SELECT *, silence IS NULL OR counted AND silence >= {BREAK_MS}
                      AND missed >= {BREAK_FRAMES} AND missed * silence >= {BREAK_PRODUCT} AS broken
            FROM stepped),
        intervals AS (
            SELECT *, count_if(broken OR silence > {_PAUSE_MS})
                      OVER (PARTITION BY way ORDER BY first_t) AS spell
            FROM breaks),
        measured AS (
            SELECT {sender("stream")} AS sender, {sender_boot("stream")} AS sender_boot,
                   {port("stream")} AS port, node AS receiver, boot AS receiver_boot, link, spell,
                   min(start) AS start, max(stop) AS stop, min(first) AS first, max(last) AS last,
                   sum(if(counted, if(broken, 0, missed) + (last - first) div stride + 1, null))
                       AS sent,
                   sum(heard) AS heard, try_divide(sum(signal), sum(signals)) AS signal
            FROM intervals GROUP BY way, node, boot, link, stream, spell, start div {_ROW_MS}
            HAVING count({sender("stream")}) > 0)
        {with_distance(timeline, "measured", "sender", "receiver", "(start + stop) div 2")}"""


@step
def contacts(
    timeline: Timeline,
    records: DataFrame,
    boots: DataFrame,
    links: DataFrame,
    truth: DataFrame | None = None,
) -> str:
    if truth:
        return "SELECT *, true AS two_way FROM truth WHERE type = 'truth.link'"
    register("contacts_of", graph.contacts, f"array<struct<{ddl(SCHEMAS['contacts'])}>>")
    return f"""
        WITH intervals AS (
            SELECT sender, sender_boot, port, receiver, receiver_boot,
                   coalesce(link, '') AS link, min(start) AS start, max(stop) AS stop,
                   min(first) AS first, max(last) AS last, sum(sent) AS sent, sum(heard) AS heard
            FROM links GROUP BY sender, sender_boot, port, receiver, receiver_boot, link, spell),
        bounded AS (
            SELECT intervals.*, greatest(near.start, far.start) AS floor,
                   least(near.stop, far.stop) AS ceiling,
                   if(far.level = 'brief', {SAMPLE}, 1) AS stride,
                   near.level IS NOT NULL AS sender_logged
            FROM intervals
            JOIN boots near ON near.node = sender AND near.boot = sender_boot
            JOIN boots far ON far.node = receiver AND far.boot = receiver_boot),
        edged AS (
            SELECT sender, receiver, start, stop, link, first, last, stride, heard, sent, floor,
                   ceiling, sender_logged, collect_list(t) AS around
            FROM (SELECT *, concat_ws('-', sender, sender_boot, port, counter) AS frame
                  FROM bounded LATERAL VIEW explode(array(
                      first - 3 * stride, first - 2 * stride, first - stride, last + stride
                  )) AS counter)
            LEFT JOIN (SELECT frame, t FROM {stamped("tx", "frame")}) USING (frame) GROUP BY ALL)
        SELECT * FROM (
            SELECT inline(contacts_of(a, b, intervals, logs))
            FROM (SELECT least(sender, receiver) AS a, greatest(sender, receiver) AS b,
                         if(bool_and(sender_logged), 2, 1) AS logs,
                         collect_list(struct({", ".join(graph.LinkInterval._fields)})) AS intervals
                  FROM edged WHERE sender != receiver GROUP BY a, b))
        WHERE stop > {timeline.begin} AND start < {timeline.end}"""


@step
def partitions(timeline: Timeline, boots: DataFrame, contacts: DataFrame) -> str:
    register("partitions_at", graph.partitions, f"array<struct<{ddl(SCHEMAS['partitions'])}>>")
    width = _bucket_ms(timeline)
    first = f"{timeline.start} + bucket * {width}"
    moments = f"sequence({first}, least({first} + {width}, {timeline.stop}) - 1, {width // 10})"
    return f"""
        SELECT inline(partitions_at(contacts, boots, {moments}))
        FROM {by_bucket(timeline, "boots", "node, start, stop")}
        LEFT JOIN {contacts_by_bucket(timeline)} USING (bucket)
        WHERE {first} < {timeline.stop} AND {timeline.connectivity is not None}"""


@step
def repairs(records: DataFrame, boots: DataFrame, contacts: DataFrame) -> str:
    """A stack that starts knows no routes, so it repairs none of those of an earlier one."""
    return f"""
        WITH routes AS (
            SELECT node, to, peer, t, lead(t) OVER route AS changed,
                   lead(if(peer IS NULL, null, t)) IGNORE NULLS OVER route AS repaired
            FROM (SELECT *, count_if(type = 'stack') OVER (PARTITION BY node, boot ORDER BY n)
                                AS stacks
                  FROM (SELECT * FROM {stamped("route", "type, n, to, peer")} UNION ALL
                        SELECT * FROM {stamped("stack", "type, n, to, peer")}))
            WINDOW route AS (PARTITION BY node, boot, stacks, to ORDER BY n))
        SELECT node, to, peer, max(stop) AS broken, repaired
        FROM routes JOIN contacts
          ON a = least(node, peer) AND b = greatest(node, peer) AND stop BETWEEN t AND changed
        WHERE peer IS NOT NULL GROUP BY node, to, peer, t, repaired"""
