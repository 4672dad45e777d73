"""One event's journey: who sent, heard and dropped it, and why any subscriber missed it."""

from collections import defaultdict
from difflib import get_close_matches

from roamcast.errors import Refused
from roamcast.wire.event import LIFETIME
from roamcast_host import jsonform
from roamcast_tools.analysis.explain import replies
from roamcast_tools.analysis.finished import Finished
from roamcast_tools.analysis.metrics import causes
from roamcast_tools.analysis.metrics.graph import Contact, Graph, parted
from roamcast_tools.analysis.schemas import Row, Rows
from roamcast_tools.common.terminal import printable

_EXAMPLES = 3  # events listed for each cause
_OUTCOME = (
    *("node", "delivered", "latency", "hops", "via", "late"),
    *("cause", "holder", "peer", "reason", "successor", "hindrance"),
)


def journey(report: Finished, name: str) -> Row:
    """Times are milliseconds after publication, but for `published` and `since`.

    Those two count from the start of the measured period. A reply's journey is part of its
    request's. The tables of an earlier release lack some of the columns.
    """
    name = replies.request_of(report, name) or name
    found = report.rows("events", event=name)
    if not found:
        nearest = get_close_matches(name, [row["event"] for row in report.rows("events")[:5000]], 1)
        hint = f"the nearest is {nearest[0]}" if nearest else "leave it out to list some"
        raise Refused(printable(f"no log of this run has the event {name!r} published; {hint}"))
    event = found[0]
    answers = replies.to(report, event) if event.get("asks") else []
    steps = _steps(report, event, answers)
    late = {step["node"] for step in steps if step.get("late")}
    pairs = [pair | {"late": pair["node"] in late} for pair in report.rows("pairs", event=name)]
    wanted = [
        pair | {"carriers": _carriers(pair, steps, event)} for pair in _by_node(pairs, _OUTCOME)
    ]
    return {
        "event": name,
        "source": event["source"],
        "published": event["t"] - report.summary["period_ms"]["start"],
        "measured": event["measured"],
        "phase": event["phase"] if report.summary["trial"] else None,
        "stacks": _stacks(report, event),
        "attrs": event["attrs"] and jsonform.parse(event["attrs"]),
        **{key: event.get(key) for key in ("flow", "keep", "expires", "latest")},
        "ended": report.summary["period_ms"]["end"] - event["t"],
        **{key: bool(event.get(key)) for key in ("urgent", "asks")},
        "connectivity": report.summary["connectivity"],
        "names": {str(row["node"]): row["name"] for row in report.rows("names")},
        "down": _down(report, event["t"]),
        "steps": steps,
        "wanted": wanted,
        "replies": answers,
        "partitions": _partitions(report, event, wanted, steps),
        "left_out": _by_node(report.rows("left_out", event=name), ("node", "cause")),
    }


def _carriers(pair: Row, steps: Rows, event: Row) -> list[int]:
    """The nodes that stored it on its way to a subscriber, from the first on."""
    mine = [step for step in steps if step["node"] == pair["node"] and "reply" not in step]
    arrival = next((step for step in mine if step["what"] == "delivered"), None)
    if not arrival:
        return []
    # Where a node took a copy more than once, the last before the delivery is the one it had.
    taken = [step for step in steps if step["what"] == "took" and step["ms"] <= arrival["ms"]]
    givers = {step["node"]: step["peer"] for step in taken}
    node = arrival.get("carrier", givers.get(pair["node"]))
    carriers: list[int] = []
    while node is not None and node not in (event["source"], *carriers):
        carriers.insert(0, node)
        node = givers.get(node)
    return carriers


def _stacks(report: Finished, event: Row) -> list[str]:
    """Those that the publisher then ran, or else the one that it was meant to."""
    started = report.records("stack", node=event["source"], boot=event["boot"])
    on_link = {
        link: record["stack"]
        for record in sorted(started, key=lambda record: record["n"])
        if record["t"] <= event["t"]
        for link in record["links"] or ()
    }
    planned = (row["stack"] for row in report.rows("phases") if row["phase"] == event["phase"])
    return sorted(set(filter(None, on_link.values() or planned)))


