"""A running stack: an overlay, a router and a recovery on top of some links."""

from roamcast.clock import Clock, Trickle
from roamcast.ledger import Ledger
from roamcast.link.layer import LinkLayer
from roamcast.wire import kinds
from roamcast.wire.event import KEPT, LIFETIME, MAX_HOPS, PATH, Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from roamcast.link import Link
    from roamcast.link.neighbours import Neighbour
    from roamcast.node import Node
    from roamcast.overlay import Overlay
    from roamcast.recovery import Recovery
    from roamcast.routing import Router

HURRY = 200  # ms: the beacon interval to start from when somebody is waiting

# The row of `adaptive`. It stands here so that a board need not load the table of all stacks.
DEFAULT: "dict[str, Any]" = {"overlay": "graph", "router": "adaptive", "recovery": "digest"}


def _protocols(row: "dict[str, Any]") -> "Sequence[Any]":
    if row is DEFAULT:  # by import, so that a board finds them in the file that it has loaded
        from roamcast.overlay.graph import Graph
        from roamcast.recovery.digest import Digest
        from roamcast.routing.adaptive import Adaptive

        return Graph, Adaptive, Digest
    from roamcast.stacks import classes

    return classes(row)


class Stack:
    def __init__(self, node: "Node", name: str, row: "dict[str, Any]", links: "list[Link]") -> None:
        self.node = node
        self.name = name
        self.options = row
        self.clock = Clock(node.clock.now, node.clock.random)  # its timers end with the stack
        self.seen = Ledger(node.limits.sources, node.drop)
        self.traced = False  # whether every event records its path; a protocol may ask for it

        # Nodes can work together if their routers agree, whatever their other choices.
        code = 0
        for letter in row["router"].encode():
            code = (code * 31 + letter) & 0xFF
        self.link = LinkLayer(self, links, code)
        self.link.handlers[kinds.RECEIPT] = lambda *receipt: node.keep.on_receipt(*receipt)

        self.beacons = Trickle(self.clock, 1000, 30_000, self._beacon)
        self.beacons.reset(HURRY)
        overlay, router, recovery = _protocols(row)
        self.overlay: "Overlay" = overlay(self)
        self.router: "Router" = router(self)
        self.recovery: "Recovery" = recovery(self)
        self.clock.every(1000, self._tick)

    def _beacon(self) -> None:
        if not self.overlay.peers:
            self.beacons.reset(3000)  # nobody is disturbed, and somebody may come in range
        self.overlay.beacon()
        self.router.beacon()

    def ride(self) -> None:
        self.beacons.hasten()
        self.router.ride()
        self.recovery.ride()

    def _tick(self) -> None:
        self.link.tick()
        self.overlay.tick()
        self.router.tick()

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

    def on_event(self, kind: int, payload: bytes, sender: "Neighbour", delay: int) -> None:
        node = self.node
        event = Event.decode(payload, self.clock.now - delay)
        if self.clock.now - event.born > LIFETIME or event.hops > MAX_HOPS:
            node.drop("expired", event.name)
            return
        if len(event.body) > node.limits.event_bytes:
            node.drop("too_large", event.name)
            return
        if self.traced or event.slots[KEPT]:
            event.slots[PATH] = sender.handle + event.slots[PATH][: 2 * MAX_HOPS]
        if kind == kinds.RECOVERED:
            node.arrived(event, self, "recovery")
            self.recovery.on_recovered(event, sender)
            return
        first = self._first(event)
        if first:
            node.arrived(event, self, "route")
            self.recovery.on_event(event, sender)
        self.router.on_event(event, sender, first)
