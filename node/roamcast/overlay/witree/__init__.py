"""WiTree, a tree for radios: Frey, "Publish Subscribe on Large-Scale Dynamic Topologies" (2006),
section 14.1.2. The thesis only outlines it, as a change to MAODV, so the details are ours.

Each partition has a *leader*, whose hellos count *rounds*. Every node repeats the leader and round
of its parent in its own hellos, with its depth. A node that loses its parent looks for a new link
(see `discovery`), and leads if there is none. A node that hears of a greater leader says so toward
its own, which then looks for a link in the same way: that merges the two.

MAODV has separate hellos for links and for the leader. Here one serves both, and a link lasts while
the hellos of its ends agree on it. When a new link starts lower in the subtree, the links above it
are *turned* by hellos too. Lost messages can leave a passing cycle, in which depths grow until one
node takes the lead.
"""

from roamcast.clock import cancel
from roamcast.link.neighbours import overtaken
from roamcast.overlay import Overlay
from roamcast.overlay.tree import NEW_LINK, REPAIR_IDS, TREE, Tree
from roamcast.overlay.witree.discovery import Discovery, Position
from roamcast.wire.event import MAX_HOPS
from roamcast.wire.handles import split_handles
from roamcast.wire.kinds import HELLO
from roamcast.wire.witree import ASK, MERGE, TURN, pack_hello, read_hello

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.neighbours import Neighbour

# In quarters of the period between hellos.
_OVERDUE = 5
_LOST = 9
_GRACE = 2  # for a new link's other end to learn of it


class WiTree(Overlay):
    gives = TREE + (REPAIR_IDS, NEW_LINK)
    options = {"hello": (1000, 200, 20_000)}

    def start(self) -> None:
        super().start()
        self.trees: list[Tree] = []
        self.tree = Tree(self.trees, self.add, self.discard)
        self.period: int = self.stack.options["hello"]
        self.quarter = self.period // 4
        self.own = Position(self.node.tag)
        self.turning: "Neighbour | None" = None
        self.leading = True
        self.merge_until = self.clock.now
        self.confirmed: "dict[Neighbour, int]" = {}  # when each peer last agreed on the link
        self.serials: "dict[Neighbour, int]" = {}  # of each neighbour's latest hello
        self.serial = 0
        self.asking = False
        self.discovery = Discovery(
            self.link, self.tree, self.own, self.period, self.lead, self.connect, self.follow
        )
        self.timer = self.clock.after(self.clock.between(0, self.quarter), self.hello)
        self.clock.every(self.quarter, self._watch)

    # Hellos.

    def beacon(self) -> None:
        """They keep their own time, which never slows."""

    def hello(self) -> None:
        now = self.clock.now
        self.timer = self.clock.after(self.clock.between(3 * self.quarter, self.period), self.hello)
        self.serial = (self.serial + 1) & 0xFFFF
        self.own.round = (self.own.round + self.leading) & 0xFFFF
        flags = (MERGE if now < self.merge_until else 0) | (ASK if self.asking else 0)
        self.asking = False  # or two nodes that both ask would answer each other without pause
        children = [peer for peer in self.tree.peers if peer not in (self.own.parent, self.turning)]
        if self.turning:
            flags |= TURN
            children.insert(0, self.turning)
        parent = (self.own.parent or self.node).handle
        handles = b"".join([child.handle for child in children])
        self.link.send(HELLO, pack_hello(self.serial, self.own.rank(), flags, parent, handles))

    def _hello_soon(self) -> None:
        if self.timer[0] > self.clock.now + 50:
            cancel(self.timer)
            self.timer = self.clock.after(self.clock.between(5, 50), self.hello)

    def on_hello(self, payload: bytes, sender: "Neighbour") -> None:
        super().on_hello(payload, sender)
        serial, leader, round, depth, flags, parent, handles = read_hello(payload)
        if sender in self.serials and overtaken(serial, self.serials[sender]):
            return
        self.serials[sender] = serial
        is_child = parent == self.node.handle
        if is_child:
            self.connect(sender)  # in case its activation was lost
        if sender not in self.confirmed:
            if leader > self.own.leader:
                self._sight()
            return
        children = split_handles(handles)
        is_parent = self.node.handle in children
        if flags & TURN and children[:1] == [self.node.handle] and sender is not self.own.parent:
            self.follow(sender)
        if flags & ASK:
            self._hello_soon()
        if is_parent and sender is self.own.parent:
            self.confirmed[sender] = self.clock.now
            self._inherit(leader, round, depth + 1)
        elif is_child and sender is not self.own.parent:
            self.confirmed[sender] = self.clock.now
            self.turning = None if sender is self.turning else self.turning
            if flags & MERGE and leader == self.own.leader:
                self._sight()
        elif not (is_child or is_parent) and self._silence(sender) > _GRACE * self.quarter:
            self._disconnect(sender)

    def _inherit(self, leader: bytes, round: int, depth: int) -> None:
        if depth > MAX_HOPS:
            self.node.drop("cycle")
            assert self.own.parent
            self._disconnect(self.own.parent)
            self.lead()
        else:
            self._take_place(leader, round, depth)

    def _take_place(self, leader: bytes, round: int, depth: int) -> None:
        if leader != self.own.leader:
            self.merge_until = self.clock.now
        if (leader, depth) != (self.own.leader, self.own.depth):
            self._hello_soon()
        self.own.leader, self.own.round, self.own.depth = leader, round, depth

    # Partitions.

    def lead(self) -> None:
        self.discovery.end()
        self.leading = True
        self._take_place(self.node.tag, self.own.round, 0)

    def _sight(self) -> None:
        if self.merge_until <= self.clock.now and self.own.parent:
            self._hello_soon()
        self.merge_until = self.clock.now + _OVERDUE * self.quarter

    # Links.

    def connect(self, peer: "Neighbour", repair: bytes = b"") -> None:
        if peer not in self.confirmed:
            self.confirmed[peer] = self.clock.now
            self.tree.add(peer, repair)
            self._hello_soon()

    def follow(self, parent: "Neighbour") -> None:
        """Takes a peer for its parent, and has the former one do the same with this node."""
        self.turning, self.own.parent = self.own.parent, parent
        self.leading = False
        self.discovery.end()
        self._hello_soon()

    def _disconnect(self, peer: "Neighbour") -> None:
        # Both ends name the repair after the lower one, whose job it is.
        repair = self.node.tag if peer is self.own.parent else peer.tag
        del self.confirmed[peer]
        self.tree.remove(peer, repair)
        self._hello_soon()
        if peer is self.turning:
            self.turning = None
        if peer is self.own.parent:
            self.own.parent = None
            self.discovery.begin(repair)

    def _silence(self, peer: "Neighbour") -> int:
        return self.clock.now - self.confirmed[peer]

    def _watch(self) -> None:
        for peer in self.tree.peers[:]:
            if self._silence(peer) > _LOST * self.quarter:
                self._disconnect(peer)
            elif self._silence(peer) > _OVERDUE * self.quarter:
                self.asking = True
                self._hello_soon()
        if self.leading and self.clock.now < self.merge_until and not self.discovery.timer:
            self.discovery.begin(b"")

    def on_neighbour(self, neighbour: "Neighbour") -> None:
        """Being in range doesn't make it a peer."""

    def on_neighbour_lost(self, neighbour: "Neighbour") -> None:
        self.serials.pop(neighbour, None)
        if neighbour in self.confirmed:
            self._disconnect(neighbour)


PROTOCOL = WiTree
