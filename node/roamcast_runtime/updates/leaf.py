"""Updates on a leaf, which collects its order and then the code from its parent's mailbox.

The parent holds no state for a download: the leaf names a *cursor* as the item that it got last,
and is handed the piece of code that follows. The parent offers an order at every wake, until the
leaf says that it has dealt with it.
"""

import struct

from roamcast.wire import shapes
from roamcast.wire.leaves import CURSOR, ORDER_KEY, RECEIVED
from roamcast.wire.origin import KEY_BYTES
from roamcast_runtime.topics import UPDATE
from roamcast_runtime.updates.recipient import Recipient
from roamcast_runtime.updates.reports import BUSY, DONE, RECEIVING, STARTING, TRYING, reports
from roamcast_runtime.updates.warrants import Order

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.leaves.leaf import Leaf
    from roamcast_runtime.updates.recipient import Board, Status, Store

_WAKES = 3  # after which a probation ends, however short the interval
_ORDERS = 8  # in one wake


class LeafUpdates:
    """`call()` has the leaf talk to its parent again, until there is nothing more to say."""

    def __init__(self, leaf: "Leaf", host: "Board", call: "Callable[[], None]") -> None:
        self.leaf = leaf
        self.host = host
        self.call = call
        self.recipient = Recipient(host)

    def attend(self, wakes: int) -> None:
        """After the wake's usual exchange. Code that is on trial has had so many `wakes`."""
        leaf = self.leaf
        try:
            self._judge(wakes)
            for _ in range(_ORDERS):
                orders = [each for each in leaf.parcels if len(each[0]) == ORDER_KEY]
                if not orders or self.host.switched:
                    break
                self._obey(*orders[0])
        finally:
            got = leaf.memory.got
            if 0 < len(got) < KEY_BYTES and got[0] >= UPDATE:  # or it wouldn't be offered again
                leaf.memory.got = b""

    def _judge(self, wakes: int) -> None:
        attempt = self.host.attempt()
        if not attempt:
            return
        if attempt[1] == STARTING:
            if not self.leaf.served:
                return
            lasted = (wakes - 1) * self.leaf.settings.values["interval"] >= attempt[0].probation
            self.host.advance(DONE if lasted or wakes >= _WAKES else TRYING)
        attempt = self.recipient.attempt()
        if attempt:
            self._tell(attempt[0], attempt[1:])
            self.call()

    def _obey(self, name: bytes, body: bytes) -> None:
        packed, warrant, token, first = shapes.read(body, (bytes,) * 4)
        order = Order(packed)
        follow = self.recipient.follow
        status = self.recipient.known(order) or follow(order, warrant, token, first, None)
        if status[0] == RECEIVING:
            self.host.tidy([order.digest])
            store = self.host.store(order.digest)
            try:
                self._download(name[0], order, store)
                status = RECEIVING, b"%d%%" % (100 * store.size() // order.size)
                if store.size() >= order.size:
                    status = follow(order, warrant, token, first, store)
            except OSError as error:
                status = self.recipient.fail(order, repr(error))
            finally:
                store.close()
        if status[0] == STARTING:
            self.host.tidy([])
        self._tell(order, status)
        self._ask(name if status[0] in (RECEIVING, BUSY) else name + RECEIVED)

    def _download(self, topic: int, order: Order, store: "Store") -> None:
        """For as long as the parent answers. What is stored needn't come again."""
        while store.size() < order.size:
            at = before = store.size()
            self._ask(struct.pack(CURSOR, topic, order.version, at))
            pieces = []
            for name, piece in self.leaf.parcels:
                if name == struct.pack(CURSOR, topic, order.version, at + len(piece)):
                    pieces.append(piece)
                    at += len(piece)
            if at == before:
                return
            store.append(b"".join(pieces))

    def _ask(self, got: bytes) -> None:
        self.leaf.parcels = []
        self.leaf.memory.got = got
        self.call()

    def _tell(self, order: Order, status: "Status") -> None:
        for event in reports(self.host.credentials, order, *status, room=self.leaf.largest()):
            self.leaf.report(event)
