"""The rules of a link's two queues: where a message joins, and which are dropped."""

from roamcast.wire.event import KEPT
from roamcast.wire.kinds import BLOCK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.context import Context
    from roamcast.link import Link, Message
    from roamcast.wire.event import Event


def put(node: "Context", queue: "list[Message]", message: "Message") -> "Message":
    """Queues a message, or counts it as dropped if the queue is full."""
    if len(queue) < node.limits.queue:
        message.queue = queue
        queue.insert(_place(queue, message.event) if message.event else len(queue), message)
    else:
        _drop(node, "queue_full", message)
    return message


def _place(queue: "list[Message]", event: "Event") -> int:
    """Where an event joins a queue. Urgent ones go first, and kept ones, which can wait, last."""
    if event.urgent:
        return sum([bool(message.event and message.event.urgent) for message in queue])
    at = len(queue)
    if at and queue[-1].kind == BLOCK:  # of a file, which waits for all
        at -= 1
    while at and not event.slots[KEPT]:
        ahead = queue[at - 1].event
        if not (ahead and ahead.slots[KEPT]) or ahead.urgent:
            break
        at -= 1
    return at


def make_way(node: "Context", link: "Link", event: "Event") -> None:
    """Drops the values that an event replaces. An urgent one gets a place, and waits for no gap."""
    for message in link.data[:]:
        if message.event and event.replaces(message.event):
            _drop(node, "superseded", message)
    if event.urgent:
        link.rests = None
        if len(link.data) >= node.limits.queue:
            _drop(node, "queue_full", link.data[-1])


def expire(node: "Context", link: "Link", now: int) -> None:
    for message in link.control + link.data:
        if message.expires < now:
            _drop(node, "expired", message)


def _drop(node: "Context", reason: str, message: "Message") -> None:
    message.withdraw()
    event = (message.whole or message).event
    node.drop(reason, event.name if event else b"")
