"""What a node tells those that handed it events, beyond passing them on."""

import struct

from roamcast.wire.adaptive import ACK_RECORD
from roamcast.wire.kinds import ACK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.layer import LinkLayer
    from roamcast.link.neighbours import Neighbour

_LOTS = 3  # frames whose acknowledgements are repeated


class Acks:
    """Each is repeated in the frames that leave anyway, until its sender would have retried."""

    def __init__(self, link: "LinkLayer") -> None:
        self.link = link
        self.fresh = b""  # their first frame has yet to leave
        self.repeats: list[tuple[int, bytes]] = []  # those of the last frames, and when each left

    def add(self, short: bytes, check: int, sender: "Neighbour", wait: int | None) -> None:
        """With no `wait`, the event's own copy serves as the first."""
        record = struct.pack(ACK_RECORD, short, check)
        if wait is not None:
            self.link.batch(ACK, record, wait, sender)
        if len(self.fresh) < self.link.room // 8 and record not in self.fresh:
            self.fresh += record

    def repeat(self, now: int, useful_for: int) -> bytes:
        """The records for the frame that is leaving."""
        repeats = self.repeats
        while repeats and (len(repeats) > _LOTS or now - repeats[0][0] >= useful_for):
            repeats.pop(0)
        records = b""
        for _, lot in repeats:
            records += lot
        if self.fresh:
            repeats.append((now, self.fresh))
            self.fresh = b""
        return records
