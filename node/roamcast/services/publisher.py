"""The way out for events: it numbers this node's, and hands each to every stack."""

from roamcast.errors import Busy
from roamcast.wire.event import Event, is_urgent
from roamcast.wire.origin import LAST_NUMBER, make_key, successor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.context import Context
    from roamcast.stack import Stack

# Urgent events go ahead of all others, so only so many may: a burst of ten small ones, and then one
# in this many ms, or in ten times as many while the network is congested. More go as plain ones.
_URGENT_MS = 100
_URGENT_BURST = 10 * _URGENT_MS


class Publisher:
    def __init__(self, node: "Context", stacks: "list[Stack]") -> None:
        self.node = node
        self.stacks = stacks
        self.origin = node.origin
        self.number = 0
        self.owed = 0  # ms of the urgent events' allowance that are spent
        self.repaid = node.clock.now  # when time last made up for some of those

    def accept(self, body: bytes, earlier: bytes, options: bytes) -> Event:
        """A new live event. Raises `Busy` if it has to wait."""
        urgent = is_urgent(options)
        if not (urgent and self.spend_urgency(len(body))):
            if not self.ready():
                raise Busy("the send queue is full")
            if urgent:
                options = self.demote(options)
        return self.new_event(body, b"", earlier, options)

    def has_urgency(self) -> bool:
        """Whether the allowance has room for an urgent event."""
        now = self.node.clock.now
        slowly = self.owed and any(stack.router.congested() for stack in self.stacks)
        repaid = (now - self.repaid) // (10 if slowly else 1)
        if repaid:
            self.owed, self.repaid = max(0, self.owed - repaid), now
        return self.owed < _URGENT_BURST and not self.node.short

    def spend_urgency(self, size: int) -> bool:
        allowed = self.has_urgency()
        if allowed:
            self.owed += _URGENT_MS * (size + 100) // 120  # a small one has 20 bytes
        return allowed

    def demote(self, options: bytes) -> bytes:
        from roamcast.wire.options import not_urgent

        self.node.journal.count("demoted")
        return not_urgent(options)

    def new_event(self, body: bytes, *slots: bytes) -> Event:
        """The slots are those that `Event` takes."""
        if self.number > LAST_NUMBER:
            self.origin = successor(self.origin)
            self.number = 0
        self.number += 1
        key = make_key(self.origin, self.number - 1)
        return Event(key, self.node.clock.now, body, *slots)

    def ready(self) -> bool:
        """Whether every stack can take another event without dropping one."""
        return not self.node.short and all(stack.router.ready() for stack in self.stacks)

    def send(self, event: Event, but: "Stack | None" = None) -> None:
        for stack in self.stacks:
            if stack is not but:  # each has its own subscribers, and so its own order
                stack.publish(event.with_order(b"") if len(self.stacks) > 1 else event)
