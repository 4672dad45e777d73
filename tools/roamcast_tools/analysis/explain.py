"""One event's journey: who sent, heard and dropped it, and why any subscriber missed it."""

from collections import defaultdict
from collections.abc import Callable
from difflib import get_close_matches

from roamcast.errors import Refused
from roamcast.wire.event import LIFETIME
from roamcast_host import jsonform
from roamcast_tools.analysis import replies
from roamcast_tools.analysis.finished import Finished
from roamcast_tools.analysis.metrics import causes
from roamcast_tools.analysis.metrics.graph import Contact, Graph, parted
from roamcast_tools.analysis.report.figures import CAUSES, listed
from roamcast_tools.analysis.schemas import Row, Rows
from roamcast_tools.common.terminal import aligned, printable
from roamcast_tools.common.words import count

_EXAMPLES = 3  # events listed for each cause
_OUTCOME = (
    *("node", "delivered", "latency", "hops", "via", "late"),
    *("cause", "holder", "peer", "reason", "successor", "hindrance"),
)
_LEFT_OUT = {
    causes.NO_LOG: "not counted: its log lacks that time",
    causes.SUBSCRIBER_DOWN: "not counted: it was down at publication",
}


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
    pairs = [pair for pair in wanted if _obstacle(pair) == causes.PARTITIONED]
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


def _obstacle(pair: Row) -> str | None:
    """What stood in the event's way, whether it was then lost or became outdated."""
    obstacle: str | None = pair["hindrance" if pair["cause"] in causes.OUTDATED else "cause"]
    return obstacle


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


def text(told: Row) -> str:
    def node(number: int) -> str:
        plain, name = f"node {number}", told["names"].get(str(number))
        return f"{plain} ({name})" if name not in (None, plain) else plain

    head = f"Event {told['event']}, from {node(told['source'])}"
    head += f" at {told['published'] / 1000:,.3f} s"
    head += f", in phase {told['phase']}" if told["phase"] else ""
    head += f", under {listed(told['stacks'])}" if told["stacks"] else ""
    repliers = {reply["event"]: node(reply["node"]) for reply in told["replies"]}
    width = max(9, *(len(f"{each['ms']:,} ms") for each in told["steps"]))
    steps = [
        [f"{each['ms']:,} ms".rjust(width), node(each["node"]), _did(each, repliers, node)]
        for each in told["steps"]
    ]
    ends = [[node(pair["node"]), _outcome(pair, node)] for pair in told["wanted"]]
    ends += [[node(pair["node"]), _LEFT_OUT[pair["cause"]]] for pair in told["left_out"]]
    lines = [*map(printable, [head, jsonform.dumps(told["attrs"]), *_kind(told)])]
    lines += ["", _table(steps), ""]
    if ends:
        lines.append(_table(ends))
    else:
        lines.append("No other node wanted it." if told["measured"] else "It is not measured.")
    if told["asks"]:
        answers = [[node(reply["node"]), _answer(reply)] for reply in told["replies"]]
        lines += ["", _table(answers) if answers else "No log has a reply to it."]
    found = {_obstacle(pair) for pair in told["wanted"]}
    notes = [printable(_partition(each, node)) for each in told["partitions"]]
    if causes.PARTITIONED in found and told["down"]:
        notes.append(printable(f"Not running then: {', '.join(map(node, told['down']))}."))
    lost = any(pair["cause"] in causes.LOSSES for pair in told["wanted"])
    if lost and (told["keep"] or 0) > told["ended"]:
        notes.append(f"The run ended at {told['ended']:,} ms, so it may only be late.")
    if told["connectivity"] == "inferred" and any(found):
        notes.append("Links are inferred from the frames heard.")
    return "\n".join([*lines, "", *notes] if notes else lines)


