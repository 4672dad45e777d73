"""What overlays share that pick their peers among all the nodes that an address can reach."""

from roamcast.errors import Refused
from roamcast.overlay import Overlay
from roamcast.overlay.rpc import Rpc
from roamcast.overlay.tree import TREE, Tree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, ClassVar

    from roamcast.link.neighbours import Neighbour

ADDRESSES = "any node by its address"


class Addressed(Overlay):
    """A subclass `serve`s its methods on `rpc`, and `watch`es the peers of its `trees`."""

    gives: "ClassVar[tuple[str, ...]]" = TREE + (ADDRESSES,)
    options: "ClassVar[dict[str, Any]]" = {
        "heartbeat": (1000, 100, 20_000),
        "refresh": (10_000, 1000, 3_600_000),
    }
    transport: "ClassVar[Any]" = Rpc

    def start(self) -> None:
        super().start()
        links = self.link.links
        if len(links) != 1 or links[0].broadcast:
            raise Refused(
                "the overlay '%s' needs one link, with addresses: udp: with bootstrap=, or in a"
                " scenario routed wires" % self.stack.options["overlay"]
            )
        self.settings = self.stack.options
        self.trees: list[Tree] = []
        self.tree = Tree(self.trees, self.add, self.discard)
        self.rpc: Rpc = self.transport(
            self.node, self.link, self.settings["heartbeat"], self.on_greeting, self.on_lost
        )
        self.clock.every(self.settings["refresh"], self.refresh)

    def refresh(self) -> None:
        """Greetings never end: they are all that can join two parts that forgot each other."""
        self.rpc.greet()

    def on_greeting(self, sender: "Neighbour") -> None:
        """This node is among the sender's bootstrap addresses."""

    def on_lost(self, peer: "Neighbour") -> None:
        """A watched peer has failed or left, and is no longer watched."""

    # From the stack and the link layer.

    def beacon(self) -> None:
        if not self.peers:
            self.rpc.greet()

    def on_hello(self, payload: bytes, sender: "Neighbour") -> None:
        super().on_hello(payload, sender)
        self.rpc.on_hello(payload, sender)

    def on_neighbour(self, neighbour: "Neighbour") -> None:
        self.rpc.on_admitted(neighbour)

    def on_neighbour_lost(self, neighbour: "Neighbour") -> None:
        self.rpc.lose(neighbour)

    def on_proof(self, neighbour: "Neighbour", fresh: bool, asked: bool) -> None:
        if asked:
            self.rpc.on_challenge(neighbour)
