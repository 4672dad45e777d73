"""The Global cache of section 10.3.1, and the exchanges that fill it.

The thesis pings every entry now and then. Here a refresh makes an exchange with one entry, in turn,
and drops it if there is no answer. Exchanges also carry colours, and so show up other trees.
"""

from roamcast.chance import pick, sample
from roamcast.wire.rpc import EXCHANGE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from roamcast.link.neighbours import Neighbour
    from roamcast.overlay.rpc import Rpc

_SIZE = 10
_SHARED = 4  # addresses in an exchange


class Directory:
    """`position` gives this node's colour and the addresses near it in its tree. `on_colour` gets
    another node's colour and address.
    """

    def __init__(
        self,
        rpc: "Rpc",
        position: "Callable[[], tuple[Any, list[object]]]",
        on_colour: "Callable[[Any, object], None]",
    ) -> None:
        self.rpc = rpc
        self.clock = rpc.clock
        self.position = position
        self.on_colour = on_colour
        self.addresses: list[object] = []
        self.silent: list[object] = []  # lately dropped; others' lists would bring them back
        self.rpc.serve(EXCHANGE, self._on_exchange)

    def refresh(self, peers: "list[Neighbour]") -> None:
        if self.addresses:
            self.addresses.append(self.addresses.pop(0))
            self.exchange(self.addresses[-1])
        if peers:
            self.exchange(pick(self.clock, peers).address)

    def exchange(self, address: object) -> None:
        def done(answer: "Any", peer: "Neighbour") -> None:
            if peer:
                self._take(peer, *answer)
            elif address in self.addresses:
                self.addresses.remove(address)
                self.silent = self.silent[1 - _SIZE :] + [address]

        self.rpc.request(address, EXCHANGE, self._offer(), done)

    def _offer(self) -> list[object]:
        colour, nearby = self.position()
        return [colour, sample(self.clock, self.addresses + nearby, _SHARED)]

    def _on_exchange(self, sender: "Neighbour", colour: "Any", addresses: list[object]) -> object:
        offer = self._offer()
        self._take(sender, colour, addresses)
        return offer

    def _take(self, sender: "Neighbour", colour: "Any", addresses: list[object]) -> None:
        listed = [address for address in addresses[:_SHARED] if address not in self.silent]
        for address in listed + [sender.address]:
            if address != self.rpc.address and address not in self.addresses:
                if len(self.addresses) == _SIZE:
                    self.addresses.remove(pick(self.clock, self.addresses))
                self.addresses.append(address)
        self.on_colour(colour, sender.address)
