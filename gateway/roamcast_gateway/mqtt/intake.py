"""Where the broker's messages wait for the node: urgent ones, replies and the rest, each in a line.

MQTT wants acknowledgements in order of arrival (MQTT-4.6.0-2), so that of a message which has
overtaken others waits for theirs.
"""

from collections import Counter, OrderedDict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from roamcast_gateway.call import Call
from roamcast_gateway.mqtt.terms import PLAIN, Terms
from roamcast_host.jsonform import Attrs

WAITING, WAITING_BYTES = 10_000, 8 << 20
"""In each line."""


@dataclass(eq=False)
class Message:
    topic: str
    number: int | None
    """What acknowledges it. One of QoS 0 has none."""
    size: int
    arrived: float
    attrs: Attrs = field(default_factory=dict)
    terms: Terms = PLAIN
    kept: bool = False
    token: bytes = b""
    """That of the mesh's request which it answers."""
    call: Call | None = None
    """While the node has yet to accept it as a reply."""
    done: bool = False

    @property
    def key(self) -> object:
        """Equal for messages that replace each other."""
        return self.terms.latest or self


class Line:
    def __init__(self) -> None:
        self.messages: OrderedDict[object, Message] = OrderedDict()
        self._bytes = 0

    def first(self) -> Message | None:
        return next(iter(self.messages.values()), None)

    def has_room(self, message: Message) -> bool:
        full = len(self.messages) >= WAITING or self._bytes >= WAITING_BYTES
        return not full or message.key in self.messages

    def add(self, message: Message) -> None:
        self.messages[message.key] = message
        self._bytes += message.size

    def remove(self, message: Message) -> None:
        self._bytes -= self.messages.pop(message.key).size
        message.done = True
        if message.call:
            message.call.close()


class Intake:
    def __init__(self, counts: Counter[str]) -> None:
        self.lines = self.urgent, self.replies, self.plain = Line(), Line(), Line()
        self._counts = counts
        self._unacknowledged: deque[Message] = deque()
        self._first_seen: dict[int | None, float] = {}

    def __len__(self) -> int:
        return sum(len(line.messages) for line in self.lines)

    def receive(self, message: Message, again: bool) -> None:
        """Every message comes here first, whether or not it is then added."""
        if message.number is not None:
            self._unacknowledged.append(message)
            first_seen = self._first_seen.pop(message.number, None)
            if again and first_seen is not None:
                message.arrived = first_seen

    def add(self, message: Message) -> bool:
        """False if there is no room."""
        own = self.replies if message.token else self.urgent if message.terms.urgent else self.plain
        # The broker holds back QoS 1 messages beyond the window, but nothing slows QoS 0.
        if message.number is None and not own.has_room(message):
            return False
        for line in self.lines:
            if other := line.messages.get(message.key):
                self._counts["superseded"] += 1
                if other.arrived > message.arrived:  # the broker has sent the older one again
                    message.done = True
                    return True
                line.remove(other)
        own.add(message)
        return True

    def acknowledgements(self) -> Iterator[int]:
        """Those that are due, each once."""
        while self._unacknowledged and self._unacknowledged[0].done:
            yield self._unacknowledged.popleft().number or 0

    def disconnected(self) -> None:
        """The broker sends again what was not acknowledged."""
        self._first_seen |= {each.number: each.arrived for each in self._unacknowledged}
        self._unacknowledged.clear()
        for line in self.lines:
            for message in [each for each in line.messages.values() if each.number is not None]:
                line.remove(message)
