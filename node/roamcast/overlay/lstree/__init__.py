"""LSTree: Frey, "Publish Subscribe on Large-Scale Dynamic Topologies" (2006), chapter 10.

A node that loses its parent asks one candidate after another to take it, and becomes a root if none
will. A parent always *outranks* its child: its colour is greater, or the same with a lesser depth.
No node's rank ever falls, so there is never a cycle. Trees merge when the root of one is taken by a
node of a greater colour.

It departs in these:

- A colour is a count and the tag of the root that made it. The thesis's sequence of all the roots
  so far orders colours in the same way, by length first, but grows without end.
- Depths are fixed-point, since a board's floats are too coarse to halve often.
- A candidate lessens its depth before it looks at its degree, and tells its children. If it is full
  they can then do the same, or else the Downstream strategy would seldom find one that is fit.
- A root keeps one place of its degree free, for the parent that a merge would bring.
- Any node's greeting or exchange can show up another tree, beside the root's own attempts.
"""

from roamcast.chance import sample
from roamcast.overlay.addressed import Addressed
from roamcast.overlay.lstree.directory import Directory
from roamcast.overlay.lstree.search import BREAK_MAX, BREAK_MIN, GLOBAL, Search
from roamcast.overlay.tree import NEW_LINK, REPAIR_IDS, Replacement
from roamcast.wire.handles import TAG_BYTES
from roamcast.wire.rpc import (
    ABOVE,
    ACCEPTED,
    BELOW,
    BUSY,
    MERGE,
    PARENT_REQUEST,
    REGION,
    TOO_FEW,
    TOO_MANY,
    UNFIT,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast.link.neighbours import Neighbour

_UNIT = 1 << 16  # of depth
_CHAIN = 3  # ancestors that a node knows
_SIBLINGS = 8
_DOWNSTREAM = 3  # children named in a refusal
_REDISTRIBUTE = 100  # refreshes after which a root makes a new colour, to spread the depths out


def _is_order(order: str) -> bool:
    return GLOBAL in order and len(set(order) & set("RDUMmG")) == len(order)


class LSTree(Addressed):
    gives = Addressed.gives + (REPAIR_IDS, NEW_LINK)
    options = dict(
        Addressed.options,
        order=("RDGM", _is_order, "G and any of R, D, U, M and m, each once"),
        max_degree=(5, 2, 64),
        min_degree=(2, 1, 64),
    )

    def start(self) -> None:
        super().start()
        self.colour: "list[Any]" = [0, b""]
        self.depth = 0
        self.parent: "Neighbour | None" = None
        self.parent_depth = 0  # as last heard; it can only have fallen since
        self.children: "list[Neighbour]" = []
        self.ancestors: list[object] = []  # addresses, the parent's first
        self.siblings: list[object] = []
        self.search: Search | None = None
        self.updating = False
        self.refreshes = 0
        self.directory = Directory(self.rpc, self._position, self._on_colour)
        self.rpc.serve(PARENT_REQUEST, self._on_request)
        self.rpc.serve(REGION, self._on_region)
        self.rpc.serve(MERGE, self._on_merge)
        self.clock.after(self.settings["heartbeat"], self._look_for_trees)

    def refresh(self) -> None:
        super().refresh()
        self.directory.refresh(self.tree.peers)
        self.refreshes += 1
        if not (self.parent or self.search or self.refreshes % _REDISTRIBUTE):
            self._become_root()
        self._look_for_trees()

    def on_greeting(self, sender: "Neighbour") -> None:
        self.directory.exchange(sender.address)

    def on_lost(self, peer: "Neighbour") -> None:
        # All who were linked to a failed node name the repair after it (section 14.2.3).
        self.tree.remove(peer, peer.tag)
        if peer is self.parent:
            self.parent = None
            self._begin(peer.tag, self.directory.addresses[:])
        else:
            self.children.remove(peer)
            self._update_children()

    def _position(self) -> "tuple[Any, list[object]]":
        return self.colour, self.ancestors + [child.address for child in self.children]

    # Looking for a parent: figure 10.1.

    def _begin(self, repair: bytes, far: list[object]) -> None:
        order = self.settings["order"]
        self.search = Search(self.clock, order, repair, self.ancestors[1:], self.siblings, far)
        self.ancestors, self.siblings = [], []
        self._ask_next(self.search)

    def _ask_next(self, search: Search) -> None:
        address, wait = search.candidate([self.rpc.address] + [c.address for c in self.children])
        if address is not None:
            self.clock.after(wait, lambda: self._ask(search, address))
        else:
            self.search = None
            if search.repair or not self.colour[0]:
                self._become_root()

    def _ask(self, search: Search, address: object) -> None:
        def done(answer: "Any", peer: "Neighbour") -> None:
            verdict, others, region = answer or (UNFIT, [], [])
            if verdict == ACCEPTED and self._is_outranked(region[0], region[1]):
                self._attach(search, peer, region)
            else:
                search.refused(verdict, others[:_DOWNSTREAM])
                self._ask_next(search)

        request = [self.colour, self.depth, search.overrides(), search.repair]
        self.rpc.request(address, PARENT_REQUEST, request, done)

    def _is_outranked(self, colour: "Any", depth: int) -> bool:
        return bool(colour > self.colour or (colour == self.colour and depth < self.depth))

    def _attach(self, search: Search, parent: "Neighbour", region: "Any") -> None:
        if parent in self.children:  # it has left, and its heartbeats have yet to be missed
            self.on_lost(parent)
        self.search = None
        self.parent = parent
        self.parent_depth = region[1]
        self._on_region(parent, *region)
        self.rpc.watch(parent, ABOVE)
        self.tree.add(parent, search.repair)
        if search.repair:
            self.tree.replace(Replacement(search.repair, b"", parent.handle))

    # Being asked: section 10.2.

    def _on_request(
        self, child: "Neighbour", colour: "Any", depth: int, overridden: int, repair: bytes
    ) -> object:
        verdict = UNFIT if child is self.parent else self._hard_verdict(colour, depth)
        if verdict == ACCEPTED and colour == self.colour and depth <= self.depth:
            self.depth = (self.parent_depth + depth) // 2
            self._tell_children()  # at once, for they may be asked next
        if verdict == ACCEPTED and child not in self.children:
            verdict = self._soft_verdict(overridden)
        others: list[object] = []
        if verdict == ACCEPTED:
            self._adopt(child, repair[:TAG_BYTES])
        elif verdict == TOO_MANY:
            others = [each.address for each in sample(self.clock, self.children, _DOWNSTREAM)]
        elif verdict == TOO_FEW:
            others = self.ancestors[:1]
        else:
            self._on_colour(colour, child.address)
        return [verdict, others, self._region()]

    def _hard_verdict(self, colour: "Any", depth: int) -> int:
        """Whether this node outranks another, or could by lessening its depth."""
        if colour != self.colour:
            return ACCEPTED if colour < self.colour else UNFIT
        if depth > self.depth:
            return ACCEPTED
        if self.search and self.search.repair:
            return BUSY
        return ACCEPTED if self.parent and depth > self.parent_depth + 1 else UNFIT

    def _soft_verdict(self, overridden: int) -> int:
        """A limit holds only if the order has the strategy that can break it."""
        settings = self.settings
        full = len(self.children) + 1 >= settings["max_degree"]
        if full and BREAK_MAX in settings["order"] and overridden != TOO_MANY:
            return TOO_MANY
        sparse = len(self.tree.peers) < settings["min_degree"]
        if sparse and BREAK_MIN in settings["order"] and overridden == ACCEPTED:
            return TOO_FEW
        return ACCEPTED

    def _adopt(self, child: "Neighbour", repair: bytes) -> None:
        self.rpc.watch(child, BELOW)
        if child not in self.children:
            self.children.append(child)
            self.tree.add(child, repair)
            self._update_children()

    # What a parent tells its children: its colour and depth, and their regional caches.

    def _region(self) -> list[object]:
        children = [child.address for child in self.children[:_SIBLINGS]]
        return [self.colour, self.depth, self.ancestors[: _CHAIN - 1], children]

    def _tell_children(self) -> None:
        def done(taken: bool | None, _: object) -> None:
            if not taken:
                self._update_children(self.settings["heartbeat"])

        region = self._region()
        for child in self.children:
            self.rpc.request(child.address, REGION, region, done)

    def _update_children(self, wait: int = 20) -> None:
        def update() -> None:
            self.updating = False
            self._tell_children()

        if self.children and not self.updating:
            self.updating = True
            self.clock.after(wait, update)

    def _on_region(
        self, sender: "Neighbour", colour: "Any", depth: int, chain: list[object], children: "Any"
    ) -> bool:
        if sender is not self.parent:
            return False
        before = [self.colour, self.ancestors[: _CHAIN - 1]]
        if colour > self.colour:
            self.colour = colour
            self.parent_depth = depth
            self.depth = depth + self.clock.between(_UNIT // 2, _UNIT)
        elif colour == self.colour:
            self.parent_depth = min(self.parent_depth, depth)
        self.ancestors = [sender.address] + chain[: _CHAIN - 1]
        self.siblings = children[:_SIBLINGS]
        if before != [self.colour, self.ancestors[: _CHAIN - 1]]:
            self._update_children()
        return True

    # New roots, and merging: section 10.3.3.

    def _become_root(self) -> None:
        self.colour = [self.colour[0] + 1, self.node.tag]
        self.depth = 0
        self._update_children()

    def _look_for_trees(self) -> None:
        if not (self.parent or self.search):
            self._begin(b"", self.directory.addresses[:])

    def _on_colour(self, colour: "Any", address: object) -> None:
        """A node of some colour is at an address. If that is greater, the root should ask it."""
        if colour <= self.colour:
            return
        if self.parent:
            self.rpc.request(self.parent.address, MERGE, [colour, address])
        elif not self.search:
            # A newcomer has no tree, so any node will do, and the bootstrap nodes are spared.
            self._begin(b"", [address] if self.colour[0] else self.directory.addresses[:])
        elif len(self.search.caches[GLOBAL]) < self.node.limits.neighbours:
            self.search.caches[GLOBAL].append(address)

    def _on_merge(self, _: "Neighbour", colour: "Any", address: object) -> bool:
        self._on_colour(colour, address)
        return True


PROTOCOL = LSTree
