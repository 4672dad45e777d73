"""Recoveries repair what routing loses."""

from roamcast.protocol import Protocol

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.neighbours import Neighbour
    from roamcast.overlay import Overlay
    from roamcast.protocol import StackContext
    from roamcast.routing import Router
    from roamcast.wire.event import Event


class Recovery(Protocol):
    """The interface, and by itself the recovery `none`.

    An event sent as `RECOVERED` is offered for delivery where it is heard, and is not routed on.
    """

    def __init__(self, stack: "StackContext", overlay: "Overlay", router: "Router") -> None:
        self.overlay = overlay
        self.router = router
        super().__init__(stack)

    def on_event(self, event: "Event", sender: "Neighbour | None") -> None:
        """Sees each event that passes, once, before the router does; it may fill its own slot."""

    def on_chance(self) -> None:
        """The router has an event that travels by chance, which no hop answers for."""

    def on_recovered(self, event: "Event", sender: "Neighbour") -> None:
        """An event was heard that some node's recovery sent."""


PROTOCOL = Recovery
