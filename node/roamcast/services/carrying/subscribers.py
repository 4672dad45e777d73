"""The subscribers that a node knows of, above all those that it can't reach.

Neighbours tell each other when each absent one was last *seen*. News counts as a little older for
every hop that it has come, and the freshest wins. So it leads back along the way that it came, to
whoever last met the subscriber, through nodes that stand still as well as those that move.
"""

from roamcast.filters.interest import new_tag, read_interest
from roamcast.overlay import HOP
from roamcast.routing.adaptive.gradient import UNREACHABLE
from roamcast.services.running_time import LONGEST

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from roamcast.context import Context
    from roamcast.routing.adaptive.gradient import Gradient
    from roamcast.routing.adaptive.gradients import Gradients
    from roamcast.routing.adaptive.table import Table

STEP = 10_000  # ms by which news ages at each hop
_ABSENT = 10_000  # ms without a route: one that has merely broken is mended sooner
_BLUR = 2000  # ms, as ages are told in seconds and wait in queues
# One place in so many is for those within reach. With none of them in the table, every event would
# seem to have nobody to go to, and be copied to all.
_SHARE = 4
_THOROUGH = 30_000  # ms between looks at the quiet gradients


class Subscriber:
    """Each version of a subscriber's filter may lack what the one before had."""

    absent = True
    active = False  # whether its route is
    serial = 0  # of the news that it last was
    edition = 0  # of the table, when it got this version
    version = 0
    interest = b""  # empty once it has withdrawn or restarted

    def __init__(self, tag: bytes, never: int) -> None:
        self.tag = tag
        self.seen = never  # by anybody
        self.reached = never  # by us, over any route
        self.met = never  # by us, as a neighbour
        self.since = never  # when it came within reach, or changed there


