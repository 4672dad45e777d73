"""This node's answer to a neighbour's offer: which of its events to hand over, and for what."""

from roamcast.wire import cbor
from roamcast.wire.carry import LATER, TO_CARRY, TO_DELIVER, WISH, pack_carried_receipt
from roamcast.wire.event import SPAN
from roamcast.wire.kinds import CARRY
from roamcast.wire.origin import origin_of
from roamcast.wire.receipt import covers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from roamcast.context import Context
    from roamcast.services.carrying.cargo import Cargo
    from roamcast.services.carrying.visit import Introduction, Visit
    from roamcast.services.subscriptions import Subscriptions

_FULL = 10_000  # ms for which a carrier waits for a subscription to have room
_UNCONFIRMED = 32  # events that are remembered as handed over


class Wishes:
    def __init__(
        self,
        node: "Context",
        subscriptions: "Subscriptions",
        cargo: "Cargo",
        introduce: "Callable[[], Introduction]",
    ) -> None:
        self.node = node
        self.clock = node.clock
        self.subscriptions = subscriptions
        self.cargo = cargo
        self.introduce = introduce
        self.got: list[bytes] = []  # the names of those handed to us, until an answer confirms it
        self.reading = node.clock.now  # when all subscriptions last had room

    def add(self, name: bytes) -> None:
        """An event has been handed over."""
        self.got = self.got[1 - _UNCONFIRMED :] + [name]

    def answer(self, visit: "Visit", serial: int, offers: "list[Any]") -> None:
        receipts: dict[bytes, bytes] = {}  # by origin
        wishes = bytes([self._wish(receipts, *offer) for offer in offers])
        names = [offer[0] for offer in offers]
        self.got = [name for name in self.got if name not in names]
        answer = cbor.encode([WISH, visit.peer.handle, serial, wishes, sorted(receipts.values())])
        messages = visit.stack.link.send(CARRY, answer, self.clock.between(2, 12), visit.peer)
        if receipts:
            self.subscriptions.storage.promise(messages)

    def _wish(
        self, receipts: dict[bytes, bytes], name: bytes, size: int, tickets: int, subscribed: bool
    ) -> int:
        """Adds a receipt, for an event that this node's subscriptions have had."""
        wish = TO_CARRY if tickets and self.cargo.would_take(name, size, tickets) else 0
        if subscribed and self.subscriptions.table:
            origin = origin_of(name)
            top, missing = self.subscriptions.kept().had(origin)
            if not covers(top, missing, name):
                self.tick()
                # A subscription that stays full mustn't hold up the others.
                catching_up = self.subscriptions.paused and self.clock.now - self.reading < _FULL
                wish |= LATER if catching_up else TO_DELIVER
            elif top < SPAN:
                _, (tag, version, _, _) = self.introduce()
                receipts[origin] = pack_carried_receipt(tag, version, origin, top, missing)
        # One that came and was of no use, or found no room, would only come again.
        return 0 if name in self.got or size > self.node.limits.event_bytes else wish

    def tick(self) -> None:
        if not self.subscriptions.paused:
            self.reading = self.clock.now
