"""Back pressure: where events pile up, the publishers around are made to wait.

After Fusion (Hull and others, 2004) and IFRC (Rangwala and others, 2006). A node's pressure counts
the publishers whose events it has in flight, and the events that are overdue. Every frame tells it
to the neighbours, and it falls by one with each hop and as time passes. Under pressure each
publisher leaves the same time between its events, so a quick one gives way and a slow one doesn't
notice. As the backlog itself sets that time, there is no rate to search for.
"""

from roamcast.wire.origin import id_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.context import Context
    from roamcast.routing.adaptive.jobs import Job
    from roamcast.routing.adaptive.spacing import Spacing

_FEW = 4  # publishers, whose events may well be in flight together
_NORMAL = 1  # pairs of overdue events
_STOPS_ONE = 8  # the level that all but stops one publisher
_STEEP = 2  # levels for each further one
_EXCESS = 6  # thousandths of the channel, for each level
_HIGHEST = 63
_OVERDUE = 500  # ms
_FADE = 50  # ms for each step down
_IDLE = 3000  # ms between events, after which a publisher has no backlog
_SMALL_TABLE = 24  # events; a node that can hold fewer counts each for more


class Pressure:
    def __init__(self, node: "Context") -> None:
        self.node = node
        self.clock = node.clock
        # The level as it was when it was last raised; the last event's size, and the least wait.
        self.peak = self.size = self.least = 0
        self.raised = self.published = node.clock.now

    def level(self) -> int:
        return max(0, self.peak - (self.clock.now - self.raised) // _FADE)

    def hear(self, level: int) -> None:
        if level > self.level():
            self.peak, self.raised = min(level, _HIGHEST), self.clock.now

    def measure(self, flying: "dict[bytes, Job]", channel: "Spacing") -> None:
        weight = max(1, _SMALL_TABLE // self.node.limits.custody)
        if weight * len(flying) <= _FEW // 2:
            return
        late = self.clock.now - _OVERDUE
        # The queue of a node's own events has a limit of its own.
        overdue = 0
        for job in flying.values():
            overdue += job.began < late and (job.tries > 0 or not job.own)
        level = weight * (overdue // 2) - _NORMAL
        publishers = weight
        if channel.busy or level > _STEEP * publishers + _STOPS_ONE:  # or their number can't matter
            publishers *= len({id_of(job.event.key) for job in flying.values()})
        if channel.busy and publishers > _FEW // 2:
            # These two tell of a sudden load long before any event is overdue.
            level += _STEEP * max(0, publishers - _FEW) + channel.excess // _EXCESS
        # A few publishers are stopped by little, and more would only delay the modest ones.
        self.hear(min(level, _STEEP * publishers + _STOPS_ONE))

    def charge(self, size: int) -> None:
        """This node has published an event."""
        self.least = self._wait() * 3 // 4 if self.clock.now - self.published < _IDLE else 0
        self.published, self.size = self.clock.now, size

    def ready(self) -> bool:
        return self.clock.now - self.published >= self._wait()

    def _wait(self) -> int:
        """After an event of 60 bytes, it is 21 ms at level 1 and 0.8 s at level 20.

        It shrinks by at most a quarter from one event to the next. Otherwise a lull in the frames
        that bring word of pressure would let a publisher's whole backlog out at once.
        """
        level = self.level()
        return max(self.least, level * (level + 20) * (self.size + 60) // 120)
