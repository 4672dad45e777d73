"""Which neighbour gets a copy of an event, and with how many of its tickets.

As in Spray and Wait, every copy uses up one of an event's tickets. As in PRoPHET, they go to nodes
that are likely to meet a subscriber: one with fresher news of it, or one that meets many others.
"""

from roamcast.services.carrying.subscribers import STEP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.services.carrying.contacts import Contact, Contacts
    from roamcast.services.carrying.parcel import Parcel
    from roamcast.services.carrying.subscribers import Subscriber, Subscribers

TICKETS = 24
_HOUR = 3_600_000
_ROUTED = 2000  # ms that the router has to itself with a new event
_AGAIN = 900_000  # ms without a receipt, after which a publisher tries the same neighbour again
_SINCE = 30_000  # ms by which news must be later than our own, to show that somebody travels there
_SPARE = 2  # tickets for a spare copy
_LAST = 3  # tickets, which go to no spare copy


class Policy:
    """The default stack's."""

    routed = True  # the router serves whoever is within reach, and news and receipts travel
    tickets = TICKETS

    def __init__(self, subscribers: "Subscribers", contacts: "Contacts", willing: bool) -> None:
        self.clock = subscribers.clock
        self.subscribers = subscribers
        self.contacts = contacts
        self.willing = willing  # to carry for others

    def round(self, age: int) -> int:
        """A publisher issues tickets anew after 1, 2, 4, 8 and 16 hours: all may have been lost."""
        return -1 if age < _ROUTED else sum([age >= _HOUR << each for each in range(5)])

    def split(
        self, parcel: "Parcel", lacking: "list[Subscriber]", contact: "Contact"
    ) -> tuple[int, int]:
        """The tickets for the neighbour's copy, or 0 for none, and those that stay."""
        away = [each for each in lacking if each.absent and each.tag != contact.peer.tag]
        share = 0
        needed = (away or self._at_a_venture(parcel, contact)) and not contact.routes
        if needed and parcel.tickets > 1:
            choose = self._in_passing if contact.passing() else self._standing
            share = min(choose(parcel, away, contact), parcel.tickets - 1)
        return share, parcel.tickets - share

    def wants(self, offered: int, tickets: int) -> bool:
        """Whether to take a copy again, for the tickets that come with it."""
        return offered > 2 * tickets

    def may_evict(self, parcel: "Parcel") -> bool:
        """A copy that has had its chance makes room for one that hasn't."""
        useless = self.subscribers.table and not parcel.wanted_by(self.subscribers)
        return bool(parcel.passed or useless) or self.clock.now - parcel.moved > _HOUR

    def _at_a_venture(self, parcel: "Parcel", contact: "Contact") -> bool:
        """For a subscriber that nobody has heard of, if there seems to be a gap to cross."""
        from_afar = contact.passing() and contact.peer.lonely
        return parcel.unwanted() and (from_afar or not self.subscribers.any_within_reach())

    def _in_passing(self, parcel: "Parcel", away: "list[Subscriber]", contact: "Contact") -> int:
        # One who visits a subscriber has no use for a bystander's hearsay.
        lately = self.clock.now - _HOUR
        closer = any(each.met < lately and _closer(contact, each) for each in away)
        sociable = 2 * contact.meetings >= len(self.contacts.met)
        return parcel.tickets // 2 if closer or sociable or parcel.own else 0

    def _standing(self, parcel: "Parcel", away: "list[Subscriber]", contact: "Contact") -> int:
        """Among nodes that stay together, one copy makes its way to where the news comes in."""
        hops = [self._next_hop(each) for each in away]
        if not parcel.own:
            # The ways to two subscribers may be opposite, and each trip to and fro costs a ticket.
            divided = parcel.giver == contact.peer.tag and hops.count(contact) < len(hops)
            return parcel.tickets // (2 if divided else 1) if contact in hops else 0
        tried = parcel.passed == contact.peer.tag and self.clock.now - parcel.moved < _AGAIN
        if contact in hops:
            served = tried and parcel.given > _SPARE  # spare tickets don't take a copy far
            return 0 if served and parcel.tickets <= TICKETS // 2 else parcel.tickets * 3 // 4
        # Until somebody is known to travel to the subscriber, any neighbour may be about to.
        untried = not away or any(each.seen < each.reached + _SINCE for each in away)
        few = self.contacts.few()  # among whom spare copies are cheap
        spare = parcel.tickets > (_LAST if few else TICKETS // 2)
        return _SPARE if untried and spare and not tried and (few or not any(hops)) else 0

    def _next_hop(self, subscriber: "Subscriber") -> "Contact | None":
        contacts = self.contacts.table.values()
        closer = [each for each in contacts if each.room and _closer(each, subscriber)]
        ranked = [(-each.seen[subscriber.tag] // STEP, each.peer.tag) for each in closer]
        return closer[ranked.index(min(ranked))] if closer else None


def _closer(contact: "Contact", subscriber: "Subscriber") -> bool:
    return contact.seen.get(subscriber.tag, subscriber.seen) > subscriber.seen + STEP // 2
