"""How each subscriber's filter reaches every node.

Routes carry only the version of a subscriber's filter. The filter itself is flooded when it
changes and fetched from a neighbour by whoever missed that. A node that has restarted withdraws the
filter of its former tag, so that nobody goes on holding events for that. If it still wants those,
it names its new tag in the filter's place.
"""

import sys

from roamcast.filters.interest import moved_to, read_interest
from roamcast.routing.adaptive.gradient import UNREACHABLE, Gradient, newer_version
from roamcast.routing.adaptive.gradients import AFTER_NEWS
from roamcast.wire.adaptive import LONGEST_AGE, pack_filter, read_filter
from roamcast.wire.handles import TAG_BYTES
from roamcast.wire.kinds import FILTERS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.link.neighbours import Neighbour
    from roamcast.protocol import StackContext
    from roamcast.routing.adaptive.gradients import Gradients


class Interests:
    def __init__(
        self, stack: "StackContext", gradients: "Gradients", learned: "Callable[[Gradient], None]"
    ) -> None:
        self.stack = stack
        self.node = stack.node
        self.clock = stack.clock
        self.link = stack.link
        self.gradients = gradients
        self.table = gradients.table
        self.learned = learned  # told of each new filter
        self.dirty = False  # this node's subscriptions have changed
        self.unsent = b""  # tags whose filters wait for room in the queue
        self.former = stack.wants.former
        if self.former:
            self.table.activate(Gradient(self.former, self.clock.now))
        self.link.handlers[FILTERS] = self._on_filter
        gradients.on_asked = self._send
        gradients.on_own = self._defend

    def on_subscriptions(self) -> None:
        if not self.dirty:  # a program that makes many at once causes one announcement
            self.dirty = True
            self.clock.after(max(10, self.gradients.own.asked + 1000 - self.clock.now), self._renew)

    def _renew(self) -> None:
        self.dirty = False
        own = self.gradients.own
        interest = self.node.interest()
        if sys.implementation.name == "cpython":  # a board has no room for the code
            from roamcast.routing.adaptive.fitting import fitted

            interest = fitted(self.stack.wants, interest, self.node.limits.interest_bytes)
        edition = self.stack.wants.edition
        if interest != own.interest or (interest and edition != own.edition):
            self.stack.wants.announced()
            own.interest = interest
            own.edition = edition
            own.version = own.version % 255 + 1
            own.since, own.older = self.stack.wants.since()
            own.distance = 0 if interest else UNREACHABLE
            own.changed = own.asked = self.clock.now
            self._send(own, 0)
            self.stack.beacons.reset(AFTER_NEWS)

    def _send(self, gradient: Gradient, wait: int) -> None:
        if not self.link.backed_up():
            age = self.clock.now + wait - gradient.since
            route = self.gradients.route(gradient)
            payload = pack_filter(route, age, gradient.older, gradient.interest)
            self.link.send(FILTERS, payload, wait)
        elif gradient.tag not in self.unsent and len(self.unsent) // TAG_BYTES <= len(self.table):
            if not self.unsent:
                self.clock.after(50, self._send_unsent)
            self.unsent += gradient.tag

    def _send_unsent(self) -> None:
        """A fleet that is switched on together sends more filters at once than a queue holds."""
        while self.unsent and not self.link.backed_up():
            tag, self.unsent = self.unsent[:TAG_BYTES], self.unsent[TAG_BYTES:]
            if gradient := self.gradients.find(tag):
                self._send(gradient, 0)
                self.table.put(gradient)
        if self.unsent:
            self.clock.after(50, self._send_unsent)

    def _defend(self, version: int) -> None:
        """A node that started from a copy of our state takes our tag for its former one."""
        own = self.gradients.own
        if version == own.version % 255 + 1:
            own.version = version
            own.edition = -1
            self.on_subscriptions()

    def _on_filter(self, payload: bytes, sender: "Neighbour") -> None:
        tag, number, distance, version, age, older, interest = read_filter(payload)
        if tag == self.node.tag:
            if self.gradients.own.interest:
                self._defend(version)
            return
        if self.table.absorb(tag, sender.handle, number, distance, version):
            return
        gradient = self.gradients.find(tag)
        cut = self.gradients.cut
        if not (gradient or (cut and cut.stands_for(tag, version))):
            gradient = self.gradients.admit(tag, distance)
        if not gradient:
            return
        self.gradients.offer(gradient, sender, number, distance)
        if not newer_version(version, gradient.version):
            self.table.put(gradient)
            return
        if tag == self.former:
            interest = moved_to(self.node.tag) if self.stack.wants.durable() else b""
            self.former, version, age, older = b"", version % 255 + 1, 0, False
        gradient.interest = read_interest(interest, self.node.limits.interest_bytes)[0]
        gradient.clues = b""
        # The age is that of the latest subscriptions, and a version that we missed had others.
        missed = older and version != gradient.version % 255 + 1
        gradient.version = version
        gradient.older = older
        gradient.since = self.clock.now - (LONGEST_AGE if missed else age)
        gradient.source = None
        self.table.put(gradient)
        if gradient := self.gradients.use(tag, False):  # unless it was turned away
            if self.node.journal.full:
                self.node.note("interest", {"to": tag.hex()})
            self._send(gradient, self.gradients.soon())
            self.stack.beacons.reset(AFTER_NEWS)
            self.learned(gradient)
