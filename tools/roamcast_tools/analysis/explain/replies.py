"""How a request was answered. Only `reply` and `answer` records say that an event is a reply."""

from roamcast_tools.analysis.finished import Finished
from roamcast_tools.analysis.schemas import Row, Rows


def request_of(report: Finished, name: str) -> str | None:
    """The request that an event answers, if it is a reply."""
    records = report.records("reply", event=name) or report.records("answer", event=name)
    return records[0]["request"] if records else None


def to(report: Finished, request: Row) -> Rows:
    """Each with the ms after the request at which it was `made` and `arrived`, if a log says."""
    made, arrived = (
        {record["event"]: record for record in report.records(kind, request=request["event"])}
        for kind in ("reply", "answer")
    )

    def ms(record: Row | None) -> int | None:
        return max(0, int(record["t"] - request["t"])) if record else None

    replies = [
        {
            "event": name,
            "node": made[name]["node"] if name in made else maker(name),
            "made": ms(made.get(name)),
            "arrived": ms(arrived.get(name)),
        }
        for name in sorted(filter(None, made.keys() | arrived.keys()))
    ]
    return sorted(replies, key=lambda reply: (reply["arrived"] is None, reply["arrived"] or 0))


def maker(name: str) -> int | None:
    """The node that a frame's or an event's id begins with."""
    node = name.partition("-")[0]
    return int(node) if node.isdecimal() else None
