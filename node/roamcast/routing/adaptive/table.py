"""Every subscriber's gradient. A route is paid for in proportion to its use.

The few in use are *active*: objects with many offers, which every beacon lists. The rest are
*quiet*: packed rows with three offers, each announced about once a minute. When those
outgrow their bytes, the `cut` takes over for the subscribers that are turned away.
"""

from roamcast.filters import matches
from roamcast.routing.adaptive.gradient import Gradient, tally

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from roamcast.link.neighbours import Neighbour
    from roamcast.protocol import StackContext
    from roamcast.routing.adaptive.quiet import Quiet

_FEW = 24  # gradients, which fit in one frame and so may as well all be active
# The ms for which one stays active after an event, and after news that beacons should repeat.
_IN_USE, _NEWS = 30_000, 8000


class Table:
    quiet: "Quiet | None" = None  # a board loads its code only among many subscribers
    overflowed: "Callable[[Quiet], None]"

    def __init__(self, stack: "StackContext", peers: "dict[Neighbour, int]") -> None:
        self.node = stack.node
        self.clock = stack.clock
        self.peers = peers
        self.active: dict[bytes, Gradient] = {}

    def __len__(self) -> int:
        return len(self.active) + (self.quiet.count if self.quiet else 0)

    def __iter__(self) -> "Iterator[Gradient]":
        yield from self.active.values()
        if self.quiet:
            yield from map(self.quiet.unpack, self.quiet.all())

    def get(self, tag: bytes) -> Gradient | None:
        """A quiet one comes as a copy: `put` it back if it changes."""
        gradient = self.active.get(tag)
        if gradient or not self.quiet:
            return gradient
        return self.quiet.get(tag)

    def interest(self, tag: bytes) -> bytes:
        if tag in self.active:
            return self.active[tag].interest
        return self.quiet.interest(tag) if self.quiet else b""

    def absorb(self, tag: bytes, handle: bytes, number: int, distance: int, version: int) -> bool:
        """Whether a neighbour's route has been dealt with, as most about a quiet one can be."""
        if tag in self.active or not self.quiet:
            return False
        return self.quiet.absorb(tag, handle, number, distance, version)

    def put(self, gradient: Gradient) -> None:
        if gradient.quiet:
            quiet = self.packed()
            quiet.put(gradient)
            if quiet.size > self.node.limits.subscriber_bytes:
                self.overflowed(quiet)

    def remove(self, gradient: Gradient) -> None:
        if gradient.quiet:
            self.packed().remove(gradient.tag)
        else:
            del self.active[gradient.tag]

    def activate(self, gradient: Gradient, in_use: bool = False) -> None:
        """Makes a gradient active, if need be in place of the one whose time is up soonest."""
        gradient.until = max(gradient.until, self.clock.now + (_IN_USE if in_use else _NEWS))
        if gradient.quiet:
            self.remove(gradient)
            gradient.quiet = False
        if gradient.tag not in self.active:
            while len(self.active) >= self.node.limits.subscribers:
                self._pack(min(self.active.values(), key=lambda each: (each.until, each.tag)))
            self.active[gradient.tag] = gradient

    def tally(self, own: Gradient) -> int:
        """A checksum, which is the same at all nodes that know and reach the same subscribers."""
        total = self.packed().tally
        for each in [own] + list(self.active.values()):
            total += tally(each.tag, each.version, each.distance)
        return total & 0xFFFF

    def full(self) -> bool:
        """Whether one more subscriber might not fit."""
        limits = self.node.limits
        room = limits.subscriber_bytes - limits.interest_bytes
        return bool(self.quiet and self.quiet.size > room)

    def wanting(self, attrs: "dict[str, Any]") -> list[tuple[int, bytes]]:
        """The distance and tag of each whose filter matches."""
        active = self.active.values()
        found = [(each.distance, each.tag) for each in active if matches(each.filter, attrs)]
        return found + self.quiet.wanting(attrs) if self.quiet else found

    def tick(self) -> None:
        """Packs the idle ones, unless that would only push others out."""
        if len(self) > _FEW:
            for gradient in list(self.active.values()):
                if gradient.until < self.clock.now and not self.full():
                    self._pack(gradient)

    def _pack(self, gradient: Gradient) -> None:
        self.remove(gradient)
        gradient.quiet = True
        self.put(gradient)

    def packed(self) -> "Quiet":
        if not self.quiet:
            from roamcast.routing.adaptive.quiet import Quiet

            self.quiet = Quiet(self.clock, self.peers)
        return self.quiet
