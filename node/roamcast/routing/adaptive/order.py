"""Links an event to those that each of its subscribers should have first.

Only the publisher knows which of its events a subscriber wants, so only it can say that a gap in
their numbers is worth waiting for. `services/order.py` is the subscriber's end.
"""

from roamcast.wire.event import KEPT, ORDER, ORDER_WAIT
from roamcast.wire.handles import split_handles
from roamcast.wire.link import HANDLE_BYTES
from roamcast.wire.order import pack_order
from roamcast.wire.origin import number_of, origin_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from roamcast.routing.adaptive.history import Entry
    from roamcast.routing.adaptive.jobs import Job
    from roamcast.wire.event import Event

    Earlier = Iterable[tuple[Event, list[bytes]]]  # each with its subscribers, the newest first


_FURTHEST = 1024  # events back


def linked(event: "Event", tags: list[bytes], earlier: "Earlier") -> "Event":
    """A copy with its order slot filled, or the event itself if that would change nothing."""
    links = {tag[:HANDLE_BYTES]: (0, 0) for tag in tags}
    unlinked = len(links)
    for before, audience in earlier:
        back = number_of(event.key) - number_of(before.key)
        for tag in audience if back > 0 and _precedes(before, event) else ():
            handle = tag[:HANDLE_BYTES]
            previous, latest = links.get(handle, (1, 0))
            if not (previous or before.latest):
                links[handle] = (back, latest)
                unlinked -= 1
            elif not (previous or latest) and back <= 0xFF:
                links[handle] = (0, back)
        if not unlinked:
            break
    slot = pack_order(links)
    return event if slot == event.slots[ORDER] else event.with_order(slot)


def recent(
    entries: "list[Entry]", event: "Event", tags: list[bytes]
) -> "Iterator[tuple[Event, list[bytes]]]":
    """Those of a history that were published, for any of these, within a subscriber's wait."""
    handles = {tag[:HANDLE_BYTES] for tag in tags}
    for at in range(len(entries) - 1, max(len(entries) - _FURTHEST, -1), -1):
        entry = entries[at]
        if event.born - entry.born > ORDER_WAIT:
            return
        audience = split_handles(entry.audience) if entry.audience else entry.tags
        if any(tag[:HANDLE_BYTES] in handles for tag in audience):
            yield entry.event(), audience


def carried(jobs: "list[Job]", event: "Event", old: bool) -> "Earlier":
    """Those that are held up here, however long ago they set out.

    An `old` event was held up itself, and may catch up with those that this node has passed on.
    """
    origin = origin_of(event.key)
    same = [job for job in jobs if (old or job.pending) and job.event.key.startswith(origin)]
    same.sort(key=lambda job: job.event.key, reverse=True)
    return [(job.event, list(job.taken) if old else job.pending) for job in same]


def _precedes(before: "Event", event: "Event") -> bool:
    """Not if it has been replaced or has expired, and live events never wait for a backlog."""
    if origin_of(before.key) != origin_of(event.key) or before.answers:
        return False
    if before.born + before.life < event.born or (before.latest and before.latest == event.latest):
        return False
    if before.slots[KEPT] and event.slots[KEPT]:
        return True
    return not (before.delayed() or event.delayed())
