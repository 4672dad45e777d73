"""FLUSH (Frey, section 6.1.2): it spreads over the tree until it finds whoever waits for it.

Channels keep their order, so its arrival shows that all that was sent ahead of it has been acted
on. Beside the repair's id it has a nonce, by which it is stopped on a passing cycle.
"""

from roamcast.wire.forwarding import FLUSH, NONCE_BYTES, pack_flush, repair_in_flush

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection

    from roamcast.link.neighbours import Neighbour
    from roamcast.link.reliable import Reliable


class Flushes:
    """`arrived` takes a repair's id, and says whether the flush ends here."""

    def __init__(
        self,
        channels: "Reliable",
        peers: "Collection[Neighbour]",
        arrived: "Callable[[bytes], bool]",
    ) -> None:
        self.channels = channels
        self.peers = peers
        self.arrived = arrived
        self.seen: list[bytes] = []
        channels.handlers[FLUSH] = self._on_flush

    def send(self, repair: bytes, peer: "Neighbour | None" = None) -> None:
        """To a peer, or to this node itself."""
        payload = pack_flush(self.channels.clock.random.getrandbits(8 * NONCE_BYTES), repair)
        if peer:
            self.channels.send(peer, FLUSH, payload)
        else:
            self._on_flush(payload, None)

    def _on_flush(self, payload: bytes, sender: "Neighbour | None") -> None:
        repair = repair_in_flush(payload)
        if payload in self.seen:
            return
        self.seen = self.seen[1 - self.channels.node.limits.neighbours :] + [payload]
        if not self.arrived(repair):
            for peer in self.peers:
                if peer is not sender:
                    self.channels.send(peer, FLUSH, payload)
