"""Custody: a node holds an event until, for each of its subscribers, another node has taken it on.

One frame names a relay for every subscriber, and hearing that relay pass the event on is the
acknowledgement. Only a node that won't send the event on spends a frame on saying that it has it.
This is the side that listens and answers, and the `carrier` is the side that sends.
"""

from roamcast.routing.adaptive.acks import Acks
from roamcast.wire.adaptive import (
    ACK_RECORD,
    BY_CHANCE,
    GATHER,
    PRESSURE,
    PROMPT,
    STAGGER,
    ack_check,
    is_own_relay,
)
from roamcast.wire.frame import records
from roamcast.wire.kinds import ACK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.neighbours import Neighbour
    from roamcast.routing.adaptive.carrier import Carrier
    from roamcast.routing.adaptive.jobs import Job
    from roamcast.wire.event import Event

_OVERHEARD = 8  # copies for other nodes that are remembered
_ENVELOPE = 60  # bytes allowed for an event's header and other slots


class Custody:
    def __init__(self, carrier: "Carrier") -> None:
        self.node = carrier.node
        self.clock = carrier.clock
        self.carrier = carrier
        self.jobs = carrier.jobs
        self.pressure = carrier.pressure
        self.acks = Acks(carrier.link)
        self.overheard: list[tuple[bytes, int, bytes]] = []  # short key, hops, subscribers' tags
        carrier.link.handlers[ACK] = self._on_ack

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
            gradient = self.carrier.gradients.glimpse(tag, sender, distance, not flags & BY_CHANCE)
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
            self.carrier.settle(job, served, sender)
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
        wait = (STAGGER // 2 if copy.urgent else STAGGER) * turn + self.clock.between(0, 1)
        onward = [tag for tag in asked if tag != self.node.tag] if self.node.tag in asked else asked
        if not onward:
            prompt = wait + self.clock.between(3, 9)
            wait = prompt if flags & PROMPT else self.clock.between(GATHER - 15, GATHER)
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
        self.carrier.take(job, fresh, copy.hops)
        if circling:  # going round and round won't mend the routes, but waiting may
            self.carrier.park(job, 20 * copy.hops)
        else:
            self.carrier.send(job, wait)
        return not circling

    def _audible(self, job: "Job", sender: "Neighbour") -> bool:
        """Whether the sender is about to hear, in one frame, that we carry the event on."""
        link = sender.link
        if link.broadcast and len(job.relays) == len(job.pending):
            for message in job.queued:
                if message.queue is link.data:
                    return len(job.event.body) + len(message.payload) + _ENVELOPE < link.room
        return False

    def piggyback(self) -> None:
        now = self.clock.now
        spacing = self.carrier.spacing
        spacing.measure(now, self.pressure.level() > 0)
        self.pressure.measure(self.jobs.flying, spacing)
        acks = self.acks.repeat(now, 2 * self.carrier.timeout(0))
        if self.pressure.level() > 1:
            acks += PRESSURE + bytes((self.pressure.level() - 1,))
        if acks:
            self.carrier.link.attach(ACK, acks)

    def _on_ack(self, payload: bytes, sender: "Neighbour") -> None:
        for short, check in records(ACK_RECORD, payload):
            job = self.jobs.table.get(short)
            if short == PRESSURE:
                self.pressure.hear(check)
            elif job and job.pending:
                if job.tries and sender.tag in job.pending:  # we may have given it up too soon
                    self.carrier.overlay.answered(sender)
                named = [tag for tag, relay in job.relays.items() if relay is sender]
                whole = ack_check(job.event.hops + 1, named) == check
                self.carrier.settle(job, [sender.tag] + (named if whole else []), sender)
