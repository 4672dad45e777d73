"""The queries whose rows reach the driver. None grows with the length of a run."""

from roamcast_tools.analysis.metrics import places, series
from roamcast_tools.analysis.metrics.causes import OUTDATED
from roamcast_tools.analysis.timing.boots import stamped
from roamcast_tools.analysis.timing.timeline import Timeline
from roamcast_tools.observe.delay import DEADLINES_S

MOMENTS = 48
"""Into which the measured period is cut, for plots over time and the topology."""
BLOCKS = 10
"""Into which each phase is cut, for confidence intervals."""
DISTANCES = [0, 10, 25, 50, 75, 100, 150, 200, 250, 300, 400, 500, 750, 1000, 1500, 2000, 5000]
"""The lower ends of the classes of distance, in metres."""
MOST_DRAWN_NODES = 300

_DISTANCE = "CASE " + " ".join(f"WHEN distance >= {d} THEN {d}" for d in DISTANCES[::-1]) + " END"


def queries(timeline: Timeline, has_latest: bool) -> dict[str, str]:
    drawn = len({boot.node for boot in timeline.boots}) <= MOST_DRAWN_NODES
    return {
        **_PLAIN,
        "pairs": _pairs(timeline),
        "latencies": _latencies(timeline),
        "frames": _frames(timeline),
        "links": _links(),
        "spans": _spans(timeline),
        "drops": _drops(timeline),
        "partitions": _partitions(timeline),
        **(_topology(timeline) if drawn else {}),
        **({"histogram": _HISTOGRAM} if timeline.trial else {}),
        # Only the ground truth names flows.
        **({"ages": series.value_ages(timeline)} if has_latest and timeline.from_truth else {}),
    }


