"""`[workload]`: who subscribes to what, and who publishes what and when."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any, Protocol

from roamcast.limits import PROFILES
from roamcast.wire import attrs

from .chance import stream
from .fields import Field, field
from .kinds import Kind, flow_name
from .limits import MAX_EVENT_BYTES, MAX_EVENTS, MAX_SECONDS, MAX_SUBSCRIPTIONS
from .plan import Publish, Subscribe
from .schema import Mistake, Section, key, listed, named, number, table, under, whole
from .values import Selection, Selector, filter_text, milliseconds, seconds, selection, share

_rate = number(0, MAX_EVENTS)


@dataclass(frozen=True)
class WorkloadContext:
    """What a workload publishes on."""

    seed: int
    selector: Selector
    period: range
    """The measured period, in milliseconds."""
    is_up: Callable[[int, int], bool]
    folder: Path
    """The scenario's."""

    def at_rate(
        self, random: Random, nodes: Sequence[int], count: int
    ) -> Iterator[tuple[int, int]]:
        """Times and publishers for a Poisson process that is known to have `count` events."""
        for at in sorted(random.choice(self.period) for _ in range(count)):
            # One draw whoever is down, so that a crash changes no other node's events.
            draw = random.random() * len(nodes)
            if self.is_up(nodes[int(draw)], at):
                yield at, nodes[int(draw)]
            elif living := [node for node in nodes if self.is_up(node, at)]:
                yield at, living[int(draw % 1 * len(living))]

    def count(self, rate: float) -> int:
        return round(rate * len(self.period) / 1000)

    def weigh(self, largest: Mapping[str, Any], nodes: Sequence[int]) -> int:
        """The bytes of an event, which must fit each of these nodes' profiles."""
        limit = min(PROFILES[self.selector.nodes[node].profile].event_bytes for node in nodes)
        return len(attrs.encode(dict(largest), limit))


class Workload(Protocol):
    def subscriptions(self, seed: int, selector: Selector) -> list[Subscribe]: ...

    def publications(self, context: WorkloadContext) -> list[Publish]: ...


def _some_nodes(value: Any) -> float | Selection:
    """A bare number is a share, so one id needs its brackets."""
    return selection(value) if isinstance(value, str | list) else share(value)


class Patterns(Section):
    """The papers' workload: a subscriber wants an event if they share a pattern."""

    rate: float = key(_rate)
    subscribers: float | Selection = key(_some_nodes)
    publishers: float | Selection = key(_some_nodes, 1)
    patterns: int = key(whole(1, 1_000_000))
    per_subscriber: int = key(whole(1, 1000))
    per_event: int = key(whole(1, 4096))
    payload: int = key(whole(0, 4096), 0)
    keep: float = key(seconds, 0)

    def __post_init__(self) -> None:
        for name in ("per_subscriber", "per_event"):
            if getattr(self, name) > self.patterns:
                raise Mistake(f"must be at most patterns, which is {self.patterns}", name)
        with under("per_subscriber"):
            filter_text(_any_of(range(self.patterns - self.per_subscriber, self.patterns)))

    def subscriptions(self, seed: int, selector: Selector) -> list[Subscribe]:
        random = stream(seed, "subscriptions")
        chosen = self._choose("subscribers", selector, random, at_least=0)
        return [Subscribe(0, n, _any_of(self._draw(random, self.per_subscriber))) for n in chosen]

    def publications(self, context: WorkloadContext) -> list[Publish]:
        count, random = context.count(self.rate), stream(context.seed, "publishers")
        nodes = self._choose("publishers", context.selector, random, at_least=1)
        highest = list(range(self.patterns - self.per_event, self.patterns))
        _check_volume(count, count * context.weigh(self._event(highest), nodes))
        random, keep = stream(context.seed, "events"), milliseconds(self.keep)
        return [
            Publish(at, node, self._event(self._draw(random, self.per_event)), keep)
            for at, node in context.at_rate(random, nodes, count)
        ]

    def _choose(
        self, role: str, selector: Selector, random: Random, at_least: int
    ) -> Sequence[int]:
        which = getattr(self, role)
        if isinstance(which, float | int):
            nodes = selector.select("all")
            return sorted(random.sample(nodes, max(at_least, round(which * len(nodes)))))
        try:
            return selector.select(which)
        except Mistake as mistake:
            raise Mistake(str(mistake), role) from None

    def _draw(self, random: Random, count: int) -> list[int]:
        return sorted(random.sample(range(self.patterns), count))

    def _event(self, patterns: list[int]) -> dict[str, Any]:
        return {"patterns": patterns} | ({"payload": bytes(self.payload)} if self.payload else {})


