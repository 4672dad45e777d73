"""A journey, or a list of missed events, for a terminal."""

from collections.abc import Callable

from roamcast_host import jsonform
from roamcast_tools.analysis.explain.journeys import obstacle
from roamcast_tools.analysis.metrics import causes
from roamcast_tools.analysis.report.figures import CAUSES
from roamcast_tools.analysis.schemas import Row, Rows
from roamcast_tools.common.terminal import aligned, printable
from roamcast_tools.common.words import count, listed

_LEFT_OUT = {
    causes.NO_LOG: "not counted: its log lacks that time",
    causes.SUBSCRIBER_DOWN: "not counted: it was down at publication",
}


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
    found = {obstacle(pair) for pair in told["wanted"]}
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
    words = CAUSES[obstacle(pair) or causes.UNKNOWN].label.lower()
    if pair["peer"] is not None:
        return f"{words}, from {node(pair['holder'])} to {node(pair['peer'])}"
    if pair["holder"] is not None:
        words += f", at {node(pair['holder'])}"
    return f"{words} ({pair['reason']})" if pair["reason"] else words


def listing(found: Rows) -> str:
    if not found:
        return "No wanted delivery was missed."
    labels = {cause: named.label.lower() for cause, named in CAUSES.items()}
    labels |= {cause: f"{labels[cause]}, which is no loss" for cause in causes.OUTDATED}
    return _table([[row["event"], labels[row["cause"]]] for row in found])
