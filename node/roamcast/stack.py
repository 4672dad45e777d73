"""A running stack: an overlay, a router and a recovery on top of some links."""

from roamcast.clock import Clock, Trickle
from roamcast.ledger import Ledger
from roamcast.link.layer import LinkLayer
from roamcast.overlay.graph import Graph
from roamcast.protocol import HURRY, StackContext
from roamcast.recovery.digest import Digest
from roamcast.routing.adaptive import Adaptive
from roamcast.wire import kinds
from roamcast.wire.event import KEPT, MAX_HOPS, Event
from roamcast.wire.frame import airtime_us, router_code

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from roamcast.context import Context
    from roamcast.link import Link
    from roamcast.link.links import Links
    from roamcast.link.neighbours import Neighbour
    from roamcast.overlay import Overlay
    from roamcast.protocol import Wants
    from roamcast.recovery import Recovery
    from roamcast.routing import Router

_BRISKEST, _SLOWEST = 1000, 30_000  # ms between beacons, unless a router sets other bounds
_ALONE = 3000  # and for a node with no peer

# `adaptive`. It stands here so that a board need not load the table of all stacks.
DEFAULT: "dict[str, Any]" = {
    "overlay": "graph",
    "router": "adaptive",
    "recovery": "digest",
    "carry": True,
}
DEFAULT_PROTOCOLS: "Sequence[Any]" = (Graph, Adaptive, Digest)


class Stack:
    # For the node to set.
    on_arrival: "Callable[[Event, Stack, str], None]"  # of a new event, by route or by recovery
    on_peer: "Callable[[Stack, Neighbour, bool], None]"  # has come, or else gone

    def __init__(
        self,
        node: "Context",
        name: str,
        options: "dict[str, Any]",
        protocols: "Sequence[Any]",
        links: "list[Link]",
        shared: "Links",
        wants: "Wants",
        lasting: "dict[str, Any]",
    ) -> None:
        self.node = node
        self.name = name
        self.options = options
        self.clock = Clock(node.clock.now, node.clock.random)
        self.seen = Ledger(node.limits.sources, node.drop)
        # Nodes can work together if their routers agree, whatever their other choices.
        self.link = LinkLayer(node, self.clock, links, shared, router_code(options["router"]))
        self.beacons = Trickle(self.clock, _BRISKEST, _SLOWEST, self._beacon)
        self.beacons.reset(HURRY)
        self.context = StackContext(
            node, options, self.clock, self.link, self.beacons, wants, lasting
        )

        overlay, router, recovery = protocols
        self.overlay: "Overlay" = overlay(self.context)
        self.router: "Router" = router(self.context, self.overlay)
        self.recovery: "Recovery" = recovery(self.context, self.overlay, self.router)
        self.context.on_peer = self._on_peer
        self.context.on_chance = self.recovery.on_chance
        self.link.on_event = self.on_event
        self.link.on_frame = self._piggyback
        self.link.on_neighbour = self._on_neighbour
        self.link.neighbours.on_proof = self.overlay.on_proof
        self.clock.every(1000, self._tick)

    def _beacon(self) -> None:
        if not self.overlay.peers:
            self.beacons.reset(_ALONE)  # nobody is disturbed, and somebody may come in range
        self.overlay.beacon()
        self.router.beacon()

    def _piggyback(self) -> None:
        self.beacons.hasten()
        self.router.piggyback()
        self.recovery.piggyback()

    def _tick(self) -> None:
        self.link.tick()
        self.overlay.tick()
        self.router.tick()

    def _on_neighbour(self, neighbour: "Neighbour", up: bool) -> None:
        if up:
            self.context.on_running(neighbour.origin, self.clock.now)
            self.overlay.on_neighbour(neighbour)
        else:
            self.overlay.on_neighbour_lost(neighbour)

    def _on_peer(self, peer: "Neighbour", up: bool) -> None:
        if up:
            self.router.on_peer(peer)
        else:
            self.router.on_peer_lost(peer)
        self.on_peer(self, peer, up)

    def _first(self, event: Event) -> bool:
        # Entries here may go at any time: at worst an event is relayed again.
        now = self.clock.now
        limits = self.node.limits
        return self.seen.add(event.key, limits.reorder, now, now, limits.reorder_fast)

    def publish(self, event: Event) -> None:
        """Sends an event of this node, or one that another of its stacks has received."""
        if self._first(event):
            self.recovery.on_event(event, None)
            self.router.publish(event)

    def unsent(self) -> set[bytes]:
        """The keys of the events that would be lost if it stopped now. Kept ones wouldn't."""
        return {event.key for event in self.router.unsent() if not event.slots[KEPT]}

    def on_event(self, kind: int, payload: bytes, sender: "Neighbour", delay: int) -> None:
        node = self.node
        event = Event.decode(payload, self.clock.now - delay)
        if event.expires:  # its age mustn't be understated, so count what the sender couldn't
            link = sender.link
            first_frame = link.mtu if len(payload) > link.room else self.link.frame_bytes
            on_air = link.bitrate and airtime_us(first_frame, link.bitrate)
            event.born -= node.limits.lag + int(on_air) // 1000
        if self.clock.now - event.born > event.life or event.hops > MAX_HOPS:
            node.drop("expired", event.name)
            return
        if len(event.body) > node.limits.event_bytes:
            node.drop("too_large", event.name)
            return
        if event.answers:  # it has its way with it, and is no business of a recovery
            first = self._first(event)
            if first:
                self.on_arrival(event, self, "route")
            if kind == kinds.EVENT:
                self.router.on_event(event, sender, first)
            return
        if self.context.traced or event.slots[KEPT] or event.asks:
            event.came_from(sender.handle)
        if kind == kinds.RECOVERED:
            self.on_arrival(event, self, "recovery")
            self.recovery.on_recovered(event, sender)
            return
        first = self._first(event)
        if first:
            self.on_arrival(event, self, "route")
            self.recovery.on_event(event, sender)
        self.router.on_event(event, sender, first)
