"""Reconfiguration Path: Frey, section 6.3 and figure 6.5, whose step numbers the comments use.

One REC goes from one end of the broken link to the other, by way of the new link. On the *head* of
that path it turns the routes toward the new link; the *tail* is repaired by ordinary subscriptions
and then unsubscriptions. No other node's table changes. Repairs must not overlap.

It departs in having timers, for a REC that never arrives or would be too long to send: the repair
then ends as a deferred one does. And a node counts the patterns that a REC adds as announced by
itself. That takes the place of the thesis's `storedPadd`, and makes steps 4 and 8 ordinary ones.
"""

from roamcast.overlay.tree import REPAIR_IDS, WHOLE_PATH
from roamcast.routing.tree.flush import Flushes
from roamcast.routing.tree.withholding import Withholding, WithholdingRouter
from roamcast.wire import cbor, shapes
from roamcast.wire.forwarding import REC, REC_FIELDS, RECACK, read_subscription
from roamcast.wire.handles import hops
from roamcast.wire.link import first_hop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.neighbours import Neighbour
    from roamcast.overlay.tree import Replacement


class Path(Withholding):
    def start(self) -> None:
        super().start()
        self.ignored: "dict[Neighbour, list[bytes]]" = {}  # unsubscriptions, until the RECACK
        self.flushes = Flushes(self.channels, self.peers, self._on_flush)
        self.channels.handlers[REC] = self._on_rec
        self.channels.handlers[RECACK] = self._on_recack

    def link_replaced(self, replacement: "Replacement") -> None:
        """Step 1a."""
        if not replacement.leads:
            return
        add = []
        pending = self.pending_for(replacement.repair)
        if pending and sum(map(len, pending.patterns)) <= self.node.limits.event_bytes:
            add = sorted(pending.patterns)
            self.discard(pending)
        ahead = replacement.head + replacement.tail
        self._pass_rec(replacement.repair, ahead, hops(replacement.head) + 1, add)

    def _on_rec(self, payload: bytes, sender: "Neighbour") -> None:
        repair, ahead, head, add, delete = shapes.read(payload, REC_FIELDS)
        if add:
            self.channels.send(sender, RECACK, b"")  # 1c
        for place, encoded in enumerate(add):
            pattern = self.patterns.add(encoded)
            if pattern:
                pattern.told[sender] = 1
            else:  # with no room for it, it will be told of all events instead
                self.tell(sender, encoded, 0)
            if place in delete:
                self.route(encoded, sender, 0)
        self._pass_rec(repair, ahead, head, add)

    def _pass_rec(self, repair: bytes, ahead: bytes, head: int, add: list[bytes]) -> None:
        handle, beyond = first_hop(ahead)
        onward = self.tree.peer(handle)
        if onward and head:
            delete = self._turn_routes(onward, add)
            if head == 1:
                self.release(onward)  # 2
            rec = [repair, beyond, head - 1, add, delete]
            self.channels.send(onward, REC, cbor.encode(rec))  # 1b and 3
        elif onward:
            self.channels.send(onward, REC, cbor.encode([repair, beyond, 0, [], []]))  # 5
        elif ahead:
            self.node.drop("broken_path")
        else:
            self.finish_repair(repair)  # 6
            self.flushes.send(repair)  # 7
        self.announce()  # 4, and whatever else has changed while the REC was on its way

    def _turn_routes(self, onward: "Neighbour", add: list[bytes]) -> list[int]:
        """Points the patterns at the next node. Returns those that it should stop pointing here."""
        if add:
            self.ignored[onward] = add
        for encoded in add:
            self.route(encoded, onward, 1)
        delete = []
        for place, encoded in enumerate(add):
            pattern = self.patterns.table.get(encoded)
            if pattern and not self.due(pattern, onward) and pattern.told.pop(onward, 0):
                delete.append(place)
        return delete

    # Concurrent subscriptions: section 6.3.2.

    def on_subscription(self, payload: bytes, sender: "Neighbour") -> None:
        # One that crosses the REC would undo a route that its sender doesn't know of yet.
        distance, encoded = read_subscription(payload)
        if distance or encoded not in self.ignored.get(sender, ()):
            super().on_subscription(payload, sender)

    def _on_recack(self, _: bytes, sender: "Neighbour") -> None:
        self.ignored.pop(sender, None)  # 1d

    def _on_flush(self, repair: bytes) -> bool:
        """Step 8: the tail is rid of its stale routes, so all that is left may cross."""
        waiting = [peer for peer in self.withheld if self.withheld[peer].repair == repair]
        for peer in waiting:
            self.release(peer)
        return bool(waiting)

    def reset(self, peer: "Neighbour") -> None:
        self.ignored.pop(peer, None)
        super().reset(peer)


class PathRouter(WithholdingRouter):
    needs = WithholdingRouter.needs + (REPAIR_IDS, WHOLE_PATH)
    strategy = Path


PROTOCOL = PathRouter
