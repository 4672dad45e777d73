"""Costa and Picco, "Semi-probabilistic Content-Based Publish-Subscribe" (2005), section 3.

Subscriptions spread `horizon` hops. An event leaves on a share, `threshold`, of a node's other
links: first those that lead to the nearest subscribers, and then links picked at random.

The paper leaves two things open. A publisher uses as many links as a relay of its degree would,
except that at threshold 1 it floods. And at horizon 0, where nobody knows what a leaf wants, the
leaf rule of section 4 spares only a leaf that wants nothing.
"""

from roamcast.chance import sample
from roamcast.routing.dispatcher import Dispatcher
from roamcast.routing.forwarding import Forwarding
from roamcast.wire.event import MAX_HOPS, ROUTE
from roamcast.wire.forwarding import LEAF, read_leaf, read_semiprobabilistic_slot

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.neighbours import Neighbour
    from roamcast.wire.event import Event

_TTL = (MAX_HOPS, 1, MAX_HOPS)


class _Horizon(Dispatcher):
    """Subscriptions that spread only so far, and the leaf rule."""

    def start(self) -> None:
        self.leaves: "set[Neighbour]" = set()
        self.told_leaf: "set[Neighbour]" = set()  # the peer, if any, that knows this is a leaf
        self.channels.handlers[LEAF] = self._on_leaf

    def offer(self, nearest: int) -> int:
        return nearest + 1 if nearest < self.settings["horizon"] else 0

    def on_subscriptions(self) -> None:
        super().on_subscriptions()
        self._announce_leaf()

    def reset(self, peer: "Neighbour") -> None:
        super().reset(peer)
        self.leaves.discard(peer)
        self.told_leaf.discard(peer)
        self._announce_leaf()

    def _announce_leaf(self) -> None:
        known = self.settings["horizon"] or not self.patterns.table
        leaf = bool(self.settings["leaf_rule"] and len(self.peers) == 1 and known)
        for peer in self.peers:
            if leaf != (peer in self.told_leaf):
                self.channels.send(peer, LEAF, bytes((leaf,)))
        self.told_leaf = set(self.peers) if leaf else set()

    def _on_leaf(self, payload: bytes, sender: "Neighbour") -> None:
        if read_leaf(payload):
            self.leaves.add(sender)
        else:
            self.leaves.discard(sender)


class Semiprobabilistic(Forwarding):
    needs = ("two-way links",)
    options = dict(
        Forwarding.options,
        horizon=(1, 0, 16),
        threshold=(0.5, 0, 1),
        ttl=_TTL,
        deterministic_ttl=_TTL,
        probabilistic_ttl=_TTL,
        leaf_rule=(True, False, True),
    )

    def start(self) -> None:
        super().start()
        self.settings = self.stack.options
        self.table = _Horizon(self.link, self.settings, self.peers)
        self.dispatchers.append(self.table)

    def on_peer(self, peer: "Neighbour") -> None:
        self.table.add_link(peer)

    def on_peer_lost(self, peer: "Neighbour") -> None:
        self.table.remove_link(peer)

    def on_event(self, event: "Event", sender: "Neighbour | None", first: bool) -> None:
        deterministic = probabilistic = 0
        if sender:
            slot = event.slots[ROUTE]
            deterministic, probabilistic, chosen, named = read_semiprobabilistic_slot(slot)
            place = self.place(named)
            if place < 0:
                return
            deterministic += place < chosen
            probabilistic += place >= chosen
        if not self.claim(event.key):
            return
        settings = self.settings
        if (
            deterministic + probabilistic >= settings["ttl"]
            or deterministic >= settings["deterministic_ttl"]
            or probabilistic >= settings["probabilistic_ttl"]
        ):
            self.node.drop("ttl", event.name)
            return
        fanout = self._fanout(sender)
        steered = self._steer(event, sender, fanout)
        leaves = self.table.leaves
        rest = [p for p in self.peers if not (p is sender or p in steered or p in leaves)]
        onward = steered + sample(self.clock, rest, fanout - len(steered))
        header = bytes((deterministic, probabilistic, len(steered)))
        self.relay(event, sender, onward, onward, header)

    def _fanout(self, sender: "Neighbour | None") -> int:
        # In thousandths, or else a float's last bit could be rounded up to a whole link.
        threshold = int(1000 * self.settings["threshold"] + 0.5)
        if threshold == 1000 and not sender:
            return len(self.peers)
        return max(1, (threshold * (len(self.peers) - 1) + 999) // 1000)

    def _steer(self, event: "Event", sender: "Neighbour | None", fanout: int) -> "list[Neighbour]":
        """Every subscriber next door, whatever the fanout, and then the nearest of the others."""
        distances = self.table.patterns.distances(event.attrs) if self.settings["horizon"] else {}
        steered: "list[Neighbour]" = []
        for distance in sorted(set(distances.values())):
            ring = [p for p in distances if distances[p] == distance and p is not sender]
            steered += ring if distance == 1 else sample(self.clock, ring, fanout - len(steered))
        return steered


PROTOCOL = Semiprobabilistic
