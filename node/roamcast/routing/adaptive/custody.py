"""Custody: a node holds an event until, for each of its subscribers, another node has taken it on.

One frame names a relay for every subscriber, and hearing that relay pass the event on is the
acknowledgement. Only a node that won't send the event on spends a frame on saying that it has it. A
relay that stays silent for longer than answers take is tried again, or another is. With no route,
an event waits for one until its lifetime ends.
"""

from roamcast.clock import cancel
from roamcast.overlay import HOP
from roamcast.routing.adaptive.acks import Acks
from roamcast.routing.adaptive.history import History
from roamcast.routing.adaptive.jobs import Jobs
from roamcast.routing.adaptive.patience import Patience
from roamcast.routing.adaptive.pressure import Pressure
from roamcast.routing.adaptive.relays import Relays, direct
from roamcast.routing.adaptive.spacing import Spacing
from roamcast.routing.adaptive.upkeep import Upkeep
from roamcast.wire.adaptive import (
    ACK_RECORD,
    BY_CHANCE,
    PRESSURE,
    PROMPT,
    ack_check,
    is_own_relay,
    read_slot,
)
from roamcast.wire.event import KEPT, LIFETIME, ORDER, ORDER_WAIT, PATH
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

_MANY = 3  # subscribers in range, of whom one is so likely to miss a frame that all answer at once
_BACK_TRIES = 6
_HASTY_TRIES = 4  # of an urgent event, which wait only as long as answers usually take
_OVERHEARD = 8  # copies for other nodes that are remembered

# Times in ms.
_STAGGER = 7  # between the relays of one frame, which may not hear each other
_HASTE = 4
_GATHER = 100  # for which a subscriber gathers acknowledgements
_APART = 10  # between events that have waited for a route
_QUEUED = 5000  # after which to see whether the queue has lost a frame
_HOLD_UP = 10_000  # for which an event with no route can hold up later ones


