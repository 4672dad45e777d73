"""Given links that form a tree. Whoever laid them vouches for that: nothing here checks it.

Whoever moves a link may say so, as the tree maintenance of Frey's chapter 7 does. They name nodes
by id, and call each of these on the nodes at both ends:

    remove_link     the old link has broken, or a new one is laid and not to be used yet
    add_link        the new link is to be used
    replace_link    on the ends of the old link, last
"""

from roamcast.overlay.given import Given
from roamcast.overlay.tree import NEW_LINK, NEW_LINK_TWICE, REPAIR_IDS, TREE, WHOLE_PATH, Tree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.neighbours import Neighbour
    from roamcast.overlay.tree import Replacement


class GivenTree(Given):
    gives = TREE + (REPAIR_IDS, NEW_LINK, NEW_LINK_TWICE, WHOLE_PATH)

    def start(self) -> None:
        super().start()
        self.trees: list[Tree] = []
        self.tree = Tree(self.trees, super().add, super().discard)
        self.blocked: list[int] = []

    def add(self, peer: "Neighbour") -> None:
        if peer.id not in self.blocked:
            self.tree.add(peer)

    def discard(self, peer: "Neighbour") -> None:
        self.tree.remove(peer)

    def remove_link(self, other: int, repair: bytes = b"") -> None:
        self.blocked = self.blocked[1 - self.node.limits.neighbours :] + [other]
        for peer in [peer for peer in self.peers if peer.id == other]:
            self.tree.remove(peer, repair)
        self.beacon()  # so that the ends of a link that was just laid meet

    def add_link(self, other: int, repair: bytes = b"") -> None:
        """If the two have yet to meet, the link comes later and as no part of the repair."""
        self.blocked = [each for each in self.blocked if each != other]
        known = [each for each in self.link.neighbours.all() if each.id == other]
        if known:
            self.tree.add(max(known, key=lambda neighbour: neighbour.proven), repair)
        self.stack.beacons.reset()

    def replace_link(self, replacement: "Replacement") -> None:
        self.tree.replace(replacement)


PROTOCOL = GivenTree
