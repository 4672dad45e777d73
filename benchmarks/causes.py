"""Splits `adaptive`'s latency and airtime by cause, from the frames of a simulated run.

A delivery is followed back, copy by copy, to its publisher. At each node on the way, the time until
the first try is queueing, which includes processing and the time on the air. The time after a try
is a stale route if the relay that it named was out of range, and otherwise a wait for evidence.
Time for which the node had no next hop is no route, and so is the time until gossip brings a copy.
At the subscriber, an event may then wait for an earlier one, which is order.

A frame's fixed cost, with the radio's own, is headers. Each message in it is a first copy of an
event at that node, a retry, an acknowledgement, or upkeep, which is counted as beacons.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from roamcast.node import Node
from roamcast.wire import kinds
from roamcast.wire.adaptive import read_slot
from roamcast.wire.event import ROUTE, Event
from roamcast.wire.frame import OVERHEAD, airtime_us, packed_size, split, unseal
from roamcast.wire.origin import key_of
from roamcast_tools.observe.connectivity import intervals, reachable
from roamcast_tools.observe.truth import Boot, Publish
from roamcast_tools.scenario.plan import Plan
from roamcast_tools.sim import Simulation

WAITS = ("evidence", "stale_route", "no_route", "queueing", "order")
USES = ("first_copies", "retries", "acknowledgements", "beacons", "headers")


@dataclass(frozen=True)
class Copy:
    key: bytes
    sender: int
    at: int
    relays: dict[bytes, bytes]
    """The handle that it names for each subscriber's tag."""
    in_range: set[bytes]


