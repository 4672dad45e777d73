"""Leaves: nodes that sleep, and their exchange with a powered neighbour, the *parent*.

A leaf *calls*, and a parent *answers*. The usual wake is one of each.

A parent takes nothing from a call unless it bears the *ticket* that the parent gave that leaf last.
A ticket is random, serves once and expires, so a recorded call is useless, and the ticket in one
answer saves the next wake a challenge. Any other call is answered with the valid ticket alone.
A leaf takes only an answer that names a call of this wake.

docs/reference/wire.md has the fields.
"""

import struct

CALL = (bytes, bool, int, int, bytes, bytes, [(bytes, int, int, bytes)])
"""Ticket; whether anybody may answer; interval; drops; the item got last; filter; readings."""

ANSWER = (bytes, int, bytes, bool, [([int], [(bytes, int, bytes)])])
"""The call's boot and counter; ticket; whether full; if served, the readings taken and an item."""

TICKET_BYTES = 16
ORDER_KEY = 5  # bytes that name a held order: its topic and serial. An event's name is longer
RECEIVED = b"!"  # after the name of an update's order: the leaf has dealt with it
CURSOR = ">BII"  # names a place in an update's code: its topic, version and offset
CURSOR_BYTES = 9
FILTER_BYTES = 64
ITEM_BYTES = 140  # of a held event or order, so that an answer fits an ESP-NOW frame


def order_key(topic: int, serial: int) -> bytes:
    return struct.pack(">BI", topic, serial)


def read_order_key(key: bytes) -> tuple[int, int]:
    return struct.unpack(">BI", key)
