"""A flow that has storage: a file that this node serves, or fetches and then serves.

Pages are stored in order. So the store's size says where to resume, there is no map of a large file
to hold, and flash is only ever appended to.
"""

from hashlib import sha256

from roamcast.errors import Busy
from roamcast.services.files.flow import BATCH, Flow
from roamcast.wire.files import (
    ALL_CELLS,
    ANY_LINK,
    CELL,
    EVERYBODY,
    FILE_KEY_BYTES,
    FOUND,
    FURTHEST,
    GONE,
    HAVE,
    NOBODY,
    PAGE,
    RELAYING,
    SEEK,
    STORED,
    WAIT,
    WANT,
    check_size,
    pack_fetch,
    read_cells,
)
from roamcast.wire.link import HANDLE_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Protocol

    from roamcast.link.neighbours import Neighbour
    from roamcast.services.files.flow import Service
    from roamcast.wire.files import Cells

    class Store(Protocol):
        """Each of these may raise OSError."""

        def size(self) -> int: ...
        def read(self, offset: int, count: int) -> bytes: ...
        def append(self, data: bytes | bytearray) -> None: ...
        def clear(self) -> None: ...


_NEAR = 2  # seeks that go only to the neighbours, before they are flooded
_FIRST_SEEK, _LAST_SEEK = 200, 30_000  # ms between them
_BRISK = 700  # ms: a batch that comes sooner is doubled, and one that takes thrice this is halved


