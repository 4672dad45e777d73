"""The kept events that a node holds, their saved form, and the time by which they age.

That is *running time*, which is saved, and stands still while the node is off. So an event doesn't
expire meanwhile. The time off is counted apart, and added to the age that subscribers see.
"""

from roamcast.errors import Malformed
from roamcast.services.saved_keys import KEPT_EVENT, RUNNING_TIME, TIME_OFF
from roamcast.wire import attrs, cbor
from roamcast.wire.event import Event, earlier_slot, kept_slot
from roamcast.wire.origin import KEY_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from roamcast.context import Context

LONGEST = 86_400_000  # ms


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

    def set_options(self, options: bytes) -> None:
        self.options = options
        self.latest = Event(self.name, 0, b"", b"", b"", options).latest


class KeptStore:
    def __init__(self, node: "Context") -> None:
        self.node = node
        self.held: list[Held] = []  # oldest first
        self.size = 0
        self.offset = -node.clock.now  # from the node's clock to running time
        self.off = 0  # ms for which the node is known to have been off, in all
        self.gaps = 0  # how often it has been off for an unknown time
        self.saved = 0  # the running time, when it was last saved
        self.off_saved = True

    def now(self) -> int:
        return self.node.clock.now + self.offset

    def fits(self, body: bytes, replaced: "Sequence[Held]" = ()) -> bool:
        limits = self.node.limits
        size = self.size + len(body) - sum([len(held.body) for held in replaced])
        return len(self.held) - len(replaced) < limits.kept and size <= limits.kept_bytes

    def add(
        self, name: bytes, age: int, lifetime: int, body: bytes, earlier: int, options: bytes
    ) -> Held:
        """Of the event's age, `earlier` doesn't count against its lifetime."""
        held = Held(name, self.now() - age, lifetime, body, self.off - earlier, self.gaps)
        self.held.append(held)
        self.size += len(body)
        record = [held.born, lifetime, body, held.off, held.gaps]
        if options:
            held.set_options(options)
            record.append(options)
        self.node.saves[KEPT_EVENT + name] = cbor.encode(record)
        self.checkpoint()
        return held

    def remove(self, held: Held) -> None:
        self.held.remove(held)
        self.size -= len(held.body)
        self.node.saves[KEPT_EVENT + held.name] = None
        held.lifetime = -1  # for whoever still has it in hand

    def slots(self, held: Held) -> tuple[bytes, bytes, bytes]:
        """Those of a copy that sets out now."""
        kept = kept_slot(held.name, self.now() - held.born, held.lifetime)
        earlier = earlier_slot(max(self.off - held.off, 0), self.gaps != held.gaps)
        return kept, earlier, held.options

    def checkpoint(self) -> None:
        if not self.off_saved:
            self.off_saved = True
            self.node.saves[TIME_OFF] = cbor.encode([self.off, self.gaps])
        self.saved = self.now()
        self.node.saves[RUNNING_TIME] = cbor.encode(self.saved)

    def restore(self, key: bytes, value: bytes) -> None:
        saved = cbor.decode(value)
        if key == TIME_OFF:
            self.off, self.gaps = _integers(saved)
            return
        born = saved if key == RUNNING_TIME else saved[0]
        if type(born) is not int or born < -LONGEST:  # a leaf's event may be older than the node
            raise Malformed("bad time")
        if key != RUNNING_TIME:
            name, lifetime, body = key[1:], saved[1], saved[2]
            sound = (len(name), type(lifetime), type(body)) == (KEY_BYTES, int, bytes)
            if not sound or lifetime > LONGEST:
                raise Malformed("bad kept event")
            attrs.decode(body)
            held = Held(name, born, lifetime, body, *_integers(saved[3:5]))
            for options in saved[5:6]:
                if type(options) is not bytes or len(options) > 0xFF:
                    raise Malformed("bad options")
                held.set_options(options)
            self.held.append(held)
            self.size += len(body)
        self.offset = max(self.offset, born - self.node.clock.now)

    def restored(self, off: int, bound: bool) -> None:
        """Takes the ms since the last checkpoint, and whether that is only a lower bound."""
        self.held.sort(key=lambda held: (held.born, held.name))
        self.off += off
        self.gaps += bound
        self.off_saved = False


def _integers(values: "list[int]") -> "list[int]":
    if not all(type(value) is int for value in values):
        raise Malformed("bad time off")
    return values
