"""One file at one node: the pages in memory, and the asking for more along a path.

A batch of pages crosses one hop whole before it starts on the next, and the next batch waits until
it has arrived. So the hops of a path, which may not hear each other, never send at once, and each
repairs its own losses.
"""

from roamcast.clock import cancel
from roamcast.services.files.debt import Debt
from roamcast.services.files.pacer import GATHER, Pacer
from roamcast.wire.files import (
    CELL,
    CELLS_BYTES,
    FETCH_BYTES,
    GONE,
    PAGE,
    RELAYING,
    SHARED,
    WAIT,
    WANT,
    pack_cells,
    pack_fetch,
    read_cells,
)
from roamcast.wire.link import HANDLE_BYTES, first_hop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Protocol

    from roamcast.clock import Timer
    from roamcast.context import Context
    from roamcast.link import Link, Message
    from roamcast.link.neighbours import Neighbour
    from roamcast.wire.files import Cells

    class Service(Protocol):
        node: Context
        copies: list["Flow"]
        relays: list["Flow"]
        pacers: dict[Link, Pacer]

        def flows(self, key: bytes) -> list["Flow"]: ...
        def neighbour(self, handle: bytes) -> Neighbour | None: ...
        def fair(self, neighbour: Neighbour) -> bool: ...
        def first_seen(self, seek: bytes) -> bool: ...
        def send(
            self, fetch: bytes, to: Neighbour | None = ..., wait: int = ...
        ) -> list[Message]: ...
        def tell(
            self, to: Neighbour, verb: int, key: bytes, pages: int = ..., wait: int = ...
        ) -> None: ...


BATCH = 16  # the most pages that are asked for at once
_TRIES = 8  # that go unanswered before the path is given up
_DEFERENCE = 1500  # ms for which others' blocks can put off our asking
_STALLED = 15_000  # ms without a new cell, after which even a path that answers is given up


