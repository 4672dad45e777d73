"""One event's journey: who sent, heard and dropped it, and why any subscriber missed it."""

from collections import defaultdict
from collections.abc import Callable
from difflib import get_close_matches

from roamcast.errors import Refused
from roamcast.wire.event import LIFETIME
from roamcast_host import jsonform
from roamcast_tools.analysis.finished import Finished
from roamcast_tools.analysis.metrics import causes
from roamcast_tools.analysis.metrics.graph import Contact, Graph, parted
from roamcast_tools.analysis.report.figures import CAUSES, listed
from roamcast_tools.analysis.schemas import Row, Rows
from roamcast_tools.common.terminal import aligned, printable
from roamcast_tools.common.words import count

_EXAMPLES = 3  # events listed for each cause
_LEFT_OUT = {
    causes.NO_LOG: "not counted: its log lacks that time",
    causes.SUBSCRIBER_DOWN: "not counted: it was down at publication",
}


def journey(report: Finished, name: str) -> Row:
    """Times are milliseconds after publication, but for `published` and `since`.

    Those two count from the start of the measured period.
    """
    found = report.rows("events", event=name)
    if not found:
        nearest = get_close_matches(name, [row["event"] for row in report.rows("events")[:5000]], 1)
        hint = f"the nearest is {nearest[0]}" if nearest else "leave it out to list some"
        raise Refused(printable(f"no log of this run has the event {name!r} published; {hint}"))
    event = found[0]
    outcome = ("node", "delivered", "latency", "hops", "via", "cause", "holder", "peer", "reason")
    steps = _steps(report, event)
    wanted = _by_node(report.rows("pairs", event=name), outcome)
    return {
        "event": name,
        "source": event["source"],
        "published": event["t"] - report.summary["period_ms"]["start"],
        "measured": event["measured"],
        "phase": event["phase"] if report.summary["trial"] else None,
        "stacks": _stacks(report, event),
        "attrs": event["attrs"] and jsonform.parse(event["attrs"]),
        "connectivity": report.summary["connectivity"],
        "names": {str(row["node"]): row["name"] for row in report.rows("names")},
        "down": _down(report, event["t"]),
        "steps": steps,
        "wanted": wanted,
        "partitions": _partitions(report, event, wanted, steps),
        "left_out": _by_node(report.rows("left_out", event=name), ("node", "cause")),
    }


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
    pairs = [pair for pair in wanted if pair["cause"] == causes.PARTITIONED]
    if not (pairs and report.summary["connectivity"]):
        return []
    contacts = [Contact(**row) for row in report.rows("contacts")]
    graph, found = Graph(contacts), []
    acted = {step["node"]: step["ms"] for step in steps if step["what"] != "delivered"}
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


def _down(report: Finished, t: int) -> list[int]:
    """The nodes of which there is no sign at that time, but is at another."""
    boots = report.boots.values()
    running = {boot["node"] for boot in boots if boot["start"] <= t < boot["stop"]}
    return sorted({boot["node"] for boot in boots if boot["level"]} - running)


def _by_node(rows: Rows, keys: tuple[str, ...]) -> Rows:
    return [{key: row[key] for key in keys} for row in sorted(rows, key=lambda row: row["node"])]


def _steps(report: Finished, event: Row) -> Rows:
    def step(record: Row, what: str, **more: object) -> Row:
        ms = max(0, int(record["t"] - event["t"]))
        return {"ms": ms, "node": record["node"], "what": what, **more}

    name, hearings = event["event"], defaultdict(list)
    for record in report.frames("rx", name):
        hearings[record["frame"]].append(record)
    sendings = {record["frame"]: record for record in report.frames("tx", name)}
    for frame in hearings.keys() - sendings.keys():  # known only to those who heard it
        sender = frame.partition("-")[0]
        if sender.isdecimal():
            sendings[frame] = {"node": int(sender), "t": min(each["t"] for each in hearings[frame])}
    steps = [step(event | {"node": event["source"]}, "published")]
    steps += [
        step(record, "sent", frame=frame, heard_by=sorted(r["node"] for r in hearings[frame]))
        for frame, record in sorted(sendings.items())
    ]
    steps += [step(r, "delivered", via=r["via"]) for r in report.records("deliver", event=name)]
    steps += [step(r, "dropped", reason=r["reason"]) for r in report.records("drop", event=name)]
    return sorted(steps, key=lambda each: each["ms"])


