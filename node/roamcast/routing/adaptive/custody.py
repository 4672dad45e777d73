"""Custody: a node holds an event until, for each of its subscribers, another node has taken it on.

One frame names a relay for every subscriber, and hearing that relay pass the event on is the
acknowledgement. That frame is missed as often as the first, so each node also lists what it has
taken in the next frames that it sends anyway, and a retry waits for that unless many subscribers
would be held up. Only a node that won't send the event on spends a frame on saying that it has it.
With no route, an event waits for one until its lifetime ends.
"""

import struct

from roamcast.clock import cancel
from roamcast.routing.adaptive.history import History
from roamcast.routing.adaptive.jobs import Jobs
from roamcast.routing.adaptive.relays import Relays
from roamcast.wire.adaptive import ACK_RECORD, BY_CHANCE, PROMPT, ack_check, is_own_relay
from roamcast.wire.event import LIFETIME
from roamcast.wire.frame import records
from roamcast.wire.kinds import ACK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from roamcast.clock import Timer
    from roamcast.link import Link, Message
    from roamcast.link.neighbours import Neighbour
    from roamcast.overlay import Overlay
    from roamcast.protocol import StackContext
    from roamcast.routing.adaptive.gradient import Gradient
    from roamcast.routing.adaptive.gradients import Gradients
    from roamcast.routing.adaptive.jobs import Job
    from roamcast.wire.event import Event

_MANY = 3  # subscribers behind one hop that are worth a hasty retry
_ECHOES = 48  # bytes of acknowledgements that a frame repeats
_LOYAL = 2  # tries through one relay

# What should have been heard by the time that a job is next due.
_UNSENT = 0
_FORWARDED = 1  # the relays' own frames
_ECHOED = 2  # their following frames
_GATHERED = 3  # the subscribers' acknowledgements

# Times in ms.
_STAGGER = 7  # between the relays of one frame, which may not hear each other
_HASTY = 22  # within which a relay is heard on an idle channel
_ECHO = 200  # within which a busy relay sends again
_GATHER = 300  # for which a subscriber gathers acknowledgements
_STRAIN = 6  # of extra patience for each 256th of frames, beyond a quarter, that need a retry
_QUEUED = 5000  # after which to see whether the queue has lost a frame
_PATIENCE = 10_000  # for which an event with no route can hold up later ones


