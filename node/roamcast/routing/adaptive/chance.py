"""Routing by chance, beyond the horizon: each node repeats an event unless enough others have.

Costa and Picco pick a share of a node's links at random. On a radio one frame serves all links, so
here chance picks among the receivers instead: each waits a random time, and those that hear a few
copies meanwhile stay silent. The share that speaks falls by itself as the network gets denser. A
node at a bottleneck hears no other copy, so it speaks, and again if nobody takes the event up.

Gradients also tell who is next to whom: a node that is one hop from a subscriber says so. So a node
stays silent too if it would reach nobody but those who were in range of an earlier copy.
"""

from roamcast.ledger import Ledger
from roamcast.overlay import HOP
from roamcast.routing.adaptive.gradients import DISTANCE
from roamcast.wire.adaptive import BY_CHANCE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.neighbours import Neighbour
    from roamcast.protocol import StackContext
    from roamcast.routing.adaptive.custody import Custody
    from roamcast.wire.event import Event

_ENOUGH = 3  # copies
_WAIT = 80  # ms at most
_TRIES = 3


class Chance:
    def __init__(
        self, stack: "StackContext", peers: "dict[Neighbour, int]", custody: "Custody"
    ) -> None:
        self.node = stack.node
        self.clock = stack.clock
        self.link = stack.link
        self.peers = peers
        self.custody = custody
        self.spread = Ledger(self.node.limits.sources, self.node.drop)
        self.heard: "dict[bytes, list[Neighbour]]" = {}  # for events in hand, who has sent each

    def on_copy(self, event: "Event", sender: "Neighbour | None") -> None:
        """Takes an event that travels by chance; without a sender, it starts here."""
        now = self.clock.now
        limits = self.node.limits
        first = self.spread.add(event.key, limits.reorder, now, now, limits.reorder_fast)
        if first and event.key not in self.heard:  # a full ledger forgets what is still in hand
            if len(self.heard) >= limits.custody:
                self.node.drop("queue_full", event.name)
                return
            self.heard[event.key] = []
            wait = self.clock.between(2, _WAIT) if sender else 0
            self.clock.after(wait, lambda: self._speak(event, 0))
        senders = self.heard.get(event.key)
        if sender and senders is not None and sender not in senders:
            senders.append(sender)

    def _reached(self, peer: "Neighbour", senders: "list[Neighbour]") -> bool:
        gradient = self.custody.gradients.table.get(peer.tag)
        offers = gradient.offers if gradient else {}
        for sender in senders:
            if sender is peer or (sender in offers and offers[sender] & DISTANCE < 2 * HOP):
                return True
        return False

    def _speak(self, event: "Event", tries: int) -> None:
        senders = self.heard[event.key]
        carried = [] if tries else self.custody.links(event)  # those frames go by chance too
        unserved = [
            peer
            for peer in self.peers
            # Copies on one link say nothing of who has been reached on another.
            if not self._reached(peer, senders)
            and peer.link not in carried
            and not (peer.link.broadcast and sum([s.link is peer.link for s in senders]) >= _ENOUGH)
        ]
        if unserved:
            self.link.forward(event, bytes((BY_CHANCE,)), 0, unserved)
        heard = len(senders)

        def check() -> None:
            if len(senders) == heard < 2 and unserved and tries + 1 < _TRIES:
                self._speak(event, tries + 1)
            else:
                del self.heard[event.key]

        self.clock.after(_WAIT + 40, check)
