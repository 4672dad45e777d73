"""A node's reports on an update: events whose `report` is

    version:32 | state:8 | part:8 | parts:8 | text | tag:64

A traceback takes several, so that each fits a frame, or a leaf's call. A node that has no secret
sends zeros for a tag.
"""

import struct

from roamcast_runtime.updates.warrants import TAG_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast_runtime.updates.warrants import Credentials, Order

# In the order in which they can follow each other, so that a late report undoes nothing.
REFUSED, RECEIVING, BUSY, READY, STARTING, TRYING = 0, 1, 2, 3, 4, 5
ACCEPTS, SEALS = 6, 7  # a new key
FAILED, ROLLED_BACK, STORED, DONE = 8, 9, 10, 11  # the ends

HEADER = ">IBBB"
HEADER_BYTES = 7
LONGEST_TEXT = 400  # bytes
_ENVELOPE = 42  # bytes of an event's attributes around the text


def reports(
    credentials: "Credentials | None", order: "Order", state: int, text: bytes, room: int
) -> "list[dict[str, Any]]":
    """Events of up to `room` bytes each."""
    room -= _ENVELOPE
    parts = [text[at : at + room] for at in range(0, len(text) or 1, room)]
    events = []
    for number, part in enumerate(parts):
        report = struct.pack(HEADER, order.version, state, number, len(parts)) + part
        tag = credentials.tag(b"report", order, report) if credentials else bytes(TAG_BYTES)
        events.append({"roamcast": "update", "report": report + tag})
    return events
