"""The way out for events: it numbers this node's, and hands each to every stack."""

from roamcast.wire.event import Event
from roamcast.wire.origin import LAST_NUMBER, make_key, successor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.context import Context
    from roamcast.stack import Stack


class Publisher:
    def __init__(self, node: "Context", stacks: "list[Stack]") -> None:
        self.node = node
        self.stacks = stacks
        self.origin = node.origin
        self.number = 0

    def new_event(self, body: bytes, kept: bytes = b"", earlier: bytes = b"") -> Event:
        if self.number > LAST_NUMBER:
            self.origin = successor(self.origin)
            self.number = 0
        self.number += 1
        key = make_key(self.origin, self.number - 1)
        return Event(key, self.node.clock.now, body, kept, earlier)

    def ready(self) -> bool:
        """Whether every stack can take another event without dropping one."""
        return not self.node.short and all(stack.router.ready() for stack in self.stacks)

    def send(self, event: Event, but: "Stack | None" = None) -> None:
        for stack in self.stacks:
            if stack is not but:
                stack.publish(event)
