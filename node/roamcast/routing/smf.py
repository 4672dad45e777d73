"""Simplified Multicast Forwarding with E-CDS (RFC 6621, section 5 and appendix A). A baseline.

Each node decides from its two-hop neighbourhood whether it is a relay: it is, unless nodes that
outrank it join all of its peers. A relay repeats every new event once, whoever it came from, after
a random wait (RFC 5148). A node's rank is its router priority, and then its tag.

Departures: the stack's record of events seen detects duplicates. A node that outranks its peers is
a relay whatever lies two hops away. Three more trade airtime for delivery while the nodes' views
differ: a relay that is no longer needed goes on for `linger`, a node relays while it lacks a peer's
list, and so it does for a sender that isn't its peer. docs/use/stacks.md explains the defaults.
"""

from roamcast.routing.flood import Flood
from roamcast.routing.neighbourhood import Neighbourhood
from roamcast.wire.kinds import ROUTES
from roamcast.wire.smf import (
    HEADER_BYTES,
    HIGHEST,
    RECORD_BYTES,
    pack_peers,
    priority_in,
    read_peers,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.neighbours import Neighbour
    from roamcast.wire.event import Event


class Smf(Flood):
    needs = ("two-way links",)
    options = {
        "jitter": (60, 0, 1000),
        "priority": (0, 0, HIGHEST),  # 0 stands for the number of peers
        "linger": (6000, 0, 60_000),
    }

    def start(self) -> None:
        self.peers = self.overlay.peers
        self.around = Neighbourhood(self.stack, self.peers, HEADER_BYTES, RECORD_BYTES)
        self.priority = 0  # as last announced, since that is what the others go by
        self.needed = False
        self.until = self.clock.now  # when it stops relaying, if it isn't needed

    def beacon(self) -> None:
        priority = self.stack.options["priority"] or min(len(self.peers), HIGHEST)
        if priority != self.priority:
            self.priority = priority
            self.around.news = True
        lists = self.around.lists
        peers = {p.tag: priority_in(lists[p]) if p in lists else 0 for p in self.peers}
        self.link.send(ROUTES, pack_peers(priority, sorted(peers.items())))

    def on_peer(self, peer: "Neighbour") -> None:
        self.around.on_peer(peer)

    on_peer_lost = on_peer

    def tick(self) -> None:
        self._relays()  # so that `linger` doesn't count from the next event

    def on_event(self, event: "Event", sender: "Neighbour | None", first: bool) -> None:
        if first and (sender not in self.peers or self._relays()):
            super().on_event(event, sender, first)

    def _relays(self) -> bool:
        if self.around.changed():
            if self.needed:
                self.until = self.clock.now + self.stack.options["linger"]
            self.needed = self._elect()
        return self.needed or self.clock.now < self.until

    def _elect(self) -> bool:
        lists = self.around.lists
        if len(lists) < len(self.peers):
            return True
        priorities: dict[bytes, int] = {}
        links: dict[bytes, list[bytes]] = {}
        for peer in self.peers:
            for tag, priority in read_peers(lists[peer]):
                priorities[tag] = max(priority, priorities.get(tag, 0))
                links.setdefault(peer.tag, []).append(tag)
                links.setdefault(tag, []).append(peer.tag)
        for peer in self.peers:  # its own word is newer than what others say of it
            priorities[peer.tag] = priority_in(lists[peer])
        priorities[self.node.tag] = self.priority
        return is_relay(self.node.tag, {peer.tag for peer in self.peers}, links, priorities)


def is_relay(
    own: bytes, peers: set[bytes], links: dict[bytes, list[bytes]], priorities: dict[bytes, int]
) -> bool:
    """Whether some peer can't be reached from the highest through nodes that outrank this one."""
    if len(peers) < 2:
        return False
    rank = (priorities[own], own)
    highest = max([(priorities[tag], tag) for tag in peers])
    if highest < rank:
        return True
    queue = [highest[1]]
    reached = set(queue)
    while queue:
        for tag in links.get(queue.pop(), ()):
            if tag not in reached:
                reached.add(tag)
                if (priorities[tag], tag) > rank:
                    queue.append(tag)
    return bool(peers - reached)


PROTOCOL = Smf