def text(told: Row) -> str:
    def node(number: int) -> str:
        plain, name = f"node {number}", told["names"].get(str(number))
        return f"{plain} ({name})" if name not in (None, plain) else plain

    head = f"Event {told['event']}, from {node(told['source'])}"
    head += f" at {told['published'] / 1000:,.3f} s"
    head += f", in phase {told['phase']}" if told["phase"] else ""
    head += f", under {listed(told['stacks'])}" if told["stacks"] else ""
    steps = [
        [f"{each['ms']:,} ms".rjust(9), node(each["node"]), _did(each)] for each in told["steps"]
    ]
    ends = [[node(pair["node"]), _outcome(pair, node)] for pair in told["wanted"]]
    ends += [[node(pair["node"]), _LEFT_OUT[pair["cause"]]] for pair in told["left_out"]]
    lines = [printable(head), printable(jsonform.dumps(told["attrs"])), "", _table(steps), ""]
    if ends:
        lines.append(_table(ends))
    else:
        lines.append("No other node wanted it." if told["measured"] else "It is not measured.")
    found = {pair["cause"] for pair in told["wanted"]}
    notes = [printable(_partition(each, node)) for each in told["partitions"]]
    if causes.PARTITIONED in found and told["down"]:
        notes.append(printable(f"Not running then: {', '.join(map(node, told['down']))}."))
    if told["connectivity"] == "inferred" and any(found):
        notes.append("Links are inferred from the frames heard.")
    return "\n".join([*lines, "", *notes] if notes else lines)


def _partition(split: Row, node: Callable[[int], str]) -> str:
    path = "two-way path" if split["weak_path"] else "path"
    ends = f"{node(split['node'])} and {node(split['from'])}"
    if split["since"] is None:
        return f"No {path} had yet joined {ends}."
    return f"The last {path} between {ends} broke at {split['since'] / 1000:,.1f} s."


def _table(rows: list[list[str]]) -> str:
    return aligned([list(map(printable, row)) for row in rows], labels=len(rows[0]))


def _did(step: Row) -> str:
    if step["what"] == "sent":
        return (
            f"sent it; heard by {', '.join(map(str, step['heard_by'])) or 'nobody that logged it'}"
        )
    detail = step.get("via") or step.get("reason")
    return f"{step['what']} it" + (f" ({detail})" if detail else "")


def _outcome(pair: Row, node: Callable[[int], str]) -> str:
    if pair["delivered"]:
        return f"got it after {pair['latency']:,} ms and {count(pair['hops'] or 0, 'hop')}"
    words = f"missed it: {CAUSES[pair['cause']].label.lower()}"
    if pair["peer"] is not None:
        return f"{words}, from {node(pair['holder'])} to {node(pair['peer'])}"
    if pair["holder"] is not None:
        words += f", at {node(pair['holder'])}"
    return f"{words} ({pair['reason']})" if pair["reason"] else words


def examples(report: Finished) -> Rows:
    """The first few events that were missed for each cause."""
    found: Rows = []
    for cause in causes.CAUSES:
        missed = sorted(report.rows("pairs", cause=cause), key=lambda row: (row["t"], row["event"]))
        names = list(dict.fromkeys(row["event"] for row in missed))
        found += [{"event": name, "cause": cause} for name in names[:_EXAMPLES]]
    return found


def listing(found: Rows) -> str:
    if not found:
        return "No wanted delivery was missed."
    return _table([[row["event"], CAUSES[row["cause"]].label.lower()] for row in found])
