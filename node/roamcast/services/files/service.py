"""Takes the messages about files, and passes on seeks. This is all that a bystander loads.

A seek records its way, as a route request of DSR does (RFC 4728), so paths have no loops and relays
need no routes. It stops at a node that has more of the file, or that is fetching it too.
"""

from roamcast.errors import Busy
from roamcast.overlay.watch import FAIR, effort
from roamcast.wire.files import (
    ANY_LINK,
    EVERYBODY,
    FOUND,
    FURTHEST,
    HAVE,
    SEEK,
    WAIT,
    WANT,
    pack_fetch,
    read_block,
    read_fetch,
)
from roamcast.wire.handles import split_handles
from roamcast.wire.kinds import BLOCK, FETCH

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.context import Context
    from roamcast.link import Link, Message
    from roamcast.link.links import Links
    from roamcast.link.neighbours import Neighbour
    from roamcast.services.files.copy import Copy, Store
    from roamcast.services.files.flow import Flow
    from roamcast.services.files.pacer import Pacer
    from roamcast.stack import Stack

_SEEKS = 16  # that are remembered, so as to pass each on once
_ANSWERS = 3  # to a seek from afar, as nothing retries them on the way


class Files:
    def __init__(self, node: "Context", links: "Links", stacks: "list[Stack]") -> None:
        self.node = node
        self.clock = node.clock
        self.stacks = stacks
        self.copies: "list[Flow]" = []
        self.relays: "list[Flow]" = []
        self.pacers: "dict[Link, Pacer]" = {}
        self.seeks: list[bytes] = []
        links.handlers[FETCH] = self.on_fetch
        links.handlers[BLOCK] = self.on_block

    def serve(self, digest: bytes, size: int, store: "Store") -> "Copy":
        """Gives a file that is whole in `store` to whoever asks, until the copy is closed."""
        return self.fetch(digest, size, store, None)

    def fetch(
        self, digest: bytes, size: int, store: "Store", on_end: "Callable[[Copy], None] | None"
    ) -> "Copy":
        """Gets what `store` lacks. `on_end` is told once the copy is `whole` or has an `error`."""
        self._need_room()
        from roamcast.services.files.copy import Copy

        return Copy(self, digest, size, store, on_end)

    # For the flows.

    def flows(self, key: bytes) -> "list[Flow]":
        """Those of a file, the one that has most of it first."""
        copies = [copy for copy in self.copies if copy.key == key]
        copies.sort(key=lambda copy: -copy.low)
        return copies or [relay for relay in self.relays if relay.key == key]

    def neighbour(self, handle: bytes) -> "Neighbour | None":
        known = []
        for stack in self.stacks:
            known += [each for each in stack.link.neighbours.all() if each.handle == handle]
        return min(known, key=effort) if known else None

    def fair(self, neighbour: "Neighbour") -> bool:
        return effort(neighbour) <= FAIR

    def send(self, fetch: bytes, to: "Neighbour | None" = None, wait: int = 0) -> "list[Message]":
        messages = []
        for stack in self.stacks:
            if not to or to.link in stack.link.links:
                messages += stack.link.send(FETCH, fetch, wait, to)
        return messages

    def tell(self, to: "Neighbour", verb: int, key: bytes, pages: int = 0, wait: int = 0) -> None:
        self.send(pack_fetch(to.handle, verb, key, pages, b"", b""), to, wait)

    def first_seen(self, seek: bytes) -> bool:
        first = seek not in self.seeks
        if first:
            self.seeks = self.seeks[1 - _SEEKS :] + [seek]
        return first

    # From the neighbours.

    def on_block(self, payload: bytes, sender: "Neighbour") -> None:
        key, page, cell, flags, pause, data = read_block(payload)
        if pacer := self.pacers.get(sender.link):
            pacer.on_block(pause)
        for flow in self.flows(key):
            flow.on_block(sender, page, cell, flags, pause, data)

    def on_fetch(self, payload: bytes, sender: "Neighbour") -> None:
        to, verb, key, pages, path, rest = read_fetch(payload)
        flows = self.flows(key)
        if verb == SEEK:
            self._on_seek(sender, key, pages, sender.handle + path, rest)
        elif verb == WANT and to == self.node.handle:
            if flow := flows[0] if flows else self._relay(key):
                flow.on_want(sender, pages, path, rest)
            else:
                self.node.drop("files_full")
                self.tell(sender, WAIT, key)
        for flow in flows:
            flow.overhear(sender, to, verb, pages, path, rest)

    def _on_seek(
        self, sender: "Neighbour", key: bytes, pages: int, back: bytes, rest: bytes
    ) -> None:
        nonce, reach = rest[:2], rest[2]
        if not ((reach & ANY_LINK or self.fair(sender)) and self.first_seen(key + nonce)):
            return
        flows, way = self.flows(key), split_handles(back)
        wait = self.clock.between(3, 40)
        if not (flows and flows[0] in self.copies):
            if len(way) <= reach & FURTHEST and not self._cramped():
                self.send(pack_fetch(EVERYBODY, SEEK, key, pages, back, rest), None, wait)
        elif flows[0].low > pages and len(way) == 1:
            self.tell(sender, HAVE, key, flows[0].low, wait)
        elif flows[0].low > pages:
            path = b"".join(reversed(way[:-1])) + self.node.handle
            found = pack_fetch(way[-1], FOUND, key, flows[0].low, path, b"")

            def answer() -> None:
                self.stacks[0].link.send_along(back, FETCH, found)

            for turn in range(_ANSWERS):
                self.clock.after(wait + 60 * turn, answer)

    def _cramped(self) -> bool:
        """Whether there is no room for a flow, or to load the code for one."""
        return self.node.short or (self.node.tight and not self.pacers)

    def _need_room(self) -> None:
        if self._cramped():
            raise Busy("the node is short of memory")

    def _relay(self, key: bytes) -> "Flow | None":
        self._need_room()
        for relay in self.relays[:]:
            if len(self.relays) >= self.node.limits.files and not relay.owed():
                relay.close()
        if len(self.relays) >= self.node.limits.files:
            return None
        from roamcast.services.files.relay import Relay

        return Relay(self, key)
