"""Asks every node for a report, and asks again of those whose answer is missing."""

import time
from collections.abc import Callable, Collection, Sequence
from typing import Any

from roamcast.wire import cbor
from roamcast.wire.notice import BODY_BYTES
from roamcast_host.client import Client
from roamcast_runtime.topics import CALL
from roamcast_runtime.watch import REPAIR

Answer = dict[str, Any]

_FIELDS = {
    "call": int,
    "stack": str,
    "peers": list,
    "lacks": list,
    "marks": list,
    "room": int,
    "broadcast": bool,
}
_TRAVEL_MS = 4000  # for a roll call to cross ten hops
_MS_PER_COPY = 12  # of an answer, so that answers take about a quarter of the channel
_ROUTED_COPIES = 8
_WHOLE_MTU = 400  # bytes: below this, an answer goes in fragments


def take(
    client: Client,
    expected: Collection[int],
    wait: float,
    stacks: Sequence[str] = (),
    settled: Callable[[Answer], bool] = lambda _: True,
) -> dict[int, Answer]:
    """Each node's latest answer, once all are `settled` or no new round may start after `wait` s.

    The nodes that an answer names as peers are waited for too, so no roster is needed.
    """
    answers: dict[int, Answer] = {}
    rounds: set[int] = set()
    known = {*expected, client.status()["id"]}

    def missing() -> list[int]:
        return sorted(node for node in known if node not in answers or not settled(answers[node]))

    end = time.monotonic() + wait
    subscription = client.subscribe("roamcast = 'trial'")
    while missing() and (not rounds or time.monotonic() < end):
        named = missing() if rounds else []  # at first everybody, for there may be strangers
        spread = _spread(len(named or known), len(known), client.status())
        spread = spread if expected or rounds else max(spread, 2000)
        body = cbor.encode([spread, named, stacks])
        body = body if len(body) <= BODY_BYTES else cbor.encode([spread, [], stacks])
        rounds.add(client.post(CALL, body, spread + _TRAVEL_MS))
        over = time.monotonic() + (spread + _TRAVEL_MS) / 1000
        while missing() and (event := subscription.get(max(0, over - time.monotonic()))):
            if _is_answer(event.attrs) and event.attrs["call"] in rounds:
                answers[event.source] = event.attrs
                known |= {event.source, *event.attrs["peers"]}
    client.unsubscribe(subscription)
    return answers


def _spread(asked: int, nodes: int, status: dict[str, Any]) -> int:
    copies = min(nodes, _ROUTED_COPIES) if status["stack"] == "adaptive" else nodes
    if status["radios"][0]["mtu"] < _WHOLE_MTU:
        copies *= REPAIR
    return min(500 + asked * copies * _MS_PER_COPY, 120_000)


def _is_answer(attrs: Answer) -> bool:
    """Any program can publish an event that says `roamcast = 'trial'`."""
    whole = attrs.get("v") == 1 and all(type(attrs.get(k)) is t for k, t in _FIELDS.items())
    return whole and all(type(peer) is int for peer in attrs["peers"])
