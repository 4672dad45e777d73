"""A subscriber's answer to a kept event. `keep.py` explains it, and is the publisher's end."""

import struct

from roamcast.wire.event import PATH, SPAN
from roamcast.wire.kinds import RECEIPT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.stack import Stack
    from roamcast.wire.event import Event

LAYOUT = ">4s12sHB"  # tag, origin, highest number, length of the missing bits; then the interest
_REPEATS = 4
_APART = 150  # ms


def acknowledge(event: "Event", stack: "Stack") -> None:
    """Sends a receipt. No hop tries one again, so that for a large event it is repeated."""
    _send(event, stack)
    latest = stack.node.receipt
    hops = len(event.slots[PATH]) // 2
    repeats = min(hops, len(event.body) // stack.link.room, _REPEATS)

    def repeat() -> None:
        nonlocal latest, repeats
        if repeats and stack.node.receipt is latest:  # or a later one says it all
            _send(event, stack)
            latest = stack.node.receipt
            repeats -= 1
            stack.clock.after(_APART, repeat)

    if repeats:
        stack.clock.after(_APART, repeat)


def _send(event: "Event", stack: "Stack") -> None:
    """In place of any receipt that still waits to go to the same publisher."""
    node = stack.node
    origin = event.name[:12]
    subscriptions = node.subscriptions
    top, missing = subscriptions.delivered.by_all(origin, list(subscriptions.names.values()))
    for message in node.receipt[1] if node.receipt[0] == origin else ():
        message.withdraw()
    # The entry is wider only if a publisher has used the origin for live events too.
    bits = (missing & (1 << SPAN) - 1).to_bytes(SPAN // 8, "big").lstrip(b"\0")
    payload = struct.pack(LAYOUT, node.tag, origin, top, len(bits))
    payload += bits + subscriptions.interest()
    wait = node.clock.between(20, 80)
    node.receipt = (origin, stack.link.send_along(event.slots[PATH], RECEIPT, payload, wait))
    node.promise(node.receipt[1])
