"""The network in memory, with an agent on every node. Portable."""

import struct

from network import Network
from roamcast.wire import cbor
from roamcast_runtime.agent import Agent
from roamcast_runtime.topics import PLAN
from roamcast_runtime.trial import NUMBERS
from roamcast_runtime.watch import Watch

TELEMETRY = "roamcast = 'telemetry'"


class Field(Network):
    def __init__(self, **settings):
        super().__init__(**settings)
        self.agents = {}
        self.sinks = {}
        self.readings = {"free": 100}

    def boot(self, name, **settings):
        node = super().boot(name, **settings)
        self.agents[name] = Agent(node, lambda: self.readings, list(self.stored[name].items()))
        self.sinks[name] = {}
        Watch(self.agents[name], self.sinks[name])
        return node

    def post(self, name, topic, order, lifetime, serial=0):
        self.nodes[name].advance(self.now)
        body = b"" if order is None else cbor.encode(order)
        return self.agents[name].notices.post(topic, body, lifetime, serial).serial

    def start(self, name, order=b"\0\1", stacks=("flood", "mpr"), who=(0,), serial=0, **changes):
        """5 s of lead, then phases of 30 s: 5 to warm up, 20 with an event in each 2, and 5."""
        n = {"lead": 5, "warmup": 5, "duration": 20, "drain": 5, "period": 2000, "payload": 8}
        n.update({"patterns": 3, "per_event": 2, "lifetime": 5000 + 30_000 * len(order)})
        n.update(changes)
        times = (n["lead"], n["warmup"], n["duration"], n["drain"])
        workload = (1, n["period"], n["payload"], n["patterns"], n["per_event"], 2)
        plan = ["test", stacks, order, who, struct.pack(NUMBERS, *(times + workload))]
        return self.post(name, PLAN, plan, n["lifetime"], serial)

    def stacks(self):
        return [self.nodes[name].status()["stack"] for name in self.names if name in self.nodes]

    def logged(self, name, kind):
        self._collect(name)
        return [record for record in self.records[name] if record["type"] == kind]

    def got(self, name):
        self._collect(name)
        return self.delivered[name]

    def _collect(self, name):
        node = self.nodes.get(name)
        for delivery in node.deliveries[:] if node else ():
            if delivery.subscription in self.sinks[name]:
                self.sinks[name][delivery.subscription].put(delivery)
                node.deliveries.remove(delivery)
        super()._collect(name)
