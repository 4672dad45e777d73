"""Informed Link Activation as first defined: Frey, section 6.2 and figure 6.3.

Each end of the broken link sends its own ACTIVATE to the new link's end on its side. That one sends
its subscriptions and then a FLUSH, as in Notified Deferred Unsubscription. `informed` has the rest,
and the departures.
"""

from roamcast.overlay.tree import NEW_LINK_TWICE
from roamcast.routing.tree.flush import Flushes
from roamcast.routing.tree.informed import Informed, InformedRouter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.neighbours import Neighbour
    from roamcast.overlay.tree import Replacement


class Symmetric(Informed):
    def start(self) -> None:
        super().start()
        self.flushes = Flushes(self.channels, self.peers, self.finish_repair)

    def link_replaced(self, replacement: "Replacement") -> None:
        self.send_activate(replacement, self.one_sided(replacement.repair)[0], b"")

    def activate(self, peer: "Neighbour", near: bytes, far: bytes) -> None:
        self.withhold_labels(near, peer)
        if peer in self.withheld:
            self.flushes.send(self.withheld[peer].repair, peer)


class SymmetricRouter(InformedRouter):
    needs = InformedRouter.needs + (NEW_LINK_TWICE,)
    strategy = Symmetric


PROTOCOL = SymmetricRouter