class Custody:
    spread: "Callable[[Event], None]"  # sends an event by chance

    def __init__(self, stack: "StackContext", overlay: "Overlay", gradients: "Gradients") -> None:
        self.node = stack.node
        self.clock = stack.clock
        self.link = stack.link
        self.overlay = overlay
        self.gradients = gradients
        self.relays = Relays(stack, overlay, gradients)
        self.jobs = Jobs(self.node, gradients.withdrawn)
        self.history = History(self.node)
        self.catching_up = False
        self.timer: "Timer | None" = None
        self.queue_delay_x8 = 0  # of our frames, in eighths of a ms: a sign of the relays' too
        self.strain = 0  # the share of recent frames that needed a retry, in 256ths
        self.fresh = self.echo = b""  # acknowledgements for the frame after next, and for the next
        self.echoed = 0
        self.link.handlers[ACK] = self._on_ack

    def ready(self) -> bool:
        """Whether a new event can start, which it can't ahead of those that are owed."""
        history = self.history
        if history.owed or (self.link.starting() and history.full()):
            return False
        return not history.overdrawn() and self._has_room()

    def _has_room(self) -> bool:
        if len(self.jobs.flying) >= self.node.limits.window:
            return False
        if not self.jobs.full():
            return True
        # Push out no event that has yet to get its chance.
        spare = self.jobs.spare()
        if not (spare and spare.own and 0 < len(spare.pending) == len(spare.taken)):
            return bool(spare)
        # One whose subscribers have gone must not hold up others, nor the publisher for long.
        reachable = [tag for tag, each in self.gradients.table.active.items() if each.next]
        if any(tag in reachable for tag in spare.pending):
            return False
        now = self.clock.now
        awaited = [self.gradients.table.get(tag) for tag in spare.pending]
        recent = any(gradient and now - gradient.changed < LIFETIME for gradient in awaited)
        return bool(reachable) or not recent or now - spare.began > _PATIENCE

    def start(self, event: "Event", tags: list[bytes], by_chance: bool) -> None:
        self.history.add(event, tags)
        if by_chance:
            self.spread(event)
        if tags:
            self._set_out(event, tags, by_chance)
        elif self.overlay.peers and not by_chance:
            self.history.charge(self.link.cost_us(len(event.body)))

    def _set_out(self, event: "Event", tags: list[bytes], by_chance: bool = False) -> None:
        job = self.jobs.table.get(event.short)
        if not (job and job.event.key == event.key):
            job = self.jobs.open(event, True, tags)
        if job:
            job.by_chance |= by_chance
            self._take(job, tags, job.event.hops, 0)

    def catch_up(self, gradient: "Gradient") -> None:
        """Sends what was published after a subscription was made, but before word of it came."""
        self.history.look_back(gradient)
        if self.history.owed and not self.catching_up:
            self.catching_up = True
            self.clock.after(self.clock.between(50, 150), self._send_owed)

    def _send_owed(self) -> None:
        owed = self.history.owed
        while owed and self._has_room() and self.link.ready():
            entry, tag = owed.pop(0)
            if self.clock.now - entry.born < LIFETIME:
                self._set_out(entry.event(), [tag])
            else:
                self.node.drop("expired", entry.event().name)
        self.catching_up = bool(owed)
        if owed:
            self.clock.after(10, self._send_owed)

    def unsent(self) -> "Iterator[Event]":
        yield from (entry.event() for entry, _ in self.history.owed)
        yield from (job.event for job in self.jobs.order if self.jobs.needed(job))

    def links(self, event: "Event") -> "list[Link]":
        """The radios on which this node has named a relay for an event."""
        job = self.jobs.table.get(event.short)
        return [peer.link for peer in job.relays.values() if peer.link.broadcast] if job else []

    # Hearing.

    def on_copy(
        self,
        copy: "Event",
        sender: "Neighbour",
        flags: int,
        targets: list[tuple[bytes, bytes, int]],
    ) -> None:
        job = self.jobs.table.get(copy.short)
        if job and job.event.key != copy.key:
            job = None
        asked = []
        before = []  # the relays that have their turn before us
        served = [sender.tag]
        for tag, handle, distance in targets:
            gradient = self.gradients.glimpse(tag, sender, distance, not flags & BY_CHANCE)
            if handle == self.node.handle:
                asked.append(gradient.tag if gradient else tag)  # one copy serves all jobs
                continue
            if not (asked or is_own_relay(tag, handle) or handle in before):
                before.append(handle)
            nearer = gradient and gradient.next and distance < gradient.distance
            if job and (nearer or job.relays.get(tag) is sender):
                served.append(tag)
        if job:
            self._settle(job, served, sender)
        if asked:
            self._accept(job, copy, sender, asked, len(before), flags)

    def _accept(
        self,
        job: "Job | None",
        copy: "Event",
        sender: "Neighbour",
        asked: list[bytes],
        turn: int,
        flags: int,
    ) -> None:
        wait = _STAGGER * turn + self.clock.between(0, 1)
        onward = [tag for tag in asked if tag != self.node.tag] if self.node.tag in asked else asked
        audible = False
        if onward:
            job = None if self.node.stopping else job or self.jobs.open(copy, False, onward)
            if not job:
                return  # unanswered, the sender holds on to it
            if flags & BY_CHANCE:
                job.by_chance = True
            # A copy that has made two more hops than the one we passed on has come back to us.
            fresh = [tag for tag in onward if copy.hops >= job.taken.get(tag, -2) + 2]
            if fresh:
                # Going round and round won't mend the routes, but waiting may.
                pause = 20 * copy.hops if fresh[0] in job.taken else 0
                job.event.hops = max(job.event.hops, copy.hops)
                self._take(job, fresh, copy.hops, wait + pause)
                audible = not pause and self._audible(job, sender)
        if audible and len(self.fresh) >= _ECHOES:
            return
        record = struct.pack(ACK_RECORD, copy.short, ack_check(copy.hops, asked))
        if not audible:
            gather = _ECHO // 2 if onward else _GATHER
            self.link.batch(ACK, record, wait + 3 if flags & PROMPT else gather, sender)
        if len(self.fresh) < _ECHOES:
            self.fresh += record

    def _audible(self, job: "Job", sender: "Neighbour") -> bool:
        """Whether the sender is about to hear, in one frame, that we carry the event on."""
        link = sender.link
        if link.broadcast and len(job.relays) == len(job.pending):
            for message in job.queued:
                if message.queue is link.data:
                    return len(job.event.body) + len(message.payload) + 60 < link.room
        return False

    def piggyback(self) -> None:
        """Repeats, in the frame that is leaving, the acknowledgements of the one before."""
        if self.echo and self.clock.now - self.echoed < _ECHO + 50:
            self.link.batch(ACK, self.echo, 0)
        self.echo = self.fresh
        self.fresh = b""
        self.echoed = self.clock.now

    def _on_ack(self, payload: bytes, sender: "Neighbour") -> None:
        for short, check in records(ACK_RECORD, payload):
            job = self.jobs.table.get(short)
            if job and job.pending:
                named = [tag for tag, relay in job.relays.items() if relay is sender]
                whole = ack_check(job.event.hops + 1, named) == check
                self._settle(job, [sender.tag] + (named if whole else []), sender)

    def _settle(self, job: "Job", tags: list[bytes], taker: "Neighbour") -> None:
        for tag in tags:
            if tag in job.pending:
                job.pending.remove(tag)
                if job.relays.get(tag) is taker:
                    self.overlay.answered(taker)
                if not job.pending:
                    self.strain -= self.strain >> 4
                    self.jobs.rest(job)
        # What is left may have no route, and then mustn't take up the window.
        if job.event.short in self.jobs.flying and not any(t in job.relays for t in job.pending):
            self.jobs.rest(job)
            self._park(job)

    # Sending.

    def _take(self, job: "Job", tags: list[bytes], hops: int, wait: int) -> None:
        for tag in tags:
            if len(job.taken) >= self.node.limits.subscribers and tag not in job.taken:
                job.by_chance = True
                self.spread(job.event)
                break
            job.taken[tag] = hops
            if tag not in job.pending:
                job.pending.append(tag)
        job.tries = 0
        job.began = self.clock.now
        if job.pending:
            self._send(job, wait)

    def _send(self, job: "Job", wait: int = 0) -> None:
        self.jobs.rest(job)
        if job.tries:
            self._follow_restarts(job)
            if not job.pending:
                return
        event = job.event
        # A relay that was named may well have the event, and another would make a second copy.
        loyal = job.relays if 0 < job.tries < _LOYAL else None
        job.relays, slots = self.relays.choose(job.pending, loyal, not job.by_chance)
        if len(job.relays) < len(job.pending) and not job.tries:
            for tag in job.pending:
                if tag not in job.relays:
                    self.gradients.stranded(tag)
        if job.by_chance and not job.own:  # where routes end, chance goes on
            job.pending = [tag for tag in job.pending if tag in job.relays]
            if not job.pending:
                return

        job.prompt = job.tries > 1 or 2 * len(self.jobs.flying) >= self.node.limits.window
        flags = (PROMPT if job.prompt else 0) | (BY_CHANCE if job.by_chance else 0)
        for targets, peers in slots:
            job.queued += tuple(self.link.forward(event, bytes((flags,)) + targets, wait, peers))
        for message in job.queued:
            message.sent = self._on_sent

        job.stage = _UNSENT
        if job.queued:
            self.jobs.flying[event.short] = job
            self._wake(job, wait + _QUEUED)
        else:
            self._park(job)

    def _park(self, job: "Job") -> None:
        self.jobs.parked[job.event.short] = job
        job.stage = _UNSENT
        job.tries = job.tries or 1
        # The longer they have waited, the more thinly they set out when a partition heals.
        spread = min((self.clock.now - job.began) // 2, 2500)
        self._wake(job, 100 + self.clock.between(0, spread))

    def _follow_restarts(self, job: "Job") -> None:
        for tag in job.pending[:]:
            if successor := self.gradients.successor(tag):
                job.pending.remove(tag)
                hops = job.taken.pop(tag)
                if successor not in job.taken:
                    job.taken[successor] = hops
                    job.pending.append(successor)

    def _on_sent(self, message: "Message") -> None:
        now = self.clock.now
        if message.due < now < message.due + 250:
            self.queue_delay_x8 += now - message.due
        self.queue_delay_x8 -= self.queue_delay_x8 >> 3
        job = message.event and self.jobs.flying.get(message.event.short)
        if job:
            patience = _HASTY + _STAGGER * len(set(job.relays.values())) + self.queue_delay_x8 // 3
            patience += 60 * (len(job.event.body) // self.link.room)  # for fragments
            if self.strain > 64:  # or retries would feed congestion
                patience += (self.strain - 64) * _STRAIN
            if job.tries > 2:
                patience = min(patience << min(job.tries - 2, 4), max(patience, 1500))
            job.sent = now
            job.stage = _FORWARDED
            self._wake(job, patience + self.clock.between(0, patience // 3))

    def _wake(self, job: "Job", delay: int) -> None:
        """One timer serves all jobs: most are settled long before they are due."""
        job.due = self.clock.now + delay
        if not self.timer or job.due < self.timer[0]:
            cancel(self.timer)
            self.timer = self.clock.after(delay, self._sweep)

    def _sweep(self) -> None:
        self.timer = None
        for job in list(self.jobs.flying.values()) + list(self.jobs.parked.values()):
            if job.due > self.clock.now:
                self._wake(job, job.due - self.clock.now)
            elif job.stage != _UNSENT:
                self._review(job)
            elif any(message.waiting() for message in job.queued):
                self._wake(job, _QUEUED)  # to send it again would cost it its place
            else:
                self._send(job)

    def _review(self, job: "Job") -> None:
        """Sends again if a relay has been silent for longer than it has reason to."""
        waiting = [tag for tag in job.pending if tag in job.relays]
        if waiting and not job.prompt and job.stage != _GATHERED:
            waiting = [tag for tag in waiting if job.relays[tag].tag != tag]
            hasty = len(waiting) >= _MANY and not job.tries
            if not (waiting if job.stage == _ECHOED else hasty):
                job.stage += 1
                self._wake(job, _ECHO if job.stage == _ECHOED else _GATHER)
                return
        silent = [job.relays[tag] for tag in waiting]
        for relay in silent:
            self.overlay.missed(relay, job.sent)
        if any(relay.heard > job.sent - 100 for relay in silent):  # busy, then, and not gone
            self.strain += (256 - self.strain) >> 4
        job.tries += 1
        self._send(job)
