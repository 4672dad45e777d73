"""Overlays choose, among the neighbours, the peers that a router may use."""

from roamcast.protocol import Protocol
from roamcast.wire.kinds import HELLO

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.neighbours import Neighbour

HOP = 4  # the cost of a link that loses nothing
CURRENT = 9000  # ms for which a list of peers is believed; `introduce` renews it twice as often


class Overlay(Protocol):
    """The interface, and by itself the overlay `none`: every neighbour is a peer, unchecked.

    It sends only what admission needs: a frame now and then from a node that is otherwise silent.
    """

    lifetime = 4000  # seconds that a link lasts here, at most this long

    def start(self) -> None:
        self.peers: "dict[Neighbour, int]" = {}  # each with the cost of its link
        self.spoken = [-1] * len(self.link.links)  # each link's counter at the last beacon
        self.link.handlers[HELLO] = self.on_hello

    def beacon(self) -> None:
        links = self.link.links
        silent = [link for link, was in zip(links, self.spoken) if link.counter <= was + 1]
        self.spoken = [link.counter for link in links]
        if silent or not self.peers:
            self.hello()

    def hello(self) -> None:
        self.link.send(HELLO, self.promise())

    def promise(self) -> bytes:
        """How a hello starts: the time until the next beacon, in quarters of a second."""
        return bytes((self.stack.beacons.interval // 250 + 1,))

    def add(self, peer: "Neighbour") -> None:
        if peer not in self.peers:
            self.peers[peer] = HOP
            self.stack.on_peer(peer, True)

    def discard(self, peer: "Neighbour") -> None:
        if self.peers.pop(peer, None):
            self.stack.on_peer(peer, False)

    # From the link layer.

    def on_neighbour(self, neighbour: "Neighbour") -> None:
        """A neighbour was admitted. One that restarts is a new neighbour with an old id."""
        self.add(neighbour)

    def on_neighbour_lost(self, neighbour: "Neighbour") -> None:
        self.discard(neighbour)

    def on_hello(self, payload: bytes, sender: "Neighbour") -> None:
        self.stack.on_running(sender.origin, self.clock.now)

    def on_proof(self, neighbour: "Neighbour", fresh: bool, asked: bool) -> None:
        """A neighbour named the last frame that it had from us, which may be a `fresh` one."""

    # From the router.

    def answered(self, peer: "Neighbour") -> None:
        """A peer responded to something that we sent."""

    def missed(self, peer: "Neighbour", sent: int) -> None:
        """A peer failed to respond to what we sent at a given time."""

    def introduce(self) -> None:
        """Names this node's peers in the next frame, unless it has lately."""

    def around(self, peer: "Neighbour") -> bytes:
        """The handles of a peer's own peers; empty if it hasn't named them lately."""
        return b""

    def penalty(self, peer: "Neighbour") -> int:
        """What to add to a link's cost for trouble too recent to tell others about."""
        return 0


PROTOCOL = Overlay
