"""Sends each event that this node has in custody, again and again until it has been taken on.

A relay that stays silent for longer than answers take is tried again, or another is. With no route,
an event is *parked*: it waits for one until its lifetime ends. Taking kept events across
gaps is another matter, which `services/carrying` deals with.
"""

from roamcast.clock import cancel
from roamcast.overlay import HOP
from roamcast.routing.adaptive.jobs import Jobs
from roamcast.routing.adaptive.patience import Patience
from roamcast.routing.adaptive.relays import Relays, direct
from roamcast.routing.adaptive.spacing import Spacing
from roamcast.routing.adaptive.upkeep import Upkeep
from roamcast.wire.adaptive import BY_CHANCE, GATHER, PROMPT, STAGGER, furthest
from roamcast.wire.event import ORDER, ORDER_WAIT, PATH

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.clock import Timer
    from roamcast.link import Message
    from roamcast.link.neighbours import Neighbour
    from roamcast.overlay import Overlay
    from roamcast.protocol import StackContext
    from roamcast.routing.adaptive.gradients import Gradients
    from roamcast.routing.adaptive.jobs import Job
    from roamcast.routing.adaptive.pressure import Pressure
    from roamcast.wire.event import Event

_MANY = 3  # subscribers in range, of whom one is so likely to miss a frame that all answer at once
_HASTY_TRIES = 4  # of an urgent event, which wait only as long as answers usually take
_BACK_TRIES = 4  # of a reply, after which it goes by chance as well

# Times in ms.
_APART = 10  # between events that have waited for a route
_QUEUED = 5000  # after which to see whether the queue has lost a frame


