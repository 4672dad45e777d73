"""Why a node missed an event. This runs on the executors, for a bucket of time at once.

The evidence is the event's journey: who heard, sent and dropped it. Blame falls where it came
nearest to the subscriber, at a node that did something with it.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from roamcast.wire.event import LIFETIME
from roamcast_tools.analysis.metrics.graph import Graph

PARTITIONED = "partitioned"
SUBSCRIBER_DOWN = "subscriber_down"
NOT_YET_KNOWN = "not_yet_known"
LINK = "link"
DROPPED = "dropped"
EXPIRED = "expired"
UNKNOWN = "unknown"
LOSSES = (PARTITIONED, SUBSCRIBER_DOWN, NOT_YET_KNOWN, LINK, DROPPED, EXPIRED, UNKNOWN)
SUPERSEDED = "superseded"
PAST_EXPIRY = "past_expiry"
OUTDATED = (SUPERSEDED, PAST_EXPIRY)
"""No losses: the publisher asked for such events to be given up. A journey never gives these."""
CAUSES = (*LOSSES, *OUTDATED)
NO_LOG = "no_log"
"""Not a cause: the event may well have arrived, at a time for which the log is lost."""

_OF_AGE = {"expired", "ttl", "unclaimed", "too_late"}
_OF_ISOLATION = {"no_route", "no_neighbour"}
_IN_FLIGHT_MS = 1000  # after the last sign of an event, for which it may still have been arriving
_SPREADING_MS = 5000  # that word of a subscription is given, where no router logs learning it


class Visit(NamedTuple):
    """What one node did with an event. Each time is None if it never did that."""

    node: int
    heard: int | None = None
    last_sent: int | None = None
    dropped: int | None = None
    reason: str | None = None
    first_sent: int | None = None

    @property
    def acted(self) -> int | None:
        return self.dropped if self.last_sent is None else self.last_sent


class Miss(NamedTuple):
    """A subscriber that an event didn't reach."""

    node: int
    subscribed: int
    down: int | None = None
    """When its boot ended, if before the run did."""
    gap: int | None = None
    """The start of the first gap in its log while the event lived."""
    learned: int | None = None
    """When the publisher learned of the subscription."""


class Verdict(NamedTuple):
    cause: str
    holder: int | None = None
    """The node at which the event was lost."""
    peer: int | None = None
    """The node that didn't hear the holder."""
    reason: str | None = None
    """The holder's logged reason for a drop."""


class Journey:
    def __init__(
        self, graph: Graph, source: int, t: int, visits: Iterable[Visit], logs_interest: bool
    ) -> None:
        """`logs_interest` says whether the publisher's router logs the subscriptions it learns."""
        self.graph, self.source, self.t, self.logs_interest = graph, source, t, logs_interest
        self.visits: Mapping[int, Visit] = {source: Visit(source)} | {v.node: v for v in visits}
        times = [
            at
            for visit in self.visits.values()
            for at in (visit.heard, visit.last_sent, visit.dropped)
            if at is not None
        ]
        self.over = max([t, *times]) + _IN_FLIGHT_MS

    def verdict(self, miss: Miss) -> Verdict:
        if miss.gap is not None and miss.gap < self.over:
            return Verdict(NO_LOG)
        arrival = self.visits.get(miss.node)
        if arrival and arrival.dropped is not None:
            return self._drop(arrival)
        if miss.down is not None and miss.down < self.t + _IN_FLIGHT_MS:
            return Verdict(SUBSCRIBER_DOWN)
        hops = self.graph.distances(miss.node, self.t)
        if self.source not in hops:
            return Verdict(PARTITIONED)
        verdict = self._despite_a_path(miss, hops)
        # A path of weak links can lose a frame, but is no way for routes and subscriptions.
        if verdict.cause in (NOT_YET_KNOWN, EXPIRED, UNKNOWN):
            joined = self.source in self.graph.distances(miss.node, self.t, False)
            return verdict if joined or verdict.reason in _OF_AGE else Verdict(PARTITIONED)
        return verdict

    def _despite_a_path(self, miss: Miss, hops: Mapping[int, int]) -> Verdict:
        if self._unaware(miss):
            return Verdict(NOT_YET_KNOWN, self.source)
        actors = [v for v in self.visits.values() if v.acted is not None and v.node != miss.node]
        if not actors:
            return Verdict(UNKNOWN, self.source)
        actors.sort(key=lambda v: (hops.get(v.node, len(hops)), -(v.acted or 0), v.node))
        verdict = self._at(actors[0], miss)
        # The nearest may have carried it for others, while its holder for this one gave up.
        dropper = next((visit for visit in actors if visit.dropped is not None), None)
        return self._drop(dropper) if dropper and verdict.cause == UNKNOWN else verdict

    def _unaware(self, miss: Miss) -> bool:
        """Whether the publisher was done with the event before it knew of the subscription."""
        own = self.visits[self.source]
        if not self.logs_interest:
            return own.acted is None and self.t - miss.subscribed < _SPREADING_MS
        return miss.learned is None or miss.learned > max(self.t, own.acted or self.t)

    def _at(self, visit: Visit, miss: Miss) -> Verdict:
        assert visit.acted is not None
        acted = min(visit.acted, self.t + LIFETIME)
        if miss.down is not None and miss.down <= acted:
            return Verdict(SUBSCRIBER_DOWN)
        hops = self.graph.distances(miss.node, acted)
        if visit.node not in hops:
            return self._before_the_break(visit, miss) or Verdict(PARTITIONED, visit.node)
        if visit.last_sent is None:
            return self._drop(visit)
        return self._unheard(visit, miss, acted) or Verdict(UNKNOWN, visit.node)

    def _before_the_break(self, visit: Visit, miss: Miss) -> Verdict | None:
        """Retries that a link loses make it look broken, though it was there for the first try."""
        return None if visit.first_sent is None else self._unheard(visit, miss, visit.first_sent)

    def _unheard(self, visit: Visit, miss: Miss, at: int) -> Verdict | None:
        """Blames the link to a neighbour that was nearer then, and never got the event."""
        hops = self.graph.distances(miss.node, at)
        if visit.node not in hops:
            return None
        onward = [
            peer
            for peer in self.graph.neighbours(visit.node, at)
            if hops[peer] < hops[visit.node] and (peer not in self.visits or peer == miss.node)
        ]
        # The subscriber is among them even if it heard a part of the event.
        return Verdict(LINK, visit.node, min(onward)) if onward else None

    def _drop(self, visit: Visit) -> Verdict:
        assert visit.dropped is not None
        # An event with no route waits out its lifetime, unless its place is needed.
        waited = visit.reason in _OF_ISOLATION and visit.dropped - self.t > 0.9 * LIFETIME
        cause = EXPIRED if waited or visit.reason in _OF_AGE else DROPPED
        if visit.reason == "no_neighbour":
            cause = PARTITIONED
        elif visit.reason == "superseded":  # the rest is in the newer event's journey
            cause = UNKNOWN
        return Verdict(cause, visit.node, reason=visit.reason)


def diagnose(contacts: Any, events: Iterable[Any]) -> list[tuple[Any, ...]]:
    """Rows of event, node and verdict."""
    graph, found = Graph(contacts), []
    for event, source, t, logs_interest, visits, misses in events:
        journey = Journey(graph, source, t, (Visit(*row) for row in visits or ()), logs_interest)
        found += [(event, row[0], *journey.verdict(Miss(*row))) for row in misses]
    return found
