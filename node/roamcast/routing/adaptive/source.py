"""The events that start at this node: whether another may, and how each sets out."""

from roamcast.routing.adaptive.history import History
from roamcast.wire.event import KEPT, LIFETIME

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from roamcast.protocol import StackContext
    from roamcast.routing.adaptive.carrier import Carrier
    from roamcast.routing.adaptive.gradient import Gradient
    from roamcast.wire.event import Event

_HOLD_UP = 10_000  # ms for which an event with no route can hold up later ones


class Source:
    def __init__(self, stack: "StackContext", carrier: "Carrier") -> None:
        self.stack = stack
        self.carrier = carrier
        self.jobs = carrier.jobs
        self.pressure = carrier.pressure
        self.history = History(stack.node)

    def ready(self) -> bool:
        """Whether a new event can start, which it can't ahead of those that are owed."""
        history = self.history
        if history.owed or (self.stack.link.starting() and history.full()):
            return False
        return not history.overdrawn() and self._may_leave()

    def _may_leave(self) -> bool:
        if not self.pressure.ready() or len(self.jobs.flying) >= self.stack.node.limits.window:
            return False
        if not self.jobs.full():
            return True
        # Push out none of our own events that no relay has taken on for any of its subscribers.
        spare = self.jobs.spare()
        if not (spare and spare.own and 0 < len(spare.pending) == len(spare.taken)):
            return bool(spare)
        # One whose subscribers have gone must not hold up others, nor the publisher for long.
        reachable = [tag for tag, each in self.carrier.gradients.table.active.items() if each.next]
        if any(tag in reachable for tag in spare.pending):
            return False
        now = self.stack.clock.now
        awaited = [self.carrier.gradients.table.get(tag) for tag in spare.pending]
        recent = any(gradient and now - gradient.changed < LIFETIME for gradient in awaited)
        return bool(reachable) or not recent or now - spare.began > _HOLD_UP

    def start(self, event: "Event", tags: list[bytes], by_chance: bool) -> None:
        self.history.add(event, tags)
        if by_chance:
            self.carrier.spread(event)
        if tags:
            if not by_chance:
                self.carrier.upkeep.events += 1
            self._set_out(event, tags, by_chance)
        elif self.carrier.overlay.peers and not by_chance:
            self.history.charge(self.stack.link.cost_us(len(event.body)))

    def _set_out(self, event: "Event", tags: list[bytes], by_chance: bool = False) -> None:
        if not event.slots[KEPT]:  # receipts set their pace, and they mustn't hold up others
            self.pressure.charge(len(event.body))
        job = self.jobs.table.get(event.short)
        if not (job and job.event.key == event.key):
            job = self.jobs.open(event, True, tags)
        if job:
            job.by_chance |= by_chance
            if not job.pending:
                job.event = event  # which may have another order
            self.carrier.take(job, tags, job.event.hops)
            self.carrier.send(job)

    def catch_up(self, gradient: "Gradient") -> None:
        under_way = bool(self.history.owed)
        self.history.look_back(gradient)
        if self.history.owed and not under_way:
            from roamcast.routing.adaptive.catch_up import CatchUp

            CatchUp(self.stack, self.history, self._may_leave, self._set_out)

    def unsent(self) -> "Iterator[Event]":
        for entry, _ in self.history.owed:
            yield entry.event()
        for job in self.jobs.order:
            if self.jobs.needed(job):
                yield job.event
