"""Filter propagation: events flood a tree of their publisher's, and filters prune it from below.

It follows Davis, "Content-Based Event Routing with Filter Propagation", section 3.3. A node that
gets an event which nobody below it wants sends its parent the composite of their filters.
Subscriptions never go anywhere else, and nothing is advertised.

The thesis takes its trees from DVMRP's distance vectors. There are none here, so a node's parent is
the peer that first brings it an event, and any other that does is sent the filter FALSE. A node
that loses its parent withdraws its filters and has its children do so, and the next event finds a
new way. Filter messages are acknowledged, and one that says nothing new is suppressed.
"""

from roamcast.filters import matches
from roamcast.filters.interest import ALL_EVENTS
from roamcast.link.reliable import Reliable
from roamcast.routing.directed import Directed
from roamcast.routing.propagation.branch import HERE, NO_EVENTS, Branch, Filters
from roamcast.wire.event import ROUTE
from roamcast.wire.origin import origin_of, origin_text
from roamcast.wire.propagation import FILTER, ORPHANED, read_filter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast.link.neighbours import Neighbour
    from roamcast.wire.event import Event


class Propagation(Directed):
    needs = ("two-way links",)
    options = dict(
        Directed.options,
        filter_timeout=(20_000, 1000, 86_400_000),
        suppression=(0.5, 0.0, 1.0),
        publisher_timeout=(300_000, 1000, 86_400_000),
        comparisons=(256, 0, 1024),
    )

    def start(self) -> None:
        super().start()
        settings = self.stack.options
        self.timeout = settings["filter_timeout"]
        self.suppression = int(self.timeout * settings["suppression"])
        self.filters = Filters(self.node, settings["comparisons"])
        self.branches: dict[bytes, Branch] = {}
        self.own = NO_EVENTS
        self.channels = Reliable(self.link, self._reset, self.on_peer)
        self.channels.handlers[FILTER] = self._on_filter
        self.channels.handlers[ORPHANED] = self._on_orphaned

    # Events: section 3.3.1.

    def on_event(self, event: "Event", sender: "Neighbour | None", first: bool) -> None:
        if sender and self.place(event.slots[ROUTE]) < 0:
            return
        now = self.clock.now
        origin = origin_of(event.key)
        branch = self.branches.get(origin) or self._new_branch(origin)
        source = sender or HERE
        if branch.parent and source is not branch.parent and now - branch.heard > 2 * self.timeout:
            self._orphan(branch)  # every filter above has expired, and still nothing comes that way
        if sender and branch.parent and sender is not branch.parent:
            self._tell(branch, sender, NO_EVENTS)
        elif self.claim(event.key):
            # Descendants relay only what this node has, so an event that is new makes no cycle.
            if not branch.parent and (not sender or sender in self.peers):
                branch.parent = source
            if source is branch.parent:
                branch.heard = now
            self._forward(event, sender, branch)

    def _forward(self, event: "Event", sender: "Neighbour | None", branch: Branch) -> None:
        attrs = event.attrs
        onward = [
            peer
            for peer, wanted in self.children(branch)
            if peer is not sender and matches(self.filters.read(wanted), attrs)
        ]
        self.relay(event, sender, onward, onward)
        if not (onward or matches(self.filters.read(self.own), attrs)):
            self._propagate(branch)

    def children(self, branch: Branch) -> "list[tuple[Neighbour, bytes]]":
        """Each with the encoded filter that now stands for it."""
        children = []
        for peer in self.peers:
            if peer is not branch.parent:
                wanted, since = branch.wanted.get(peer, (ALL_EVENTS, 0))
                expired = self.clock.now - since >= self.timeout
                children.append((peer, ALL_EVENTS if expired else wanted))
        return children

    # Filters: sections 3.3.2 and 3.3.3.

    def _on_filter(self, payload: bytes, sender: "Neighbour") -> None:
        origin, encoded = read_filter(payload)
        wanted = self.filters.union([encoded])  # its sender's budget may be larger
        branch = self.branches.get(origin)
        if branch:
            branch.wanted[sender] = (wanted, self.clock.now)
            self._propagate(branch)

    def on_subscriptions(self) -> None:
        own = self.node.interest() or NO_EVENTS
        if own != self.own:
            self.own = own
            for branch in self.branches.values():
                if branch.parent in branch.told:
                    self._propagate(branch)

    def _propagate(self, branch: Branch) -> None:
        parent: "Any" = branch.parent
        if parent in self.peers:
            filters = [wanted for _, wanted in self.children(branch)]
            self._tell(branch, parent, self.filters.union(filters + [self.own]))

    def _tell(self, branch: Branch, peer: "Neighbour", wanted: bytes) -> None:
        now = self.clock.now
        told, since = branch.told.get(peer, (ALL_EVENTS, now))
        repeat = wanted == told and (wanted == ALL_EVENTS or now - since < self.suppression)
        if peer in self.peers and not repeat:
            branch.told[peer] = (wanted, now)
            self.node.journal.count("filter_messages")
            self.channels.send(peer, FILTER, branch.origin + wanted)

    # Trees.

    def _new_branch(self, origin: bytes) -> Branch:
        if len(self.branches) >= self.node.limits.patterns:
            self.node.drop("branches_full")
            self._forget(min(self.branches.values(), key=lambda branch: branch.heard))
        self.branches[origin] = branch = Branch(origin, self.clock.now)
        return branch

    def _forget(self, branch: Branch) -> None:
        self._orphan(branch)
        del self.branches[branch.origin]

    def _orphan(self, branch: Branch) -> None:
        """Opens every way by which an event could come, here and at all the nodes below."""
        for peer in list(branch.told):
            self._tell(branch, peer, ALL_EVENTS)
        branch.told.clear()
        for peer in self.peers:
            if peer is not branch.parent:
                self.channels.send(peer, ORPHANED, branch.origin)
        branch.parent = None

    def _on_orphaned(self, payload: bytes, sender: "Neighbour") -> None:
        branch = self.branches.get(payload)
        if branch and branch.parent is sender:
            self._orphan(branch)

    def tick(self) -> None:
        for branch in list(self.branches.values()):
            if self.clock.now - branch.heard > self.stack.options["publisher_timeout"]:
                self._forget(branch)

    def on_peer(self, peer: "Neighbour") -> None:
        self.channels.open(peer)
        self._reset(peer)

    def on_peer_lost(self, peer: "Neighbour") -> None:
        self.channels.close(peer)
        self._reset(peer)

    def _reset(self, peer: "Neighbour") -> None:
        """Forgets what has passed over a link. If the peer is still there, it wants everything."""
        for branch in self.branches.values():
            branch.wanted.pop(peer, None)
            branch.told.pop(peer, None)
            if branch.parent is peer:
                self._orphan(branch)
            elif branch.parent in branch.told:
                self._propagate(branch)

    def routes(self) -> "list[dict[str, Any]]":
        return [
            {"subscriber": "below", "publisher": origin_text(origin), "via": peer.id, "cost": 1}
            for origin, branch in self.branches.items()
            for peer, wanted in self.children(branch)
            if wanted != NO_EVENTS
        ]


PROTOCOL = Propagation
