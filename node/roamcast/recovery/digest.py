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
    from roamcast.link.neighbours import Neighbour
    from roamcast.wire.event import Event

_LISTERS = 3  # of a subscriber's neighbours, when all of them have every event


class Digest(Recovery):
    needs = ("known filters",)

    def start(self) -> None:
        self.cache: "list[Event]" = []  # oldest first
        self.listed = self.clock.now - 1  # events born until then have had their round
        self.had = b""  # the short keys of the last hundred events that passed and aren't cached
        self.rounds = Trickle(self.clock, 300, 20_000, self._round)
        self.link.handlers[DIGEST] = self._on_digest
        self.link.handlers[REQUEST] = self._on_request

    def on_event(self, event: "Event", sender: "Neighbour | None") -> None:
        self.cache.append(event)
        if len(self.cache) > self.node.limits.cache:
            self.on_recovered(self.cache.pop(0), sender)

    def on_recovered(self, event: "Event", sender: "Neighbour | None") -> None:
        self.had = event.short + self.had[:500]

    def _round(self) -> None:
        informed = self.router.informed()
        if not informed:
            self.rounds.reset(600)
        # Custody retries for a second or so, and repairs all that it can; chance doesn't.
        settled = self.clock.now - (1500 if informed else 200)
        listed = max(self.listed, settled - 1500)
        events = [event for event in self.cache if listed < event.born <= settled]
        self.listed = max(listed, settled)
        interests = self.router.interests() if events else {}
        peers = self.overlay.peers
        for peer in peers:
            if peer.tag not in interests or not (
                informed or self.clock.between(1, len(peers)) <= _LISTERS
            ):
                continue
            for event in events:
                try:
                    wanted = matches(interests[peer.tag], event.attrs)
                except ValueError:
                    wanted = False  # a relay doesn't look inside what it carries
                if wanted and tag_of(event.key) != peer.tag:
                    record = struct.pack(DIGEST_RECORD, event.short, peer.handle)
                    self.link.batch(DIGEST, record, 1500, peer)

    def _on_digest(self, payload: bytes, sender: "Neighbour") -> None:
        for short, handle in records(DIGEST_RECORD, payload):
            if handle != self.node.handle or short in self.had:
                continue
            if not any(event.short == short for event in self.cache):
                record = struct.pack(DIGEST_RECORD, short, sender.handle)
                self.link.batch(REQUEST, record, self.clock.between(0, 20), sender)

    def _on_request(self, payload: bytes, sender: "Neighbour") -> None:
        self.rounds.reset()
        for short, handle in records(DIGEST_RECORD, payload):
            for event in self.cache if handle == self.node.handle else ():
                if event.short == short:
                    self.link.forward(event, b"", 0, [sender], kind=RECOVERED)


PROTOCOL = Digest
