"""Who wanted each event, who got it, and how soon."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from roamcast.filters import matches, parse
from roamcast.filters.index import Index
from roamcast.wire import cbor
from roamcast_tools.observe.connectivity import reachable
from roamcast_tools.observe.truth import Link, Publish, Run, Subscription

SubscriptionKey = tuple[int, str, int]  # node, boot, sub


def percentiles(values: list[int]) -> dict[str, int | None]:
    """By nearest rank, so that each is one of the values."""
    ordered = sorted(values)
    return {
        f"p{p}": ordered[(p * len(ordered) - 1) // 100] if ordered else None for p in (50, 95, 99)
    }


def share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


class Deliveries:
    """Judges only at the end, so the order in which a host reports things doesn't matter."""

    def __init__(self) -> None:
        self.subscriptions: dict[SubscriptionKey, Subscription] = {}
        self.publishes: list[Publish] = []
        self._filters: dict[SubscriptionKey, Any] = {}
        self._attrs: dict[str, dict[str, Any]] = {}
        self._deliveries: list[tuple[int, SubscriptionKey, str]] = []

    def subscribe(self, subscription: Subscription, text: str) -> None:
        key = (subscription.node, subscription.boot, subscription.sub)
        self.subscriptions[key] = subscription
        self._filters[key] = parse(text)

    def publish(self, publish: Publish, attrs: dict[str, Any]) -> None:
        self.publishes.append(publish)
        # Filters match what a receiver decodes, where a tuple has become a list.
        self._attrs[publish.event] = cbor.decode(cbor.encode(attrs))

    def deliver(self, t: int, key: SubscriptionKey, event: str) -> None:
        self._deliveries.append((t, key, event))

    def metrics(self, run: Run, links: list[Link] | None) -> dict[str, Any]:
        measured = [publish for publish in self.publishes if run.start <= publish.t < run.stop]
        measured.sort(key=lambda publish: publish.t)
        arrivals, duplicates, unwanted = self._judge_deliveries()
        wanted = delivered = connected = 0
        latencies = []
        for publish, node, has_path in self._wanted_pairs(measured, links):
            arrival = arrivals.get((publish.event, node))
            wanted += 1
            connected += has_path
            delivered += arrival is not None
            if has_path and arrival is not None:
                latencies.append(max(0, arrival - publish.t))
        return {
            "events": len(measured),
            "wanted": wanted,
            "delivered": delivered,
            "delivery": share(delivered, wanted),
            "connected_delivery": None if links is None else share(len(latencies), connected),
            "duplicates": duplicates,
            "unwanted": unwanted,
            "latency_ms": percentiles(latencies),
        }

    def _judge_deliveries(self) -> tuple[dict[tuple[str, int], int], int, int]:
        """The first arrival of each event at each node, the duplicates and the unwanted."""
        arrivals: dict[tuple[str, int], int] = {}
        copies: Counter[tuple[int, str, str]] = Counter()
        unwanted = 0
        for t, key, event in self._deliveries:
            subscription = self.subscriptions.get(key)
            if subscription is None or event not in self._attrs:
                continue
            copies[subscription.node, subscription.name, event] += 1
            if matches(self._filters[key], self._attrs[event]):
                pair = (event, subscription.node)
                arrivals[pair] = min(t, arrivals.get(pair, t))
            else:
                unwanted += 1
        return arrivals, copies.total() - len(copies), unwanted

    def _wanted_pairs(
        self, publishes: list[Publish], links: list[Link] | None
    ) -> Iterator[tuple[Publish, int, bool]]:
        """Each with whether a path joined it, which is taken as so where links are unknown."""
        subscriptions = list(self.subscriptions.values())
        index = Index()
        for number, condition in enumerate(self._filters.values()):
            index.add(number, condition)
        for publish, reached in zip(publishes, reachable(links or [], publishes), strict=True):
            matching = (subscriptions[number] for number in index.match(self._attrs[publish.event]))
            nodes = {each.node for each in matching if each.start <= publish.t < each.stop}
            for node in nodes - {publish.node}:
                yield publish, node, links is None or node in reached
