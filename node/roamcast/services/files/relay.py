"""A flow that stores nothing: it fetches what it has been asked for, and holds that for repairs."""

from roamcast.services.files.flow import Flow
from roamcast.wire.files import GONE, WAIT, read_cells
from roamcast.wire.link import first_hop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.neighbours import Neighbour
    from roamcast.services.files.flow import Service
    from roamcast.wire.files import Cells

_IDLE = 20_000  # ms after which its memory is freed


class Relay(Flow):
    def __init__(self, files: "Service", key: bytes) -> None:
        super().__init__(files, key)
        files.relays.append(self)
        self.asked = self.clock.now
        self.clock.after(_IDLE, self._expire)

    def _expire(self) -> None:
        if self.clock.now - self.asked >= _IDLE:
            self.close()
        elif self in self.files.relays:
            self.clock.after(_IDLE, self._expire)

    def on_want(self, asker: "Neighbour", pages: int, path: bytes, cells: bytes) -> None:
        wanted, owed, taken = read_cells(cells), self.owed(), []
        for page, bits in wanted:
            if page in owed or len(owed) < self.node.limits.pages:
                owed.add(page)
                taken.append((page, bits))
        self.asked, self.low = self.clock.now, wanted[0][0]
        debt = self.debt_to(asker)
        debt.add(asker, taken)
        if not self.lacking():
            self.rest()
            self.pay()
            if self.pacer(asker.link).add(debt):
                return
        elif not (self.timer or self.files.neighbour(first_hop(path)[0])):
            self.on_broken()
            return
        self.files.tell(asker, WAIT, self.key)
        if not self.timer and self.lacking():
            self.follow(path, 0)

    def lacking(self) -> "Cells":
        cells = []
        for page in sorted(self.owed()):
            bits = 0
            for debt in self.debts:
                bits |= debt.pages.get(page, 0) & ~self.held(page)
            if bits:
                cells.append((page, bits))
        return cells

    def make_room(self, page: int) -> bool:
        """It also takes what it overhears of the next pages, as it will soon be asked for them."""
        owed, most = self.owed(), self.node.limits.pages
        if page not in owed and not self.low <= page < self.low + most:
            return False
        spare = [each for each in self.pages if each not in owed]
        if spare and len(self.pages) >= most:
            del self.pages[max(spare, key=lambda each: (each - self.low) & 0xFFFF)]
        return len(self.pages) < most

    def on_gain(self, sender: "Neighbour", flags: int) -> None:
        if self.timer and not self.lacking():
            self.rest()
            self.pay()

    def on_broken(self) -> None:
        for debt in self.debts:
            self.files.tell(debt.asker, GONE, self.key)
            for page in list(debt.pages):
                debt.settle(page, ~self.held(page))
        self.pay()
