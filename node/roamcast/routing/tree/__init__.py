"""Subscription forwarding on a tree: patterns reach every node, and events retrace them.

It follows Frey, "Publish Subscribe on Large-Scale Dynamic Topologies" (2006), section 2.4.1, and is
also the routing under Costa and Migliavacca's recoveries. An event is sent once on each link, and
what a link loses is for a recovery to repair.

How routes follow a change of the tree is a *strategy*, of which each tree has its own. The one here
is Strawman (section 5.1): subscribe and unsubscribe at once. The other modules of this package have
the rest, as the routers `tree.timed` and so on.

The thesis trusts its overlay to have no cycle. Here a node sends each event once on each tree, so a
passing cycle does no harm.
"""

from roamcast.errors import Malformed
from roamcast.filters.cover import covers
from roamcast.overlay.tree import Listener
from roamcast.protocol import load
from roamcast.routing.dispatcher import Dispatcher
from roamcast.routing.forwarding import Forwarding
from roamcast.wire.event import ROUTE
from roamcast.wire.forwarding import key_on_tree, read_tree_slot

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, ClassVar

    from roamcast.link.layer import LinkLayer
    from roamcast.link.neighbours import Neighbour
    from roamcast.overlay.tree import Tree
    from roamcast.wire.event import Event


class Strawman(Dispatcher, Listener):
    def __init__(
        self, link: "LinkLayer", settings: "dict[str, Any]", tree: "Tree", covering: bool
    ) -> None:
        self.tree = tree
        tree.listener = self
        super().__init__(link, settings, tree.peers, tree.number, covers if covering else None)

    def link_added(self, peer: "Neighbour", repair: bytes) -> None:
        self.add_link(peer)

    def link_removed(self, peer: "Neighbour", repair: bytes) -> None:
        self.remove_link(peer)


class TreeRouter(Forwarding):
    needs: "ClassVar[tuple[str, ...]]" = ("a tree",)
    gives = Forwarding.gives + ("filters at the publisher", "shared patterns")
    options = dict(Forwarding.options, covering=(True, False, True))
    strategy = Strawman

    def start(self) -> None:
        super().start()
        settings = self.stack.options
        # A recovery that needs anything of a router works by pattern, and covering would hide some.
        self.covering = settings["covering"] and not load("recovery", settings["recovery"]).needs
        overlay: "Any" = self.overlay
        for tree in overlay.trees:
            self.dispatchers.append(self.strategy(self.link, settings, tree, self.covering))

    def on_event(self, event: "Event", sender: "Neighbour | None", first: bool) -> None:
        if not sender:
            for tree in range(len(self.dispatchers)):
                self._send(event, None, tree)
            return
        tree, named = read_tree_slot(event.slots[ROUTE])
        if tree >= len(self.dispatchers):
            raise Malformed("no such tree")
        if self.place(named) >= 0:
            self._send(event, sender, tree)

    def _send(self, event: "Event", sender: "Neighbour | None", tree: int) -> None:
        if self.claim(key_on_tree(event.key, tree)):
            wanting = self.dispatchers[tree].patterns.distances(event.attrs)
            onward = [peer for peer in wanting if peer is not sender]
            self.relay(event, sender, onward, onward, bytes((tree,)))


PROTOCOL = TreeRouter