class Copy(Flow):
    """`have` counts the bytes that are stored. They are `whole` once they have been checked."""

    stored = STORED
    whole = False
    error = ""
    have = 0
    batch = 4
    seeks = 0  # since the last new cell
    checking = False
    damaged = False  # whether the hash has been wrong once

    def __init__(
        self,
        files: "Service",
        digest: bytes,
        size: int,
        store: "Store",
        on_end: "Callable[[Copy], None] | None",
    ) -> None:
        """Without `on_end`, the store is taken to be whole."""
        check_size(size)
        if len(files.copies) >= files.node.limits.files:
            raise Busy("%d files are under way" % len(files.copies))
        if on_end and store.size() > size:
            store.clear()
        super().__init__(files, digest[:FILE_KEY_BYTES])
        self.digest = digest
        self.size = size
        self.store = store
        self.on_end = on_end
        self.began = self.clock.now  # the batch
        self._stored(store.size() if on_end else size)
        files.copies.append(self)
        if on_end:
            self._step(self._resume)
        else:
            self._announce()

    def lead(self, path: bytes) -> None:
        """Offers it a path to a holder, which it takes if it has none."""
        if path and not self.path and self.have < self.size and self in self.files.copies:
            self.follow(path, self.clock.between(1, 20))

    def close(self) -> None:
        super().close()
        self.path = b""

    # Storage. Long work is done in steps, so that the node goes on listening.

    def _step(self, action: "Callable[[], None]") -> None:
        def step() -> None:
            try:
                if self in self.files.copies:
                    action()
            except OSError as error:
                self._fail("the storage failed: %s" % error)

        self.clock.after(1, step)

    def _stored(self, have: int) -> None:
        self.have = have
        self.low = (have + (PAGE - 1 if have == self.size else 0)) // PAGE

    def _resume(self) -> None:
        twin = self.files.flows(self.key)[0]  # another program here may have the same file
        if self.have == self.size:
            self.rest()
            self.path = b""
            if not self.checking:
                self.checking = True
                self._step(lambda: self._check(sha256(), 0))
        elif isinstance(twin, Copy) and twin.whole and (data := self._slice(twin, self.have)):
            self.store.append(data)
            self._stored(self.have + len(data))
            self.pages.clear()
            self._step(self._resume)
        elif not self.path:
            self.on_broken()

    def _slice(self, copy: "Copy", offset: int) -> bytes:
        return copy.store.read(offset, min(self.node.limits.pages // 2 * PAGE, self.size - offset))

    def _check(self, hash: "Any", offset: int) -> None:
        data = self._slice(self, offset)
        if data:
            hash.update(data)
            self._step(lambda: self._check(hash, offset + len(data)))
        elif hash.digest() == self.digest:
            self._announce()
            self._end()
        else:
            self.node.drop("bad_file")
            self.store.clear()
            self._stored(0)
            self.checking = False
            if self.damaged:
                self._fail("what came doesn't match its hash")
            else:
                self.damaged = True
                self._resume()

    def _announce(self) -> None:
        self.whole = True
        have = pack_fetch(NOBODY, HAVE, self.key, self.low, b"", b"")
        self.files.send(have, None, self.clock.between(5, 50))

    def _fail(self, error: str) -> None:
        self.error = error
        self.close()
        if not self.whole:
            self.clock.after(0, self._end)

    def _end(self) -> None:
        if self.on_end:
            self.on_end(self)

    def held(self, page: int) -> int:
        return ALL_CELLS if page < self.low else super().held(page)

    def read(self, page: int, start: int, end: int) -> bytes:
        if page >= self.low:
            return super().read(page, start, end)
        try:
            data = self.store.read(page * PAGE + start, end - start)
        except OSError as error:
            self._fail("the storage failed: %s" % error)
            return b""
        return data + bytes(end - start - len(data))  # the last cell is padded

    # Fetching.

    def _missing(self, page: int) -> int:
        cells = (max(min(self.size - page * PAGE, PAGE), 0) + CELL - 1) // CELL
        return (1 << cells) - 1 & ~self.held(page)

    def lacking(self) -> "Cells":
        window = range(self.low, self.low + self.node.limits.pages)
        return [(page, self._missing(page)) for page in window if self._missing(page)][: self.batch]

    def make_room(self, page: int) -> bool:
        return self.low <= page < self.low + self.node.limits.pages and page * PAGE < self.size

    def ask(self) -> None:
        """Where paths are slow, a small batch loses less when one breaks."""
        if self.gained > self.began and not self.tries:
            took, self.began = self.clock.now - self.began, self.clock.now
            if took < _BRISK:
                self.batch = min(2 * self.batch, BATCH)
            elif took > 3 * _BRISK:
                self.batch = max(self.batch // 2, 1)
        super().ask()

    def on_gain(self, sender: "Neighbour", flags: int) -> None:
        self.seeks = 0
        try:
            while self.low in self.pages and not self._missing(self.low):
                start = self.low * PAGE
                end = min(self.size - start, PAGE)
                self.store.append(self.pages.pop(self.low)[1][self.have - start : end])
                self._stored(start + end)
        except OSError as error:
            self._fail("the storage failed: %s" % error)
            return
        self.pay()
        if self.have == self.size:
            self._resume()
        elif flags & STORED and self.path != sender.handle and self.files.fair(sender):
            self.follow(sender.handle, 0)  # the fewer that send, the more share each block

    def overhear(
        self, sender: "Neighbour", to: bytes, verb: int, pages: int, path: bytes, rest: bytes
    ) -> None:
        super().overhear(sender, to, verb, pages, path, rest)
        if verb == FOUND:
            self.lead(path)
        elif verb in (WANT, HAVE) and self.low < pages < RELAYING:
            if self.files.fair(sender) and len(self.path) > HANDLE_BYTES:
                self.path = b""
            if self.files.fair(sender) or to == self.node.handle:
                self.lead(sender.handle)
        elif verb == HAVE and self.path == sender.handle:  # we have caught up with it
            self.give_up()

    def on_broken(self) -> None:
        if self.have < self.size:
            wait = min(_FIRST_SEEK << min(self.seeks, 8), _LAST_SEEK)
            self.after(self.clock.between(wait // 2, wait), self._seek)

    def _seek(self) -> None:
        if self.files.flows(self.key)[0].low > self.low:
            self._step(self._resume)
        flooded = self.seeks >= _NEAR
        reach = FURTHEST if flooded else 0
        if flooded and self.seeks % 2:  # every other flood crosses poor links too
            reach |= ANY_LINK
        nonce = self.clock.between(0, 0xFFFF).to_bytes(2, "big")
        self.files.first_seen(self.key + nonce)
        to = EVERYBODY if flooded else NOBODY
        self.files.send(pack_fetch(to, SEEK, self.key, self.low, b"", nonce + bytes((reach,))))
        self.seeks += 1
        self.on_broken()

    # Serving.

    def on_want(self, asker: "Neighbour", pages: int, path: bytes, cells: bytes) -> None:
        """A neighbour hears when there is more. For one behind a relay, the request is held."""
        wanted = read_cells(cells)
        coming = pages == RELAYING and self.path
        end = (self.size + PAGE - 1) // PAGE if coming else self.low
        wanted = [each for each in wanted if each[0] < end]
        if not wanted:
            self.files.tell(asker, GONE if pages == RELAYING else HAVE, self.key, self.low)
            return
        debt = self.debt_to(asker)
        debt.add(asker, wanted)
        if not self.pacer(asker.link).add(debt):
            self.files.tell(asker, WAIT, self.key)
