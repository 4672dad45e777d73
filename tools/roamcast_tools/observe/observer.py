"""The calls through which a simulator or an emulator reports what it saw."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from roamcast_tools.observe.connectivity import intervals
from roamcast_tools.observe.delivery import Deliveries
from roamcast_tools.observe.folder import RESULT_NAME
from roamcast_tools.observe.traffic import Traffic
from roamcast_tools.observe.truth import Boot, Frames, Link, Publish, Run, Subscription, TruthFile
from roamcast_tools.scenario.plan import LinkChange

RESULT_VERSION = 1


class Observer:
    """Every `t` is milliseconds on the run's clock; fractions are cut off.

    `boot` comes before anything else about a node. A frame or a delivery may be reported late,
    or before its publish.
    """

    def __init__(self, run: Run, out: Path | None = None, flows: Iterable[str] = ()) -> None:
        """The result has these `flows`, and any other that an event names."""
        self.run = run
        self._out = out
        self._truth = TruthFile(out)
        self._boots: list[Boot] = []
        self._running: dict[int, Boot] = {}
        self._senders: dict[tuple[int, str, int], Frames] = {}
        self._link_changes: list[LinkChange] | None = None
        self._deliveries = Deliveries(flows)
        self._traffic = Traffic()
        self._drops: Counter[str] = Counter()
        self._unpublished = 0

    def boot(
        self,
        t: float,
        node: int,
        boot: str,
        links: Sequence[tuple[str, float | None]],
        offset: float = 0,
        drift: float = 0,
    ) -> None:
        """A node started. Its links come in its own order, as (name, bitrate if a radio).

        Its clock reads `offset + t * (1 + drift)`.
        """
        self._running[node] = Boot(node, boot, int(t), self.run.end, False, offset, drift)
        self._boots.append(self._running[node])
        for index, (name, bitrate) in enumerate(links):
            self._senders[node, boot, index] = Frames(node, boot, index, name, bitrate)

    def halt(self, t: float, node: int) -> None:
        """A node crashed, ending its subscriptions and links. Not needed at the end of a run."""
        boot = self._running.pop(node)
        boot.stop, boot.crashed = int(t), True
        for subscription in self._deliveries.subscriptions.values():
            if subscription.node == node:
                subscription.stop = min(subscription.stop, boot.stop)

    def subscribe(
        self, t: float, node: int, boot: str, sub: int, text: str, name: str | None = None
    ) -> None:
        """`sub` is the node's number for it; `name` ties it to the same one in another boot."""
        name = f"{boot}/{sub}" if name is None else name
        self._deliveries.subscribe(Subscription(node, boot, sub, name, int(t), self.run.end), text)

    def publish(
        self, t: float, node: int, boot: str, event: str, attrs: dict[str, Any], **labels: Any
    ) -> None:
        """A node accepted an event. Its labels are `flow`, `urgent`, `expires` and `latest`."""
        self._deliveries.publish(Publish(node, boot, event, int(t), **labels), attrs)

    def unpublished(self) -> None:
        """A planned event never got in: its node was down, or busy for as long as it mattered."""
        self._unpublished += 1

    def deliver(
        self, t: float, node: int, boot: str, sub: int, event: str, late: bool = False
    ) -> None:
        self._deliveries.deliver(int(t), (node, boot, sub), event, late)

    def frame(self, t: float, description: dict[str, Any], size: int) -> None:
        """A sealed frame was sent, as `roamcast.wire.frame.describe` reads it."""
        if not self.run.start <= t < self.run.end:
            return
        sender = self._senders[description["node"], description["boot"], description["link"]]
        counter = description["counter"]
        sender.first = counter if sender.first is None else min(sender.first, counter)
        sender.last = counter if sender.last is None else max(sender.last, counter)
        self._traffic.add(description, size, sender.bitrate)

    def mac_frame(self, t: float, kind: str, size: int, airtime_us: int) -> None:
        """A radio sent a retry or an acknowledgement, of which its node knows nothing."""
        if self.run.start <= t < self.run.end:
            self._traffic.count(kind, size, airtime_us)

    def links(self, changes: Iterable[LinkChange]) -> None:
        """Changes to the two-way links, in order of time, whether or not their nodes run.

        They may come all at once or as they happen. With no call at all, links are unknown.
        """
        if self._link_changes is None:
            self._link_changes = []
        self._link_changes += changes

    def positions(self, t: float, places: Mapping[int, Sequence[float]]) -> None:
        for node, (x, y) in places.items():
            fields = {"node": node, "t": int(t), "x": round(x, 2), "y": round(y, 2)}
            self._truth.write("position", fields)

    def drops(self, counts: Mapping[str, int]) -> None:
        """One boot's final drop counters."""
        self._drops.update(counts)

    def end_at(self, t: float) -> None:
        """The run ends sooner than was planned, and takes its measured period with it."""
        end = int(t)
        start, stop = min(self.run.start, end), min(self.run.stop, end)
        self.run = replace(self.run, start=start, stop=stop, end=end)
        for boot in self._boots:
            boot.stop = min(boot.stop, end)
        for subscription in self._deliveries.subscriptions.values():
            subscription.stop = min(subscription.stop, end)

    def finish(self, **extra: Any) -> dict[str, Any]:
        """Gives the result, with the host's `extra` keys, and completes the run's folder."""
        changes = self._link_changes
        links = None if changes is None else intervals(changes, self._boots, self.run.end)
        radio = any(sender.bitrate for sender in self._senders.values())
        result = {
            "v": RESULT_VERSION,
            "scenario": self.run.scenario,
            "stack": self.run.stack,
            "seed": self.run.seed,
            "mode": self.run.mode,
            **self._deliveries.metrics(self.run, links),
            **self._traffic.metrics(radio),
            "unpublished": self._unpublished,
            "drops": dict(sorted(self._drops.items())),
            **extra,
        }
        if self._out is not None:
            self._write_truth(links)
            text = json.dumps(result, indent=2) + "\n"
            (self._out / RESULT_NAME).write_text(text, encoding="utf-8")
        return result

    def close(self) -> None:
        """Lets go of the truth file of a run that won't be finished."""
        self._truth.close()

    def _write_truth(self, links: list[Link] | None) -> None:
        self._truth.write("run", asdict(self.run) | {"links_known": links is not None})
        tables: dict[str, Iterable[object]] = {
            "boot": self._boots,
            "subscription": self._deliveries.subscriptions.values(),
            "publish": self._deliveries.publishes,
            "link": links or [],
            "frames": self._senders.values(),
        }
        for kind, facts in tables.items():
            for fact in facts:
                self._truth.write(kind, fact.record() if isinstance(fact, Publish) else vars(fact))
        self._truth.close()
