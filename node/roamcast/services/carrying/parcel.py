"""What carrying knows of one held event, be it this node's own or a copy."""

from roamcast.filters import matches
from roamcast.filters.interest import filter_of
from roamcast.wire import attrs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.services.carrying.subscribers import Subscriber, Subscribers
    from roamcast.services.holder import Holder
    from roamcast.services.kept_store import Held


class Parcel:
    # Most never set these, and a board pays for each attribute that one has of its own.
    own = False
    round = 0  # of an own event: how often it has had its tickets renewed
    meant = b""  # of a copy: the tags of those who lacked it, which outlast a restart
    giver = b""  # the tag of the neighbour that its tickets came from
    passed = b""  # the tag of the last neighbour that took a copy from us
    given = 0  # the tickets that went with it

    def __init__(self, holder: "Holder", held: "Held", tickets: int) -> None:
        self.holder = holder
        self.held = held
        self.tickets = tickets  # the copies that it stands for, itself included
        self.moved = holder.clock.now  # when it came, or was last passed on
        self.wanting: "list[Subscriber]" = []
        self.matched = 0  # the subscribers' edition, as of which that holds

    def gone(self) -> bool:
        return self.held.lifetime < 0

    def wanted_by(self, subscribers: "Subscribers") -> "list[Subscriber]":
        """Only the filters that are new since the last call are matched."""
        if self.matched < subscribers.edition:
            values, before = attrs.decode(self.held.body), self.wanting
            self.wanting = []
            for each in subscribers.table.values():
                if each.edition <= self.matched:
                    wants = each in before
                else:
                    wants = matches(filter_of(each.interest), values)
                if wants:
                    self.wanting.append(each)
            self.matched = subscribers.edition
        return self.wanting

    def unwanted(self) -> bool:
        """Whether nobody is known to want it, or to have had it."""
        return not (self.wanting or self.held.taken())
