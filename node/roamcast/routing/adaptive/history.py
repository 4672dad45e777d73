"""The events that started at this node lately, for a subscriber whose filter is still on its way.

A publisher sends an event only to those that it knows to want it. When it learns a filter, it owes
that subscriber the matching events published since the subscription was made. Those that have left
the history by then can't be matched any more, so each is counted as `forgotten`.
"""

from roamcast.filters import matches
from roamcast.overlay import HOP
from roamcast.wire.event import KEPT, LIFETIME, Event, key_in
from roamcast.wire.origin import make_key, number_of, origin_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.context import Context
    from roamcast.routing.adaptive.gradient import Gradient

# The ms by which a subscription's age may be understated, as it leaves out time in queues.
_SLACK = 1000
_SLACK_PER_HOP = 250
# Events that nobody is known to want may come this many times as fast as the channel could carry
# them, after a burst of this much airtime. Of any more, some would expire if a filter did arrive.
_OVERDRIVE = 5
_BURST_US = 10_000_000
_RUNS = 4  # of the latest forgotten events
_RUN, _LONG_RUN = 500, 6000  # ms that each of those spans, and that an older one does


class Entry:
    audience = b""  # if it went by chance, the handles of all who are known to want it

    def __init__(self, event: Event, tags: list[bytes]) -> None:
        self.born = event.born
        self.kept = bool(event.slots[KEPT])
        self.data = event.encode(event.born)  # far smaller than the event as an object
        self.tags = tags  # of those to whom it was sent, or is owed

    def event(self) -> Event:
        event = Event.decode(self.data, self.born)
        event.hops -= 1  # encoding counts the hop to come
        return event


class _Run:
    """Forgotten events whose keys follow each other, and the subscribers that all were sent to."""

    def __init__(self, entry: Entry) -> None:
        key = key_in(entry.data)
        self.origin, self.first = origin_of(key), number_of(key)
        self.end = self.first + 1
        self.began = self.born = entry.born
        self.tags = entry.tags

    def absorb(self, later: "_Run") -> bool:
        if (later.origin, later.first) != (self.origin, self.end):
            return False
        self.end = later.end
        self.born = later.born
        self.tags = [tag for tag in self.tags if tag in later.tags]
        return True


class History:
    def __init__(self, node: "Context") -> None:
        self.node = node
        self.entries: list[Entry] = []  # oldest first
        self.size = 0
        self.unspent_us = 0  # as of `charged`
        self.charged = node.clock.now
        self.forgotten: list[_Run] = []
        self.owed: list[tuple[Entry, bytes]] = []  # with the subscriber's tag, the next one first

    def full(self) -> bool:
        limits = self.node.limits
        room = limits.recent_bytes - limits.event_bytes
        return len(self.entries) >= limits.recent or self.size > room

    def charge(self, airtime_us: int) -> None:
        """Takes what an event that went to nobody would have cost."""
        self.unspent_us = self._unspent_us() + airtime_us
        self.charged = self.node.clock.now

    def overdrawn(self) -> bool:
        return self._unspent_us() > _BURST_US

    def _unspent_us(self) -> int:
        return max(0, self.unspent_us - 1000 * _OVERDRIVE * (self.node.clock.now - self.charged))

    def add(self, event: Event, tags: list[bytes]) -> None:
        while self.full():
            entry = self._pop()
            if not entry.kept:  # or its holder sends it again
                self._forget(_Run(entry))
        self.entries.append(Entry(event, tags))
        self.size += len(self.entries[-1].data)

    def expire(self, now: int) -> None:
        while self.entries and now - self.entries[0].born > LIFETIME:
            self._pop()
        self.forgotten = [run for run in self.forgotten if now - run.born <= LIFETIME]

    def look_back(self, gradient: "Gradient") -> None:
        """Adds to `owed` what a subscriber's new filter wants and hasn't been sent."""
        tag = gradient.tag
        since = gradient.since - _SLACK - _SLACK_PER_HOP * min(gradient.distance // HOP, 16)
        for run in self.forgotten:
            if run.born > since and tag not in run.tags:
                run.tags = run.tags + [tag]
                for number in range(run.first, run.end):
                    self.node.drop("forgotten", make_key(run.origin, number))
        for entry in self.entries:
            due = entry.born > since and tag not in entry.tags
            if due and matches(gradient.filter, entry.event().attrs):
                if len(self.owed) >= 2 * self.node.limits.recent:
                    self.node.drop("queue_full", entry.event().name)
                    continue
                entry.tags = entry.tags + [tag]
                self.owed.append((entry, tag))

    def _forget(self, run: _Run) -> None:
        """Older runs are joined where they can be: at worst, too many events are then named."""
        runs = self.forgotten
        if runs and run.born - runs[-1].began <= _RUN and runs[-1].absorb(run):
            return
        runs.append(run)
        if len(runs) > _RUNS:
            older, newer = runs[-_RUNS - 1], runs[-_RUNS]
            if newer.born - older.began <= _LONG_RUN and older.absorb(newer):
                runs.remove(newer)
        if len(runs) > 2 * self.node.limits.recent:
            del runs[0]

    def _pop(self) -> Entry:
        entry = self.entries.pop(0)
        self.size -= len(entry.data)
        return entry