def moment_ms(timeline: Timeline) -> int:
    return max(1, -(-(timeline.stop - timeline.start) // MOMENTS))


def moments(timeline: Timeline) -> int:
    return -(-(timeline.stop - timeline.start) // moment_ms(timeline))


def _moment(timeline: Timeline) -> str:
    moment = f"(t - {timeline.start}) div {moment_ms(timeline)}"
    return f"if(t >= {timeline.start} AND t < {timeline.stop}, {moment}, null)"


_BLOCK = f"""
    phase * {BLOCKS}
    + greatest(0, least({BLOCKS} - 1, (t - start) * {BLOCKS} div greatest(1, stop - start)))"""


def _by(**dimensions: str) -> str:
    """SQL that repeats a row for each dimension, as `by` and `key`, so one pass groups them all."""
    entries = ", ".join(f"'{name}', string({key})" for name, key in dimensions.items())
    return f"stack({len(dimensions)}, {entries}) AS (by, key)"


def _pairs(timeline: Timeline) -> str:
    by = _by(
        all="0",
        node="node",
        moment=_moment(timeline),
        hops="if(connected IS NULL, hops, path)",  # a carried pair's hops are of its last leg
        distance=_DISTANCE,
        phase="phase",
        stack="stack",
        block=_BLOCK,
        flow="flow",
        hindrance="hindrance",
        place="if(holder IS NULL, null, to_json(struct(holder, peer, reason)))",
    )
    within = ", ".join(f"count_if(latency <= {1000 * seconds})" for seconds in DEADLINES_S)
    return f"""
        SELECT by, key, cause, count(*) AS pairs, count_if(connected) AS connected,
               count_if(via = 'recovery') AS recovered, array({within}) AS within,
               approx_percentile(if(connected IS NOT false, latency, null), array(0.5, 0.95), 2000)
                   AS latency
        FROM (SELECT cause, connected, via, latency, {by} FROM pairs LEFT JOIN phases USING (phase))
        WHERE key IS NOT NULL GROUP BY by, key, cause"""


def _latencies(timeline: Timeline) -> str:
    """Each percentile, of the connected pairs: all, and each flow's and trial stack's.

    Under `every` and `every_flow` the others count too.
    """
    keys = {"all": "0", "flow": "flow"} | ({"stack": "stack"} if timeline.trial else {})
    connected = {name: f"if(connected IS NOT false, {key}, null)" for name, key in keys.items()}
    by = _by(every="0", every_flow="flow", **connected)
    # Nearest rank in whole numbers: 0.95 * n can land a hair above one in floating point.
    return f"""
        SELECT by, key, latency,
               explode(sequence(if(upto = pairs, 0, (upto - pairs) * 100 div total + 1),
                                upto * 100 div total, 1)) AS percentile
        FROM (SELECT *, sum(pairs) OVER (PARTITION BY by, key) AS total,
                     sum(pairs) OVER (PARTITION BY by, key ORDER BY latency) AS upto
              FROM (SELECT by, key, latency, count(*) AS pairs
                    FROM (SELECT latency, {by} FROM pairs LEFT JOIN phases USING (phase)
                          WHERE delivered)
                    WHERE key IS NOT NULL GROUP BY ALL))
        WHERE upto = pairs OR upto * 100 div total > (upto - pairs) * 100 div total"""


# Percentiles can't be pooled, but counts can. Four digits are exact up to 10 s.
_HISTOGRAM = """
    SELECT stack, count(*) AS pairs,
           latency - latency % bigint(pow(10, greatest(0, length(string(latency)) - 4))) AS ms
    FROM pairs JOIN phases USING (phase) WHERE delivered AND connected IS NOT false GROUP BY ALL"""


def _frames(timeline: Timeline) -> str:
    by = _by(node="node", kind="kind", moment="moment", block="block")
    return f"""
        SELECT by, key, own, bitrate, sum(frames) AS frames, coalesce(sum(bytes), 0) AS bytes
        FROM (SELECT own, bitrate, frames, bytes, {by}
              FROM (SELECT own, bitrate, node, kind, {_moment(timeline)} AS moment,
                           {_BLOCK} AS block, count(*) AS frames, sum(size) AS bytes
                    FROM frames LEFT JOIN phases ON t >= start AND t < end GROUP BY ALL))
        WHERE key IS NOT NULL GROUP BY ALL"""


def _links() -> str:
    by = _by(signal="dbm", distance="metres", pair="concat(sender, ' ', receiver)")
    return f"""
        SELECT by, key, sum(sent) AS sent, sum(heard) AS heard,
               try_divide(sum(signal), sum(signals)) AS signal,
               try_divide(sum(distance), sum(distances)) AS distance
        FROM (SELECT *, {by}
              FROM (SELECT sender, receiver, floor(signal / 2) * 2 AS dbm, {_DISTANCE} AS metres,
                           sum(sent) AS sent, sum(heard) AS heard,
                           sum(signal) AS signal, count(signal) AS signals,
                           sum(distance) AS distance, count(distance) AS distances
                    FROM links WHERE sent IS NOT NULL GROUP BY ALL))
        WHERE key IS NOT NULL GROUP BY by, key"""


def _spans(timeline: Timeline) -> str:
    """The percentiles of contacts, the times between them, and route repairs."""
    return f"""
        SELECT what, count(*) AS count, count(ms) AS ended,
               approx_percentile(ms, array({", ".join(f"{p / 100}" for p in range(101))}))
                   AS percentiles
        FROM (SELECT inline(array(
                  struct('contact' AS what, least(stop, {timeline.end})
                                            - greatest(start, {timeline.begin}) AS ms),
                  struct('between' AS what, start - before AS ms)))
              FROM (SELECT *, lag(stop) OVER (PARTITION BY a, b ORDER BY start) AS before
                    FROM contacts WHERE two_way)
              UNION ALL
              SELECT 'repair', repaired - broken FROM repairs
              WHERE broken BETWEEN {timeline.start} AND {timeline.end})
        GROUP BY what"""


def _drops(timeline: Timeline) -> str:
    """A brief log has running totals in place of a record for each drop."""
    within = f"t BETWEEN {timeline.begin} AND {timeline.end}" if timeline.trial else "true"
    return f"""
        SELECT node, reason, count(*) AS drops FROM {stamped("drop", "reason")}
        WHERE {within} GROUP BY ALL
        UNION ALL
        SELECT node, explode(max_by(drops, t)) FROM {stamped("counters", "drops")}
        WHERE {within} GROUP BY node, boot"""


def _partitions(timeline: Timeline) -> str:
    return f"""
        SELECT {_moment(timeline)} AS moment, count(*) AS samples, count_if(groups > 1) AS split,
               avg(groups) AS groups, max(groups) AS most,
               avg(try_divide(largest, nodes)) AS largest
        FROM partitions GROUP BY moment"""


def _topology(timeline: Timeline) -> dict[str, str]:
    width = moment_ms(timeline)
    times = f"""(
        SELECT id AS moment, least({timeline.start} + id * {width} + {width // 2},
                                   {timeline.stop} - 1) AS t
        FROM range(0, {moments(timeline)}, 1, 1))"""
    return {
        "edges": f"""
            SELECT moment, sort_array(collect_list(array(a, b, int(two_way)))) AS edges
            FROM contacts JOIN {times} ON t >= start AND t < stop GROUP BY moment""",
        "places": f"""
            SELECT moment, node, x, y FROM {times} CROSS JOIN {places.grid(timeline)}
            JOIN places ON since = {places.since("t")}""",
        "missing": f"""
            SELECT {_moment(timeline)} AS moment, node, count(*) AS wanted,
                   count_if(delivered) AS delivered
            FROM pairs WHERE delivered OR cause NOT IN {OUTDATED} GROUP BY ALL""",
    }


_PLAIN = {
    "events": """
        SELECT count_if(measured) AS events, count_if(own) AS own, count_if(keep > 0) AS kept,
               count_if(filters IS NULL) AS unjudged
        FROM events""",
    "flows": """
        SELECT flow, count_if(measured) AS events, count(latest) > 0 AS has_latest
        FROM events WHERE flow IS NOT NULL GROUP BY flow""",
    "deliveries": """
        SELECT count(*) - count(DISTINCT node, subscription, event) AS duplicates,
               count_if(NOT matches) AS unwanted, count_if(matches IS NULL) AS unjudged,
               count_if(NOT clocks_agree) AS against_clocks, count_if(late) AS late
        FROM deliveries WHERE own IS NOT true AND event IS NOT NULL""",
    "unknown_subscriptions": """
        SELECT count(*) AS subscriptions
        FROM (SELECT 1 FROM (SELECT node, name, filter FROM subscriptions
                             UNION ALL SELECT node, subscription, null FROM deliveries)
              GROUP BY node, name HAVING count(filter) = 0)""",
    "left_out": "SELECT node, cause, count(*) AS pairs FROM left_out GROUP BY ALL",
    "gaps": """
        SELECT node, kind, count(*) AS gaps, sum(stop - start) AS ms, min(start) AS start,
               max(stop) AS stop
        FROM gaps GROUP BY ALL""",
    "gateway": "SELECT count(*) AS events FROM gateway",
}
