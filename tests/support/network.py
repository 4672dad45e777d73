"""A seeded network in memory, small and portable: the core's tests run on it under MicroPython too.

Frames arrive a millisecond after they are sent, and never collide.
"""

import sys

from roamcast.link import Link
from roamcast.node import Node, take


class Random:
    """A xorshift generator, which gives the same numbers on every interpreter."""

    def __init__(self, seed):
        self.state = (seed * 2654435761 + 12345) & 0xFFFFFFFF or 1

    def getrandbits(self, bits):
        x = self.state
        x ^= x << 13 & 0xFFFFFFFF
        x ^= x >> 17
        x ^= x << 5 & 0xFFFFFFFF
        self.state = x
        return x >> (32 - bits)


def cipher(key=b"0123456789abcdef"):
    if sys.implementation.name == "micropython":
        from roamcast_runtime.ccm import Cipher
    else:
        from roamcast_host.keys import Cipher
    return Cipher(key)


def _due(node):
    """When it next has a timer to run or a frame to send."""
    soonest = node.deadline()
    for link in node.links:
        due = link.due()
        if due is not None and due < soonest:
            soonest = due
    return soonest


class Network:
    """Nodes go by any name. Joined nodes hear each other on links of the same name.

    If it is `routed`, a frame with an address reaches that node unless the two are `apart`.
    """

    def __init__(self, seed=1, loss=0.0, mtu=1400, now=0, broadcast=True, routed=False, **settings):
        self.routed = routed
        self.apart = set()  # (sender, receiver)
        self.random = Random(seed)
        self.loss = loss
        self.mtu = mtu
        self.now = now
        self.broadcast = broadcast and not routed
        self.settings = settings
        self.names = []
        self.nodes = {}
        self.hears = set()  # (sender, receiver)
        self.stored = {}
        self.delivered = {}
        self.records = {}
        self.frames = []  # (time, sender, frame)
        self.in_flight = []
        self._dues = {}  # of the nodes to which nothing has happened since they were asked

    def __getitem__(self, name):
        return self.nodes[name]

    def boot(self, name, links=("radio",), state=True, node_id=None, **settings):
        """Starts a node, or restarts it with or without what it had stored."""
        if name not in self.names:
            self.names.append(name)
            self.delivered[name] = []
            self.records[name] = []
        self.stored[name] = self.stored.get(name, {}) if state else {}
        arguments = {"ciphers": [cipher()], "saved": list(self.stored[name].items())}
        arguments.update(self.settings)
        arguments.update(settings)
        links = [Link(link, self.mtu, broadcast=self.broadcast) for link in links]
        node_id = self.names.index(name) if node_id is None else node_id
        self.nodes[name] = Node(node_id, links, self.random, self.now, **arguments)
        return self.nodes[name]

    def crash(self, name):
        self._collect(name)
        del self.nodes[name]

    def join(self, *names):
        """Links each node to the next, starting those that haven't run yet."""
        for name in names:
            if name not in self.names:
                self.boot(name)
        for a, b in zip(names, names[1:]):
            self.hears.update([(a, b), (b, a)])
        return self

    def cut(self, a, b):
        self.hears.discard((a, b))
        self.hears.discard((b, a))

    def subscribe(self, node, text="TRUE", **options):
        return self.nodes[node].subscribe(text, self.now, **options)

    def publish(self, name, keep=0, **attrs):
        return self.nodes[name].publish(attrs, self.now, keep)

    def received(self, name, attribute="n"):
        self._collect(name)
        return [delivery.attrs[attribute] for delivery in self.delivered[name]]

    def sent(self, kind=None, since=0):
        """The records of the frames that hold a kind of message, or of all frames."""
        assert all(node.context.journal.full for node in self.nodes.values()), "frames go unlogged"
        return [
            record
            for name in self.names
            for record in self.records[name]
            if record["type"] == "tx"
            and record["t"] >= since
            and (kind is None or kind in record["kinds"])
        ]

    def run(self, ms):
        end = self.now + ms
        self._dues.clear()
        while True:
            soonest = self._step()
            if soonest > end:
                self.now = end
                return self
            self.now = soonest

    def _step(self):
        """Does all that is due, and returns when there is more."""
        arriving = self.in_flight
        self.in_flight = []
        for name, link_name, frame, sender in arriving:
            for link in self.nodes[name].links if name in self.nodes else ():
                if link.name == link_name:
                    self.nodes[name].receive(link, frame, self.now, sender)
                    self._dues.pop(name, None)
        soonest = self.now + 60_000
        for name in self.names:
            node = self.nodes.get(name)
            if node:
                due = self._dues.get(name, self.now)
                if due <= self.now:
                    self._attend(name, node)
                    self._collect(name)
                    due = self._dues[name] = _due(node)
                if due < soonest:
                    soonest = due
        return self.now + 1 if self.in_flight else max(soonest, self.now + 1)

    def _attend(self, name, node):
        if node.deadline() <= self.now:
            node.advance(self.now)
        for link in node.links:
            if link.due() is not None and link.due() <= self.now:
                self._transmit(name, link)

    def _transmit(self, sender, link):
        pulled = self.nodes[sender].transmit(link, self.now)
        if pulled:
            frame, address = pulled
            self.frames.append((self.now, sender, frame))
            for name in self.names:
                meant = (sender, name) in self.hears and address in (None, name)
                if self.routed and address == name:
                    meant = (sender, name) not in self.apart
                if meant and self.random.getrandbits(16) >= self.loss * 65536:
                    self.in_flight.append((name, link.name, frame, sender))

    def _collect(self, name):
        node = self.nodes.get(name)
        if node and (node.saves or node.records or node.deliveries):
            for key, value in take(node.saves).items():
                self.stored[name][key] = value
                if value is None:
                    del self.stored[name][key]
            self.records[name] += take(node.records)
            self.delivered[name] += take(node.deliveries)
