"""Gossip among neighbours: push digests, pull requests.

After the push recovery of Costa and Migliavacca, "Epidemic Algorithms for Reliability in Mobile
Content-Based Routing" (2002), cut down to one hop. On a radio many nodes overhear an event that
then fails to reach a subscriber beside them, so there is no need to gossip further. A node lists
the events that a neighbour should have had, and the neighbour asks for those that it hasn't.
"""

import struct

from roamcast.clock import Trickle
from roamcast.filters import matches
from roamcast.recovery import Recovery
from roamcast.wire.adaptive import DIGEST_RECORD
from roamcast.wire.frame import records
from roamcast.wire.kinds import DIGEST, RECOVERED, REQUEST
from roamcast.wire.origin import tag_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.filters import Filter
    from roamcast.link.neighbours import Neighbour
    from roamcast.wire.event import Event

_LISTERS = 3  # of a subscriber's neighbours, when all of them have every event
_TRIES = 3  # of a request, where nothing else would make up for the loss
_AGAIN = 80  # ms

# The ms after which an event that is still missing won't come by itself.
_CUSTODY = 1500
_CHANCE = 300


class Digest(Recovery):
    needs = ("known filters",)

    def start(self) -> None:
        self.cache: "list[Event]" = []  # oldest first
        self.arrived: list[int] = []  # when each did
        self.listed = self.clock.now - 1  # events born until then have had their round
        self.chanced = self.clock.now - _CUSTODY  # when an event last went by chance
        self.asking = 0  # requests that are due to be repeated
        self.had = b""  # the short keys of the last hundred events that passed and aren't cached
        self.rounds = Trickle(self.clock, 300, 60_000, self._round)
        self.link.handlers[DIGEST] = self._on_digest
        self.link.handlers[REQUEST] = self._on_request

    def on_event(self, event: "Event", sender: "Neighbour | None") -> None:
        self.cache.append(event)
        self.arrived.append(self.clock.now)
        if len(self.cache) > self.node.limits.cache:
            self.arrived.pop(0)
            self.on_recovered(self.cache.pop(0), sender)

    def on_recovered(self, event: "Event", sender: "Neighbour | None") -> None:
        self.had = event.short + self.had[:500]

    def on_chance(self) -> None:
        self.chanced = self.clock.now
        self.rounds.reset(600)

    def piggyback(self) -> None:
        if self._by_chance():  # events then pass too quickly for a cache to wait for a round
            self._list(0)

    def _by_chance(self) -> bool:
        return self.clock.now - self.chanced < _CUSTODY

    def _round(self) -> None:
        if self._by_chance():
            self.rounds.reset(600)
        self._list(_CUSTODY)

    def _list(self, wait: int) -> None:
        by_chance = self._by_chance()
        settled = self.clock.now - (_CHANCE if by_chance else _CUSTODY)
        listed = max(self.listed, settled - 1500)
        times = self.arrived if by_chance else [event.born for event in self.cache]
        events = [event for event, time in zip(self.cache, times) if listed < time <= settled]
        if events and not by_chance:
            # A `latest` one has likely been replaced, and one that is queued would go out twice.
            queued = [event.key for event in self.link.events()]
            events = [event for event in events if not (event.latest or event.key in queued)]
        self.listed = max(listed, settled)
        peers = self.overlay.peers
        for peer in peers if events else ():
            if by_chance and self.clock.between(0, len(self.overlay.around(peer)) // 2) > _LISTERS:
                continue
            interest = self.router.interest_of(peer.tag)
            for event in events:
                if interest and _wants(interest, event) and tag_of(event.key) != peer.tag:
                    record = struct.pack(DIGEST_RECORD, event.short, peer.handle)
                    self.link.batch(DIGEST, record, wait, peer)

    def _on_digest(self, payload: bytes, sender: "Neighbour") -> None:
        for short, handle in records(DIGEST_RECORD, payload):
            if handle == self.node.handle:
                self._ask(short, sender, _TRIES if self._by_chance() else 1)

    def _ask(self, short: bytes, whom: "Neighbour", tries: int) -> None:
        if short in self.had or any(event.short == short for event in self.cache):
            return
        record = struct.pack(DIGEST_RECORD, short, whom.handle)
        self.link.batch(REQUEST, record, self.clock.between(0, 20), whom)
        if tries > 1 and self.asking < self.node.limits.window:
            self.asking += 1

            def again() -> None:
                self.asking -= 1
                self._ask(short, whom, tries - 1)

            self.clock.after(_AGAIN, again)

    def _on_request(self, payload: bytes, sender: "Neighbour") -> None:
        self.rounds.reset()
        for short, handle in records(DIGEST_RECORD, payload):
            for event in self.cache if handle == self.node.handle else ():
                if event.short == short:
                    self.link.forward(event, b"", 0, [sender], kind=RECOVERED)


def _wants(interest: "Filter", event: "Event") -> bool:
    try:
        return matches(interest, event.attrs)
    except ValueError:
        return False  # a relay doesn't look inside what it carries


PROTOCOL = Digest
