"""Subscription forwarding over one set of links: the table, and the messages that keep it.

A pattern is announced to a peer while this node, or a different peer, leads to a subscriber of it.
Only changes are sent, over the reliable channel, so a subscription crosses a link once. A new link
is sent the whole table, and a lost one counts as an unsubscription from all that it led to. This is
figure 5.1 of Frey, "Publish Subscribe on Large-Scale Dynamic Topologies" (2006), and section 3 of
Costa and Picco, "Semi-probabilistic Content-Based Publish-Subscribe" (2005).

It departs from both in remembering what each peer has been told. Every step is then the same: work
out what the peer should know, and send the difference. That is what makes unsubscription safe under
covering, since the patterns that a wider one hid are announced before it is withdrawn.

A pattern for which there is no room is widened to all events: that costs frames and loses nothing.
"""

from roamcast.filters.interest import ALL_EVENTS
from roamcast.link.reliable import Reliable
from roamcast.routing.patterns import Patterns, alternatives
from roamcast.wire.forwarding import SUBSCRIPTION, pack_subscription, read_subscription

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection
    from typing import Any

    from roamcast.filters import Filter
    from roamcast.link.layer import LinkLayer
    from roamcast.link.neighbours import Neighbour
    from roamcast.routing.patterns import Pattern


class Dispatcher:
    """Whoever gives it `peers` changes them before calling `add_link` or `remove_link`."""

    def __init__(
        self,
        link: "LinkLayer",
        settings: "dict[str, Any]",
        peers: "Collection[Neighbour]",
        lane: int = 0,
        covers: "Callable[[Filter, Filter], bool] | None" = None,
    ) -> None:
        self.link = link
        self.node = link.node
        self.clock = link.clock
        self.settings = settings
        self.peers = peers
        self.patterns = Patterns(self.node, covers)
        self.widened: "set[Neighbour]" = set()  # peers with patterns that found no room
        # A channel that fails is opened again: whether the link is gone is the overlay's to say.
        self.channels = Reliable(link, self.reset, self.add_link, lane)
        self.channels.handlers[SUBSCRIPTION] = self.on_subscription
        self.start()

    def start(self) -> None:
        """Sets a subclass up."""

    # What comes in.

    def on_subscriptions(self) -> None:
        wanted = alternatives(self.node.interest())
        own = {self.patterns.add(encoded) or self._widen() for encoded in wanted}
        changed = [p for p in self.patterns.all() if p.local != (p in own)]
        for pattern in changed:
            pattern.local = not pattern.local
        self.announce(changed)

    def on_subscription(self, payload: bytes, sender: "Neighbour") -> None:
        distance, encoded = read_subscription(payload)
        pattern = self.route(encoded, sender, distance)
        if pattern:
            self.announce([pattern])

    def route(self, encoded: bytes, peer: "Neighbour", distance: int) -> "Pattern | None":
        """Records that a peer leads to a pattern, or with distance 0 that it no longer does."""
        pattern = self.patterns.add(encoded) if distance else self.patterns.table.get(encoded)
        if distance and not pattern:
            self.widened.add(peer)
            pattern = self._widen()
        if not pattern:
            return None
        if pattern.encoded == ALL_EVENTS and peer in self.widened:
            # It stands for patterns whose withdrawal can't be followed, so it stays with the link.
            distance = min(distance or 255, pattern.via.get(peer, 255))
        if distance:
            pattern.via[peer] = distance
        else:
            pattern.via.pop(peer, None)
        return pattern

    def _widen(self) -> "Pattern":
        self.node.drop("patterns_full")
        everything = self.patterns.add(ALL_EVENTS)
        assert everything
        return everything

    # What goes out.

    def offer(self, nearest: int) -> int:
        """The distance to announce for a subscriber so many hops from here; 0 to announce none."""
        return 1  # on a tree there is only one way, so its length is not worth a message

    def needed(self, pattern: "Pattern", peer: "Neighbour") -> int:
        """The distance that a peer should have for a pattern, were there no covering."""
        ways = [0] if pattern.local else [d for p, d in pattern.via.items() if p is not peer]
        return self.offer(min(ways)) if ways else 0

    def due(self, pattern: "Pattern", peer: "Neighbour") -> int:
        for wider in pattern.wider:
            if self.needed(wider, peer):
                return 0
        return self.needed(pattern, peer)

    def announce(self, changed: "list[Pattern] | None" = None) -> None:
        """Brings every peer up to date on some patterns or all, and forgets those nobody wants."""
        if changed is None:
            changed = self.patterns.all()
        else:
            changed = changed + [narrower for pattern in changed for narrower in pattern.narrower]
        for peer in self.peers:
            withdrawn = []
            for pattern in changed:
                distance = self.due(pattern, peer)
                if distance and distance != pattern.told.get(peer):
                    pattern.told[peer] = distance
                    self.tell(peer, pattern.encoded, distance)
                elif not distance and pattern.told.pop(peer, 0):
                    withdrawn.append(pattern)
            for pattern in withdrawn:  # last, so that no event falls between the two
                self.tell(peer, pattern.encoded, 0)
        for pattern in changed:
            idle = not (pattern.local or pattern.via or pattern.told)
            if idle and pattern.encoded in self.patterns.table:
                self.patterns.remove(pattern)

    def tell(self, peer: "Neighbour", encoded: bytes, distance: int) -> None:
        self.channels.send(peer, SUBSCRIPTION, pack_subscription(distance, encoded))

    # Links.

    def add_link(self, peer: "Neighbour") -> None:
        self.channels.open(peer)
        self.reset(peer)

    def remove_link(self, peer: "Neighbour") -> None:
        self.channels.close(peer)
        self.reset(peer)

    def reset(self, peer: "Neighbour") -> None:
        """Forgets all that has passed over a link, and announces whatever that changes."""
        self.widened.discard(peer)
        for pattern in self.patterns.all():
            pattern.via.pop(peer, None)
            pattern.told.pop(peer, None)
        self.announce()
