"""The time by which kept events age.

It is saved, and stands still while the node is off. So an event doesn't expire meanwhile. The time
off is counted apart, and added to the age that subscribers see.
"""

from roamcast.services.saved_keys import RUNNING_TIME, TIME_OFF
from roamcast.wire import cbor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.context import Context

LONGEST = 86_400_000  # ms for which an event can be kept


class RunningTime:
    def __init__(self, node: "Context") -> None:
        self.node = node
        self.offset = -node.clock.now  # from the node's clock
        self.off = 0  # ms for which the node is known to have been off, in all
        self.gaps = 0  # how often it has been off for an unknown time
        self.saved = 0  # the running time, when it was last saved
        self.off_saved = True

    def now(self) -> int:
        return self.node.clock.now + self.offset

    def checkpoint(self) -> None:
        if not self.off_saved:
            self.off_saved = True
            self.node.saves[TIME_OFF] = cbor.encode([self.off, self.gaps])
        self.saved = self.now()
        self.node.saves[RUNNING_TIME] = cbor.encode(self.saved)
