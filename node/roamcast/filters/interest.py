"""An interest: one encoded filter that stands for all of a node's subscriptions."""

from roamcast.filters.form import ANY, EVERYTHING, check
from roamcast.wire import cbor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.filters import Filter

ALL_EVENTS = cbor.encode(EVERYTHING)


def read_interest(data: bytes, limit: int) -> "tuple[bytes, Filter]":
    """What to pass on and what to match with. An interest over the limit is widened to all."""
    if len(data) > limit:
        return ALL_EVENTS, EVERYTHING
    return data, check(cbor.decode(data)) if data else [ANY]
