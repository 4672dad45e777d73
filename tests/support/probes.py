"""Senders that have no protocol in them, for tests of the simulator's media."""

from itertools import combinations
from random import Random

from plans import RADIO, WIRES, Fixed
from roamcast_tools.sim.clock import Scheduler
from roamcast_tools.sim.medium import Wires

FRAME = bytes(100)
AIRTIME = 192 + (36 + 100) * 8  # microseconds, at 1 Mbit/s
SECOND = 1_000_000


class Probe:
    def __init__(self, medium, node):
        self.medium, self.node = medium, node
        self.queue, self.sent, self.heard, self.outcomes = [], [], [], []
        medium.ports[node] = self

    def send(self, frame=FRAME, count=1, address=None):
        self.queue += [(frame, address)] * count
        self.medium.request(self.node)

    def pull(self):
        self.sent.append(self.medium.scheduler.now)
        if len(self.queue) > 1:
            self.medium.request(self.node)
        return self.queue.pop()

    def receive(self, frame, sender, signal):
        self.heard.append((self.medium.scheduler.now, sender))

    def on_outcome(self, frame, to, acknowledged, attempts):
        self.outcomes.append((self.medium.scheduler.now, acknowledged, attempts))


class Backoffs(Random):
    def __init__(self, slots):
        super().__init__(0)
        self.slots = list(slots)
        self.windows = []

    def randrange(self, stop):
        self.windows.append(stop)
        return self.slots.pop(0)


def network(kind, pairs, random=None, delivery=1.0):
    link = WIRES if kind is Wires else RADIO
    medium = kind(link, Fixed(delivery, **{link.name: pairs}), Scheduler(), random or Random(1))
    return medium, [Probe(medium, node) for node in range(max(map(max, pairs)) + 1)]


def cell(size):
    return list(combinations(range(size), 2))
