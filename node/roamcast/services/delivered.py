"""The saved record of what this node has delivered.

One ledger is the node's own. It has every event that any subscription took, so a program that
subscribes again after a restart gets none twice. A named subscription also has a ledger of kept
events to itself, so that it gets each of them whoever else has.
"""

from roamcast.errors import Malformed
from roamcast.ledger import Ledger
from roamcast.services.saved_keys import LEDGER, NAMED_LEDGER
from roamcast.wire import cbor
from roamcast.wire.event import SPAN
from roamcast.wire.origin import ORIGIN_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.context import Context
    from roamcast.ledger import Entry


class Delivered:
    def __init__(self, node: "Context") -> None:
        self.node = node
        self.shared = self._ledger(LEDGER, b"")
        self.named: dict[bytes, Ledger] = {}

    def of(self, name: bytes) -> Ledger:
        if name not in self.named:
            self.named[name] = self._ledger(NAMED_LEDGER, name)
        return self.named[name]

    def forget(self, name: bytes) -> None:
        for origin, _ in self.of(name).entries.items():
            self.save(NAMED_LEDGER + origin + name, None)
        del self.named[name]

    def restore(self, key: bytes, value: bytes) -> None:
        top, missing, remaining = cbor.decode(value)
        if type(top) is not int or type(remaining) is not int or not 0 <= top <= 0xFFFF:
            raise Malformed("bad ledger entry")
        origin, name = key[1 : 1 + ORIGIN_BYTES], key[1 + ORIGIN_BYTES :]
        ledger = self.shared if key[:1] == LEDGER else self.of(name)
        ledger.entries[origin] = (top, int(missing, 16), self.node.clock.now + remaining)

    def _ledger(self, prefix: bytes, name: bytes) -> Ledger:
        def changed(origin: bytes, entry: "Entry | None") -> None:
            self.save(prefix + origin + name, entry)

        return Ledger(self.node.limits.publishers, self.node.drop, changed)

    def save(self, key: bytes, entry: "Entry | None") -> None:
        node = self.node
        if entry:
            top, missing, until = entry
            window = max(SPAN, node.limits.reorder)  # a widened one would wear a board's flash
            if missing >> window:
                missing &= (1 << window) - 1
            node.saves[key] = cbor.encode([top, hex(missing), until - node.clock.now])
        else:
            node.saves[key] = None


def inherit(delivered: Delivered, name: bytes) -> None:
    """For a subscription that was stored without a ledger: it has had what the node has.

    Only a host has any such. As this is no method, it stays out of a board's image.
    """
    for origin, entry in delivered.shared.entries.items():
        delivered.of(name).entries[origin] = entry
        delivered.save(NAMED_LEDGER + origin + name, entry)
