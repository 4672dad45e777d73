"""`multipath` over IP, on the links that topology discovery picks: figure 7.9 of Quist's thesis.

A link that stays silent is given up, and discovery asks for it again at each refresh.
"""

from roamcast.overlay.discovery import Discovery
from roamcast.overlay.multipath import Multipath

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.neighbours import Neighbour


class MultipathOverIp(Multipath):
    gives = Discovery.gives
    options = dict(Multipath.options, **Discovery.options)

    def start(self) -> None:
        self.discovery = Discovery(self.stack)
        self.discovery.on_link = self._on_link
        super().start()

    def _on_link(self, peer: "Neighbour", linked: bool) -> None:
        changed = self.probes.watch(peer) if linked else self.probes.retire(peer)
        if changed:
            self.rebuild()

    def on_silence(self, peer: "Neighbour") -> None:
        self.discovery.forget(peer)

    # From the stack and the link layer.

    def beacon(self) -> None:
        if not self.peers:
            self.discovery.rpc.greet()

    def on_hello(self, payload: bytes, sender: "Neighbour") -> None:
        self.discovery.on_hello(payload, sender)

    def on_neighbour(self, neighbour: "Neighbour") -> None:
        pass

    def on_neighbour_lost(self, neighbour: "Neighbour") -> None:
        self.discovery.forget(neighbour)
        super().on_neighbour_lost(neighbour)

    def on_proof(self, neighbour: "Neighbour", fresh: bool, asked: bool) -> None:
        self.discovery.on_proof(neighbour, fresh, asked)


PROTOCOL = MultipathOverIp
