"""The events that `mpl` holds, and their summary: RFC 7731's buffered message set and seed set."""

from roamcast.routing.mpl.trickle import Suppressing
from roamcast.wire.mpl import HORIZON_BYTES, SEED_BYTES, SPAN, pack_summary, read_summary, seed_of
from roamcast.wire.origin import number_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.context import Context
    from roamcast.link import Message
    from roamcast.link.layer import LinkLayer
    from roamcast.link.neighbours import Neighbour
    from roamcast.routing.mpl.trickle import Pace
    from roamcast.wire.event import Event

_MOST = 512  # events, on a host too: each summary that is heard is compared with them all
_SKEW = 250  # ms by which neighbours may differ on an event's age, which leaves out time on the air


class Held:
    """An event with its timer."""

    tried = False  # whether it has been handed to the links

    def __init__(
        self, event: "Event", sender: "Neighbour | None", link: "LinkLayer", pace: "Pace"
    ) -> None:
        self.event = event
        self.seed = seed_of(event.key)
        self.number = number_of(event.key)
        self.sender = sender  # on a wire it needs no copy, unless it says otherwise
        self.link = link
        self.queued: "list[Message]" = []
        self.trickle = Suppressing(pace, self.send)

    def send(self) -> None:
        """On a busy link, one copy in the queue stands for all that fall due."""
        if not any(message.waiting() for message in self.queued):
            self.tried = True
            self.queued = self.link.forward(self.event, but=self.sender)

    def owed(self) -> bool:
        """Whether its first turn is still to come."""
        trickle = self.trickle
        return not self.tried and bool(trickle.timer) and trickle.left == trickle.pace.expirations


class Buffer:
    def __init__(self, node: "Context", retention: int) -> None:
        self.node = node
        self.retention = retention
        self.table: dict[bytes, Held] = {}
        self.order: list[Held] = []  # oldest first
        self.bytes = 0
        self.evicted = node.clock.now - retention  # when the newest that had to go was born

    def add(self, held: Held) -> None:
        order = self.order
        at = len(order)
        while at and order[at - 1].event.born > held.event.born:
            at -= 1
        order.insert(at, held)
        self.table[held.event.key] = held
        self.bytes += len(held.event.body)
        limits = self.node.limits
        while len(order) > min(limits.recent, _MOST) or self.bytes > limits.recent_bytes:
            oldest = order.pop(0)
            self.evicted = max(self.evicted, oldest.event.born)
            if oldest.trickle.timer:
                self.node.drop("buffer_full")
                if oldest.owed():  # so that overload turns this into flooding, and not silence
                    oldest.send()
            self._forget(oldest)

    def expire(self, now: int) -> None:
        """An event outlasts its listing, or a neighbour's late mention would look like news."""
        order = self.order
        while order and now - order[0].event.born > self.retention + _SKEW:
            if order[0].trickle.timer:
                break
            self._forget(order.pop(0))

    def _forget(self, held: Held) -> None:
        held.trickle.stop()
        del self.table[held.event.key]
        self.bytes -= len(held.event.body)

    def summary(self, now: int, room: int) -> bytes:
        """Lists the newest events, as far back as none was evicted and `room` bytes allow."""
        horizon = min(self.retention, now - self.evicted)
        numbers: dict[bytes, list[int]] = {}
        spans: dict[bytes, tuple[int, int]] = {}
        size = HORIZON_BYTES
        for held in reversed(self.order):
            age = now - held.event.born
            number = held.number
            low, high = spans.get(held.seed, (number, number))
            size -= (high - low) // 8
            low, high = min(low, number), max(high, number)
            size += (high - low) // 8 + (0 if held.seed in spans else SEED_BYTES)
            if age >= horizon or size > room or high - low >= SPAN:
                horizon = min(horizon, age)
                break
            spans[held.seed] = (low, high)
            numbers.setdefault(held.seed, []).append(number)
        return pack_summary(horizon, numbers)

    def compare(self, summary: bytes, now: int) -> tuple[list[Held], bool]:
        """What a summary's sender lacks, and whether it has anything that this node lacks."""
        horizon, seeds, unmatched = read_summary(summary)
        since = now - min(horizon, self.retention) + _SKEW
        lacking = []
        for held in self.order:
            listed = seeds.get(held.seed)
            if listed and held.number >= listed[0] and listed[1] >> held.number - listed[0] & 1:
                unmatched -= 1
            elif held.event.born > since:
                lacking.append(held)
        return lacking, unmatched > 0
