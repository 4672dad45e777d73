"""Timed Deferred Unsubscription: Frey, section 6.1.1.

The patterns that a broken link led to leave the table at once, but are withdrawn from the other
peers only after `unsubscribe_after`. By then the new link's subscriptions have mostly put them
back, and nothing need be sent.

The *shared end-point* case follows: a new link is sent the table, which no longer has them. A
*leaf* has nobody to withdraw them from, and sets no timer.

In the thesis, a pending pattern that loses its other subscribers is withdrawn at once. Here it
waits for the timer too.
"""

from roamcast.clock import cancel
from roamcast.routing.tree import Strawman, TreeRouter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.clock import Timer
    from roamcast.link.neighbours import Neighbour
    from roamcast.routing.patterns import Pattern

TIMEOUT = (2000, 0, 60_000)


class Pending:
    """An entry of the thesis's *pending* table: the encoded patterns of one broken link."""

    def __init__(self, repair: bytes, patterns: set[bytes]) -> None:
        self.repair = repair
        self.patterns = patterns
        self.timer: "Timer | None" = None


class Timed(Strawman):
    def start(self) -> None:
        self.pending: list[Pending] = []

    def needed(self, pattern: "Pattern", peer: "Neighbour") -> int:
        for pending in self.pending:
            if peer in pattern.told and pattern.encoded in pending.patterns:
                return 1
        return super().needed(pattern, peer)

    def defers(self) -> bool:
        return bool(self.peers)

    def link_removed(self, peer: "Neighbour", repair: bytes) -> None:
        if self.defers():
            pending = Pending(repair, {p.encoded for p in self.patterns.all() if peer in p.via})
            wait = self.settings["unsubscribe_after"]
            pending.timer = self.clock.after(wait, lambda: self.unsubscribe(pending))
            self.pending.append(pending)
        self.remove_link(peer)
        if len(self.pending) > self.node.limits.neighbours:
            self.node.drop("pending_full")
            self.unsubscribe(self.pending[0])

    def pending_for(self, repair: bytes) -> Pending | None:
        for pending in reversed(self.pending):
            if pending.repair == repair:
                return pending
        return None

    def discard(self, pending: Pending) -> None:
        cancel(pending.timer)
        self.pending.remove(pending)

    def unsubscribe(self, pending: Pending) -> None:
        """The thesis's `unsubTimerExpires`."""
        self.discard(pending)
        self.announce()

    def finish_repair(self, repair: bytes) -> bool:
        """Unsubscribes ahead of the timer. Says whether this is an end of the broken link."""
        pending = self.pending_for(repair)
        if pending:
            self.unsubscribe(pending)
        return bool(pending)


class TimedRouter(TreeRouter):
    options = dict(TreeRouter.options, unsubscribe_after=TIMEOUT)
    strategy = Timed


PROTOCOL = TimedRouter