class Custody:
    spread: "Callable[[Event], None]"  # sends an event by chance

    def __init__(self, stack: "StackContext", overlay: "Overlay", gradients: "Gradients") -> None:
        self.stack = stack
        self.node = stack.node
        self.clock = stack.clock
        self.link = stack.link
        self.overlay = overlay
        self.gradients = gradients
        self.relays = Relays(stack, overlay, gradients)
        self.jobs = Jobs(self.node, gradients.withdrawn)
        self.history = History(self.node)
        self.timer: "Timer | None" = None
        self.acks = Acks(stack.link)
        self.patience = Patience()
        self.spacing = Spacing(stack.link)
        self.pressure = Pressure(self.node)
        self.upkeep = Upkeep(stack.beacons)
        self.overheard: list[tuple[bytes, int, bytes]] = []  # short key, hops, subscribers' tags
        self.link.handlers[ACK] = self._on_ack
        gradients.on_found = self._resume

    def ready(self) -> bool:
        """Whether a new event can start, which it can't ahead of those that are owed."""
        history = self.history
        if history.owed or (self.link.starting() and history.full()):
            return False
        return not history.overdrawn() and self.pressure.ready() and self._has_room()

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
        return bool(reachable) or not recent or now - spare.began > _HOLD_UP

    def start(self, event: "Event", tags: list[bytes], by_chance: bool) -> None:
        self.history.add(event, tags)
        if by_chance:
            self.spread(event)
        if tags:
            if not event.slots[KEPT]:  # receipts set their pace, and they mustn't hold up others
                self.pressure.charge(len(event.body))
            self.upkeep.events += not by_chance
            self._set_out(event, tags, by_chance)
        elif self.overlay.peers and not by_chance:
            self.history.charge(self.link.cost_us(len(event.body)))

    def _set_out(self, event: "Event", tags: list[bytes], by_chance: bool = False) -> None:
        job = self.jobs.table.get(event.short)
        if not (job and job.event.key == event.key):
            job = self.jobs.open(event, True, tags)
        if job:
            job.by_chance |= by_chance
            if not job.pending:
                job.event = event  # which may have another order
            self._take(job, tags, job.event.hops)
            self._send(job)

    def send_back(self, reply: "Event", peer: "Neighbour | None") -> None:
        """Each node on a reply's way is a last hop to it. Past a break, chance goes on."""
        if not peer:
            reply.slots[PATH] = b""
            self.spread(reply)
        elif job := self.jobs.open(reply, True, [peer.tag]):
            job.back = peer
            self._take(job, [peer.tag], reply.hops)
            self._send(job)

    def catch_up(self, gradient: "Gradient") -> None:
        under_way = bool(self.history.owed)
        self.history.look_back(gradient)
        if self.history.owed and not under_way:
            from roamcast.routing.adaptive.catch_up import CatchUp

            CatchUp(self.stack, self.history, self._has_room, self._set_out)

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
            if job and tag in job.pending:
                nearer = gradient and gradient.next and distance < gradient.distance
                if nearer or copy.hops > job.event.hops + 1 or job.relays.get(tag) is sender:
                    served.append(tag)
                    # Should that node turn to us after all, we must take the event on again.
                    job.taken[tag] = min(job.taken[tag], copy.hops - 2)
        if job:
            self._settle(job, served, sender)
        elif targets and not asked:
            tags = b"".join([target[0] for target in targets])
            self.overheard = [(copy.short, copy.hops, tags)] + self.overheard[: _OVERHEARD - 1]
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
        wait = (_STAGGER // 2 if copy.urgent else _STAGGER) * turn + self.clock.between(0, 1)
        onward = [tag for tag in asked if tag != self.node.tag] if self.node.tag in asked else asked
        if not onward:
            prompt = wait + self.clock.between(3, 9)
            wait = prompt if flags & PROMPT else self.clock.between(_GATHER - 15, _GATHER)
        elif not job:
            # The sender may have missed that its first choice did pass the event on.
            for short, hops, tags in self.overheard:
                if short == copy.short and hops > copy.hops:
                    onward = [tag for tag in onward if tag not in tags]
        audible = False
        if onward:
            job = None if self.node.stopping else job or self.jobs.open(copy, False, onward)
            if not job:
                return  # unanswered, the sender holds on to it
            if flags & BY_CHANCE:
                job.by_chance = True
            audible = self._relay(job, copy, onward, wait) and self._audible(job, sender)
        self.acks.add(copy.short, ack_check(copy.hops, asked), sender, None if audible else wait)

    def _relay(self, job: "Job", copy: "Event", tags: list[bytes], wait: int) -> bool:
        """Takes on those of the subscribers that it hasn't yet, and says if it sends at once."""
        # A copy that has made two more hops than the one we passed on has come back to us.
        fresh = [tag for tag in tags if copy.hops >= job.taken.get(tag, -2) + 2]
        # Two holders that hand an event to each other must not both take it for a repeat.
        job.event.hops = max(job.event.hops, copy.hops)
        if not fresh:
            return False
        circling = fresh[0] in job.taken
        self._take(job, fresh, copy.hops)
        if circling:  # going round and round won't mend the routes, but waiting may
            self._park(job, 20 * copy.hops)
        else:
            self._send(job, wait)
        return not circling

    def _audible(self, job: "Job", sender: "Neighbour") -> bool:
        """Whether the sender is about to hear, in one frame, that we carry the event on."""
        link = sender.link
        if link.broadcast and len(job.relays) == len(job.pending):
            for message in job.queued:
                if message.queue is link.data:
                    return len(job.event.body) + len(message.payload) + 60 < link.room
        return False

    def piggyback(self) -> None:
        now = self.clock.now
        self.spacing.measure(now)
        self.pressure.measure(self.jobs.flying, self.spacing.ms > 0)
        acks = self.acks.repeat(now, 2 * self._patience(0))
        if self.pressure.level() > 1:
            acks += PRESSURE + bytes((self.pressure.level() - 1,))
        if acks:
            self.link.attach(ACK, acks)

    def _on_ack(self, payload: bytes, sender: "Neighbour") -> None:
        for short, check in records(ACK_RECORD, payload):
            job = self.jobs.table.get(short)
            if short == PRESSURE:
                self.pressure.hear(check)
            elif job and job.pending:
                named = [tag for tag, relay in job.relays.items() if relay is sender]
                whole = ack_check(job.event.hops + 1, named) == check
                self._settle(job, [sender.tag] + (named if whole else []), sender)

    def _settle(self, job: "Job", tags: list[bytes], taker: "Neighbour") -> None:
        for tag in tags:
            if tag in job.pending:
                job.pending.remove(tag)
                if job.relays.get(tag) is taker:
                    self.overlay.answered(taker)
                    if job.aired and not job.tries and (job.prompt or tag != taker.tag):
                        self.patience.answered(job.sent, self.clock.now)
                if not job.pending:
                    self.jobs.rest(job)
        # What is left may have no route, and then mustn't take up the window.
        if job.event.short in self.jobs.flying and not any(t in job.relays for t in job.pending):
            self._park(job)

    # Sending.

    def _take(self, job: "Job", tags: list[bytes], hops: int) -> None:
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

    def _send(self, job: "Job", wait: int = 0) -> None:
        self.jobs.rest(job)
        if job.tries:
            self._follow_restarts(job)
        if not job.pending:
            return
        if self._outdated(job):
            return
        held_up = self.jobs.parked or self.clock.now - job.event.born > ORDER_WAIT
        if held_up and not (job.tries or job.back or job.event.slots[ORDER]):
            from roamcast.routing.adaptive.order import carried, linked

            job.event = linked(job.event, job.pending, carried(self.jobs.order, job.event))
        event = job.event
        before = job.relays
        if job.back and (job.back not in self.overlay.peers or job.tries >= _BACK_TRIES):
            job.pending = []
            self.send_back(event, None)
            return
        job.relays, slots = (
            direct(job.back) if job.back else self.relays.choose(job.pending, not job.by_chance)
        )
        for tag in job.pending if len(job.relays) < len(job.pending) else ():
            if tag not in job.relays and (tag in before or not job.tries):
                self.gradients.stranded(tag)
        if job.by_chance and not job.own:  # where routes end, chance goes on
            job.pending = [tag for tag in job.pending if tag in job.relays]
            if not job.pending:
                return

        job.prompt = self._prompt(job)
        flags = (PROMPT if job.prompt else 0) | (BY_CHANCE if job.by_chance else 0)
        for targets, peers in slots:
            job.queued += tuple(self.link.forward(event, bytes((flags,)) + targets, wait, peers))
        for message in job.queued:
            message.sent = self._on_sent

        job.aired = False
        if job.queued:
            self.jobs.flying[event.short] = job
            self._wake(job, wait + _QUEUED)
        else:
            self._park(job)

    def _outdated(self, job: "Job") -> bool:
        """Gives up an event that has expired or been replaced."""
        expired = self.clock.now - job.event.born > job.event.life
        if expired or self.jobs.superseded(job.event):
            self.jobs.close(job, "expired" if expired else "superseded")
        return not job.pending

    def _prompt(self, job: "Job") -> bool:
        """Whether the subscribers in range should answer at once, in frames of their own."""
        last_hops = sum([tag == relay.tag for tag, relay in job.relays.items()])
        if job.event.urgent or job.event.asks or job.back or self.upkeep.sparse():
            return True
        if job.tries > (0 if last_hops == len(job.relays) else 2):
            return True
        if last_hops >= _MANY and not self.spacing.ms:
            return True
        return 2 * len(self.jobs.flying) >= self.node.limits.window

    def _park(self, job: "Job", pause: int = 0) -> None:
        self.jobs.rest(job)
        self.jobs.parked[job.event.short] = job
        job.aired = False
        job.tries = job.tries or 1
        # The longer they have waited, the more thinly they set out when a partition heals.
        spread = min((self.clock.now - job.began) // 2, 2500)
        self._wake(job, pause or 100 + self.clock.between(0, spread))

    def _resume(self, tag: bytes) -> None:
        """The events that waited for a route set out in their order, a little apart."""
        delay = 0
        for job in self.jobs.order if self.jobs.parked else ():
            if tag in job.pending and job.event.short in self.jobs.parked:
                delay += _APART
                self._wake(job, delay)

    def _follow_restarts(self, job: "Job") -> None:
        for tag in job.pending[:]:
            if successor := self.gradients.successor(tag):
                job.pending.remove(tag)
                hops = job.taken.pop(tag)
                if successor not in job.taken:
                    job.taken[successor] = hops
                    job.pending.append(successor)

    def _patience(self, retries: int) -> int:
        """Where frames are spaced, an answer may be in the second that a relay sends."""
        return self.patience.ms(retries, 3 * self.spacing.ms)

    def _on_sent(self, message: "Message") -> None:
        job = message.event and self.jobs.flying.get(message.event.short)
        if job:
            wait = self._patience(job.tries) + _STAGGER * (len(set(job.relays.values())) - 1)
            wait += self.link.cost_us(len(job.event.body)) // 1000  # our frame, and the relay's
            wait += 60 * (len(job.event.body) // self.link.room)  # for asking for lost fragments
            # Each holder waits a little longer than the next, whose own retry is an answer too.
            wait += min(max([far for _, _, far in read_slot(message.payload)[1]]), 5 * HOP) - HOP
            if job.event.urgent and job.tries < _HASTY_TRIES:
                wait = (
                    self.patience.usual() + _STAGGER // 2 * len(set(job.relays.values())) + _HASTE
                )
            job.sent = self.clock.now
            job.aired = True
            self._wake(job, wait + self.clock.between(0, wait // 6))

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
            elif job.aired:
                self._review(job)
            elif any(message.waiting() for message in job.queued):
                self._wake(job, _QUEUED)  # to send it again would cost it its place
            else:
                self._send(job)

    def _review(self, job: "Job") -> None:
        """Sends again if a relay has been silent for longer than it has reason to."""
        silent = [job.relays[tag] for tag in job.pending if tag in job.relays]
        gathering = job.sent + _GATHER + self._patience(0) - self.clock.now
        if silent and not job.prompt and gathering > 0:
            silent = [r for tag, r in job.relays.items() if tag in job.pending and tag != r.tag]
            if not silent:
                self._wake(job, gathering)
                return
        for relay in silent:
            self.overlay.missed(relay, job.sent)
        self.patience.missed(job.sent)
        self.relays.forget()
        job.tries += 1
        self._send(job)
