"""Which of a node's subscriptions are owed a kept event. A board loads this with the first."""

from roamcast.wire.event import SPAN
from roamcast.wire.origin import sender_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.context import Context
    from roamcast.services.delivered import Delivered
    from roamcast.services.newest import Newest
    from roamcast.services.storage import Storage
    from roamcast.wire.event import Event


class Owed:
    deferred = False  # whether a kept event has been left with its holder
    retains = False  # whether a last known value has come, which a new subscription will want too

    def __init__(
        self,
        node: "Context",
        storage: "Storage",
        delivered: "Delivered",
        newest: "Newest",
        names: dict[int, bytes],
        paused: set[int],
    ) -> None:
        """The last two are as `Subscriptions` has them, and change with those."""
        self.node = node
        self.storage = storage
        self.delivered = delivered
        self.newest = newest
        self.names = names
        self.paused = paused

    def among(self, event: "Event", numbers: list[int], expires: int) -> list[int]:
        lacking = self._lacking(event.name, numbers, expires)
        return self._lacking_value(event, numbers, lacking) if event.latest else lacking

    def had(self, origin: bytes) -> tuple[int, int]:
        """The highest number and the missing bits of the kept events that nobody here lacks."""
        ledgers = [self.delivered.shared] + list(map(self.delivered.of, self.names.values()))
        entries = [ledger.entries.get(origin) or (0, 1, 0) for ledger in ledgers]
        top = min([entry[0] for entry in entries])
        missing = 0
        for entry in entries:
            missing |= entry[1] >> (entry[0] - top)
        return top, missing

    def _lacking(self, name: bytes, numbers: list[int], expires: int) -> list[int]:
        """Those of the subscriptions that are to get a kept event now. The ledgers say so then."""
        if not self.storage.working:  # without a stored record, a restart would deliver it again
            self.node.drop("not_stored", name)
            self.deferred = True
            return []
        now = self.node.clock.now
        plain = [number for number in numbers if number not in self.names]
        lacking = []
        # They share a ledger, so one that is stuck can't be waited for while another is reading.
        if plain and all(number in self.paused for number in plain):
            self.node.drop("slow_subscriber", name)
            self.deferred = True
        elif self.delivered.shared.add(name, SPAN, expires, now):
            lacking = plain
        for number, reader in self.names.items():
            ledger = self.delivered.of(reader)
            if number not in numbers:
                ledger.add(name, SPAN, expires, now)  # its filter is for life, so it never will
            elif number in self.paused:
                self.node.drop("subscription_full", name)
                self.deferred = True
            elif ledger.add(name, SPAN, expires, now):
                lacking.append(number)
        return sorted(lacking)

    def _lacking_value(self, event: "Event", numbers: list[int], lacking: list[int]) -> list[int]:
        """A last known value is for each new plain subscription too, whatever others have had."""
        self.retains = True
        name, owed = event.name, []
        for number in numbers:
            had = self.newest.table.get((number, event.latest), (b"",))[0]
            # It has had none, or only a stale one that was still on its way.
            behind = sender_of(had) == sender_of(name) and had < name
            new = (behind or not had) and number > self.newest.forgot and number not in self.names
            if had != name and (number in lacking or (new and number not in self.paused)):
                owed.append(number)
        return owed
