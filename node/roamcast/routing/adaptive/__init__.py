"""Semi-probabilistic routing for broadcast radios, with chance as the last resort.

After Costa and Picco, "Semi-probabilistic Content-Based Publish-Subscribe" (2005), who route by
subscriptions near a subscriber and by chance beyond, and leave open where to draw that line and how
to use a shared medium. Here:

- `interests` and `gradients` spread each subscriber's filter and distance, to every node's `table`;
- `custody` takes on events as `jobs`, and sends `acks`; the `carrier` sends them down the gradients
  through the `relays` that it picks, and retries when its `patience` runs out;
- `upkeep` sets the beacons' rate, `spacing` fills frames on a busy channel, and back `pressure`
  makes `publish` wait;
- `source` starts our own events. Its `history` links each to those before it in `order`, and lets
  a subscriber of whom we hear only afterwards `catch_up`;
- `chance` spreads an event blindly, if too many want it or if the `cut` says that somebody may
  whom a table had no room for.
"""

from roamcast.filters.interest import filter_of
from roamcast.overlay import HOP
from roamcast.routing import Router
from roamcast.routing.adaptive.carrier import Carrier
from roamcast.routing.adaptive.custody import Custody
from roamcast.routing.adaptive.gradient import UNREACHABLE
from roamcast.routing.adaptive.gradients import Gradients
from roamcast.routing.adaptive.interests import Interests
from roamcast.routing.adaptive.pressure import Pressure
from roamcast.routing.adaptive.source import Source
from roamcast.wire.adaptive import BY_CHANCE, TARGET_BYTES, read_slot
from roamcast.wire.event import LIFETIME, ORDER_WAIT, ROUTE
from roamcast.wire.link import HANDLE_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from roamcast.filters import Filter
    from roamcast.link.neighbours import Neighbour
    from roamcast.routing.adaptive.chance import Chance
    from roamcast.routing.adaptive.gradient import Gradient
    from roamcast.wire.event import Event

# Among this many times the active gradients, most routes are too stale to share relays well. Chance
# is then cheaper for an event whose subscribers' names would fill a third of each frame.
_CROWD = 4


class Adaptive(Router):
    needs = ("two-way links",)
    gives = ("known filters", "next hops", "filters at the publisher", "carrying")
    options = {"carry": (True, False, True)}  # whether it takes copies of others' kept events

    chance: "Chance | None" = None  # made on first use, so that a board may never load it

    def start(self) -> None:
        self.gradients = Gradients(self.stack, self.overlay.peers)
        self.pressure = Pressure(self.node)
        self.carrier = Carrier(self.stack, self.overlay, self.gradients, self.pressure)
        self.custody = Custody(self.carrier)
        self.source = Source(self.stack, self.carrier)
        self.filters = Interests(self.stack, self.gradients, self._learned)
        self.gradients.on_cut = self._on_cut
        self.carrier.spread = self._spread

    def _spread(self, event: "Event", sender: "Neighbour | None" = None) -> None:
        if not self.chance:
            from roamcast.routing.adaptive.chance import Chance

            self.chance = Chance(self.stack, self.overlay, self.carrier.jobs)
        self.chance.on_copy(event, sender)

    def _on_cut(self) -> None:
        """Word of a cut takes a moment to come, and our latest events may have needed it."""
        cut = self.gradients.cut
        for entry in self.source.history.entries[-self.node.limits.window :]:
            if cut and cut.covers(entry.event().attrs):
                self._spread(entry.event())

    def _learned(self, gradient: "Gradient") -> None:
        self.source.catch_up(gradient)
        self.stack.on_filter(gradient.tag)

    def ready(self) -> bool:
        return self.source.ready() and super().ready()

    def congested(self) -> bool:
        return self.pressure.level() > 0

    def sending(self) -> "list[Event]":
        return [job.event for job in self.carrier.jobs.flying.values()]

    def unsent(self) -> "Iterable[Event]":
        yield from self.source.unsent()  # one by one, as a board asks when its heap is short
        yield from self.link.events()

    def publish(self, event: "Event") -> None:
        table, cut = self.gradients.table, self.gradients.cut
        attrs = event.attrs if table or cut else {}
        wanting = table.wanting(attrs)
        audience = [tag for _, tag in wanting]
        entries = self.source.history.entries
        if wanting and entries and event.born - entries[-1].born <= ORDER_WAIT:
            from roamcast.routing.adaptive.order import linked, recent

            # In place, for the recovery has this very event in its cache.
            event.slots = linked(event, audience, recent(entries, event, audience)).slots
        most = self.node.limits.subscribers
        by_chance = True
        if len(table) > _CROWD * most and len(wanting) > self.link.room // 3 // TARGET_BYTES:
            # Custody toward one in the middle distance gets the event past the first bottlenecks.
            wanting = [sorted(wanting)[len(wanting) // 2]]
        elif len(wanting) > most:
            wanting = sorted(wanting)[:most]
        elif cut and cut.covers(attrs):
            wanting = [each for each in wanting if each[0] < UNREACHABLE or not self.overlay.peers]
        else:
            by_chance = False
        self.source.start(event, [tag for _, tag in wanting], by_chance)
        if len(audience) > len(wanting):
            entries[-1].audience = b"".join([tag[:HANDLE_BYTES] for tag in audience])

    def send_back(self, reply: "Event", peer: "Neighbour | None") -> None:
        self.carrier.send_back(reply, peer)

    def on_event(self, event: "Event", sender: "Neighbour | None", first: bool) -> None:
        route, event.slots[ROUTE] = event.slots[ROUTE], b""  # the event may be held for long
        if sender and route:
            flags, targets = read_slot(route)
            if flags & BY_CHANCE:
                self._spread(event, sender)
            elif first:
                self.carrier.upkeep.events += 1
            self.custody.on_copy(event, sender, flags, targets)

    def on_subscriptions(self) -> None:
        self.filters.on_subscriptions()

    def on_peer(self, peer: "Neighbour") -> None:
        self.gradients.reconsider(peer)
        self.carrier.relays.forget()

    on_peer_lost = on_peer

    def beacon(self) -> None:
        self.gradients.beacon()

    def piggyback(self) -> None:
        self.custody.piggyback()

    def tick(self) -> None:
        self.gradients.tick()
        self.carrier.jobs.expire(self.clock.now)
        self.source.history.expire(self.clock.now)
        at_break = self.clock.now - self.gradients.broken < LIFETIME
        self.carrier.upkeep.tick(self.overlay.lifetime, at_break and bool(self.carrier.jobs.parked))

    def interests(self) -> "dict[bytes, Filter]":
        return {tag: g.filter for tag, g in self.gradients.table.active.items() if g.next}

    def interest_of(self, label: bytes) -> "Filter | None":
        interest = self.gradients.table.interest(label)
        return filter_of(interest) if interest else None

    def quietly_wanting(self, attrs: "dict[str, Any]") -> list[bytes]:
        quiet = self.gradients.table.quiet
        return [tag for far, tag in quiet.wanting(attrs) if far < UNREACHABLE] if quiet else []

    def toward(self, label: bytes) -> "list[Neighbour]":
        gradient = self.gradients.table.get(label)
        return [gradient.next] if gradient and gradient.next else []

    def informed(self) -> bool:
        return not (self.gradients.cut and self.gradients.cut.holds())

    def routes(self) -> "list[dict[str, Any]]":
        return [
            {"subscriber": each.tag.hex(), "via": each.next.id, "cost": each.distance / HOP}
            for each in self.gradients.table
            if each.next
        ]


PROTOCOL = Adaptive
