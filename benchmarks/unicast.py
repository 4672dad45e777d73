"""What `adaptive` would gain from the radio's acknowledged unicast, tried from outside the node.

A frame goes by unicast if all its events name one relay, and it holds nothing that another
neighbour is waiting for. The radio's acknowledgement then stands in for the relay's, and seven
failed attempts count against the link. Two things that a real node would pay for are free here: the
receiver knows that it need not answer, and bystanders don't count the frame as lost.
"""

import struct
from typing import Any
from unittest.mock import patch

from roamcast.wire import kinds
from roamcast.wire.adaptive import ACK_RECORD, ack_check, read_slot
from roamcast.wire.event import ROUTE, Event
from roamcast.wire.frame import split, unseal
from roamcast_tools.scenario import Plan
from roamcast_tools.sim import Simulation
from roamcast_tools.sim.station import Addressed, StationPort

_MISSES = 2  # to end the link at once does far worse on `lossy`


class UnicastPort(StationPort):
    retries_only = False

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self.addressed: dict[bytes, int] = {}  # its frames that went by unicast, and to whom
        self.counters: set[int] = set()  # theirs

    @property
    def custody(self):
        return self.station.node.stacks[0].router.custody

    def build(self, now: int) -> Addressed | None:
        owed = self.link.control or self.custody.acks.fresh
        counter = self.link.counter
        built = super().build(now)
        relay = built and not owed and self._only_relay(built[0])
        if not relay:
            return built
        self.addressed[built[0]] = relay.id
        self.counters.add(counter)
        return built[0], relay.id

    def _only_relay(self, frame: bytes):
        if any(kind not in (kinds.EVENT, kinds.ACK) for kind, _ in self._messages(frame)):
            return None
        jobs = [self.custody.jobs.table.get(event.short) for event in self._events(frame)]
        if not all(job and not job.by_chance and job.tries >= self.retries_only for job in jobs):
            return None
        relays = {relay for job in jobs for relay in job.relays.values()}
        return relays.pop() if len(relays) == 1 else None

    def on_outcome(self, frame: bytes, to: int, acknowledged: bool, attempts: int) -> None:
        custody = self.custody
        for peer in [peer for peer in custody.carrier.overlay.peers if peer.id == to]:
            if acknowledged:
                peer.heard = custody.clock.now
                for event in self._events(frame):
                    tags = [tag for tag, _, _ in read_slot(event.slots[ROUTE])[1]]
                    ack = struct.pack(ACK_RECORD, event.short, ack_check(event.hops, tags))
                    custody.carrier.link.dispatch(kinds.ACK, ack, peer)
            else:
                for _ in range(_MISSES):
                    custody.carrier.overlay.missed(peer, custody.clock.now)
        self.station.settle()

    def receive(self, frame: bytes, sender: int, signal: int | None) -> None:
        theirs = self.medium.ports[sender]
        counter = unseal(frame, self.station.world.ciphers)[3]
        for neighbour in self.custody.carrier.link.neighbours.all():
            if neighbour.id == sender:
                while neighbour.counter + 1 in theirs.counters and neighbour.counter + 1 < counter:
                    neighbour.counter += 1
        if frame in theirs.addressed:
            with patch.object(self.custody.acks, "add", lambda *_: None):
                super().receive(frame, sender, signal)
        else:
            super().receive(frame, sender, signal)

    def _messages(self, frame: bytes):
        return split(unseal(frame, self.station.world.ciphers)[4])

    def _events(self, frame: bytes) -> list[Event]:
        payloads = [payload for kind, payload in self._messages(frame) if kind == kinds.EVENT]
        return [Event.decode(payload, 0) for payload in payloads]


class RetriesPort(UnicastPort):
    retries_only = True


def wherever_it_can(plan: Plan) -> dict[str, Any]:
    return Simulation(plan, port=UnicastPort).run()


def for_retries(plan: Plan) -> dict[str, Any]:
    return Simulation(plan, port=RetriesPort).run()
