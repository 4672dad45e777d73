"""Noticing that two running nodes have one id.

Nothing in the protocol depends on ids being distinct, since the boot tells nodes apart, but users
can't tell their events apart. A reboot replaces one boot by another for good; twins alternate.
"""

from roamcast.memory import table
from roamcast.wire.origin import id_of, tag_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.context import Context

_MARGIN = 2000  # ms by which an event's age may be understated


class Twins:
    def __init__(self, node: "Context") -> None:
        self.node = node
        self.started = node.clock.now
        self.ids: list[int] = []
        self.boots = table(node.limits.sources, 4, (4, 4, 5))  # id: tag, the tag before, since

    def see(self, origin: bytes, when: int) -> None:
        """Notes that a boot was running at a given time."""
        node = self.node
        number, tag = id_of(origin), int.from_bytes(tag_of(origin), "big")
        if number == node.id:
            other = tag_of(origin) != node.tag
            twin = other and (when > self.started + _MARGIN or when == node.clock.now)
        else:
            key = number.to_bytes(4, "big")
            current, former, since = self.boots.get(key) or (0, 0, when)
            twin = tag == former and when > since + _MARGIN
            if tag != current and tag != former:
                if len(self.boots) >= node.limits.sources:
                    self.boots.popitem()
                self.boots[key] = (tag, current, when)
        if twin and number not in self.ids:
            self.ids = self.ids[-7:] + [number]
            node.note("twin", {"peer": number})
