"""Who wanted each event, who got it, and how soon."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from roamcast.filters import matches, parse
from roamcast.filters.index import Index
from roamcast.wire import cbor
from roamcast_tools.observe.connectivity import reachable
from roamcast_tools.observe.delay import least_delays, within
from roamcast_tools.observe.freshness import (
    Arrival,
    held_ages,
    percentiles_of_ranges,
    series_of,
    superseded,
)
from roamcast_tools.observe.ranks import by_nearest_rank
from roamcast_tools.observe.truth import Link, Publish, Run, Subscription

SubscriptionKey = tuple[int, str, int]  # node, boot, sub
Pair = tuple[str, int]  # event, node
Want = tuple[Publish, tuple[int, ...], tuple[bool, ...]]  # the nodes, and which had a path


def percentiles(values: list[int]) -> dict[str, int | None]:
    return by_nearest_rank(len(values), sorted(values).__getitem__)


def share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


class _Tally:
    """The wanted pairs of one flow, or of a whole run."""

    def __init__(self) -> None:
        self.events = self.wanted = self.connected = self.superseded = self.expired = 0
        self.latencies: list[int] = []
        self.all_latencies: list[int] = []

    def add(
        self,
        publish: Publish,
        nodes: tuple[int, ...],
        connected: tuple[bool, ...],
        arrivals: dict[Pair, int],
        replaced: set[Pair],
    ) -> None:
        self.events += 1
        self.wanted += len(nodes)
        self.connected += sum(connected)
        for node, has_path in zip(nodes, connected, strict=True):
            arrival = arrivals.get((publish.event, node))
            if arrival is not None:
                self.all_latencies.append(max(0, arrival - publish.t))
                if has_path:
                    self.latencies.append(self.all_latencies[-1])
            elif (publish.event, node) in replaced:
                self.superseded += 1
            elif publish.expires:
                self.expired += 1

    def metrics(self, links_known: bool) -> dict[str, Any]:
        connected = self.connected if links_known else 0
        return {
            "events": self.events,
            "wanted": self.wanted,
            "delivered": len(self.all_latencies),
            "delivery": share(len(self.all_latencies), self.wanted),
            "connected_delivery": share(len(self.latencies), connected),
            "superseded": self.superseded,
            "expired": self.expired,
            "latency_ms": percentiles(self.latencies),
            "latency_all_ms": percentiles(self.all_latencies),
        }


def _delay(total: _Tally, links: list[Link] | None, wants: list[Want]) -> dict[str, Any]:
    """The figures that count the pairs which had no path at publication."""
    apart = [
        (publish.t, publish.node, [n for n, path in zip(nodes, paths, strict=True) if not path])
        for publish, nodes, paths in wants
        if not all(paths)
    ]
    spans = ((link.a, link.b, link.start, link.stop) for link in links or ())
    known = links is not None
    best = [0] * total.connected + list(least_delays(spans, apart)) if known else []
    return {
        "carried": len(total.all_latencies) - len(total.latencies) if known else None,
        "delivery_within_s": within(total.all_latencies, total.wanted),
        "best_delivery": share(len(best), total.wanted) if known else None,
        "best_delivery_within_s": within(best, total.wanted) if known else None,
        "latency_best_ms": percentiles(best),
    }


class Deliveries:
    """Judges only at the end, so the order in which a host reports things doesn't matter."""

    def __init__(self, flows: Iterable[str]) -> None:
        self._flows = set(flows)
        self.subscriptions: dict[SubscriptionKey, Subscription] = {}
        self.publishes: list[Publish] = []
        self._filters: dict[SubscriptionKey, Any] = {}
        self._attrs: dict[str, dict[str, Any]] = {}
        self._deliveries: list[tuple[int, SubscriptionKey, str, bool]] = []

    def subscribe(self, subscription: Subscription, text: str) -> None:
        key = (subscription.node, subscription.boot, subscription.sub)
        self.subscriptions[key] = subscription
        self._filters[key] = parse(text)

    def publish(self, publish: Publish, attrs: dict[str, Any]) -> None:
        self.publishes.append(publish)
        if publish.flow:
            self._flows.add(publish.flow)
        # Filters match what a receiver decodes, where a tuple has become a list.
        self._attrs[publish.event] = cbor.decode(cbor.encode(attrs))

    def deliver(self, t: int, key: SubscriptionKey, event: str, late: bool) -> None:
        self._deliveries.append((t, key, event, late))

    def metrics(self, run: Run, links: list[Link] | None) -> dict[str, Any]:
        publishes = sorted(self.publishes, key=lambda publish: publish.t)
        arrivals, values, mistakes = self._judge_deliveries()
        wants = list(self._wants(publishes, links))
        replaced = set(
            superseded(
                [
                    (publish, {node for node in nodes if (publish.event, node) not in arrivals})
                    for publish, nodes, _ in wants
                    if publish.latest
                ]
            )
        )
        total, flows = _Tally(), {name: _Tally() for name in sorted(self._flows)}
        for publish, nodes, connected in wants:
            if run.start <= publish.t < run.stop:
                for tally in (total, flows[publish.flow]) if publish.flow else (total,):
                    tally.add(publish, nodes, connected, arrivals, replaced)
        by_flow = {name: tally.metrics(links is not None) for name, tally in flows.items()}
        for name, ages in self._value_ages(values, run).items():
            by_flow[name]["value_age_ms"] = percentiles_of_ranges(ages)
        return {
            **total.metrics(links is not None),
            **mistakes,
            **_delay(total, links, [each for each in wants if run.start <= each[0].t < run.stop]),
            "flows": by_flow,
        }

    def _judge_deliveries(self) -> tuple[dict[Pair, int], list[Arrival], dict[str, int]]:
        """Each event's first arrival at each node, all those of `latest` ones, and the mistakes."""
        latest = {publish.event: publish for publish in self.publishes if publish.latest}
        arrivals: dict[Pair, int] = {}
        values = []
        copies: Counter[tuple[int, str, str]] = Counter()
        unwanted = stragglers = 0
        for t, key, event, late in self._deliveries:
            subscription = self.subscriptions.get(key)
            if subscription is None or event not in self._attrs:
                continue
            copies[subscription.node, subscription.name, event] += 1
            stragglers += late
            if matches(self._filters[key], self._attrs[event]):
                pair = (event, subscription.node)
                arrivals[pair] = min(t, arrivals.get(pair, t))
                if event in latest:
                    values.append(Arrival(t, latest[event], subscription))
            else:
                unwanted += 1
        duplicates = copies.total() - len(copies)
        return (
            arrivals,
            values,
            {"duplicates": duplicates, "unwanted": unwanted, "late": stragglers},
        )

    def _wants(self, publishes: list[Publish], links: list[Link] | None) -> Iterator[Want]:
        """Who wanted each, and if a path joined them: taken as so where links are unknown."""
        subscriptions = list(self.subscriptions.values())
        index = Index()
        for number, condition in enumerate(self._filters.values()):
            index.add(number, condition)
        for publish, reached in zip(publishes, reachable(links or [], publishes), strict=True):
            matching = (subscriptions[number] for number in index.match(self._attrs[publish.event]))
            wanting = {each.node for each in matching if each.start <= publish.t < each.stop}
            nodes = tuple(wanting - {publish.node})
            yield publish, nodes, tuple(links is None or node in reached for node in nodes)

    def _value_ages(self, values: list[Arrival], run: Run) -> dict[str, list[range]]:
        """For each flow that has `latest` events."""
        held = held_ages(values, run)
        named = {
            (each.flow, series_of(each)) for each in self.publishes if each.latest and each.flow
        }
        ages: dict[str, list[range]] = {}
        for flow, series in named:
            ages.setdefault(flow, []).extend(held.get(series, ()))
        return ages
