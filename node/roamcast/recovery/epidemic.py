"""What the recoveries of Costa and Migliavacca share: rounds, the cache, and gossip on its way.

See "Epidemic Algorithms for Reliability in Mobile Content-Based Routing" (2002), chapter 5. The
thesis sends requests and recovered events straight to the node concerned. Here only neighbours can
be reached, so they go back along the path that the gossip took, and any hop of it may lose them.

    style:8 | subject:32 | serial:24 | length:8, next hops | length:8, path so far | digest
"""

from roamcast.chance import happens
from roamcast.errors import Malformed
from roamcast.recovery import Recovery
from roamcast.recovery.cache import Cache, Recent
from roamcast.wire.event import KEPT, LIFETIME, MAX_HOPS, PATH, Event
from roamcast.wire.frame import records
from roamcast.wire.kinds import DIGEST, RECOVERED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.link.neighbours import Neighbour

# The styles of gossip.
PUSH = 0
PULL = 1
SOURCE = 2

_HEAD = 8  # style, subject and serial
_SPARE = 50  # bytes of a frame that a digest leaves for the head and the path
_PARTS = 8  # messages that one round's digest may take
_FRAGMENT = 100  # ms of rest for each fragment of an answer
_JITTER = 20  # ms, on a radio


class Gossip:
    """A gossip message. Its subject is a label, or the tag of a source."""

    def __init__(self, head: bytes, ahead: bytes, path: bytes, digest: bytes) -> None:
        self.head = head
        self.subject = head[1:5]
        self.ahead = ahead  # the handles of those who are to take it
        self.path = path  # the handles of the way back to its initiator
        self.digest = digest

    def encode(self, ahead: bytes) -> bytes:
        return self.head + counted(ahead) + counted(self.path) + self.digest


def counted(data: bytes) -> bytes:
    return bytes((len(data),)) + data


def take_handles(data: bytes) -> tuple[bytes, bytes]:
    """The `counted` handles at the start of some data, and the rest."""
    if not data or data[0] >= len(data) or data[0] % 2 or data[0] > 2 * MAX_HOPS:
        raise Malformed("bad handles")
    return data[1 : 1 + data[0]], data[1 + data[0] :]


def pieces(data: bytes, size: int) -> list[bytes]:
    return [piece for (piece,) in records("%ds" % size, data)]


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
        self.had = Recent(2 * history)  # the short keys of this node's own events
        self.heard = Recent(self.node.limits.neighbours)  # gossip, which a cycle could bring again
        self.styles: "dict[int, Callable[[Gossip], None]]" = {}
        self.resting = self.clock.now  # until when no large event is sent in answer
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

    def answer(self, name: bytes, path: bytes) -> bool:
        """Sends an event to the end of a path, if it is in the cache."""
        event = self.cache.get(name)
        if not event or self.clock.now - event.born >= LIFETIME:
            return False
        fragments = len(event.body) // self.link.room
        if fragments:
            # It takes longer to arrive than the asker waits, who would soon fill the channel.
            if self.clock.now < self.resting:
                self.node.drop("recovery_busy", event.name)
                return True
            self.resting = self.clock.now + _FRAGMENT * fragments
        # It is relayed unopened, so it has to be given the hops and the way back beforehand.
        copy = Event(event.key, event.born, event.body)
        copy.slots = event.slots[:]
        copy.hops = min(event.hops + len(path) // 2, MAX_HOPS) - 1
        if event.slots[KEPT]:
            copy.slots[PATH] = (self.way_here(path)[2:] + event.slots[PATH])[: 2 * MAX_HOPS]
        self.link.send_along(path, RECOVERED, copy.encode(self.clock.now))
        return True

    def way_here(self, path: bytes) -> bytes:
        """The path to this node from the end of one that starts here."""
        return b"".join(reversed(pieces(path[:-2], 2))) + self.node.handle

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
            head = bytes((style,)) + subject + self.clock.random.getrandbits(24).to_bytes(3, "big")
            self.heard.add(head)
            messages.append(Gossip(head, b"", b"", b"".join(entries[at : at + each])))
        return messages

    def spread(self, gossip: Gossip, probability: float = 1) -> None:
        """Sends gossip toward the subscribers of its subject, on each route by chance."""
        behind = pieces(gossip.path, 2)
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
        ahead, rest = take_handles(payload[_HEAD:])
        path, digest = take_handles(rest)
        style = payload[0]
        # On its way to a source, gossip holds the whole route, and only the first on it is meant.
        if self.node.handle not in pieces(ahead[:2] if style == SOURCE else ahead, 2):
            return
        if style not in self.styles:
            self.node.drop("other_recovery")
        elif len(path) == 2 * MAX_HOPS:
            self.node.drop("expired")
        elif self.heard.add(payload[:_HEAD]):
            self.styles[style](Gossip(payload[:_HEAD], ahead, sender.handle + path, digest))