def _kind(told: Row) -> list[str]:
    """A sentence on how it was to be delivered, unless it is a plain event."""
    limit = "times out" if told["asks"] else "expires"
    traits = [
        told["flow"] and f"is of the flow {told['flow']}",
        told["asks"] and "is a request",
        told["urgent"] and "is urgent",
        told["keep"] and f"is kept for {told['keep']:,} ms",
        told["expires"] and f"{limit} after {told['expires']:,} ms",
        told["latest"] and f"replaces its publisher's earlier {told['latest']!r}",
    ]
    return [f"It {listed(list(filter(None, traits)))}."] if any(traits) else []


def _answer(reply: Row) -> str:
    made = "replied" if reply["made"] is None else f"replied at {reply['made']:,} ms"
    if reply["arrived"] is None:
        return f"{made}, but no log has the reply arriving"
    return f"{made}, and the reply arrived at {reply['arrived']:,} ms"


def _partition(split: Row, node: Callable[[int], str]) -> str:
    path = "two-way path" if split["weak_path"] else "path"
    ends = f"{node(split['node'])} and {node(split['from'])}"
    if split["since"] is None:
        return f"No {path} had yet joined {ends}."
    return f"The last {path} between {ends} broke at {split['since'] / 1000:,.1f} s."


def _table(rows: list[list[str]]) -> str:
    return aligned([list(map(printable, row)) for row in rows], labels=len(rows[0]))


def _did(step: Row, repliers: dict[str, str], node: Callable[[int], str]) -> str:
    what = f"the reply of {repliers[step['reply']]}" if "reply" in step else "it"
    if step["what"] == "made":
        return "replied"
    if step["what"] == "took":
        return f"took a copy from {node(step['peer'])}"
    if step["what"] == "sent":
        hearers = ", ".join(map(str, step["heard_by"])) or "nobody that logged it"
        return f"sent {what}; heard by {hearers}"
    details = [step.get("via"), step.get("late") and "late", step.get("reason")]
    detail = ", ".join(filter(None, details))
    return f"{step['what']} {what}" + (f" ({detail})" if detail else "")


def _outcome(pair: Row, node: Callable[[int], str]) -> str:
    if pair["delivered"]:
        words = f"got it after {pair['latency']:,} ms and {count(pair['hops'] or 0, 'hop')}"
        if pair["carriers"]:  # its hops are only those of the last leg
            carriers = ", then ".join(map(node, pair["carriers"]))
            words = f"got it after {pair['latency']:,} ms, carried by {carriers}"
        return f"{words}, late: a later event came first" if pair["late"] else words
    if pair["cause"] in causes.OUTDATED:
        fate = f"{pair['successor']} superseded it" if pair["successor"] else "it expired"
        held_up = f"; held up: {_where(pair, node)}" if pair["hindrance"] else ""
        return f"went without: {fate}{held_up}"
    if pair["reason"] == "superseded":
        return f"missed it: replaced at {node(pair['holder'])}, and no newer one arrived either"
    return f"missed it: {_where(pair, node)}"


def _where(pair: Row, node: Callable[[int], str]) -> str:
    words = CAUSES[_obstacle(pair) or causes.UNKNOWN].label.lower()
    if pair["peer"] is not None:
        return f"{words}, from {node(pair['holder'])} to {node(pair['peer'])}"
    if pair["holder"] is not None:
        words += f", at {node(pair['holder'])}"
    return f"{words} ({pair['reason']})" if pair["reason"] else words


def examples(report: Finished) -> Rows:
    """The first few events that were not delivered, for each cause."""
    found: Rows = []
    for cause in causes.CAUSES:
        missed = sorted(report.rows("pairs", cause=cause), key=lambda row: (row["t"], row["event"]))
        names = list(dict.fromkeys(row["event"] for row in missed))
        found += [{"event": name, "cause": cause} for name in names[:_EXAMPLES]]
    return found


def listing(found: Rows) -> str:
    if not found:
        return "No wanted delivery was missed."
    labels = {cause: named.label.lower() for cause, named in CAUSES.items()}
    labels |= {cause: f"{labels[cause]}, which is no loss" for cause in causes.OUTDATED}
    return _table([[row["event"], labels[row["cause"]]] for row in found])