class Flow:
    stored = 0  # its blocks' flag
    low = 0  # the first page of those that it has a use for
    path = b""  # the handles that lead to a holder
    tries = 0
    promised = False  # whether the next hop has said to wait
    shared = False  # whether others ask it too
    burst = 0  # ms that the cells last asked for take on the air
    request: "Message | None" = None
    timer: "Timer | None" = None

    def __init__(self, files: "Service", key: bytes) -> None:
        self.files = files
        self.node = files.node
        self.clock = files.node.clock
        self.key = key
        self.pages: dict[int, tuple[int, bytearray]] = {}  # with a bit for each cell that is there
        self.debts: list[Debt] = []
        self.gained = self.active = self.clock.now  # the last new cell; that, or the last request
        self.tolerant = self.clock.now  # of a poor link, until then

    # What a copy and a relay do differently.

    def lacking(self) -> "Cells":
        """What to ask for next."""
        raise NotImplementedError

    def make_room(self, page: int) -> bool:
        """Whether to take the first cells of a page."""
        raise NotImplementedError

    def on_gain(self, sender: "Neighbour", flags: int) -> None:
        raise NotImplementedError

    def on_want(self, asker: "Neighbour", pages: int, path: bytes, cells: bytes) -> None:
        raise NotImplementedError

    def on_broken(self) -> None:
        """The path has been given up."""
        raise NotImplementedError

    # For the debts.

    def held(self, page: int) -> int:
        return self.pages[page][0] if page in self.pages else 0

    def read(self, page: int, start: int, end: int) -> bytes:
        """Some bytes of a page; none if they can't be had."""
        return bytes(memoryview(self.pages[page][1])[start:end])

    def owed(self) -> set[int]:
        return {page for debt in self.debts for page in debt.pages}

    def debt_to(self, asker: "Neighbour") -> Debt:
        """On a radio, one debt serves all who ask."""
        for debt in self.debts:
            if debt.asker is asker or (debt.asker.link is asker.link and asker.link.broadcast):
                return debt
        self.debts = [debt for debt in self.debts if debt.pages or debt.asker.link.broadcast]
        self.debts.append(Debt(self, asker))
        return self.debts[-1]

    def pacer(self, link: "Link") -> Pacer:
        pacers = self.files.pacers
        if link not in pacers:
            pacers[link] = Pacer(self.node, link)
        return pacers[link]

    def pay(self) -> None:
        for debt in self.debts:
            self.pacer(debt.asker.link).add(debt)

    def close(self) -> None:
        for flows in (self.files.copies, self.files.relays):
            if self in flows:
                flows.remove(self)
        self.rest()
        for debt in self.debts:
            debt.pages.clear()
        self.pages.clear()

    # Asking.

    def rest(self) -> None:
        cancel(self.timer)
        if self.request:
            self.request.withdraw()
        self.timer = self.request = None

    def after(self, delay: int, action: "Callable[[], None]") -> None:
        self.rest()
        self.timer = self.clock.after(delay, action)

    def follow(self, path: bytes, delay: int) -> None:
        self.path, self.tries, self.promised = path, 0, False
        self.gained = self.active = self.clock.now
        self.after(delay, self.ask)

    def give_up(self) -> None:
        self.rest()
        self.path = b""
        self.on_broken()

    def ask(self) -> None:
        self.rest()
        now, cells = self.clock.now, self.lacking()
        if not cells:
            return
        handle, beyond = first_hop(self.path)
        peer = self.files.neighbour(handle)
        if not peer or self.tries >= _TRIES or now - self.gained > _STALLED:
            self.give_up()
            return
        if now >= self.tolerant and not self.files.fair(peer):  # there may be a better way
            self.tolerant = now + 2 * _STALLED
            self.give_up()
            return
        pacer = self.pacer(peer.link)
        if pacer.occupied() and now - self.active < _DEFERENCE:
            self.after(pacer.occupied() + self.clock.between(1, GATHER), self.ask)
            return
        cells = cells[: max((peer.link.room - FETCH_BYTES - len(beyond)) // CELLS_BYTES, 1)]
        self.burst = pacer.burst(cells)
        self.tries += 1
        self.active = now
        pages = self.low if self.stored else RELAYING
        want = pack_fetch(handle, WANT, self.key, pages, beyond, pack_cells(cells))
        self.after(_DEFERENCE, self.ask)  # in case the queue loses it
        for message in self.files.send(want, peer):
            message.sent = lambda _: self._await(pacer)
            self.request = message

    def _await(self, pacer: Pacer) -> None:
        """To ask again too soon would spoil a block on its way to the next hop."""
        wait = (pacer.patience() + GATHER * self.shared) * (self.tries + 1) // 2
        if self.promised:
            wait += 100 + 2 * self.burst * (len(self.path) // HANDLE_BYTES)
        self.after(min(wait, 3000) + self.clock.between(0, wait // 4), self.ask)

    def on_block(
        self, sender: "Neighbour", page: int, cell: int, flags: int, pause: int, data: bytes
    ) -> None:
        now = self.clock.now
        bits = (1 << len(data) // CELL) - 1 << cell
        if page not in self.pages and not self.node.short and self.make_room(page):
            self.pages[page] = (0, bytearray(PAGE))
        if page in self.pages and bits & ~self.held(page):
            held, content = self.pages[page]
            content[cell * CELL : cell * CELL + len(data)] = data
            self.pages[page] = (held | bits, content)
            self.gained = self.active = now
            self.on_gain(sender, flags)
        if self.timer and sender.handle == first_hop(self.path)[0]:
            self.tries, self.promised, self.shared = 0, False, bool(flags & SHARED)
            if not pause:
                self.after(self.clock.between(0, GATHER - 5) if self.shared else 0, self.ask)
            elif now - self.active < _DEFERENCE:
                self.after(2 * pause + self.pacer(sender.link).patience() // 2, self.ask)

    def overhear(
        self, sender: "Neighbour", to: bytes, verb: int, pages: int, path: bytes, rest: bytes
    ) -> None:
        """Sees every `fetch` about the file."""
        pacer = self.pacer(sender.link)
        upstream = first_hop(self.path)[0] if self.timer else b""
        if sender.handle == upstream:
            if verb == GONE:
                self.give_up()
            elif (verb == WAIT and to == self.node.handle) or (verb == WANT and pages == RELAYING):
                self.tries, self.promised = 0, True
                if self.clock.now - self.active < _DEFERENCE or verb == WAIT:
                    self._await(pacer)
        elif verb == WANT and to == upstream and self.clock.now - self.active < _DEFERENCE:
            self.shared, theirs = True, dict(read_cells(rest))
            if not any(bits & ~theirs.get(page, 0) for page, bits in self.lacking()):
                self._await(pacer)  # it has asked for us too
