"""The subscriber's end of telemetry: it asks the nodes to report, and sets their pace.

While a subscription on this node asks for telemetry, a notice says so and is renewed. It names two
intervals, worked out from the reports so far: one for stacks that take an event only to those who
want it, and a longer one for stacks in which every node may repeat it. Both suit the slowest link
that this node has, or that a node with several links reports.
"""

from roamcast.filters import matches
from roamcast.link import MIN_MTU, Link
from roamcast.services.subscriptions import asks
from roamcast.wire import cbor
from roamcast.wire.frame import OVERHEAD, airtime_us
from roamcast_runtime.telemetry import ENVELOPE, SHORTEST
from roamcast_runtime.topics import WATCH

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast.services.subscriptions import Delivery
    from roamcast_runtime.agent import Agent
    from roamcast_runtime.driving import Sink

LEASE = 120_000  # ms for which nodes go on reporting to a subscriber that has vanished
_REPORT = {"roamcast": "telemetry"}
# Of one channel that all nodes share. The rest of the promised 5% is for the notices, and for
# letting the pace run a quarter too fast before it is worth a new notice.
_PERCENT = 3
REPAIR = 3  # times the airtime, for fragments, which any neighbour may ask for again
_FORGET = 900_000  # ms of silence, or three intervals if that is more
_NODES = 1024


class Watch:
    """The host hands each delivery to the entry in `sinks` for its subscription, as Driver does."""

    def __init__(self, agent: "Agent", sinks: "dict[int, Sink]") -> None:
        self.agent = agent
        self.node = agent.node
        self.sinks = sinks
        self.number = 0  # of our own subscription: the user's may match only a few reports
        self.changes = (0, 0)
        self.heard: dict[int, tuple[int, int, int, list[int]]] = {}  # when, hops, size, peers
        self.bridged: dict[int, tuple[int, int]] = {}  # the MTU and bitrate that a node reported
        self.longest = 0  # of the intervals
        self.node.clock.every(1000, self._tick)

    def put(self, delivery: "Delivery") -> None:
        if delivery.source in self.heard or len(self.heard) < _NODES:
            size = len(cbor.encode(delivery.attrs)) + ENVELOPE
            peers = delivery.attrs.get("peers")
            named = peers[:16] if type(peers) is list else []
            self.heard[delivery.source] = (self.node.clock.now, delivery.hops, size, named)
            self._note_link(delivery.source, delivery.attrs)

    def _note_link(self, source: int, report: "dict[str, Any]") -> None:
        mtu, bitrate = report.get("link_mtu"), report.get("link_bitrate")
        if type(mtu) is int and type(bitrate) is int and MIN_MTU <= mtu <= 32_000 and bitrate > 0:
            self.bridged[source] = (mtu, bitrate)
        else:
            self.bridged.pop(source, None)

    def _tick(self) -> None:
        subscriptions = self.node.subscriptions
        if self.changes != (subscriptions.number, len(subscriptions.table)):
            self._reconsider()
            self.changes = (subscriptions.number, len(subscriptions.table))
        if not self.number:
            return
        needed = self._intervals()
        given = self._in_force()
        if given:
            if all(4 * need <= 5 * interval for need, interval in zip(needed, given)):
                return
            needed = [max(pair) for pair in zip(needed, given)]  # or subscribers could take turns
        self.agent.notices.post(WATCH, cbor.encode(needed), LEASE)

    def _in_force(self) -> list[int]:
        """The intervals in the notice, maybe another subscriber's, until it needs renewal."""
        reporter = self.agent.reporter
        notice = self.agent.notices.table.get(WATCH)
        if reporter and notice and notice is reporter.watch and notice.age() < notice.lifetime // 2:
            return reporter.intervals
        return []

    def _reconsider(self) -> None:
        node = self.node
        table = node.subscriptions.table
        wanted = any(asks(table[n][0], _REPORT) for n in table if n != self.number)
        if wanted and not self.number and len(table) < node.limits.subscriptions:
            self.number = node.subscribe("roamcast = 'telemetry'", node.clock.now)
            self.sinks[self.number] = self
        elif self.number and not wanted:
            del self.sinks[self.number]
            node.unsubscribe(self.number, node.clock.now)
            self.number = 0
            self.agent.notices.post(WATCH, b"", 0)  # any other subscriber will ask again

    def _intervals(self) -> list[int]:
        since = self.node.clock.now - max(_FORGET, 3000 * self.longest)
        self.heard = heard = {node: last for node, last in self.heard.items() if last[0] > since}
        # With their peers, the first few reports tell of most nodes.
        nodes = len(set(list(heard) + [peer for last in heard.values() for peer in last[3]]))
        # A broad filter gets no reports, but it draws them to its node all the same.
        audience = 1 + sum(
            asks(interest, _REPORT) or matches(interest, _REPORT)
            for stack in self.node.stacks
            for interest in stack.router.interests().values()
        )
        self.bridged = {node: link for node, link in self.bridged.items() if node in heard}
        links = self.node.links + [Link("", *link) for link in set(self.bridged.values())]
        flooded = routed = 0
        for _, hops, size, _ in heard.values():
            airtime = max([_airtime(size, link) for link in links] or [0])
            flooded += airtime * nodes
            routed += airtime * min(2 * hops * audience, nodes)  # with retries and acks
        # Those heard stand for all the nodes. One percent is 10,000 µs of each second.
        budget = 10_000 * _PERCENT * max(len(heard), 1)
        intervals = [max(SHORTEST, total * nodes // budget + 1) for total in (flooded, routed)]
        self.longest = intervals[0]
        return intervals


def _airtime(size: int, link: Link) -> int:
    """Of one hop, in µs."""
    frames = (size - 1) // link.room + 1
    airtime = int(frames * airtime_us(size // frames + OVERHEAD, link.bitrate or 1e6))
    return airtime if frames == 1 else REPAIR * airtime
