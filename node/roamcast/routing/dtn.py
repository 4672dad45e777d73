"""What the two baselines for delay-tolerant networks share.

Their kept events are never routed. They pass from neighbour to neighbour by the exchange of
`services/carrying`, under the rule that a subclass gives, and with no receipts to clear the copies.
The papers have no event that can't wait, so a live one is flooded.
"""

from roamcast.routing.flood import Flood
from roamcast.wire.event import KEPT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.neighbours import Neighbour
    from roamcast.wire.event import Event


class Dtn(Flood):
    needs = ("two-way links",)
    gives = ("carrying",)

    def start(self) -> None:
        self.clock.every(self.stack.options["hello"], self.overlay.hello)

    def on_event(self, event: "Event", sender: "Neighbour | None", first: bool) -> None:
        if event.slots[KEPT]:
            self.stack.on_gap()
        else:
            super().on_event(event, sender, first)

    def tickets(self) -> int:
        """The number with which a publisher's copy starts."""
        raise NotImplementedError

    def split(self, tickets: int) -> tuple[int, int]:
        """The numbers for a neighbour's new copy and for ours. With 0 the neighbour gets none."""
        raise NotImplementedError
