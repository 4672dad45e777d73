"""Sends what was published after a subscription was made, but before word of it came."""

from roamcast.routing.adaptive.order import linked
from roamcast.wire.event import key_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.protocol import StackContext
    from roamcast.routing.adaptive.history import History
    from roamcast.wire.event import Event


class CatchUp:
    """Lasts until nothing is owed.

    A publisher that was cut off may owe half a minute of events to every subscriber. So each event
    leaves once for all of them, and under the same back pressure as a new one.
    """

    def __init__(
        self,
        stack: "StackContext",
        history: "History",
        may_leave: "Callable[[], bool]",
        set_out: "Callable[[Event, list[bytes]], None]",
    ) -> None:
        self.stack = stack
        self.owed = history.owed
        self.may_leave = may_leave
        self.set_out = set_out
        self.left = 0  # of those owed, after the last turn
        self.previous: "dict[bytes, Event]" = {}  # the last one sent to each subscriber
        stack.clock.after(stack.clock.between(50, 150), self._send)

    def _send(self) -> None:
        stack, owed = self.stack, self.owed
        if len(owed) > self.left:  # another filter has come
            owed.sort(key=lambda each: (each[0].born, key_in(each[0].data), each[1]))
        while owed and self.may_leave() and stack.link.ready():
            entry = owed[0][0]
            tags = []
            while owed and owed[0][0] is entry:
                tags.append(owed.pop(0)[1])
            event = entry.event()
            if stack.clock.now - event.born < event.life:
                earlier = [(self.previous[tag], [tag]) for tag in tags if tag in self.previous]
                self.set_out(linked(event, tags, earlier), tags)
                for tag in tags:
                    self.previous[tag] = event
            else:
                stack.node.drop("expired", event.name)
        self.left = len(owed)
        if owed:
            stack.clock.after(10, self._send)
