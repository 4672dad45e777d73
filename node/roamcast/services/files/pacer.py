"""Sends a link's blocks, in the air that events leave free.

Only one block is ever queued, behind all events, and it is taken back if an event is heard. An
event's next hop may be out of earshot, so a silence follows each, and the gaps between blocks grow
with the square of the share that events take. Blocks never spend all of the saved budget.
"""

from roamcast.clock import cancel
from roamcast.errors import Malformed
from roamcast.link import Message
from roamcast.wire.event import Event
from roamcast.wire.files import BLOCK_BYTES, CELL, CELLS
from roamcast.wire.kinds import BLOCK, EVENT, FRAGMENT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.clock import Timer
    from roamcast.context import Context
    from roamcast.link import Link
    from roamcast.services.files.debt import Debt
    from roamcast.wire.files import Cells
    from roamcast.wire.frame import Messages

# Times in ms.
GATHER = 30  # for the requests of all who share a sender
_RESERVE = 150  # of the budget that a link saves up
_AFTER_EVENT = 10  # beyond the airtime of its next hop
_AFTER_URGENT = 150  # for its retries, here and further on
_LONGEST = 1000  # for which a block gives way, so that a busy network doesn't seem a broken path
_MEMORY = 1000
_BOARD = 5  # that a board may take over a frame; its radio's buffer has to have room for events
_ESP_NOW = 250  # bytes
_LIGHT = 60  # thousandths of the air: if events take this, a gap is as long as a block
_SHORT = 6  # cells


def _has_urgent(messages: "Messages") -> bool:
    try:
        return any(kind == EVENT and Event.decode(data, 0).urgent for kind, data in messages)
    except Malformed:  # whoever is handed it counts that
        return False


class Pacer:
    timer: "Timer | None" = None
    queued: Message | None = None
    load = 0  # the µs that events took of the last `_MEMORY`

    def __init__(self, node: "Context", link: "Link") -> None:
        self.node = node
        self.clock = node.clock
        self.link = link
        self.debts: "list[Debt]" = []  # the first is paid in full before the next
        now = self.clock.now
        self.measured = self.next = now
        self.for_event = self.for_blocks = now  # until when to be silent, for those of others
        link.on_frame = self.on_frame

    # What goes on around.

    def on_frame(self, messages: "Messages", size: int) -> None:
        airtime = self.link.cost_us(size, 100)
        if airtime and any(kind <= FRAGMENT for kind, _ in messages):
            self.load = self._faded() + airtime
            self.measured = self.clock.now
            silence = _AFTER_URGENT if self.debts and _has_urgent(messages) else _AFTER_EVENT
            self.for_event = max(self.for_event, self.clock.now + airtime // 1000 + silence)
            self._take_back()

    def on_block(self, pause: int) -> None:
        if self.link.broadcast and self.link.bitrate:
            self.for_blocks = self.clock.now + (2 * pause + 2 if pause else 0)
            self._take_back()

    def _faded(self) -> int:
        since = self.clock.now - self.measured
        return self.load // (_MEMORY + since) * _MEMORY if since < 8 * _MEMORY else 0

    # For those who ask.

    def cells(self) -> int:
        """Of a block. Among events, a long one would often collide with a hidden sender's."""
        most = CELLS if self._faded() < _LIGHT * _MEMORY else _SHORT
        return min((self.link.room - BLOCK_BYTES) // CELL, most)

    def period(self) -> int:
        """The ms from one block to the next."""
        link, share = self.link, self._faded() // _MEMORY
        size = link.mtu - link.room + BLOCK_BYTES + self.cells() * CELL
        airtime = (link.cost_us(size, 100) + 999) // 1000
        period = airtime + (airtime + 1) * share * share // (_LIGHT * _LIGHT)
        return min(max(period, _BOARD if link.mtu <= _ESP_NOW else 0), _LONGEST)

    def burst(self, cells: "Cells") -> int:
        """The ms that it takes to send these."""
        blocks = sum([(bin(bits).count("1") - 1) // self.cells() + 1 for _, bits in cells])
        return blocks * self.period()

    def patience(self) -> int:
        """The ms within which a request is answered, even if one block is lost."""
        return 2 * self.period() + self.node.limits.lag + 15

    def occupied(self) -> int:
        """The ms, at least, for which blocks will go on passing here."""
        return max(self.for_blocks - self.clock.now, self.period() + 1 if self.debts else 0)

    # Sending.

    def add(self, debt: "Debt") -> bool:
        """Says whether its first block is about to leave."""
        now = self.clock.now
        if debt not in self.debts and debt.payable():
            if not self.debts:
                self.next = max(self.next, now + GATHER * debt.shared())
            self.debts.append(debt)
            self._pump()
        return self.debts[:1] == [debt] and self._free() <= now + GATHER * debt.shared() + 10

    def _free(self) -> int:
        """When the next block may leave."""
        link = self.link
        silence = max(self.for_event, self.for_blocks)
        if link.data and link.data != [self.queued]:
            silence = max(silence, self.clock.now + _AFTER_EVENT)
        free = max(self.next, min(silence, self.next + _LONGEST))
        return free if link.free is None else max(free, link.free + _RESERVE)

    def _take_back(self) -> None:
        if self.queued:
            self.queued.withdraw()
            self.queued = None
        if self.debts:
            self._wake(1)

    def _wake(self, delay: int) -> None:
        cancel(self.timer)
        self.timer = self.clock.after(delay, self._pump)

    def _pump(self) -> None:
        link, now = self.link, self.clock.now
        self.debts = [debt for debt in self.debts if debt.payable()]
        if not self.debts:
            return
        if self.queued in link.data or len(link.data) >= self.node.limits.queue:
            self._wake(_LONGEST)
            return
        if (wait := self._free() - now) > 0:
            self._wake(wait + (self.clock.between(0, 3) if now + wait > self.next else 0))
            return
        debt = self.debts[0]
        page, bits, block = debt.block(self.cells(), self.period() + 1)

        def sent(_: Message) -> None:
            debt.settle(page, bits)
            self.node.journal.count("blocks")
            self.queued = link.rests = None  # a block isn't to make an event wait for its spacing
            self.next = self.clock.now + self.period()
            self._pump()

        self._wake(_LONGEST if block else 1)
        if block:
            address = None if link.broadcast else debt.asker.address
            self.queued = message = Message(BLOCK, block, now, now + 5 * _LONGEST, address)
            message.sent, message.queue = sent, link.data
            link.data.append(message)
