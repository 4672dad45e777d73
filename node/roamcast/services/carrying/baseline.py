"""The policy of a stack whose router has a paper's rule for copies: see `routing/dtn.py`."""

from roamcast.services.carrying.policy import Policy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.routing.dtn import Dtn
    from roamcast.services.carrying.contacts import Contact
    from roamcast.services.carrying.parcel import Parcel
    from roamcast.services.carrying.subscribers import Subscriber


class Baseline(Policy):
    routed = False
    willing = True

    def __init__(self, router: "Dtn") -> None:
        self.router = router
        self.tickets = router.tickets()

    def round(self, age: int) -> int:
        return 0

    def split(
        self, parcel: "Parcel", lacking: "list[Subscriber]", contact: "Contact"
    ) -> tuple[int, int]:
        return self.router.split(parcel.tickets)

    def wants(self, offered: int, tickets: int) -> bool:
        return False

    def may_evict(self, parcel: "Parcel") -> bool:
        return True
