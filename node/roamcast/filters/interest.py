"""An interest: one encoded filter that stands for all of a node's subscriptions."""

from roamcast.filters.form import ANY, EQUAL, EVERYTHING, check
from roamcast.memory import remembered
from roamcast.wire import cbor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.filters import Filter

ALL_EVENTS = cbor.encode(EVERYTHING)
_MOVED = "moved to "


def read_interest(data: bytes, limit: int) -> "tuple[bytes, Filter]":
    """What to pass on and what to match with. An interest over the limit is widened to all."""
    if len(data) > limit:
        return ALL_EVENTS, EVERYTHING
    return data, check(cbor.decode(data)) if data else [ANY]


@remembered
def filter_of(interest: bytes) -> "Filter":
    """Of an interest that `read_interest` has passed."""
    decoded: "Filter" = cbor.decode(interest) if interest else [ANY]
    return decoded


def moved_to(tag: bytes) -> bytes:
    """The interest of a tag whose node has restarted under another. No event matches it."""
    return cbor.encode([EQUAL, "roamcast", _MOVED + tag.hex()])


def new_tag(interest: "Filter") -> bytes:
    """The reverse of `moved_to`; empty for any other interest."""
    if interest[:2] == [EQUAL, "roamcast"] and str(interest[2]).startswith(_MOVED):
        try:
            return bytes.fromhex(interest[2][len(_MOVED) :])
        except ValueError:
            pass
    return b""
