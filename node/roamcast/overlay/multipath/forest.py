"""k maximum-reliability spanning trees: section 6.1 of Quist's thesis.

Each tree is the minimum spanning tree under the order of equation 6.1.1: first by how many earlier
trees use a link, and then by its weight. So a link is used again only where no other will do.

The thesis lets a tree start on the links that the one before has rejected. Here a node starts a
tree when the one before has halted. That gives the same trees, and takes longer.
"""

from roamcast.overlay.multipath.ghs import Ghs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_OUTSTANDING = 4  # no neighbour that keeps to the rules has more messages waiting


class Forest:
    """One node's part in one build. `trees` gains its peers in each tree as that is completed."""

    def __init__(self, count: int, send: "Callable[[Any, list[Any]], None]") -> None:
        self.count = count
        self.send = send
        self.weights: "dict[Any, bytes]" = {}
        self.trees: "list[list[Any]]" = []
        self.waiting: "list[tuple[Any, list[Any]]]" = []
        self.ghs: Ghs | None = None

    def start(self, weights: "dict[Any, bytes]") -> None:
        """Messages may have come before."""
        self.weights = weights
        self._next_tree()
        self._work()

    def receive(self, peer: "Any", message: "list[Any]") -> bool:
        """False if there is no room for it, in which case this build can't finish."""
        if sum([1 for sender, _ in self.waiting if sender == peer]) >= _OUTSTANDING:
            return False
        self.waiting.append((peer, message))
        self._work()
        return True

    def _next_tree(self) -> None:
        number = len(self.trees)
        order = {
            peer: bytes((sum([peer in tree for tree in self.trees]),)) + weight
            for peer, weight in self.weights.items()
        }
        self.ghs = None
        if number < self.count:
            self.ghs = Ghs(order, lambda peer, message: self.send(peer, [number] + message))

    def _work(self) -> None:
        while self.ghs:
            if self.ghs.halted:
                self.trees.append(self.ghs.branches)
                self._next_tree()
            elif not self._take_one(self.ghs):
                return

    def _take_one(self, ghs: Ghs) -> bool:
        for at, (peer, message) in enumerate(self.waiting):
            if message[0] == len(self.trees) and ghs.receive(peer, *message[1:]):
                del self.waiting[at]
                return True
        return False
