"""DHTree: Frey, "Publish Subscribe on Large-Scale Dynamic Topologies" (2006), chapter 11.

A ring shares the keys out among the nodes, and each stands for the topmost of its keys in a
reference tree that all know. A node *surveys* the ring for the nearest such keys above and below
its own, and tells those who enter or leave its neighbourhood, who then survey in turn.

It departs in these:

- The reference tree is always binary.
- The thesis's DHT is an oracle, and this ring takes time to agree. So a link is made only when both
  ends have found each other, and surveys are repeated. Meanwhile there may be a passing cycle.
"""

from roamcast.errors import Refused
from roamcast.overlay.addressed import Addressed
from roamcast.overlay.dhtree.reference import neighbourhood
from roamcast.overlay.dhtree.ring import Ring
from roamcast.wire.rpc import ABOVE, BELOW, CHANGE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast.link.neighbours import Neighbour
    from roamcast.overlay.dhtree.reference import Host

_GATHER = 150  # ms before a survey, for one change's effects to arrive together
_MOST_LOOKUPS = 64  # in a survey; a sound ring needs a few


class DHTree(Addressed):
    options = dict(Addressed.options, bits=(30, 2, 30), key=(0, 0, (1 << 30) - 1))

    def start(self) -> None:
        super().start()
        size = 1 << self.settings["bits"]
        key = self.settings["key"] or 1 + int.from_bytes(self.node.tag, "big") % (size - 1)
        if key >= size:
            raise Refused("key must be less than %d, or else bits greater" % size)
        self.ring = Ring(self.rpc, key, size, 2 * self.settings["heartbeat"], self.survey_soon)
        self.wanted: dict[object, int] = {}  # the neighbourhood: addresses, with their sides
        self.surveying = False
        self.outdated = False  # whether something has changed since the survey began
        self.rpc.serve(CHANGE, self._on_change)

    def refresh(self) -> None:
        super().refresh()
        self.survey_soon()

    def on_greeting(self, sender: "Neighbour") -> None:
        self.ring.look_up(self.ring.key, lambda _: None, sender.address)

    def on_lost(self, peer: "Neighbour") -> None:
        self.tree.remove(peer)
        self.ring.forget(peer.address)
        self.survey_soon()

    # Determining the neighbourhood.

    def survey_soon(self, wait: int = _GATHER) -> None:
        self.outdated = True
        if not self.surveying:
            self.surveying = True
            self.clock.after(wait, self._survey)

    def _survey(self) -> None:
        self.outdated = False
        owners = [self.ring.own()]
        steps = neighbourhood(owners[0])

        def go_on(owner: "Any") -> None:
            try:
                while True:
                    key = steps.send(owner)
                    known = [each for each in owners if each.owns(key)]
                    if not known:
                        break
                    owner = known[0]
            except StopIteration as end:
                self._finish(end.value)
            else:
                self.ring.look_up(key, found)

        def found(owner: "Host | None") -> None:
            if owner and len(owners) < _MOST_LOOKUPS:
                owners.append(owner)
                go_on(owner)
            else:
                self.surveying = False
                self.survey_soon(self.settings["heartbeat"])

        go_on(None)

    # Managing neighbourhood changes.

    def _finish(self, wanted: dict[object, int]) -> None:
        self.wanted = wanted
        for peer in self.tree.peers[:]:
            if wanted.get(peer.address) != self.rpc.watched[peer]:
                self.rpc.unwatch(peer)
                self.tree.remove(peer)
                self.rpc.request(peer.address, CHANGE, [False, False])
        linked = [peer.address for peer in self.tree.peers]
        for address in wanted:
            if address not in linked:
                self._propose(address, wanted[address])
        self.surveying = False
        if self.outdated:
            self.survey_soon()

    def _propose(self, address: object, side: int) -> None:
        def done(agreed: bool | None, peer: "Neighbour") -> None:
            if agreed:
                self._connect(peer, side)

        self.rpc.request(address, CHANGE, [side == ABOVE, side == BELOW], done)

    def _on_change(self, sender: "Neighbour", parent: bool, child: bool) -> bool:
        if parent != child and self._connect(sender, BELOW if parent else ABOVE):
            return True
        self.survey_soon()
        return False

    def _connect(self, peer: "Neighbour", side: int) -> bool:
        if self.wanted.get(peer.address) != side:
            return False
        for other in self.tree.peers[:]:
            if other is not peer and other.address == peer.address:
                self.rpc.lose(other)  # an earlier or later boot: heartbeats will tell which lasts
        self.rpc.watch(peer, side)
        self.tree.add(peer)
        return True


PROTOCOL = DHTree
