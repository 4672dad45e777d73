"""An order from `roamcast set`: settings for some nodes, spread as notices until they answer."""

import sys
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

from roamcast.errors import Refused
from roamcast.services.notices import LONGEST
from roamcast.services.settings import SLOTS
from roamcast.wire import attrs, cbor
from roamcast.wire.leaves import ITEM_BYTES
from roamcast.wire.notice import BODY_BYTES
from roamcast_host.client import Client, Subscription
from roamcast_runtime.topics import SET

Outcome = dict[str, Any]
"""A `node` and its `state`: acknowledged, refused or skipped with a `reason`, or pending."""

_QUIET_S = 10  # without an answer, after which no more are expected from nodes that nobody listed


class Order:
    """For `nodes`, or with None for all: it waits for the `listed`, and until answers stop."""

    def __init__(
        self, nodes: Iterable[int] | None, settings: dict[str, Any], listed: Collection[int] = ()
    ) -> None:
        size = len(attrs.encode(settings, sys.maxsize))
        if size > ITEM_BYTES:
            raise Refused(f"the settings take {size} bytes, and an order holds {ITEM_BYTES}")
        self._for_all = nodes is None
        self._nodes = sorted(listed if nodes is None else nodes)
        parts = [True] if self._for_all else _parts(self._nodes, settings)
        self._bodies = [cbor.encode([part, settings]) for part in parts]
        if len(self._bodies) > len(SLOTS):
            raise Refused(f"{len(self._nodes)} nodes are too many to list: name fewer, or all")

    def give(self, client: Client, wait: float) -> Iterator[Outcome]:
        """Sends it now. Yields each answer as it comes, and after `wait` seconds the silent."""
        replies = client.subscribe("roamcast = 'set'")
        serials = [client.post(SET, body, LONGEST) for body in self._bodies]
        return self._outcomes(client, replies, serials, wait)

    def withdraw(self, client: Client) -> None:
        for body in self._bodies:
            client.post(SET, body, 0)

    def _outcomes(
        self, client: Client, replies: Subscription, serials: list[int], wait: float
    ) -> Iterator[Outcome]:
        began = latest = time.monotonic()
        pending = list(self._nodes)
        answered = set()
        while pending or self._for_all:
            end = began + wait if pending else min(began + wait, latest + _QUIET_S)
            if (left := end - time.monotonic()) <= 0:
                break
            reply = replies.get(left)
            if not reply or reply.attrs.get("order") not in serials or reply.source in answered:
                continue
            if self._for_all or reply.source in pending:
                latest = time.monotonic()
                answered.add(reply.source)
                pending = [node for node in pending if node != reply.source]
                yield {"node": reply.source} | self._verdict(reply.attrs, latest - began)
        yield from ({"node": node, "state": "pending"} for node in pending)
        if not (pending or self._for_all):  # "all" may include a node that nobody knows of
            with suppress(Refused):  # another order may have taken its place
                self.withdraw(client)

    def _verdict(self, reply: dict[str, Any], after: float) -> Outcome:
        outcome = {"state": "acknowledged", "after_s": round(after, 1)}
        if "refused" not in reply:
            return outcome
        reason = str(reply["refused"])
        # Among all nodes, some are bound to lack a setting: a Pi has no `interval`.
        skipped = self._for_all and reason.startswith("no setting")
        return outcome | {"state": "skipped" if skipped else "refused", "reason": reason}


def _parts(nodes: list[int], settings: dict[str, Any]) -> list[list[int]]:
    """As many ids in each as fit one notice."""
    parts: list[list[int]] = [[]]
    for node in nodes:
        if len(cbor.encode([[*parts[-1], node], settings])) > BODY_BYTES:
            parts.append([])
        parts[-1].append(node)
    return parts
