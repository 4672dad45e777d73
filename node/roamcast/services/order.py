"""Holds an event back while an earlier one of its publisher, for this node, is on its way.

The event's order slot says which those are. A `latest` event is waited for only briefly, since a
newer one may have replaced it on the way.
"""

from roamcast.clock import cancel
from roamcast.wire.event import ORDER, ORDER_WAIT, ROUTE
from roamcast.wire.order import read_link
from roamcast.wire.origin import make_key, number_of, origin_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.clock import Timer
    from roamcast.context import Context
    from roamcast.services.subscriptions import Subscriptions
    from roamcast.stack import Stack
    from roamcast.wire.event import Event

_BRIEFLY = 100  # ms


class _Waiting:
    offered = False  # it has gone on, and only keeps its place for those that follow it

    def __init__(self, event: "Event", stack: "Stack", via: str, handle: bytes, now: int) -> None:
        self.event = event
        self.stack = stack
        self.via = via
        self.since = now
        # How many numbers back the previous event for this node is, and a `latest` one since.
        self.link = read_link(event.slots[ORDER], handle) if event.slots[ORDER] else (0, 0)
        self.timer: "Timer | None" = None


class Order:
    def __init__(
        self,
        node: "Context",
        subscriptions: "Subscriptions",
        offer: "Callable[[Event, Stack, str], None]",
    ) -> None:
        self.node = node
        self.clock = node.clock
        self.subscriptions = subscriptions
        self.offer = offer
        self.held: dict[bytes, _Waiting] = {}  # by key
        self.queues: dict[bytes, list[_Waiting]] = {}  # the same by origin, the earliest first

    def take(self, event: "Event", stack: "Stack", via: str) -> None:
        """Every event that arrives while any is held must pass through here."""
        if event.key in self.held:
            return
        waiting = _Waiting(event, stack, via, self.node.handle, self.clock.now)
        wait = self._wait(waiting)
        early = wait > 0 or self._behind(event)
        wanted = early and self.subscriptions.matcher.match(event.attrs)
        if event.urgent or not wanted:
            waiting.offered = True
            self.offer(event, stack, via)
        # A publisher that has widened our filter sends us, and links, events that we don't want.
        if wanted or (early and self.node.tag in event.slots[ROUTE]):
            self._hold(waiting, max(wait, 0))
        self._advance(origin_of(event.key))

    def flush(self) -> None:
        for queue in list(self.queues.values()):
            self._give_up(queue[-1])

    def _wait(self, waiting: _Waiting) -> int:
        """The ms for which it may yet be held, if nothing more comes."""
        event = waiting.event
        previous, latest = waiting.link
        wait = ORDER_WAIT if self._behind(event) else 0
        for back, patience in ((latest, _BRIEFLY), (previous, ORDER_WAIT)):
            if 0 < back <= number_of(event.key):
                key = make_key(origin_of(event.key), number_of(event.key) - back)
                if key in self.held:
                    wait = ORDER_WAIT
                elif not (
                    waiting.stack.seen.has(key) or self.subscriptions.delivered.shared.has(key)
                ):
                    wait = max(wait, patience)
        # It had better come out of order than expire here.
        return min(waiting.since + wait, event.born + event.life * 3 // 4) - self.clock.now

    def _behind(self, event: "Event") -> bool:
        """Whether it would overtake one that is held. It may, if that is from a backlog."""
        for waiting in self.queues.get(origin_of(event.key), ()):
            if not waiting.event.delayed():
                return waiting.event.key < event.key
        return False

    def _hold(self, waiting: _Waiting, wait: int) -> None:
        event = waiting.event
        queue = self.queues.setdefault(origin_of(event.key), [])
        at = len(queue)
        while at and queue[at - 1].event.key > event.key:
            at -= 1
        queue.insert(at, waiting)
        self.held[event.key] = waiting
        self._time(waiting, wait)
        for older in queue[:at] if event.latest else ():
            if event.replaces(older.event) and not older.offered:
                self._remove(older)
                self.node.drop("superseded", older.event.name)
        if len(self.held) > self.node.limits.custody:
            self._give_up(queue[0])

    def _time(self, waiting: _Waiting, wait: int) -> None:
        cancel(waiting.timer)
        waiting.timer = self.clock.after(wait, lambda: self._give_up(waiting))

    def _advance(self, origin: bytes) -> None:
        while origin in self.queues:
            first = self.queues[origin][0]
            wait = self._wait(first)
            if wait > 0:
                if first.timer and self.clock.now + wait < first.timer[0]:
                    self._time(first, wait)
                return
            self._release(first)

    def _give_up(self, last: _Waiting) -> None:
        origin = origin_of(last.event.key)
        while last.event.key in self.held:
            self._release(self.queues[origin][0])
        self._advance(origin)

    def _release(self, waiting: _Waiting) -> None:
        self._remove(waiting)
        if not waiting.offered:
            self.offer(waiting.event, waiting.stack, waiting.via)

    def _remove(self, waiting: _Waiting) -> None:
        origin = origin_of(waiting.event.key)
        cancel(waiting.timer)
        del self.held[waiting.event.key]
        self.queues[origin].remove(waiting)
        if not self.queues[origin]:
            del self.queues[origin]
