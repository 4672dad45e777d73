"""Informed Link Activation in its one-message form: Frey, sections 6.2 and 14.2.3.

Unsubscriptions are deferred. Besides, the new link is spared the patterns that only led across the
broken one. One end of the broken link works out both sides' sets, and sends them in an ACTIVATE to
the new link's near end. That withholds the first set, and passes the second across. As in the
thesis's own trials of this form, there is no FLUSH.

It departs in two ways. An ACTIVATE lists labels, not patterns. And it goes hop by hop, since a node
reaches only its neighbours; if it is lost, `subscribe_after` opens the link.
"""

from roamcast.errors import Malformed
from roamcast.overlay.tree import NEW_LINK, REPAIR_IDS
from roamcast.routing.tree.withholding import Withholding, WithholdingRouter
from roamcast.wire import cbor, shapes
from roamcast.wire.forwarding import ACTIVATE, ACTIVATE_FIELDS, LABEL_BYTES
from roamcast.wire.handles import pieces
from roamcast.wire.kinds import ROUTES
from roamcast.wire.link import first_hop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, ClassVar

    from roamcast.link.neighbours import Neighbour
    from roamcast.overlay.tree import Replacement


class Informed(Withholding):
    def start(self) -> None:
        super().start()
        self.channels.handlers[ACTIVATE] = self.withhold_labels

    def link_replaced(self, replacement: "Replacement") -> None:
        if replacement.leads:
            self.send_activate(replacement, *self.one_sided(replacement.repair))

    def one_sided(self, repair: bytes) -> tuple[bytes, bytes]:
        """The labels that only the far side of a broken link wants, and that only this side does.

        Both are empty once the timer has run out, for by then the tables are rid of them.
        """
        pending = self.pending_for(repair)
        theirs = ours = b""
        if pending:
            for pattern in self.patterns.all():
                if pattern.encoded not in pending.patterns:
                    ours += pattern.label
                elif not (pattern.local or pattern.via):
                    theirs += pattern.label
        return theirs, ours

    def send_activate(self, replacement: "Replacement", near: bytes, far: bytes) -> None:
        handle, _ = first_hop(replacement.tail)
        if replacement.head:
            payload = cbor.encode([self.tree.number, handle, near, far])
            self.link.send_along(replacement.head, ROUTES, payload)
        else:
            self.on_activate(handle, near, far)

    def on_activate(self, handle: bytes, near: bytes, far: bytes) -> None:
        peer = self.tree.peer(handle)
        if peer:
            self.activate(peer, near, far)
        else:
            self.node.drop("broken_path")

    def activate(self, peer: "Neighbour", near: bytes, far: bytes) -> None:
        self.channels.send(peer, ACTIVATE, far)
        self.withhold_labels(near, peer)

    def withhold_labels(self, labels: bytes, peer: "Neighbour") -> None:
        """The thesis's `activateReceived`. It is too late if the link has had the table."""
        tagged = set(pieces(labels, LABEL_BYTES))
        if peer in self.withheld:
            self.withhold(peer, self.withheld[peer].repair, tagged)
            self.announce()


class InformedRouter(WithholdingRouter):
    needs: "ClassVar[tuple[str, ...]]" = WithholdingRouter.needs + (REPAIR_IDS, NEW_LINK)
    strategy = Informed

    def start(self) -> None:
        super().start()
        self.link.handlers[ROUTES] = self._on_activate

    def _on_activate(self, payload: bytes, _: "Neighbour") -> None:
        tree, handle, near, far = shapes.read(payload, ACTIVATE_FIELDS)
        if tree >= len(self.dispatchers):
            raise Malformed("no such tree")
        informed: "Any" = self.dispatchers[tree]
        informed.on_activate(handle, near, far)


PROTOCOL = InformedRouter
