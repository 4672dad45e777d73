"""Topology discovery: links over IP that follow the underlay, so that few of them share a wire.

It follows chapter 5 of Quist, "Underlay Aware Approach to Provide Reliable and Timely Dissemination
of Events in a Publish Subscribe System" (2011). A node that is asked for a link traces the asker.
If one of its peers is on the way, it passes the request to that peer. If the asker is on the way to
some of its peers, it hands those over. In the *landmark* form (5.1) all ask the landmarks, and each
landmark's tree is matched apart. In the *random* and *nearest* forms (5.2) each asks a sample, and
both ends of a link apply the rules, as the prose of algorithm 5.7 says.

The landmarks are a node's bootstrap addresses, and aren't spread by gossip. The other forms ask
those too, so that parts which lost each other rejoin. Requests are repeated at each refresh, which
mends what a failed peer leaves. Each can be passed on only so often, for real routes may be
asymmetric and send it round in a circle.

This isn't an overlay by itself: `multipath.ip` runs it, and is told of its links.
"""

from roamcast.overlay.addressed import Addressed
from roamcast.overlay.discovery.sample import Sample
from roamcast.overlay.discovery.traces import Traces, beyond
from roamcast.wire.rpc import ACK, FIND, JOIN, LEAVE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from roamcast.link.neighbours import Neighbour
    from roamcast.overlay.discovery.traces import Path

FORMS = ("landmark", "random", "nearest", "none")
_MESH = b""  # in place of a landmark's tag: the one table of the other forms
_TTL = 32  # times that a request may be passed on
_UNUSED = 6  # refreshes without a request, after which a landmark is taken to have gone


class Family:
    """A family table of section 5.1.1, or the neighbour list of 5.2.1. Paths start at this node."""

    def __init__(self, root: bytes) -> None:
        self.root = root
        self.parent: "Neighbour | None" = None
        self.paths: "dict[Neighbour, Path]" = {}
        self.used = 0

    def peers(self) -> "list[Neighbour]":
        return list(self.paths) + ([self.parent] if self.parent else [])

    def on_the_way(self, address: object, path: "Path") -> "Neighbour | None":
        for peer, near in self.paths.items():
            if peer.address != address and beyond(near, path) is not None:
                return peer
        return None


