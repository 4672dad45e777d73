"""Routers decide where events go. Whether one is delivered here is for the services."""

from roamcast.protocol import Protocol
from roamcast.wire.kinds import RECOVERED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from roamcast.filters import Filter
    from roamcast.link.neighbours import Neighbour
    from roamcast.overlay import Overlay
    from roamcast.protocol import StackContext
    from roamcast.wire.event import Event


class Router(Protocol):
    """The interface. Apart from `on_event`, a router overrides only what it has a use for."""

    def __init__(self, stack: "StackContext", overlay: "Overlay") -> None:
        self.overlay = overlay
        super().__init__(stack)

    def ready(self) -> bool:
        """Whether `publish` can take another event without dropping one."""
        return self.link.ready()

    def congested(self) -> bool:
        return not self.ready()

    def sending(self) -> "list[Event]":
        """The events that this node is trying to pass on."""
        return self.link.events()

    def unsent(self) -> "Iterable[Event]":
        """Those, and any that it holds until it can try."""
        return self.sending()

    def publish(self, event: "Event") -> None:
        """Sends an event that starts here."""
        self.on_event(event, None, True)

    def send_back(self, reply: "Event", peer: "Neighbour | None") -> None:
        """Sends a reply to the next node on its way. That is None if it has left."""
        if peer:
            self.link.forward(reply, b"", 0, [peer], kind=RECOVERED)
        else:
            self.node.drop("broken_path", reply.name)

    def on_event(self, event: "Event", sender: "Neighbour | None", first: bool) -> None:
        """Sees every copy of an event that is heard, whoever it was meant for."""
        raise NotImplementedError

    def on_subscriptions(self) -> None:
        """What this node wants, `self.node.interest()`, may have changed."""

    def on_peer(self, peer: "Neighbour") -> None:
        """The overlay has a new peer."""

    def on_peer_lost(self, peer: "Neighbour") -> None:
        pass

    def interests(self) -> "dict[bytes, Filter]":
        """What is known to be wanted, by *label*: four bytes that mean the same to every node.

        A router that gives "known filters" labels each subscriber's filter with its tag. Among many
        it may leave out those that have been quiet, whom the next two methods still find.
        """
        return {}

    def interest_of(self, label: bytes) -> "Filter | None":
        return self.interests().get(label)

    def quietly_wanting(self, attrs: "dict[str, Any]") -> list[bytes]:
        """The tags of those left out of `interests` that want an event, and can be reached."""
        return []

    def wants(self, label: bytes) -> bool:
        """Whether a label stands for something that this node subscribes to."""
        return label == self.node.tag

    def toward(self, label: bytes) -> "list[Neighbour]":
        """The next hops toward those who want what a label stands for."""
        return []

    def informed(self) -> bool:
        """Whether every subscriber is known."""
        return False

    def routes(self) -> "list[dict[str, Any]]":
        """The routing table, for people to read."""
        return []
