"""Flooding through multipoint relays, as in OLSR (RFC 3626, section 8.3.1). A baseline.

Beacons, which the overlay `nhdp` times as OLSR does its hellos, list each node's peers. A node
picks a few peers that between them reach everybody two hops away, and only those repeat what it
sends. It departs from OLSR in naming the relays in the event and not in the beacon, so that a new
choice holds at once.
"""

from roamcast.routing.directed import Directed
from roamcast.routing.neighbourhood import Neighbourhood
from roamcast.wire.event import ROUTE
from roamcast.wire.handles import TAG_BYTES, pieces
from roamcast.wire.kinds import ROUTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast.link.neighbours import Neighbour
    from roamcast.wire.event import Event


class Mpr(Directed):
    needs = ("two-way links",)

    def start(self) -> None:
        super().start()
        self.around = Neighbourhood(self.stack, self.peers, 0, TAG_BYTES)
        self.chosen: "list[Neighbour]" = []

    def beacon(self) -> None:
        self.link.send(ROUTES, b"".join([peer.tag for peer in self.peers]))

    def on_peer(self, peer: "Neighbour") -> None:
        self.around.on_peer(peer)

    on_peer_lost = on_peer

    def on_event(self, event: "Event", sender: "Neighbour | None", first: bool) -> None:
        if (not sender or self.place(event.slots[ROUTE]) >= 0) and self.claim(event.key):
            others = [peer for peer in self.peers if peer is not sender]
            self.relay(event, sender, others, self._relays())

    def _relays(self) -> "list[Neighbour]":
        if self.around.changed():
            lists = self.around.lists
            near = {self.node.tag} | {peer.tag for peer in self.peers}
            # Nothing is known of what lies behind a peer whose list hasn't come.
            unknown = [peer for peer in self.peers if peer not in lists]
            reach = {peer: set(pieces(lists[peer], TAG_BYTES)) - near for peer in lists}
            self.chosen = unknown + _cover(reach)
        return self.chosen

    def routes(self) -> "list[dict[str, Any]]":
        return [{"subscriber": "any", "via": peer.id, "cost": 1} for peer in self._relays()]


def _cover(reach: "dict[Neighbour, set[bytes]]") -> "list[Neighbour]":
    """Each peer that is the only way to some node, and then whichever reaches most of the rest."""
    ways: dict[bytes, int] = {}
    for tags in reach.values():
        for tag in tags:
            ways[tag] = ways.get(tag, 0) + 1
    chosen = [peer for peer, tags in reach.items() if any(ways[tag] == 1 for tag in tags)]
    left = set(ways)
    for peer in chosen:
        left -= reach[peer]
    while left:
        best = max(reach, key=lambda peer: (len(reach[peer] & left), len(reach[peer]), peer.id))
        chosen.append(best)
        left -= reach[best]
    return chosen


PROTOCOL = Mpr
