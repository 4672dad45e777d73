"""What the recoveries of Costa and Migliavacca share: rounds, the cache, and gossip on its way.

See "Epidemic Algorithms for Reliability in Mobile Content-Based Routing" (2002), chapter 5. The
thesis sends requests and recovered events straight to the node concerned. Here only neighbours can
be reached, so they go back along the path that the gossip took, and any hop of it may lose them.
"""

from roamcast.chance import happens
from roamcast.link.layer import STALE
from roamcast.recovery import Recovery
from roamcast.recovery.cache import Cache, Recent
from roamcast.wire.epidemic import SERIAL_BYTES, SOURCE, Gossip
from roamcast.wire.event import KEPT, LIFETIME, MAX_HOPS, ORDER, PATH, Event
from roamcast.wire.handles import clip, hops, split_handles
from roamcast.wire.kinds import DIGEST, RECOVERED
from roamcast.wire.link import first_hop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.link.neighbours import Neighbour

_SPARE = 50  # bytes of a frame that a digest leaves for the head and the path
_PARTS = 8  # messages that one round's digest may take
_FRAGMENT = 100  # ms of pause for each fragment of an answer
_JITTER = 20  # ms, on a radio


class Epidemic(Recovery):
    options = {
        "interval": (500, 10, 60_000),
        "forwarding": (1.0, 0, 1),
        "cache": (1500, 1, 8192),
        "retention": (LIFETIME // 2, 100, LIFETIME),
        "cache_relayed": (0.0, 0, 1),
    }

    def start(self) -> None:
        self.settings = settings = self.stack.options
        history = self.node.limits.history
        self.cache = Cache(self.clock, min(settings["cache"], history), settings["retention"])
        self.had = Recent(2 * history)  # the short keys of its own events, and of answers
        self.heard = Recent(self.node.limits.neighbours)  # gossip, which a cycle could bring again
        self.styles: "dict[int, Callable[[Gossip], None]]" = {}
        self.busy_until = self.clock.now  # until when no large event is sent in answer
        self.interval: int = settings["interval"]
        self.link.handlers[DIGEST] = self._on_gossip
        self.timer = self.clock.after(self.clock.between(1, self.interval), self.on_timer)

    def round(self) -> None:
        """The thesis's `startGossipRound`."""
        raise NotImplementedError

    def names(self, event: Event) -> list[bytes]:
        """The names by which others may ask for an event."""
        raise NotImplementedError

    def on_timer(self) -> None:
        self.cache.expire()
        self.round()
        self.timer = self.clock.after(self.interval, self.on_timer)

    # The cache.

    def on_event(self, event: Event, sender: "Neighbour | None") -> None:
        wants = self.stack.wants
        # Matching comes first, so that a malformed body is refused here and never cached.
        wanted = wants.matcher.match(event.attrs)
        # A node with several stacks subscribes on behalf of those beyond.
        if wanted or not sender or wants.bridging:
            if self.had.add(event.short):
                self.cache.add(event, self.names(event), True)
        elif happens(self.clock, self.settings["cache_relayed"]):
            self.cache.add(event, self.names(event), False)

    def on_recovered(self, event: Event, sender: "Neighbour") -> None:
        Epidemic.on_event(self, event, sender)
        self.had.add(event.short)  # if only a widened filter wanted it, it would be asked for again

    def answer(self, name: bytes, path: bytes) -> bool:
        """Sends an event to the end of a path, if it is in the cache."""
        event = self.cache.get(name)
        if not event or self.clock.now - event.born >= event.life:
            return False
        # No hop adds its wait to an answer's age, so one that expires must outlast the longest.
        age = event.delayed() + event.earlier()[0] + self.clock.now - event.born
        if 0 < event.expires <= age + STALE * hops(path):
            return False
        fragments = len(event.body) // self.link.room
        if fragments:
            # It takes longer to arrive than the asker waits, who would soon fill the channel.
            if self.clock.now < self.busy_until:
                self.node.drop("recovery_busy", event.name)
                return True
            self.busy_until = self.clock.now + _FRAGMENT * fragments
        # It is relayed unopened, so it has to be given the hops and the way back beforehand.
        copy = event.with_order(event.slots[ORDER])
        copy.hops = min(event.hops + hops(path), MAX_HOPS) - 1
        if event.slots[KEPT] or event.asks:
            _, back = first_hop(self.reverse(path))
            copy.slots[PATH] = clip(back + event.slots[PATH])
        self.link.send_along(path, RECOVERED, copy.encode(self.clock.now))
        return True

    def reverse(self, path: bytes) -> bytes:
        """The path to this node from the end of one that starts here."""
        return b"".join(reversed(split_handles(path)[:-1])) + self.node.handle

    # Gossip.

    def compose(self, style: int, subject: bytes, entries: list[bytes]) -> list[Gossip]:
        """A round's gossip, in messages that each fit a frame. The last entries matter most."""
        if not entries:
            return []
        each = (self.link.room - _SPARE) // len(entries[0])
        if len(entries) > _PARTS * each:
            self.node.drop("digest_full")
            entries = entries[-_PARTS * each :]
        messages = []
        for at in range(0, len(entries), each):
            serial = self.clock.random.getrandbits(8 * SERIAL_BYTES).to_bytes(SERIAL_BYTES, "big")
            gossip = Gossip(style, subject, serial, b"".join(entries[at : at + each]))
            self.heard.add(gossip.head)
            messages.append(gossip)
        return messages

    def spread(self, gossip: Gossip, probability: float = 1) -> None:
        """Sends gossip toward the subscribers of its subject, on each route by chance."""
        behind = split_handles(gossip.path)
        peers = [
            peer
            for peer in self.router.toward(gossip.subject)[:MAX_HOPS]
            if peer.handle not in behind and happens(self.clock, probability)
        ]
        if peers:
            self.send(gossip, b"".join([peer.handle for peer in peers]), peers)

    def send(self, gossip: Gossip, ahead: bytes, peers: "list[Neighbour]") -> None:
        payload = gossip.encode(ahead)
        served = []
        for peer in peers:
            if not peer.link.broadcast:
                self.link.send(DIGEST, payload, 0, peer)
            elif peer.link not in served:
                served.append(peer.link)
                self.link.send(DIGEST, payload, self.clock.between(0, _JITTER), peer)

    def _on_gossip(self, payload: bytes, sender: "Neighbour") -> None:
        gossip = Gossip.decode(payload)
        # On its way to a source, gossip holds the whole route, and only the first on it is meant.
        meant = first_hop(gossip.ahead)[0] if gossip.style == SOURCE else gossip.ahead
        if self.node.handle not in split_handles(meant):
            return
        if gossip.style not in self.styles:
            self.node.drop("other_recovery")
        elif hops(gossip.path) == MAX_HOPS:
            self.node.drop("expired")
        elif self.heard.add(gossip.head):
            gossip.path = sender.handle + gossip.path
            self.styles[gossip.style](gossip)
