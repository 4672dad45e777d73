"""What routers share that name an event's next hops.

On a radio one frame serves all of them and others overhear it, so the route slot lists their
handles. A copy that was only overheard is delivered like any other, but doesn't make a node relay
the event, nor keep it from doing so when a later copy names it.
"""

from roamcast.ledger import Ledger
from roamcast.routing import Router
from roamcast.routing.flood import Flood
from roamcast.wire.handles import MOST_NAMED, split_handles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.neighbours import Neighbour
    from roamcast.wire.event import Event


class Directed(Router):
    options = Flood.options

    def start(self) -> None:
        self.peers = self.overlay.peers
        self.relayed = Ledger(self.node.limits.sources, self.node.drop)

    def ready(self) -> bool:
        """Not at the start: next hops are chosen once, so the peers have to be known by then."""
        return not self.link.starting() and super().ready()

    def place(self, handles: bytes) -> int:
        """Where this node stands among some handles; -1 if it isn't named."""
        named = split_handles(handles)
        return named.index(self.node.handle) if self.node.handle in named else -1

    def claim(self, key: bytes) -> bool:
        """True the first time that an event is this node's to send."""
        now = self.clock.now
        limits = self.node.limits
        return self.relayed.add(key, limits.reorder, now, now, limits.reorder_fast)

    def relay(
        self,
        event: "Event",
        sender: "Neighbour | None",
        peers: "list[Neighbour]",
        named: "list[Neighbour]",
        header: bytes = b"",
    ) -> None:
        """Sends an event to `peers`, for those `named` to carry on."""
        if len(named) > MOST_NAMED:
            self.node.drop("slot_full", event.name)
        if not self.peers:
            self.node.drop("no_neighbour", event.name)
        elif peers:
            route = header + b"".join([peer.handle for peer in named[:MOST_NAMED]])
            shared = sender and sender.link.broadcast
            wait = self.clock.between(0, self.stack.options["jitter"]) if shared else 0
            self.link.forward(event, route, wait, peers)
