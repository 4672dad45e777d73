"""The random sample of peers that the thesis assumes, and the nearest of them (section 5.2.3).

Nodes swap addresses. A node samples from those that it has heard of, and keeps each for as long as
it answers. A swap's round trip is the distance.
"""

from roamcast.chance import pick, sample
from roamcast.wire.rpc import SWAP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast.link.neighbours import Neighbour
    from roamcast.overlay.rpc import Rpc

_SHARED = 8  # addresses in a swap
_SPARE = 10  # by how many the sample exceeds the nearest that are taken from it


class Sample:
    def __init__(self, rpc: "Rpc", count: int, nearest: bool) -> None:
        self.rpc = rpc
        self.clock = rpc.clock
        self.count = count
        self.size = count + _SPARE * nearest
        self.heard: list[object] = []
        self.members: list[object] = []
        self.distances: dict[object, int] = {}  # of the members that have answered
        self.rpc.serve(SWAP, self._on_swap)

    def chosen(self) -> list[object]:
        measured = [address for address in self.members if address in self.distances]
        return sorted(measured, key=lambda address: self.distances[address])[: self.count]

    def refresh(self) -> None:
        others = [address for address in self.heard if address not in self.members]
        for address in sample(self.clock, others, self.size - len(self.members)):
            self.members.append(address)
            self._swap(address)
        if self.members:
            self._swap(pick(self.clock, self.members))

    def hear(self, addresses: list[object]) -> None:
        for address in addresses:
            if address != self.rpc.address and address not in self.heard:
                if len(self.heard) >= 2 * self.size + _SHARED:
                    self.heard.remove(pick(self.clock, self.heard))
                self.heard.append(address)

    def forget(self, address: object) -> None:
        self.heard = [each for each in self.heard if each != address]
        self.members = [each for each in self.members if each != address]
        self.distances.pop(address, None)

    def _swap(self, address: object) -> None:
        sent = self.clock.now

        def done(answer: "Any", peer: "Neighbour | None") -> None:
            if not peer:
                self.forget(address)
            elif address in self.members:
                self.hear(answer[:_SHARED])
                taken = self.clock.now - sent
                if address not in self.distances:
                    self._swap(address)  # the first takes longer, for the two have to meet
                self.distances[address] = min(taken, self.distances.get(address, taken))

        self.rpc.request(address, SWAP, [sample(self.clock, self.heard, _SHARED)], done)

    def _on_swap(self, sender: "Neighbour", addresses: list[object]) -> list[object]:
        offer = sample(self.clock, self.heard, _SHARED)[:]
        self.hear(addresses[:_SHARED] + [sender.address])
        return offer
