"""The cells of one file that a node has been asked for on one link, and has yet to send."""

from roamcast.wire.files import CELL, CELLS, SHARED, pack_block

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    from roamcast.clock import Clock
    from roamcast.link.neighbours import Neighbour
    from roamcast.wire.files import Cells

    class Debtor(Protocol):
        key: bytes
        stored: int
        clock: Clock

        def held(self, page: int) -> int: ...
        def read(self, page: int, start: int, end: int) -> bytes: ...


_MOST = 48  # pages; and those who are ahead of another asker by no more than this wait for it
_ROUNDS = 4  # in a row, for which they wait for one that makes no headway
_LATELY = 3000  # ms


class Debt:
    limit = -1  # the page with which the hindmost request ends
    rounds = 0  # that have had this limit

    def __init__(self, flow: "Debtor", asker: "Neighbour") -> None:
        self.flow = flow
        self.asker = asker  # the latest
        self.pages: dict[int, int] = {}  # each with a bit for the cells
        self.shared_until = flow.clock.now

    def shared(self) -> bool:
        return self.flow.clock.now < self.shared_until

    def add(self, asker: "Neighbour", cells: "Cells") -> None:
        """Askers can share blocks only while they are in step, so the hindmost sets the pace."""
        if asker is not self.asker:
            self.asker, self.shared_until = asker, self.flow.clock.now + _LATELY
        if not cells:
            return
        pages, last = self.pages, cells[-1][0]
        if not pages or last < self.limit:
            self.rounds = self.rounds + 1 if last == self.limit else 0
            self.limit = last
        for page, bits in cells:
            if page in pages or len(pages) < _MOST:
                pages[page] = pages.get(page, 0) | bits
        if self.shared() and self.rounds < _ROUNDS:
            for page in list(pages):
                if self.limit < page <= self.limit + _MOST:
                    del pages[page]

    def payable(self) -> list[int]:
        return [page for page, bits in self.pages.items() if bits & self.flow.held(page)]

    def block(self, most: int, pause: int) -> tuple[int, int, bytes]:
        """The next, of up to `most` cells, with its page and bits. Empty if it can't be read."""
        flow, payable = self.flow, self.payable()
        page = min(payable)
        held = flow.held(page)
        owed = self.pages[page] & held
        first = 0
        while not owed >> first & 1:
            first += 1
        end = first + 1
        while end < min(first + most, CELLS) and owed >> end and held >> end & 1:
            end += 1
        data = flow.read(page, first * CELL, end * CELL)
        if len(payable) == 1 and not owed >> end:
            pause = 0
        flags = flow.stored | (SHARED if self.shared() else 0)
        block = data and pack_block(flow.key, page, first, flags, pause, data)
        return page, (1 << end) - (1 << first), block

    def settle(self, page: int, bits: int) -> None:
        if left := self.pages.pop(page, 0) & ~bits:
            self.pages[page] = left
