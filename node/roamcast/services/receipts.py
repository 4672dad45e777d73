"""A subscriber's answer to a kept event. `holder.py` explains it, and is the publisher's end."""

from roamcast.clock import cancel
from roamcast.wire.event import PATH
from roamcast.wire.kinds import RECEIPT
from roamcast.wire.link import HANDLE_BYTES
from roamcast.wire.origin import origin_of
from roamcast.wire.receipt import pack_receipt

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.clock import Timer
    from roamcast.context import Context
    from roamcast.link import Message
    from roamcast.link.layer import LinkLayer
    from roamcast.services.subscriptions import Subscriptions
    from roamcast.wire.event import Event

_REPEATS = 4
_APART = 150  # ms


class Receipts:
    def __init__(self, node: "Context", subscriptions: "Subscriptions") -> None:
        self.node = node
        self.subscriptions = subscriptions
        self.origin = b""  # of the events that the latest receipt was for
        self.latest: "list[Message]" = []
        self.timer: "Timer | None" = None

    def acknowledge(self, event: "Event", link: "LinkLayer") -> None:
        """Sends a receipt. As it may be lost, it is repeated if its event is dear to resend."""
        path = event.slots[PATH]
        repeats = min(len(path) // HANDLE_BYTES, len(event.body) // link.room, _REPEATS)
        self._send(origin_of(event.name), path, link, repeats)

    def _send(self, origin: bytes, path: bytes, link: "LinkLayer", repeats: int) -> None:
        """In place of any receipt that still waits to go to the same publisher."""
        cancel(self.timer)
        for message in self.latest if origin == self.origin else ():
            message.withdraw()
        top, missing = self.subscriptions.kept().had(origin)
        payload = pack_receipt(self.node.tag, origin, top, missing, self.subscriptions.interest())
        self.origin = origin
        self.latest = link.send_along(path, RECEIPT, payload, link.clock.between(20, 80))
        self.subscriptions.storage.promise(self.latest)
        if repeats:
            self.timer = link.clock.after(
                _APART, lambda: self._send(origin, path, link, repeats - 1)
            )
