"""The newest event that each subscription has had: of each publisher, and each `latest` name."""

from roamcast.wire.event import compare
from roamcast.wire.origin import ID_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.context import Context
    from roamcast.wire.event import Event, Rank


class Newest:
    def __init__(self, node: "Context") -> None:
        self.node = node
        self.table: "dict[tuple[int, bytes], Rank]" = {}  # by subscription, and id or `latest`
        self.forgot = 0  # the highest subscription that has lost a row for want of room

    def note(self, number: int, series: bytes, event: "Event") -> bool:
        """Says whether the event is the newest of its series, which it then stays until another."""
        table = self.table
        rank, newest = event.rank(series == event.latest), table.get((number, series))
        if newest and compare(rank, newest) < 0:
            return False
        table[number, series] = rank
        if len(table) > self.node.limits.series:
            # A quarter at once, or a host with that many publishers would sort for every event.
            # The newest subscription's rows go last: it may still be owed last known values.
            last = max(table)[0]
            rows = sorted([(key[0] == last, table[key][2], key) for key in table])
            for _, _, key in rows[: len(table) // 4 + 1]:
                if len(key[1]) > ID_BYTES:  # a `latest` name, and no mere publisher
                    self.node.drop("values_full")
                self.forgot = max(self.forgot, key[0])
                del table[key]
        return True

    def forget(self, number: int) -> None:
        for key in [key for key in self.table if key[0] == number]:
            del self.table[key]
