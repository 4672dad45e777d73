"""How an overlay tells a router about a tree: Frey's `addLinkTo`, `removeLinkTo` and
`substituteLinkTo` ("Publish Subscribe on Large-Scale Dynamic Topologies", 2006, chapters 5 and 6).

An overlay that gives "a tree" has a list `trees`, most often of one. It changes its peers only
through them. What it knows of a repair beyond that, it declares in `gives`.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.link.neighbours import Neighbour

TREE = ("two-way links", "a tree")
REPAIR_IDS = "an id that ties a new link to the broken one"
NEW_LINK = "word of the new link at one end of the broken one"
NEW_LINK_TWICE = "word of the new link at both ends of the broken one"
WHOLE_PATH = "the whole reconfiguration path"


class Replacement:
    """What an end of a broken link learns of the new one. Paths are strings of handles.

    `head` leads from here to the new link's near end, and is empty if that is this node. `tail`
    starts at its far end; with `WHOLE_PATH` it goes on to the other end of the broken link. Where
    both ends are told, just one of them `leads`.
    """

    def __init__(self, repair: bytes, head: bytes, tail: bytes, leads: bool = True) -> None:
        self.repair = repair
        self.head = head
        self.tail = tail
        self.leads = leads


class Listener:
    """`repair` is the id that a broken link shares with its replacement, or else empty."""

    def link_added(self, peer: "Neighbour", repair: bytes) -> None:
        pass

    def link_removed(self, peer: "Neighbour", repair: bytes) -> None:
        pass

    def link_replaced(self, replacement: Replacement) -> None:
        """Comes after `link_removed`, and after `link_added` if this node is an end of both."""


class Tree:
    """This node's links in one tree. A new one joins the end of `trees`.

    `on_peer` gets each peer that is added, and `on_peer_lost` one that has left its last tree.
    """

    def __init__(
        self,
        trees: "list[Tree]",
        on_peer: "Callable[[Neighbour], None]",
        on_peer_lost: "Callable[[Neighbour], None]",
    ) -> None:
        self.trees = trees
        self.on_peer = on_peer
        self.on_peer_lost = on_peer_lost
        self.number = len(trees)
        self.peers: "list[Neighbour]" = []
        self.listener = Listener()
        trees.append(self)

    def peer(self, handle: bytes) -> "Neighbour | None":
        for peer in self.peers:
            if peer.handle == handle:
                return peer
        return None

    def add(self, peer: "Neighbour", repair: bytes = b"") -> None:
        if peer not in self.peers:
            self.peers.append(peer)
            self.on_peer(peer)
            self.listener.link_added(peer, repair)

    def remove(self, peer: "Neighbour", repair: bytes = b"") -> None:
        if peer in self.peers:
            self.peers.remove(peer)
            if not any(peer in tree.peers for tree in self.trees):
                self.on_peer_lost(peer)
            self.listener.link_removed(peer, repair)

    def replace(self, replacement: Replacement) -> None:
        self.listener.link_replaced(replacement)
