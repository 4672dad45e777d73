"""Kept events at their publisher, which holds each for its lifetime and answers for it.

`holder.py` sends them to the subscribers within reach, and `carrying` takes copies to the others.
This decides which events are accepted, which give way, and when carrying is called for.
"""

from roamcast import filters
from roamcast.errors import Busy, Refused
from roamcast.services.holder import PACE, PRESENT, RETRY, Holder
from roamcast.services.kept_store import KeptStore
from roamcast.services.running_time import LONGEST, RunningTime
from roamcast.services.saved_keys import KEPT_EVENT
from roamcast.wire import attrs
from roamcast.wire.event import SPAN, Event, is_urgent
from roamcast.wire.origin import draw_origin, make_key, successor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.context import Context
    from roamcast.link.neighbours import Neighbour
    from roamcast.services.kept_store import Held
    from roamcast.services.publisher import Publisher
    from roamcast.services.subscriptions import Subscriptions

_BYTES_PER_MS = 32  # at which large events can be expected to leave
_FAIR_TRIES = 4  # toward a subscriber that is there, before an event may give way
_STRANDED = 3  # seconds for which a subscriber's filter or route may just be on its way


class KeptEvents(Holder):
    def __init__(
        self, node: "Context", publisher: "Publisher", subscriptions: "Subscriptions"
    ) -> None:
        self.origin = draw_origin(node.id, node.clock.random)
        self.number = 0
        self.waiting = 0  # seconds for which some event has had nobody to go to
        self.peers: "list[Neighbour]" = []  # as of the last of those seconds
        store = KeptStore(node, RunningTime(node), KEPT_EVENT)
        super().__init__(node, publisher, subscriptions, store)

    def add(self, body: bytes, lifetime: int, age: int, options: bytes) -> Event:
        """Holds a new event, and gives it as this node's own subscribers see it.

        Raises `Busy` if there is no room, or if the event would expire in the backlog.
        """
        if not 0 < lifetime <= LONGEST:
            raise Refused("an event can be kept for up to a day (86400 seconds)")
        wait = 2 * RETRY + PACE * len(self.store.held) + self.store.size // _BYTES_PER_MS
        event = Event(make_key(self.origin, 0), 0, body, b"", b"", options)
        lifetime = min(lifetime, event.expires or lifetime)
        if lifetime <= wait and not (
            self._may_leave() or (event.urgent and self.publisher.has_urgency())
        ):
            raise Busy("the send queue is full")
        replaced = self._replaced_by(event)
        while not self.store.fits(body, replaced):  # if that fails, the old value must stay
            self._make_room()
        self.replace(event)
        if self.number == SPAN:
            self.origin = successor(self.origin)
            self.number = 0
        held = self.hold(make_key(self.origin, self.number), 0, lifetime, body, age, options)
        self.number += 1
        return self._local(held)

    def replace(self, event: Event) -> None:
        """Gives up the value that a new `latest` event of this node replaces."""
        for held in self._replaced_by(event):
            self._drop(held, "superseded")

    def _replaced_by(self, event: Event) -> "list[Held]":
        held = self.store.held if event.latest else ()
        return [each for each in held if each.latest == event.latest]

    def _may_leave(self) -> bool:
        """Whether a new event can leave now, which it can't ahead of one that has yet to."""
        return self.ready() and not any(held.unsent for held in self.backlog)

    def send_newest(self) -> None:
        """Offers the newest event here, and sends it now or from the backlog."""
        held = self.store.held[-1]
        self._offer_held()  # the older ones first
        self.hand_over(held)
        at_once = self._may_leave()
        held.unsent = True
        urgent = is_urgent(held.options) and self.publisher.spend_urgency(len(held.body))
        if urgent or at_once:
            self._send(held, urgent)
        else:
            self.backlog.insert(0, held)
            self.timer = self.timer or self.clock.after(PACE, self._pump)

    def hold(
        self,
        name: bytes,
        age: int,
        lifetime: int,
        body: bytes,
        earlier: int = 0,
        options: bytes = b"",
    ) -> "Held":
        while not self.store.fits(body):
            self._make_room()
        held = self.store.add(name, age, lifetime, body, earlier, options)
        held.due = self.time.now() + RETRY
        return held

    def _make_room(self) -> None:
        """An event gives way only if somebody has it, and all others have had a fair chance."""
        candidates = () if self.jammed else self.store.held
        for held in candidates:
            if held.latest:  # it is for those who subscribe later
                continue
            if held.claimed:
                if held.tries < _FAIR_TRIES and self._awaited(held, PRESENT):
                    continue
            elif not held.stored or self._awaited(held, held.lifetime):
                continue
            if self._awaited(held, held.lifetime):
                self.node.drop("kept_full", held.name)
            self.release(held)
            return
        self.jammed = True
        raise Busy("%d kept events wait for a subscriber" % len(self.store.held))

    def _awaited(self, held: "Held", within: int) -> bool:
        """Whether a subscriber lacks it that was there within some ms, and so may be back."""
        since = self.time.now() - within
        known = self.known
        lacking = [tag for tag in known if tag not in held.receipts and known[tag][1] > since]
        values = attrs.decode(held.body)
        return any(filters.matches(known[tag][0], values) for tag in lacking) or any(
            tag not in held.receipts for tag in self._quietly_wanting(values)
        )

    def _tick(self) -> None:
        """Also calls for carrying, which a network with a subscriber for each event never needs."""
        super()._tick()
        unwanted = any(self._is_idle(held) and not held.taken() for held in self.store.held)
        self.waiting = self.waiting + 1 if unwanted else 0
        for stack in self.publisher.stacks:
            if unwanted and "carrying" in stack.router.gives:
                before, self.peers = self.peers, list(stack.overlay.peers)
                arrived = [peer for peer in self.peers if peer not in before]
                cut_off = self.peers and not self.audience
                if self.waiting > _STRANDED and (cut_off or any(peer.lonely for peer in arrived)):
                    stack.context.on_gap(*arrived)