def _any_of(patterns: Sequence[int]) -> str:
    return " OR ".join(f"patterns CONTAINS {pattern}" for pattern in patterns)


class _Subscribers(Section):
    nodes: Selection = key(selection, "all")
    filter: str = key(filter_text)


class _Publishers(Kind):
    name: str = key(flow_name, "")
    nodes: Selection = key(selection, "all")
    rate: float | None = key(_rate, None)
    every: float | None = key(number(0.001, MAX_SECONDS), None)
    fields: Mapping[str, Field] = key(named(field))

    def __post_init__(self) -> None:
        if (self.rate is None) == (self.every is None):
            raise Mistake("needs one of rate (events a second in all) and every (seconds, each)")

    def volume(self, context: WorkloadContext) -> tuple[int, int]:
        """At most how many events, and how many bytes."""
        nodes = context.selector.select(self.nodes)
        self.check_publishers([context.selector.nodes[node] for node in nodes])
        count = context.count(len(nodes) / self.every if self.every else self.rate or 0)
        largest = {name: each.longest for name, each in self.fields.items()}
        with under("fields"):
            return count, count * context.weigh(largest, nodes)

    def publications(self, context: WorkloadContext, random: Random) -> Iterator[Publish]:
        earlier: Counter[int] = Counter()
        for at, node in self._moments(context, random):
            event = {name: each.draw(random, earlier[node]) for name, each in self.fields.items()}
            if context.is_up(node, at):
                earlier[node] += 1
                yield self.event(at, node, event, self.name)

    def _moments(self, context: WorkloadContext, random: Random) -> Iterator[tuple[int, int]]:
        nodes = context.selector.select(self.nodes)
        if self.every is None:
            yield from context.at_rate(random, nodes, context.count(self.rate or 0))
            return
        interval = milliseconds(self.every)
        for node in nodes:
            yield from ((at, node) for at in context.period[random.randrange(interval) :: interval])


class Custom(Section):
    """The user's own filters and events."""

    subscribe: Sequence[_Subscribers] = key(listed(table(_Subscribers)), ())
    publish: Sequence[_Publishers] = key(listed(table(_Publishers)), ())

    def subscriptions(self, seed: int, selector: Selector) -> list[Subscribe]:
        subscriptions: list[Subscribe] = []
        for index, entry in enumerate(self.subscribe):
            with under("subscribe", index):
                subscriptions += [
                    Subscribe(0, n, entry.filter) for n in selector.select(entry.nodes)
                ]
                if len(subscriptions) > MAX_SUBSCRIPTIONS:
                    raise Mistake(f"too many subscriptions: the limit is {MAX_SUBSCRIPTIONS:,}")
        return subscriptions

    def publications(self, context: WorkloadContext) -> list[Publish]:
        volumes = []
        for index, entry in enumerate(self.publish):
            with under("publish", index):
                volumes.append(entry.volume(context))
        _check_volume(sum(count for count, _ in volumes), sum(size for _, size in volumes))
        return [
            publication
            for index, entry in enumerate(self.publish)
            for publication in entry.publications(context, stream(context.seed, "events", index))
        ]


def _check_volume(events: int, size: int) -> None:
    if events > MAX_EVENTS or size > MAX_EVENT_BYTES:
        raise Mistake(
            f"it would publish {events:,} events, {size / 2**20:,.0f} MiB in all; "
            f"the limits are {MAX_EVENTS:,} and {MAX_EVENT_BYTES // 2**20} MiB"
        )
