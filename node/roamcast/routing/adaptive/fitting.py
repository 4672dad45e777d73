"""What a host announces when its subscriptions outgrow a gradient. No board carries this."""

from roamcast.filters.form import MAX_BYTES
from roamcast.filters.interest import ALL_EVENTS
from roamcast.filters.widen import union

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.protocol import Wants


def fitted(wants: "Wants", interest: bytes, limit: int) -> bytes:
    """The node's interest, or a narrower one if that had to be all events for want of room."""
    # A simulated board must do as a real one does.
    if interest != ALL_EVENTS or wants.bridging or limit < MAX_BYTES:
        return interest
    return union(wants.filters(), limit)
