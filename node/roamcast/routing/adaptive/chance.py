"""Routing by chance: each node repeats an event unless enough others have.

It is for an event that too many want to be named one by one, or that somebody may want whom the
tables had no room for.

Costa and Picco pick a share of a node's links at random. On a radio one frame serves all links, so
here chance picks among the receivers instead: each waits, and those that hear a few copies
meanwhile stay silent. The share that speaks falls by itself as the network gets denser.

The nodes also tell each other who their peers are. So a node waits the less, the more peers it
would be the first to reach, and stays silent if there are none. For a peer that few others could
reach, it speaks whatever it has heard, and again.
"""

from roamcast.overlay import CURRENT
from roamcast.wire.adaptive import BY_CHANCE
from roamcast.wire.event import LIFETIME

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.neighbours import Neighbour
    from roamcast.overlay import Overlay
    from roamcast.protocol import StackContext
    from roamcast.routing.adaptive.jobs import Jobs
    from roamcast.wire.event import Event

_ROUTE = bytes((BY_CHANCE,))  # one for all the events that wait in a queue
_ENOUGH = 2  # copies
_WAIT = 70  # ms at most
_JITTER = 10
_UNKNOWN = 2000  # ms from a first event until the peers have named theirs
_TRIES = 3  # for each peer, among all who can reach it


class Chance:
    def __init__(self, stack: "StackContext", overlay: "Overlay", jobs: "Jobs") -> None:
        self.node = stack.node
        self.clock = stack.clock
        self.link = stack.link
        self.on_chance = stack.on_chance
        self.overlay = overlay
        self.jobs = jobs
        # The short keys of those that have passed, and when each of the two lots was begun.
        self.newer, self.older = bytearray(), bytearray()
        self.newer_from = self.older_from = self.clock.now - LIFETIME
        self.heard: "dict[bytes, list[Neighbour]]" = {}  # for events in hand, who has sent each
        self.began = self.latest = self.clock.now  # of the present run of such events

    def on_copy(self, event: "Event", sender: "Neighbour | None") -> None:
        """Takes an event that travels by chance; without a sender, it starts here."""
        now = self.clock.now
        if event.key not in self.heard and self._first(event):
            if len(self.heard) >= self.node.limits.custody:
                self.node.drop("queue_full", event.name)
                return
            self.heard[event.key] = []
            self.on_chance()
            if now - self.latest > CURRENT:
                self.began = now
            self.latest = now
            self.overlay.introduce()
            wait = self._wait(sender) // (4 if event.urgent else 1) if sender else 0
            self.clock.after(wait, lambda: self._speak(event, 0))
        senders = self.heard.get(event.key)
        if sender and senders is not None and sender not in senders:
            senders.append(sender)

    def _first(self, event: "Event") -> bool:
        """One from before what is remembered counts as seen, or floods could feed each other."""
        if event.born < self.older_from or event.short in self.newer or event.short in self.older:
            return False
        full = len(self.newer) >= self.node.limits.passed_bytes // 2
        if full or self.clock.now - self.newer_from > LIFETIME:
            self.newer, self.older = bytearray(), self.newer
            self.newer_from, self.older_from = self.clock.now, self.newer_from
        self.newer.extend(event.short)
        return True

    def _wait(self, sender: "Neighbour") -> int:
        unreached = len(self._unreached([sender]))
        earned = _WAIT * unreached // max(len(self.overlay.peers), 1)
        return _WAIT - earned + self.clock.between(2, _JITTER)

    def _unreached(self, senders: "list[Neighbour]") -> "list[Neighbour]":
        """A peer that has been silent all through a long run of such events has moved away."""
        reached = b"".join([sender.handle + self.overlay.around(sender) for sender in senders])
        lately = self.clock.now - CURRENT
        return [
            peer
            for peer in self.overlay.peers
            if peer.handle not in reached and (peer.heard > lately or self.began > lately)
        ]

    def _depends(
        self,
        peer: "Neighbour",
        senders: "list[Neighbour]",
        unreached: "list[Neighbour]",
        tries: int,
    ) -> bool:
        """Whether so few others could reach a peer that it is worth this try in any case."""
        around = self.overlay.around(peer)
        if not around:
            return len(senders) < 2 or (not tries and self.clock.now - self.began < _UNKNOWN)
        others = [other for other in self.overlay.peers if other.handle in around]
        holders = [other for other in others if other not in unreached]
        return tries + min(len(others), len(holders) + 1) < _TRIES

    def _speak(self, event: "Event", tries: int) -> None:
        senders = self.heard[event.key]
        # The first try is left to custody, on the radios where that has named a relay.
        job = None if tries else self.jobs.table.get(event.short)
        named = [peer.link for peer in job.relays.values() if peer.link.broadcast] if job else []
        unreached = self._unreached(senders)
        unserved = []
        for peer in unreached:
            link = peer.link
            # Copies on one link say nothing of who has been reached on another.
            copies = sum([sender.link is link for sender in senders]) if link.broadcast else 0
            wanted = copies < _ENOUGH if not tries else not senders
            if link not in named and (wanted or self._depends(peer, senders, unreached, tries)):
                unserved.append(peer)
        if unserved:
            self.link.forward(event, _ROUTE, 0, unserved)
        if (unserved or named) and tries + 1 < _TRIES:
            self.clock.after(_WAIT + 50, lambda: self._speak(event, tries + 1))
        else:
            del self.heard[event.key]
