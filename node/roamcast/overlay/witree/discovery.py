"""Finding a new link in three phases: MAODV's RREQ, RREP and MACT, with WiTree's two changes.

A *request* goes down the whole subtree that is cut off, so any node of it can be an end of the new
link. A neighbour outside that is nearer to the leader, or has a greater one, *replies*. Replies go
up the subtree, each node passing on only those better than it has seen. After a while the requester
*activates* the best. That goes straight down to the new link and ends across it.
"""

from roamcast.clock import cancel, newer
from roamcast.overlay.tree import Replacement
from roamcast.wire import cbor
from roamcast.wire.event import MAX_HOPS
from roamcast.wire.handles import TAG_BYTES, last_hop
from roamcast.wire.kinds import OVERLAY
from roamcast.wire.witree import ACTIVATE, JOIN, REPLY, REQUEST, check_path, read_message

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from roamcast.clock import Timer
    from roamcast.link.layer import LinkLayer
    from roamcast.link.neighbours import Neighbour
    from roamcast.overlay.tree import Tree

_TRIES = 2
_JITTER = 30  # ms


class Position:
    """Where a node stands in its partition's tree."""

    def __init__(self, leader: bytes) -> None:
        self.parent: "Neighbour | None" = None
        self.leader = leader
        self.round = 0
        self.depth = 0

    def rank(self) -> tuple[bytes, int, int]:
        return self.leader, self.round, self.depth

    def outranks(self, leader: bytes, round: int, depth: int) -> bool:
        """A subtree that is cut off hears of no later round, and lies deeper than its top."""
        if self.depth + 1 >= MAX_HOPS or self.leader != leader:
            return self.depth + 1 < MAX_HOPS and self.leader > leader
        return newer(self.round, round) or (self.round == round and self.depth < depth)


class _Request:
    def __init__(self, number: int) -> None:
        self.number = number
        self.inside = False  # whether this node is in the requester's subtree
        self.best: tuple[bytes, int, bytes] | None = None  # leader, negated cost, path


class Discovery:
    """It only reads `own`. A search ends in `lead`, or in `connect` at both ends of the new link
    and then `follow` at the lower one.
    """

    def __init__(
        self,
        link: "LinkLayer",
        tree: "Tree",
        own: Position,
        timeout: int,
        lead: "Callable[[], None]",
        connect: "Callable[[Neighbour, bytes], None]",
        follow: "Callable[[Neighbour], None]",
    ) -> None:
        self.link = link
        self.clock = link.clock
        self.tree = tree
        self.own = own
        self.timeout = timeout  # for replies, and again for an activation to take effect
        self.lead = lead
        self.connect = connect
        self.follow = follow
        self.requests: list[_Request] = []  # that were lately heard
        self.timer: "Timer | None" = None  # while this node is searching
        self.link.handlers[OVERLAY] = self._on_message

    # The requester.

    def begin(self, repair: bytes, tries: int = _TRIES) -> None:
        """With no `repair`, it is a leader that looks for a greater one's tree."""
        self.end()
        if not tries:
            self.lead()
            return
        request = self._request(self.clock.random.getrandbits(24))
        request.inside = True
        fields = [REQUEST, request.number] + list(self.own.rank())
        self.link.send(OVERLAY, cbor.encode(fields), self.clock.between(0, _JITTER))

        def again() -> None:
            self.begin(repair, tries - 1 if repair else 0)

        def choose() -> None:
            # Gaining a parent ends the search, and with it this timer.
            self.timer = self.clock.after(self.timeout if request.best else 0, again)
            if request.best:
                self._activate(repair, request.best[2])

        self.timer = self.clock.after(self.timeout, choose)

    def end(self) -> None:
        cancel(self.timer)
        self.timer = None

    def _activate(self, repair: bytes, path: bytes) -> None:
        replier, head = last_hop(path)
        if head:
            self._send(head, [ACTIVATE, repair, replier])
        else:
            self._on_activate(None, repair, replier)
        if repair:
            self.tree.replace(Replacement(repair, head, replier))

    # The others.

    def _on_request(self, sender: "Neighbour", number: int, *rank: "Any") -> None:
        heard = any(request.number == number for request in self.requests)
        if sender is self.own.parent:
            request = self._request(number)
            if not request.inside:
                request.inside = True
                wait = self.clock.between(0, _JITTER)
                self.link.send(OVERLAY, cbor.encode([REQUEST, number] + list(rank)), wait)
        elif not heard and sender not in self.tree.peers and self.own.outranks(*rank):
            request = self._request(number)

            def reply() -> None:
                if not request.inside:
                    weakness = (255 - sender.inbound) // 32
                    cost = self.own.depth + weakness
                    self._send(sender.handle, [REPLY, number, self.own.leader, cost, b""])

            # The wait lets the request come down the tree, should this node be below it after all.
            self.clock.after(self.clock.between(self.timeout // 8, self.timeout // 2), reply)

    def _on_reply(
        self, sender: "Neighbour", number: int, leader: bytes, cost: int, path: bytes
    ) -> None:
        check_path(path)
        request = self._request(number)
        offer = (leader, -cost - 1, sender.handle + path)
        if request.inside and (not request.best or offer[:2] > request.best[:2]):
            request.best = offer
            parent = self.own.parent
            if parent:
                self._send(parent.handle, [REPLY, number, leader, cost + 1, offer[2]])

    def _on_activate(self, _: "Neighbour | None", repair: bytes, replier: bytes) -> None:
        named = [each for each in self.link.neighbours.all() if each.handle == replier]
        if named and named[0] not in self.tree.peers:
            self._send(replier, [JOIN, repair])
            self.connect(named[0], repair[:TAG_BYTES])
            self.follow(named[0])

    def _on_join(self, sender: "Neighbour", repair: bytes) -> None:
        self.connect(sender, repair[:TAG_BYTES])

    # Messages.

    def _request(self, number: int) -> _Request:
        for request in self.requests:
            if request.number == number:
                return request
        self.requests = self.requests[1 - self.link.node.limits.neighbours :]
        self.requests.append(_Request(number))
        return self.requests[-1]

    def _send(self, path: bytes, fields: list[object]) -> None:
        self.link.send_along(path, OVERLAY, cbor.encode(fields))

    def _on_message(self, payload: bytes, sender: "Neighbour") -> None:
        kind, fields = read_message(payload)
        handlers: "Any" = (self._on_request, self._on_reply, self._on_activate, self._on_join)
        handlers[kind](sender, *fields)
