"""MPL, multicast by Trickle timers (RFC 7731, sections 9 and 10). A baseline that retries.

Proactive forwarding: each new event has a timer, and is repeated in each of a few intervals unless
enough copies are heard in it. Reactive forwarding: one more timer sends summaries of the events
held, and an event that a neighbour's summary lacks has its timer started again.

Departures:
- Events are held for `retention` from their publication, and a seed for as long as its events. So
  an age says what a node no longer wants, where the RFC has each seed's lowest number. A summary
  then fits one frame, and a node can be sent what precedes the first event that it heard.
- The stack's record of events seen detects duplicates, and events have no M flag.
- A publisher sends its event at once, besides starting the timer.
- One timer serves all links. So nothing is suppressed unless the stack has just one, a radio.
- The defaults are tuned for walkers on 802.11: see docs/use/stacks.md.
"""

from roamcast.routing import Router
from roamcast.routing.mpl.buffer import Buffer, Held
from roamcast.routing.mpl.trickle import Pace, Suppressing
from roamcast.wire.event import LIFETIME
from roamcast.wire.kinds import DIGEST

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link import Message
    from roamcast.link.neighbours import Neighbour
    from roamcast.wire.event import Event


class Mpl(Router):
    options = {
        "proactive": (True, False, True),
        "data_imin": (40, 2, 10_000),
        "data_imax": (40, 2, 10_000),
        "data_k": (1, 1, 1000),
        "data_expirations": (1, 1, 100),
        "control_imin": (250, 10, 300_000),
        "control_imax": (300_000, 10, 3_600_000),
        "control_k": (1, 1, 1000),
        "control_expirations": (10, 0, 100),  # 0 turns reactive forwarding off
        "retention": (5000, 500, LIFETIME),
    }

    def start(self) -> None:
        links = self.link.links
        self.one_radio = len(links) == 1 and links[0].broadcast
        self.pace = self._pace("data_")
        self.control = Suppressing(self._pace("control_"), self._summarise)
        self.buffer = Buffer(self.node, self.stack.options["retention"])
        self.queued: "list[Message]" = []  # the last summary
        self.link.handlers[DIGEST] = self._on_summary

    def _pace(self, prefix: str) -> Pace:
        names = ("imin", "imax", "k", "expirations")
        return Pace(self.clock, *[self.stack.options[prefix + name] for name in names])

    def on_event(self, event: "Event", sender: "Neighbour | None", first: bool) -> None:
        held = self.buffer.table.get(event.key)
        if held:
            if self.one_radio:
                held.trickle.hear()
        elif first:
            held = Held(event, sender, self.link, self.pace)
            if not sender:
                held.send()
            if self.stack.options["proactive"]:
                held.trickle.reset()
            self.buffer.add(held)
            self.control.reset()

    def unsent(self) -> "list[Event]":
        return self.sending() + [held.event for held in self.buffer.order if held.owed()]

    def tick(self) -> None:
        self.buffer.expire(self.clock.now)

    def _summarise(self) -> None:
        for message in self.queued:
            message.withdraw()
        self.queued = self.link.send(DIGEST, self.buffer.summary(self.clock.now, self.link.room))

    def _on_summary(self, payload: bytes, sender: "Neighbour") -> None:
        lacking, behind = self.buffer.compare(payload, self.clock.now)
        for held in lacking:
            if held.sender is sender:
                held.sender = None
            held.trickle.reset()
        if lacking or behind:
            self.control.reset()
        elif self.one_radio:
            self.control.hear()


PROTOCOL = Mpl
