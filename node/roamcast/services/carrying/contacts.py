"""What each neighbour has said of itself, and how many others this node meets."""

from roamcast.services.running_time import LONGEST

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.context import Context
    from roamcast.link.neighbours import Neighbour

_PASSING = 60_000  # ms after which a neighbour seems to have come to stay
_ROUTING = 3000  # ms in which we learn a new neighbour's routes
_TRAVELLING = 600_000  # ms
_FEW = 3  # neighbours
_APART = 1500  # ms between frames of news, among more


class Contact:
    # Until it speaks, we hope for the best.
    known = False
    room = True
    meetings = 0xFF
    routes = False  # whether its routes may be about to bring subscribers within our reach

    def __init__(self, node: "Context", peer: "Neighbour") -> None:
        self.clock = node.clock
        self.peer = peer
        self.came = node.clock.now - _PASSING
        self.seen: dict[bytes, int] = {}  # by tag: its news of the absent subscribers

    def passing(self) -> bool:
        return self.clock.now - self.came < _PASSING


class Contacts:
    def __init__(self, node: "Context") -> None:
        self.node = node
        self.table: "dict[Neighbour, Contact]" = {}
        self.met: dict[int, int] = {}  # by id: when it last came, within a day
        self.length = 4000  # ms for which a passing neighbour is usually heard
        self.last_news = node.clock.now - _APART  # when any of them got a frame of it

    def add(self, peer: "Neighbour") -> Contact:
        contact = self.table[peer] = Contact(self.node, peer)
        return contact

    def remove(self, peer: "Neighbour") -> Contact:
        contact = self.table.pop(peer)
        if 0 <= peer.heard - contact.came < _PASSING:
            self.length += (peer.heard - contact.came - self.length) // 4
        return contact

    def tick(self) -> bool:
        """Says whether a wait for some neighbour's routes has ended."""
        settled = self.node.clock.now - _ROUTING
        ended = [each for each in self.table.values() if each.routes and each.came <= settled]
        for contact in ended:
            contact.routes = False
        return bool(ended)

    def few(self) -> bool:
        return len(self.table) <= _FEW

    def may_tell(self, contact: Contact, frames: int) -> bool:
        """In a crowd, news goes a frame at a time, or each piece would jam the air as it spread.

        One who has only just come needn't wait, as it may be gone in a few seconds.
        """
        now = self.node.clock.now
        turn = frames == 1 and now - self.last_news >= _APART
        return turn or self.few() or now - contact.came < _ROUTING

    def patience(self) -> int:
        """The ms of silence in which much of a contact could pass, or one have ended."""
        return max(self.length // 4, 900)

    def arrived(self, contact: Contact) -> None:
        """It wasn't just there all along."""
        now = contact.came = self.met[contact.peer.id] = self.node.clock.now
        for when, node in sorted([(when, node) for node, when in self.met.items()]):
            if now - when > LONGEST or len(self.met) > self.node.limits.neighbours:
                del self.met[node]

    def travelling(self) -> bool:
        """Whether neighbours have come lately, be it that they move or that this node does."""
        return bool(self.met) and self.node.clock.now - max(self.met.values()) < _TRAVELLING