class Discovery(Addressed):
    options = dict(
        Addressed.options,
        discovery=("landmark", lambda form: form in FORMS, "one of " + ", ".join(FORMS)),
        sample=(4, 1, 32),
    )
    on_link: "Callable[[Neighbour, bool], None]"  # told whether a peer is linked, at each change

    def start(self) -> None:
        super().start()
        form = self.settings["discovery"]
        self.root = self.node.tag if form == "landmark" else _MESH
        self.families: dict[bytes, Family] = {}
        self.refused: dict[bytes, int] = {}  # when one peer first gave way to another, by tags
        trace = None if form == "none" else getattr(self.link.links[0], "trace", None)
        self.traces = Traces(self.node, self.clock, trace)
        self.sample = Sample(self.rpc, self.settings["sample"], form == "nearest")
        self.rpc.serve(JOIN, self.on_greeting)
        self.rpc.serve(FIND, self._on_find)
        self.rpc.serve(ACK, self._on_ack)
        self.rpc.serve(LEAVE, self._on_leave)

    def linked(self, peer: "Neighbour") -> bool:
        return any(peer in each.paths or peer is each.parent for each in self.families.values())

    def refresh(self) -> None:
        super().refresh()
        for family in list(self.families.values()):
            if family.root and self.clock.now - family.used > _UNUSED * self.settings["refresh"]:
                self._end(family)
        if not self.root:
            self.sample.refresh()
            for address in self.sample.chosen():
                self.join(address)

    def join(self, address: object) -> None:
        self.rpc.request(address, JOIN, [])

    def forget(self, peer: "Neighbour") -> None:
        for family in self.families.values():
            self._unlink(family, peer)

    # Requests: algorithms 5.2 to 5.7.

    def on_greeting(self, sender: "Neighbour") -> None:
        address = sender.address
        self.sample.hear([address])
        self.traces.path(address, lambda path: self._match(self.root, address, path, _TTL))

    def _on_find(
        self, _: "Neighbour", root: bytes, address: object, path: "Path", ttl: int
    ) -> None:
        if address != self.rpc.address:
            self._match(root, address, path[:_TTL], min(ttl, _TTL))

    def _match(self, root: bytes, address: object, path: "Path", ttl: int) -> None:
        def acknowledged(_: "Any", peer: "Neighbour | None") -> None:
            family = self._family(root)
            if peer and peer not in family.paths:
                self._place(family, peer, path, ttl)  # other links may have come meanwhile

        family = self._family(root)
        via = family.on_the_way(address, path) if ttl else None
        if via:
            self._pass_on(family, via, address, path, ttl)
        else:
            self.rpc.request(address, ACK, [root, ttl], acknowledged)

    def _on_ack(self, sender: "Neighbour", root: bytes, ttl: int) -> None:
        def traced(path: "Path") -> None:
            if sender in family.paths and self.families.get(root) is family:
                # On asymmetric routes each end may refuse the other's choice; halving ends that.
                self._place(family, sender, path, min(ttl, _TTL) // 2)

        family = self._family(root)
        if root:
            if family.parent and family.parent is not sender:
                self._leave(family, family.parent)
            family.parent = sender
            self.on_link(sender, True)
        elif sender not in family.paths:
            self.sample.hear([sender.address])
            family.paths[sender] = []  # for now, so that a LEAVE meanwhile is noticed
            self.on_link(sender, True)
            self.traces.path(sender.address, traced)

    def _place(self, family: Family, new: "Neighbour", path: "Path", ttl: int) -> None:
        """Makes a link, unless a peer is on the way, and hands over those that lie beyond it."""
        via = family.on_the_way(new.address, path) if ttl else None
        if via and self._gives_way(new, via):
            self._leave(family, new)
            self._pass_on(family, via, new.address, path, ttl)
            return
        family.paths[new] = path
        for peer, far in list(family.paths.items()) if ttl else ():
            if peer.address != new.address and beyond(path, far) and self._gives_way(peer, new):
                self._leave(family, peer)
                self._pass_on(family, new, peer.address, far, ttl)
        self.on_link(new, True)

    def _pass_on(
        self, family: Family, via: "Neighbour", address: object, path: "Path", ttl: int
    ) -> None:
        rest = beyond(family.paths[via], path)
        self.rpc.request(via.address, FIND, [family.root, address, rest, ttl - 1])

    def _gives_way(self, peer: "Neighbour", via: "Neighbour") -> bool:
        """A link that is back at a later refresh stays, or asymmetric routes would never settle."""
        if len(self.refused) >= self.node.limits.queue:
            self.refused.clear()
        since = self.refused.setdefault(peer.tag + via.tag, self.clock.now)
        return bool(self.clock.now - since < self.settings["refresh"] // 2)

    # Tables.

    def _family(self, root: bytes) -> Family:
        if root not in self.families:
            if len(self.families) >= self.node.limits.neighbours:
                self.node.drop("families_full")
                self._end(min(self.families.values(), key=lambda family: family.used))
            self.families[root] = Family(root)
        self.families[root].used = self.clock.now
        return self.families[root]

    def _end(self, family: Family) -> None:
        for peer in family.peers():
            self._unlink(family, peer)
        del self.families[family.root]

    def _leave(self, family: Family, peer: "Neighbour") -> None:
        self.rpc.request(peer.address, LEAVE, [family.root])
        self._unlink(family, peer)

    def _on_leave(self, sender: "Neighbour", root: bytes) -> None:
        if root in self.families:
            self._unlink(self.families[root], sender)

    def _unlink(self, family: Family, peer: "Neighbour") -> None:
        family.paths.pop(peer, None)
        if family.parent is peer:
            family.parent = None
        self.on_link(peer, self.linked(peer))