def _partitions(report: Finished, event: Row, wanted: Rows, steps: Rows) -> Rows:
    """Since when each partitioned subscriber was cut off from the node that held the event."""
    pairs = [pair for pair in wanted if obstacle(pair) == causes.PARTITIONED]
    if not (pairs and report.summary["connectivity"]):
        return []
    contacts = [Contact(**row) for row in report.rows("contacts")]
    graph, found = Graph(contacts), []
    acted = {s["node"]: s["ms"] for s in steps if s["what"] != "delivered" and "reply" not in s}
    for pair in pairs:
        holder = event["source"] if pair["holder"] is None else pair["holder"]
        t = event["t"] + min(acted.get(pair["holder"], 0), LIFETIME)
        if holder in graph.distances(pair["node"], t, False):
            continue  # the holder had no neighbour by its own account
        weak = holder in graph.distances(pair["node"], t)
        since = parted(contacts, pair["node"], holder, t, not weak)
        since = None if since is None else since - report.summary["period_ms"]["start"]
        found.append({"node": pair["node"], "from": holder, "since": since, "weak_path": weak})
    return found


def obstacle(pair: Row) -> str | None:
    """What stood in the event's way, whether it was then lost or became outdated."""
    found: str | None = pair["hindrance" if pair["cause"] in causes.OUTDATED else "cause"]
    return found


def _down(report: Finished, t: int) -> list[int]:
    """The nodes of which there is no sign at that time, but is at another."""
    boots = report.boots.values()
    running = {boot["node"] for boot in boots if boot["start"] <= t < boot["stop"]}
    return sorted({boot["node"] for boot in boots if boot["level"]} - running)


def _by_node(rows: Rows, keys: tuple[str, ...]) -> Rows:
    return [
        {key: row.get(key) for key in keys} for row in sorted(rows, key=lambda row: row["node"])
    ]


def _steps(report: Finished, event: Row, answers: Rows) -> Rows:
    """One that concerns a reply has its id under `reply`."""

    def step(record: Row, what: str, of: str = event["event"], **more: object) -> Row:
        ms = max(0, int(record["t"] - event["t"]))
        reply = {} if of == event["event"] else {"reply": of}
        return {"ms": ms, "node": record["node"], "what": what, **reply, **more}

    names = [event["event"], *(reply["event"] for reply in answers)]
    steps = [step(event | {"node": event["source"]}, "published")]
    sendings = _sendings(report, names)
    for name in names:
        steps += [step(r, "made", name) for r in report.records("reply", event=name)]
        steps += [
            step(each, "sent", name, frame=each["frame"], heard_by=each["heard_by"])
            for each in sendings
            if name in each["events"]
        ]
        steps += [
            step(r, "delivered", via=r["via"], late=bool(r.get("late")))
            | ({} if r.get("carrier") is None else {"carrier": r["carrier"]})
            for r in report.records("deliver", event=name)
        ]
        steps += [step(r, "took", peer=r["peer"]) for r in report.records("carry", event=name)]
        steps += [step(r, "delivered", name) for r in report.records("answer", event=name)]
        drops = report.records("drop", event=name)
        steps += [step(r, "dropped", name, reason=r["reason"]) for r in drops]
    return sorted(steps, key=lambda each: each["ms"])


def _sendings(report: Finished, names: list[str]) -> Rows:
    hearings = defaultdict(list)
    for record in report.frames("rx", *names):
        hearings[record["frame"]].append(record)
    sendings = {record["frame"]: record for record in report.frames("tx", *names)}
    for frame in hearings.keys() - sendings.keys():  # known only to those who heard it
        if (sender := replies.maker(frame)) is not None:
            sendings[frame] = min(hearings[frame], key=lambda each: each["t"]) | {"node": sender}
    return [
        record | {"heard_by": sorted(each["node"] for each in hearings[frame])}
        for frame, record in sorted(sendings.items())
    ]


def examples(report: Finished) -> Rows:
    """The first few events that were not delivered, for each cause."""
    found: Rows = []
    for cause in causes.CAUSES:
        missed = sorted(report.rows("pairs", cause=cause), key=lambda row: (row["t"], row["event"]))
        names = list(dict.fromkeys(row["event"] for row in missed))
        found += [{"event": name, "cause": cause} for name in names[:_EXAMPLES]]
    return found
