"""One of an update's two files, the warrants or the code, as a node fetches and holds it."""

from roamcast.errors import Busy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from roamcast.node import Node
    from roamcast.services.files.copy import Copy
    from roamcast_runtime.updates.recipient import Host, Store

_SERVES = 20_000  # ms for which a board passes a file on. It has room for few at once


class Parcel:
    whole = False
    error = ""
    copy: "Copy | None" = None
    store: "Store | None" = None

    def __init__(
        self, node: "Node", host: "Host", digest: bytes, size: int, on_end: "Callable[[], None]"
    ) -> None:
        self.node = node
        self.host = host
        self.digest = digest
        self.size = size
        self.on_end = on_end

    def stored(self) -> "Store":
        self.store = self.store or self.host.store(self.digest)
        return self.store

    def fetch(self) -> bool:
        """Sees to it that it comes, and says whether it is here."""
        try:
            if not (self.whole or self.copy or self.error or self._taken()):
                files = self.node.files()
                self.copy = files.fetch(self.digest, self.size, self.stored(), self._ended)
        except Busy:  # the next tick asks again
            pass
        return self.whole

    def _taken(self) -> bool:
        """Whether another update has the same file, and may still be writing to it."""
        copies: "list[Any]" = self.node.files().copies
        roomy = self.host.roomy
        return any(each.digest == self.digest and not (roomy and each.whole) for each in copies)

    def close(self) -> None:
        if self.copy:
            self.copy.close()
        if self.store:
            self.store.close()
        self.copy = self.store = None

    def _ended(self, copy: "Copy") -> None:
        self.whole, self.error = copy.whole, copy.error
        if not self.host.roomy:
            self.node.clock.after(_SERVES, self.close)
        self.on_end()
