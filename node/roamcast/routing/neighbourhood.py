"""What lies two hops away: the latest list that each peer has sent of its own peers.

Lists are held as they came. Most repeat the one before, and then cost a comparison and no more.
"""

from roamcast.errors import Malformed
from roamcast.wire.kinds import ROUTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.neighbours import Neighbour
    from roamcast.protocol import StackContext


class Neighbourhood:
    def __init__(
        self, stack: "StackContext", peers: "dict[Neighbour, int]", header: int, record: int
    ) -> None:
        """A list is `header` bytes, and then `record` bytes for each peer."""
        self.stack = stack
        self.peers = peers
        self.header = header
        self.record = record
        self.lists: "dict[Neighbour, bytes]" = {}
        self.news = True
        stack.link.handlers[ROUTES] = self._on_list

    def changed(self) -> bool:
        """Whether the peers or their lists have, since this was last asked."""
        news, self.news = self.news, False
        return news

    def on_peer(self, peer: "Neighbour") -> None:
        """A peer has come or gone."""
        self.lists.pop(peer, None)
        self.news = True
        self.stack.beacons.reset()

    def _on_list(self, payload: bytes, sender: "Neighbour") -> None:
        count, rest = divmod(len(payload) - self.header, self.record)
        if rest or count < 0:
            raise Malformed("record cut short")
        if count > 4 * self.stack.node.limits.neighbours:
            self.stack.node.drop("neighbours_full")
            self.lists.pop(sender, None)
            self.news = True
        elif sender in self.peers and self.lists.get(sender) != payload:
            self.lists[sender] = payload
            self.news = True
