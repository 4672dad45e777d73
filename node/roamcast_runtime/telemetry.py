"""A node's reports on itself: at intervals while somebody watches, and in answer to a roll call.

docs/use/gateway.md lists the attributes. `watch.py` is the subscriber's end.
"""

import sys

from roamcast.clock import cancel
from roamcast.journal import TABLES
from roamcast.wire import cbor
from roamcast.wire.frame import fingerprint
from roamcast_runtime.topics import WATCH

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from roamcast.clock import Timer
    from roamcast.node import Node
    from roamcast.services.notices import Notice
    from roamcast_runtime.trial import Trial

SHORTEST = 5  # seconds between reports
ENVELOPE = 30  # bytes: an event's header and its slots
_FEWEST = 3  # peers
_MOST = 12
_PEER_BYTES = 7
_DUE = 1_000_000
_VERSIONS = ("app", "image", "key")
_VERSIONS_EVERY = 4  # reports, where they take the place of peers


class Reporter:
    def __init__(
        self,
        node: "Node",
        sensors: "Callable[[], dict[str, Any]]",
        started: int,
        trial: "Callable[[], Trial | None]",
    ) -> None:
        self.node = node
        self.clock = node.clock
        self.sensors = sensors
        self.started = started
        self.trial = trial
        self.watch: "Notice | None" = None
        self.answering: "Timer | None" = None
        self.intervals = [0, 0]  # seconds, where events are flooded and where they are routed
        # Progress toward the next report, rather than its time: when the interval changes, the
        # nodes stay evenly spread over it.
        self.progress = self.clock.between(0, _DUE)
        self.clock.every(1000, self._tick)

    def on_watch(self, notice: "Notice", order: "Any") -> None:
        flooded, routed = order
        self.intervals = [min(max(int(each), SHORTEST), _DUE) for each in (flooded, routed)]
        self.watch = notice

    def on_call(self, notice: "Notice", order: "Any") -> None:
        """The order holds the ms over which to spread answers, who is called, and some stacks."""
        spread, called, stacks = order
        if called and self.node.id not in called:
            return
        from roamcast_runtime.roll_call import answer

        fields = answer(self.node, notice.serial, stacks)
        cancel(self.answering)
        delay = self.clock.between(0, abs(int(spread)))
        self.answering = self.clock.after(delay, lambda: self._report(fields))

    def _tick(self) -> None:
        watch = self.watch
        if watch and watch.live() and watch is self.node.notices.table[WATCH]:
            interval = self.intervals[all(stack.router.informed() for stack in self.node.stacks)]
            self.progress += _DUE // interval
            if self.progress >= _DUE:
                self.progress -= _DUE
                self._report({"roamcast": "telemetry", "interval": interval})

    def _report(self, report: "dict[str, Any]") -> None:
        try:
            self._describe(report)
            self._fill_frame(report)
            self.node.publish(report, self.clock.now)
            self.node.journal.count("reports")
        except Exception:  # the node is busy, or a sensor has failed
            self.node.drop("report_failed")

    def _describe(self, report: "dict[str, Any]") -> None:
        node = self.node
        for name, value in self.sensors().items():
            number = type(value) in (int, float) and value - value == 0  # not NaN or infinite
            if number or (value and name in _VERSIONS):
                report.setdefault(name, value)
        if node.shared.ciphers:
            report["key"] = fingerprint(node.shared.ciphers[0])
        report["v"] = 1
        report["uptime"] = (self.clock.now - self.started) // 1000
        report["stack"] = "+".join([stack.name for stack in node.stacks])
        report["drops"] = sum(node.journal.drops.values())
        for name in ("tx", "rx", "published", "delivered"):
            report[name] = node.journal.counters.get(name, 0)
        report["published"] -= node.journal.counters.get("reports", 0)
        if sys.implementation.name == "cpython":  # a board has one link
            radios = [link for link in node.links if link.bitrate]
            if radios and len(node.links) > 1:  # the subscriber may know nothing of these
                report["link_mtu"] = min([link.mtu for link in radios])
                report["link_bitrate"] = int(min([link.bitrate for link in radios]))
        trial = self.trial()
        if trial:
            report["trial"] = trial.notice.serial
            report["phase"] = trial.phase
        if "call" not in report:
            report.pop("log_room", None)

    def _fill_frame(self, report: "dict[str, Any]") -> None:
        """Adds full tables, and the peers that fit: repairing fragments triples the airtime."""
        ids: list[int] = []
        shares: list[int] = []
        report["peers"] = ids
        report["quality"] = shares
        peers = [(-p.inbound, p.id) for stack in self.node.stacks for p in stack.overlay.peers]
        fit, fewest = self._fit(report), _FEWEST
        if fit < min(len(peers), _MOST):  # versions and peers take turns
            if "call" in report or self.node.journal.counters.get("reports", 0) % _VERSIONS_EVERY:
                for name in _VERSIONS:
                    report.pop(name, None)
                fit = self._fit(report)
            else:
                fewest = 0
        count = min(len(peers), fit if fewest <= fit < _MOST else _MOST)
        full = self.node.journal.full_tables()
        if full:  # as bits, and under a short name, they need no more room than one peer
            report["caps"] = sum([1 << TABLES.index(name) for name in full])
            if count == fit > 0:
                count -= 1
        for share, peer in sorted(peers)[:count]:
            ids.append(peer)
            shares.append(-share * 100 // 255)

    def _fit(self, report: "dict[str, Any]") -> int:
        return (self.node.links[0].room - ENVELOPE - len(cbor.encode(report))) // _PEER_BYTES
