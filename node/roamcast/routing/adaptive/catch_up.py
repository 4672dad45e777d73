"""Sends what was published after a subscription was made, but before word of it came."""

from roamcast.routing.adaptive.order import linked

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.protocol import StackContext
    from roamcast.routing.adaptive.history import History
    from roamcast.wire.event import Event


class CatchUp:
    """Lasts until nothing is owed."""

    def __init__(
        self,
        stack: "StackContext",
        history: "History",
        has_room: "Callable[[], bool]",
        set_out: "Callable[[Event, list[bytes]], None]",
    ) -> None:
        self.stack = stack
        self.owed = history.owed
        self.has_room = has_room
        self.set_out = set_out
        self.previous: "list[tuple[Event, list[bytes]]]" = []  # the last one sent, and to whom
        stack.clock.after(stack.clock.between(50, 150), self._send)

    def _send(self) -> None:
        stack = self.stack
        while self.owed and self.has_room() and stack.link.ready():
            entry, tag = self.owed.pop(0)
            event = entry.event()
            if stack.clock.now - event.born < event.life:
                self.set_out(linked(event, [tag], self.previous), [tag])
                self.previous = [(event, [tag])]
            else:
                stack.node.drop("expired", event.name)
        if self.owed:
            stack.clock.after(10, self._send)