class _Parked(dict):
    """Stands in for a node's table of events that have no route, and notes when each comes."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.times: dict[bytes, list[int]] = defaultdict(list)

    def __setitem__(self, short: bytes, job: Any) -> None:
        super().__setitem__(short, job)
        self.times[job.event.key].append(self.node.clock.now)


class Causes:
    """For runs in which no node reboots, and all clocks show the simulator's time."""

    def __init__(self, plan: Plan) -> None:
        self.simulation = Simulation(plan)
        self.nodes = {id: station.node for id, station in self.simulation.stations.items()}
        self.parked = {id: _Parked(node) for id, node in self.nodes.items()}
        self.carried: dict[bytes, list[Copy]] = {}  # by frame
        self.sent: dict[tuple[bytes, int], list[Copy]] = defaultdict(list)  # by key and node
        self.heard: dict[tuple[bytes, int], list[tuple[int, Copy]]] = defaultdict(list)
        self.publishes: list[Publish] = []
        self.delivered: dict[tuple[bytes, int], int] = {}  # when, by key and node
        self.airtime: Counter[str] = Counter()
        for node in self.nodes.values():
            self._tap(node)

    def run(self) -> dict[str, Any]:
        """The run's result, with the mean ms of each wait in the slowest twentieth."""
        result = self.simulation.run()
        pairs = sorted(self.waits(), key=Counter.total)
        tail = pairs[len(pairs) * 19 // 20 :]
        return result | {
            "tail_ms": {wait: sum(pair[wait] for pair in tail) / len(tail) for wait in WAITS},
            "airtime_by_use_ms": {use: self.airtime[use] / 1000 for use in USES},
        }

    def _tap(self, node: Node) -> None:
        publish, transmit, receive = node.publish, node.transmit, node.receive
        offer = node.subscriptions.offer

        def offering(event, via):
            if wanting := offer(event, via):
                self.delivered.setdefault((event.key, node.id), node.clock.now)
            return wanting

        def publishing(attrs, now, *rest, **options):
            event = publish(attrs, now, *rest, **options)
            self.publishes.append(Publish(node.id, node.boot, event, now))
            return event

        def transmitting(link, now):
            if pulled := transmit(link, now):
                self._on_sent(node, link, pulled[0], now)
            return pulled

        def receiving(link, frame, now, *rest):
            for copy in self.carried.get(frame, ()):
                self.heard[copy.key, node.id].append((now, copy))
            receive(link, frame, now, *rest)

        node.publish, node.transmit, node.receive = publishing, transmitting, receiving
        node.subscriptions.offer = offering
        node.stacks[0].router.custody.jobs.parked = self.parked[node.id]

    def _on_sent(self, node: Node, link: Any, frame: bytes, now: int) -> None:
        plan = self.simulation.plan
        airtime = self.airtime if now >= plan.measure_from else Counter()
        airtime["headers"] += airtime_us(OVERHEAD, link.bitrate)
        for kind, payload in split(unseal(frame, node.shared.ciphers)[4]):
            use = "acknowledgements" if kind == kinds.ACK else "beacons"
            if kind <= kinds.RECOVERED:
                event = Event.decode(payload, now)
                targets = read_slot(event.slots[ROUTE] or b"\0")[1]
                hearers = plan.topology.hearers(node.id, link.name, now)
                in_range = {self.nodes[hearer.node].context.handle for hearer in hearers}
                copy = Copy(event.key, node.id, now, {t[0]: t[1] for t in targets}, in_range)
                again = self.sent[event.key, node.id] or kind == kinds.RECOVERED
                use = "retries" if again else "first_copies"
                self.sent[event.key, node.id].append(copy)
                self.carried.setdefault(frame, []).append(copy)
            airtime[use] += packed_size(payload) * 8e6 / link.bitrate

    def waits(self) -> Iterator[Counter[str]]:
        """For each delivered pair that had a path when it was published."""
        plan = self.simulation.plan
        boots = [Boot(id, node.boot, 0, plan.end, False, 0, 0) for id, node in self.nodes.items()]
        links = intervals(plan.topology.changes(plan.end), boots, plan.end)
        for publish, nodes in zip(self.publishes, reachable(links, self.publishes), strict=True):
            for node in nodes - {publish.node}:
                if (key_of(publish.event), node) in self.delivered:
                    yield self._follow(key_of(publish.event), node, publish.node, publish.t)

    def _follow(self, key: bytes, subscriber: int, publisher: int, published: int) -> Counter[str]:
        waits: Counter[str] = Counter()
        tag = self.nodes[subscriber].context.tag
        arrived, copy = self.heard[key, subscriber][0]
        waits["order"] = self.delivered[key, subscriber] - arrived
        while True:
            waits["queueing"] += arrived - copy.at
            node = copy.sender
            if copy.relays and tag not in copy.relays:  # it was overheard on its way to another
                tag = min(copy.relays)
            arrived, before = (published, None) if node == publisher else self._asked(copy, tag)
            self._split(copy, tag, arrived, waits)
            if not before:
                return waits
            copy = before

    def _asked(self, copy: Copy, tag: bytes) -> tuple[int, Copy]:
        """The copy on which a node acted: the first that named it, or else the first of all."""
        handle = self.nodes[copy.sender].context.handle
        heard = [each for each in self.heard[copy.key, copy.sender] if each[0] <= copy.at]
        return next((each for each in heard if each[1].relays.get(tag) == handle), heard[0])

    def _split(self, last: Copy, tag: bytes, arrived: int, waits: Counter[str]) -> None:
        """Accounts for the time that an event spent at the sender of its last copy."""
        steps = [(arrived, "queueing" if last.relays else "no_route")]
        for copy in self.sent[last.key, last.sender]:
            if tag in copy.relays:
                near = copy.relays[tag] in copy.in_range
                steps.append((copy.at, "evidence" if near else "stale_route"))
        steps += [(at, "no_route") for at in self.parked[last.sender].times[last.key]]
        steps = sorted([step for step in steps if arrived <= step[0] < last.at], key=lambda s: s[0])
        for (start, wait), (end, _) in pairwise([*steps, (last.at, "")]):
            waits[wait] += end - start


def by_cause(plan: Plan) -> dict[str, Any]:
    return Causes(plan).run()
