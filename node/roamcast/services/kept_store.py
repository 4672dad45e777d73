"""The kept events that a node holds, and their saved form. Times are running time."""

from roamcast.memory import unload
from roamcast.wire import cbor
from roamcast.wire.event import Event, earlier_slot, kept_slot

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from roamcast.context import Context
    from roamcast.services.running_time import RunningTime


class Held:
    # Most events never set these, and a board pays for each attribute that one has of its own.
    claimed = False  # whether it has reached a subscriber beyond its publisher
    stored = False  # whether a named subscription on this node has it
    unsent = False
    options = b""  # its slot
    latest = b""  # as an `Event` has it
    off = gaps = 0  # as the store had these when the event happened
    due = 0  # when to send it again, if somebody lacks it
    tries = 0

    def __init__(
        self, name: bytes, born: int, lifetime: int, body: bytes, off: int = 0, gaps: int = 0
    ) -> None:
        self.name = name
        self.born = born
        self.lifetime = lifetime
        self.body = body
        if off or gaps:
            self.off, self.gaps = off, gaps
        self.receipts = b""  # the tags of those who have it

    def taken(self) -> bool:
        return self.claimed or self.stored

    def set_options(self, options: bytes) -> None:
        self.options = options
        self.latest = Event(self.name, 0, b"", b"", b"", options).latest


class KeptStore:
    def __init__(self, node: "Context", time: "RunningTime", prefix: bytes) -> None:
        self.node = node
        self.time = time
        self.prefix = prefix  # of its events' keys
        self.held: list[Held] = []  # oldest first
        self.size = 0

    def fits(self, body: bytes, replaced: "Sequence[Held]" = ()) -> bool:
        limits = self.node.limits
        size = self.size + len(body) - sum([len(held.body) for held in replaced])
        return len(self.held) - len(replaced) < limits.kept and size <= limits.kept_bytes

    def add(
        self, name: bytes, age: int, lifetime: int, body: bytes, earlier: int, options: bytes
    ) -> Held:
        """Of the event's age, `earlier` doesn't count against its lifetime."""
        held = Held(
            name, self.time.now() - age, lifetime, body, self.time.off - earlier, self.time.gaps
        )
        self.held.append(held)
        self.size += len(body)
        record = [held.born, lifetime, body, held.off, held.gaps]
        if options:
            held.set_options(options)
            record.append(options)
        self.node.saves[self.prefix + name] = cbor.encode(record)
        self.time.checkpoint()
        return held

    def remove(self, held: Held) -> None:
        self.held.remove(held)
        self.size -= len(held.body)
        self.node.saves[self.prefix + held.name] = None
        held.lifetime = -1  # for whoever still has it in hand

    def slots(self, held: Held) -> tuple[bytes, bytes, bytes]:
        """Those of a copy that sets out now."""
        kept = kept_slot(held.name, self.time.now() - held.born, held.lifetime)
        earlier = earlier_slot(max(self.time.off - held.off, 0), self.time.gaps != held.gaps)
        return kept, earlier, held.options

    def restore(self, key: bytes, value: bytes) -> None:
        from roamcast.services.restoring import restore

        if fields := restore(self.time, key, value):
            held = Held(*fields[:6])
            if fields[6]:
                held.set_options(fields[6])
            self.held.append(held)
            self.size += len(held.body)

    def restored(self, off: int, bound: bool) -> None:
        """Takes the ms since the last checkpoint, and whether that is only a lower bound."""
        self.held.sort(key=lambda held: (held.born, held.name))
        self.time.off += off
        self.time.gaps += bound
        self.time.off_saved = False
        unload("roamcast.services.restoring")
