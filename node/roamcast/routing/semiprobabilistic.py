"""Costa and Picco, "Semi-probabilistic Content-Based Publish-Subscribe" (2005), section 3.

Subscriptions spread `horizon` hops. An event leaves on a share, `threshold`, of a node's other
links: first those that lead to the nearest subscribers, and then links picked at random.

The paper leaves two things open. A publisher uses as many links as a relay of its degree would,
except that at threshold 1 it floods. And at horizon 0, where nobody knows what a leaf wants, the
leaf rule of section 4 spares only a leaf that wants nothing.

The route slot has the deterministic and the probabilistic hops before this one, the number of next
hops that were chosen deterministically, and then the handles of all the next hops, those first.
"""

from roamcast.chance import sample
from roamcast.errors import Malformed
from roamcast.routing.dispatcher import SUBSCRIPTION, Dispatcher
from roamcast.routing.forwarding import Forwarding
from roamcast.wire.event import MAX_HOPS, ROUTE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.neighbours import Neighbour
    from roamcast.wire.event import Event

_LEAF = SUBSCRIPTION + 1  # on the channel: a byte that says whether the sender is a leaf
_TTL = (MAX_HOPS, 1, MAX_HOPS)


class _Horizon(Dispatcher):
    """Subscriptions that spread only so far, and the leaf rule."""

    def start(self) -> None:
        self.leaves: "set[Neighbour]" = set()
        self.stems: "set[Neighbour]" = set()  # the peer, if any, that knows this node as a leaf
        self.channels.handlers[_LEAF] = self._on_leaf

    def offer(self, nearest: int) -> int:
        return nearest + 1 if nearest < self.settings["horizon"] else 0

    def on_subscriptions(self) -> None:
        super().on_subscriptions()
        self._declare()

    def reset(self, peer: "Neighbour") -> None:
        super().reset(peer)
        self.leaves.discard(peer)
        self.stems.discard(peer)
        self._declare()

    def _declare(self) -> None:
        known = self.settings["horizon"] or not self.patterns.table
        leaf = bool(self.settings["leaf_rule"] and len(self.peers) == 1 and known)
        for peer in self.peers:
            if leaf != (peer in self.stems):
                self.channels.send(peer, _LEAF, bytes((leaf,)))
        self.stems = set(self.peers) if leaf else set()

    def _on_leaf(self, payload: bytes, sender: "Neighbour") -> None:
        if len(payload) != 1:
            raise Malformed("bad leaf message")
        if payload[0]:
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
            route = event.slots[ROUTE]
            if len(route) < 3:
                raise Malformed("route cut short")
            place = self.place(route[3:])
            if place < 0:
                return
            deterministic = route[0] + (place < route[2])
            probabilistic = route[1] + (place >= route[2])
        if not self.claim(event):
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
