"""Semi-probabilistic routing with a horizon that adapts, for broadcast radios.

After Costa and Picco, "Semi-probabilistic Content-Based Publish-Subscribe" (2005), who route by
subscriptions near a subscriber and by chance beyond, and leave open how to set the horizon and how
to use a shared medium. Here:

- `gradients` spread each subscriber's interest and distance as far as the `horizon` allows;
- `custody` carries events, its `jobs`, down the gradients, through the `relays` that it picks;
- `history` has our latest events, for a subscriber of whom we hear only afterwards;
- `chance` spreads it blindly, only while some node has had to cut a gradient short.
"""

from roamcast.filters import matches
from roamcast.overlay import HOP
from roamcast.routing import Router
from roamcast.routing.adaptive.chance import Chance
from roamcast.routing.adaptive.custody import Custody
from roamcast.routing.adaptive.gradients import Gradients
from roamcast.wire.adaptive import BY_CHANCE, read_slot
from roamcast.wire.event import ROUTE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast.filters import Filter
    from roamcast.link.neighbours import Neighbour
    from roamcast.routing.adaptive.gradients import Gradient
    from roamcast.wire.event import Event

_BUSY = 8  # events carried within their lifetime


class Adaptive(Router):
    needs = ("two-way links",)
    gives = ("known filters", "next hops", "filters at the publisher")

    def start(self) -> None:
        self.gradients = Gradients(self.stack, self.overlay.peers)
        self.custody = Custody(self.stack, self.overlay, self.gradients)
        self.chance = Chance(self.stack, self.overlay.peers, self.custody)
        self.gradients.learned = self._learned

    def _learned(self, gradient: "Gradient") -> None:
        self.custody.catch_up(gradient)
        self.stack.on_filter(gradient.tag)

    def ready(self) -> bool:
        return self.custody.ready() and super().ready()

    def sending(self) -> "list[Event]":
        return [job.event for job in self.custody.jobs.flying.values()]

    def unsent(self) -> "list[Event]":
        return self.custody.unsent() + self.link.events()

    def publish(self, event: "Event") -> None:
        table = self.gradients.table
        attrs = event.attrs if table else {}
        self.custody.start(event, [tag for tag in table if matches(table[tag].filter, attrs)])
        if not self.informed():
            self.chance.on_copy(event, None)

    def on_event(self, event: "Event", sender: "Neighbour | None", first: bool) -> None:
        route, event.slots[ROUTE] = event.slots[ROUTE], b""  # the event may be held for long
        if sender and route:
            flags, targets = read_slot(route)
            self.custody.on_copy(event, sender, flags, targets)
            if flags & BY_CHANCE:
                self.chance.on_copy(event, sender)

    def on_subscriptions(self) -> None:
        self.gradients.on_subscriptions()

    def on_peer(self, peer: "Neighbour") -> None:
        self.gradients.reconsider(peer)
        self.custody.relays.forget()

    on_peer_lost = on_peer

    def beacon(self) -> None:
        self.gradients.beacon()

    def piggyback(self) -> None:
        self.custody.piggyback()

    def tick(self) -> None:
        self.gradients.tick()
        self.custody.jobs.expire(self.clock.now)
        self.custody.history.expire(self.clock.now)
        # Fresh routes repay their beacons only where events use them, and chance doesn't cover.
        used = len(self.custody.jobs.order) >= _BUSY and self.informed()
        self.stack.beacons.shortest = 1000 if used else 4000

    def interests(self) -> "dict[bytes, Filter]":
        return {tag: g.filter for tag, g in self.gradients.table.items() if g.next}

    def toward(self, label: bytes) -> "list[Neighbour]":
        gradient = self.gradients.table.get(label)
        return [gradient.next] if gradient and gradient.next else []

    def informed(self) -> bool:
        return self.gradients.complete()

    def routes(self) -> "list[dict[str, Any]]":
        return [
            {"subscriber": tag.hex(), "via": gradient.next.id, "cost": gradient.distance / HOP}
            for tag, gradient in self.gradients.table.items()
            if gradient.next
        ]


PROTOCOL = Adaptive