class Subscribers:
    def __init__(self, node: "Context", renewed: "Callable[[bytes], None]") -> None:
        self.node = node
        self.clock = node.clock
        self.renewed = renewed  # told the tag of each that has a new version
        self.table: dict[bytes, Subscriber] = {}
        self.edition = 0
        self.serial = 0
        self.changed = False  # in a way that bears on where copies should go
        self.scanned = self.clock.now - _THOROUGH
        self.learned = self.clock.now - LONGEST  # when a neighbour last told of an unknown one
        self.regained = self.learned  # when one last came within reach

    def stamp(self) -> int:
        """Numbers a piece of news, so that each neighbour is told it once."""
        self.serial += 1
        return self.serial

    def any_within_reach(self, but: bytes = b"") -> bool:
        others = [each for each in self.table.values() if each.tag != but]
        return any(each.interest and not each.absent for each in others)

    def any_missing(self) -> bool:
        return any(each.interest and each.absent for each in self.table.values())

    def news(self, after: int) -> "list[tuple[int, Any]]":
        now = self.clock.now
        return [
            (each.serial, [each.tag, each.version, (now - each.seen) // 1000, each.interest])
            for each in self.table.values()
            if each.absent and each.serial > after
        ]

    def hear(
        self, tag: bytes, version: int, seen: int, interest: bytes, gradients: "Gradients | None"
    ) -> None:
        """Takes a neighbour's news of another node, which the router may know though we don't."""
        seen -= STEP
        known = self.table.get(tag)
        if known and not (known.absent and seen > known.seen + _BLUR):
            return
        gradient = gradients and gradients.table.get(tag)
        if not known and gradient and _routed(gradient):
            return
        interest = read_interest(interest, self.node.limits.interest_bytes)[0]
        if not known and interest and seen > self.clock.now - LONGEST:
            known = self._admit(tag, seen)
            turned_away = gradients and gradients.cut and gradients.cut.stands_for(tag, version)
            if known and not (gradient or turned_away):
                self.learned = self.clock.now
        if known:
            known.seen = seen
            self._set(known, version, interest)
            self._tell(known)

    def meet(self, tag: bytes, version: int, interest: bytes) -> None:
        """Takes a neighbour's word for its own filter."""
        interest = read_interest(interest, self.node.limits.interest_bytes)[0]
        now = self.clock.now
        if not interest:
            self.retire(tag)
        elif known := self.table.get(tag) or self._admit(tag, now):
            known.met = now
            self._reach(known, now - STEP, version, interest)

    def retire(self, tag: bytes) -> None:
        """It wants nothing any more, which those who were told of it have to hear."""
        known = self.table.get(tag)
        if known and known.interest:
            self._set(known, known.version, b"")
            known.seen = self.clock.now
            if known.serial:
                known.absent = True
                self._tell(known)
            else:
                del self.table[tag]

    def look(self, gradients: "Table") -> None:
        """Takes in what the router knows."""
        now = self.clock.now
        found = [gradients.get(tag) for tag in self.table if tag not in gradients.active]
        if gradients.quiet and now - self.scanned >= _THOROUGH:
            self.scanned = now
            found += [each for each in gradients if each.quiet and not _routed(each)]
        for gradient in list(gradients.active.values()) + found:
            if not (gradient and gradient.version):
                continue
            tag, known = gradient.tag, self.table.get(gradient.tag)
            if not gradient.interest or new_tag(gradient.filter):
                if known and (gradient.since > known.seen or not known.absent):
                    self.retire(tag)
            elif _routed(gradient):
                most = self.node.limits.subscribers
                if not known and (len(self.table) < most or len(self._present()) < most // _SHARE):
                    known = self._admit(tag, now)
                if known:
                    known.active = not gradient.quiet
                    if gradient.next and gradient.next.tag == tag:
                        known.met = gradient.next.heard
                    seen = now - STEP * gradient.distance // HOP
                    self._reach(known, seen, gradient.version, gradient.interest)
            elif not known:
                self._take_lost(gradient)

    def _take_lost(self, gradient: "Gradient") -> None:
        """Admits a subscriber whose route had broken before it had a place here."""
        seen = gradient.changed - STEP
        if known := self._admit(gradient.tag, seen):
            known.seen, known.reached = seen, gradient.changed
            known.absent = self.clock.now - known.reached >= _ABSENT
            self._set(known, gradient.version, gradient.interest)
            if known.absent:
                self._tell(known)

    def tick(self) -> None:
        now = self.clock.now
        for each in list(self.table.values()):
            if now - each.seen > LONGEST:
                self._remove(each)
            elif not each.absent and now - each.reached >= _ABSENT:
                each.absent = True
                self._tell(each)

    def _reach(self, known: Subscriber, seen: int, version: int, interest: bytes) -> None:
        known.seen = seen
        known.reached = self.clock.now
        # The router may have yet to learn the version that a neighbour has just told us itself.
        behind = not known.absent and 0 < (known.version - version) % 255 < 8
        if known.absent:
            known.absent = False
            known.since = self.regained = self.clock.now
            self.changed = True
        if not behind:
            self._set(known, version, interest)

    def _set(self, known: Subscriber, version: int, interest: bytes) -> None:
        if version != known.version or bool(interest) != bool(known.interest):
            if known.edition:
                self.renewed(known.tag)
            self.edition += 1
            known.version, known.interest, known.edition = version, interest, self.edition
            known.since = self.clock.now
            self.changed = True

    def _tell(self, known: Subscriber) -> None:
        known.serial = self.stamp()
        self.changed = True

    def _admit(self, tag: bytes, seen: int) -> Subscriber | None:
        while len(self.table) >= self.node.limits.subscribers:
            spare = self._spare()
            if spare.absent and spare.seen >= seen:
                return None
            self._remove(spare)
        known = self.table[tag] = Subscriber(tag, self.clock.now - LONGEST)
        return known

    def _spare(self) -> Subscriber:
        """The entry to give up: one that the router knows anyway, or else the stalest."""
        present = self._present()
        if len(present) > self.node.limits.subscribers // _SHARE:
            return min(present, key=lambda each: (each.active, each.seen, each.tag))
        absent = [each for each in self.table.values() if each.absent]
        return min(absent, key=lambda each: (each.seen, each.tag))

    def _present(self) -> list[Subscriber]:
        return [each for each in self.table.values() if not each.absent]

    def _remove(self, known: Subscriber) -> None:
        del self.table[known.tag]
        self.edition += 1


def _routed(gradient: "Gradient") -> bool:
    """A quiet one whose next hop has left keeps its distance until its turn to choose another."""
    return bool(gradient.next or (gradient.offers and gradient.distance < UNREACHABLE))
