"""Notified Deferred Unsubscription: Frey, section 6.1.2.

Each end of the new link sends a FLUSH behind its subscriptions. An end of the broken link that gets
it unsubscribes then, and keeps its timer only for a FLUSH that never comes.
"""

from roamcast.overlay.tree import REPAIR_IDS
from roamcast.routing.tree.flush import Flushes
from roamcast.routing.tree.timed import Timed, TimedRouter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.neighbours import Neighbour


class Notified(Timed):
    def start(self) -> None:
        super().start()
        self.flushes = Flushes(self.channels, self.peers, self.finish_repair)

    def link_added(self, peer: "Neighbour", repair: bytes) -> None:
        self.add_link(peer)
        if repair:
            self.flushes.send(repair, peer)


class NotifiedRouter(TimedRouter):
    needs = TimedRouter.needs + (REPAIR_IDS,)
    strategy = Notified


PROTOCOL = NotifiedRouter