class Carrier:
    spread: "Callable[[Event], None]"  # sends an event by chance

    def __init__(
        self,
        stack: "StackContext",
        overlay: "Overlay",
        gradients: "Gradients",
        pressure: "Pressure",
    ) -> None:
        self.node = stack.node
        self.clock = stack.clock
        self.link = stack.link
        self.overlay = overlay
        self.gradients = gradients
        self.relays = Relays(stack, overlay, gradients)
        self.jobs = Jobs(self.node, gradients.withdrawn)
        self.pressure = pressure
        self.patiences = Patience(), Patience()  # at ease, and under load
        self.spacing = Spacing(stack.link)
        self.upkeep = Upkeep(stack.beacons)
        self.timer: "Timer | None" = None
        self.next_unparking = self.clock.now
        gradients.on_found = self._resume

    def take(self, job: "Job", tags: list[bytes], hops: int) -> None:
        """Takes on a job's event for some more subscribers."""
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

    def send_back(self, reply: "Event", peer: "Neighbour | None") -> None:
        """Each node on a reply's way is a last hop to it. Past a break, chance goes on."""
        if not peer:
            reply.slots[PATH] = b""
            self.spread(reply)
        elif job := self.jobs.open(reply, True, [peer.tag]):
            job.back = peer
            self.take(job, [peer.tag], reply.hops)
            self.send(job)

    def send(self, job: "Job", wait: int = 0) -> None:
        self.jobs.rest(job)
        if job.tries:
            self._follow_restarts(job)
        if not job.pending or self._outdated(job):
            return
        old = self.clock.now - job.event.born > ORDER_WAIT
        if (old or self.jobs.parked) and not (job.tries or job.back or job.event.slots[ORDER]):
            from roamcast.routing.adaptive.order import carried, linked

            job.event = linked(job.event, job.pending, carried(self.jobs.order, job.event, old))
        event = job.event
        before = job.relays
        if job.back and job.tries == _BACK_TRIES:
            self.send_back(event.with_order(b""), None)
        job.relays, slots = (
            direct(job.back) if job.back else self.relays.choose(job.pending, not job.by_chance)
        )
        unrouted = len(job.relays) < len(job.pending)
        if unrouted:
            for tag in job.pending:
                if tag not in job.relays and (tag in before or not job.tries):
                    self.gradients.stranded(tag)
        if event.urgent and (unrouted or job.tries == _HASTY_TRIES - 1):
            self.spread(event)  # it can't wait for a route to be mended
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
            self.park(job)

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
        # After one miss if only subscribers are named; with relays too, the miss may be theirs.
        if job.tries > (0 if last_hops == len(job.relays) else 2):
            return True
        if last_hops >= _MANY and not self.spacing.ms:
            return True
        return 2 * len(self.jobs.flying) >= self.node.limits.window

    def settle(self, job: "Job", tags: list[bytes], taker: "Neighbour") -> None:
        """Another node has taken the event on for some of its subscribers."""
        for tag in tags:
            if tag in job.pending:
                job.pending.remove(tag)
                if job.relays.get(tag) is taker:
                    self.overlay.answered(taker)
                    if job.aired and not job.tries and (job.prompt or tag != taker.tag):
                        self._patience().answered(job.sent, self.clock.now)
                if not job.pending:
                    self.jobs.rest(job)
        # What is left may have no route, and then mustn't take up the window.
        if job.event.short in self.jobs.flying and not any(t in job.relays for t in job.pending):
            self.park(job)

    def park(self, job: "Job", pause: int = 0) -> None:
        self.jobs.rest(job)
        self.jobs.parked[job.event.short] = job
        job.aired = False
        job.tries = job.tries or 1
        # The longer they have waited, the more thinly they set out when a partition heals.
        spread = min((self.clock.now - job.began) // 2, 2500)
        self._wake(job, pause or 100 + self.clock.between(0, spread))

    def _resume(self, tag: bytes) -> None:
        for job in self.jobs.parked.values():
            if tag in job.pending:
                self._wake(job, _APART)

    def _unpark(self) -> None:
        """Parked events set out in their order, a little apart, and further under pressure.

        Where a partition heals there may be hundreds, which together would jam the way.
        """
        now = self.clock.now
        for job in self.jobs.order[:]:
            if job.event.short in self.jobs.parked:
                due = job.due if job.event.urgent else max(job.due, self.next_unparking)
                if due > now:
                    self._wake(job, due - now)
                else:
                    self.send(job)
                    if job.queued:
                        self.next_unparking = now + _APART * (1 + self.pressure.level())

    def _follow_restarts(self, job: "Job") -> None:
        for tag in job.pending[:]:
            if successor := self.gradients.successor(tag):
                job.pending.remove(tag)
                hops = job.taken.pop(tag)
                if successor not in job.taken:
                    job.taken[successor] = hops
                    job.pending.append(successor)

    def _patience(self) -> Patience:
        """What answers take under load is learned apart, and so is forgotten when that ends."""
        return self.patiences[bool(self.spacing.ms or self.pressure.level())]

    def timeout(self, retries: int) -> int:
        """Where frames are spaced, an answer may be in the second that a relay sends."""
        return self._patience().ms(retries, 3 * self.spacing.ms)

    def _on_sent(self, message: "Message") -> None:
        job = message.event and self.jobs.flying.get(message.event.short)
        if job:
            turns = len(set(job.relays.values()))
            wait = self.timeout(job.tries) + STAGGER * (turns - 1)
            wait += self.link.cost_us(len(job.event.body)) // 1000  # our frame, and the relay's
            wait += 60 * (len(job.event.body) // self.link.room)  # for asking for lost fragments
            # Each holder waits a little longer than the next, whose own retry is an answer too.
            wait += min(furthest(message.payload), 5 * HOP) - HOP
            if job.event.urgent and job.tries < _HASTY_TRIES:
                wait = self._patience().usual() + STAGGER // 2 * (turns + 1) + 1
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
        for job in list(self.jobs.flying.values()):
            if job.due > self.clock.now:
                self._wake(job, job.due - self.clock.now)
            elif job.aired:
                self._review(job)
            elif any(message.waiting() for message in job.queued):
                self._wake(job, _QUEUED)  # to send it again would cost it its place
            else:
                self.send(job)
        if self.jobs.parked:
            self._unpark()

    def _review(self, job: "Job") -> None:
        """Sends again if a relay has been silent for longer than it has reason to."""
        silent = [job.relays[tag] for tag in job.pending if tag in job.relays]
        gathering = job.sent + GATHER + self.timeout(0) - self.clock.now
        if silent and not job.prompt and gathering > 0:
            # A subscriber may still be gathering acknowledgements, but no relay is.
            silent = [
                relay
                for tag, relay in job.relays.items()
                if tag in job.pending and tag != relay.tag
            ]
            if not silent:
                self._wake(job, gathering)
                return
        for relay in silent:
            self.overlay.missed(relay, job.sent)
        self._patience().missed(job.sent)
        self.relays.forget()
        job.tries += 1
        self.send(job)
