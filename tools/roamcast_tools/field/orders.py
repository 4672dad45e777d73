"""An order from `roamcast set`: settings for some nodes, spread as a notice until they answer."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from roamcast.errors import Refused
from roamcast.services.notices import LONGEST
from roamcast.wire import attrs, cbor
from roamcast.wire.leaves import ITEM_BYTES
from roamcast.wire.notice import BODY_BYTES
from roamcast_host.client import Client, Subscription
from roamcast_runtime.topics import SET

Outcome = dict[str, Any]
"""A `node` and its `state`: acknowledged, refused with a `reason`, or pending."""


class Order:
    def __init__(self, nodes: Iterable[int], settings: dict[str, Any]) -> None:
        self._nodes = sorted(nodes)
        size = len(attrs.encode(settings, sys.maxsize))
        if size > ITEM_BYTES:
            raise Refused(f"the settings take {size} bytes, and an order holds {ITEM_BYTES}")
        self._body = cbor.encode([self._nodes, settings])
        if len(self._body) > BODY_BYTES:
            raise Refused(f"{len(self._nodes)} nodes don't fit one order: name fewer at a time")

    def give(self, client: Client, wait: float) -> Iterator[Outcome]:
        """Sends it now. Yields each answer as it comes, and after `wait` seconds the silent."""
        replies = client.subscribe("roamcast = 'set'")
        return self._outcomes(client, replies, client.post(SET, self._body, LONGEST), wait)

    def withdraw(self, client: Client) -> None:
        client.post(SET, self._body, 0)

    def _outcomes(
        self, client: Client, replies: Subscription, serial: int, wait: float
    ) -> Iterator[Outcome]:
        began = time.monotonic()
        pending = list(self._nodes)
        while pending and (left := began + wait - time.monotonic()) > 0:
            reply = replies.get(left)
            if reply and reply.source in pending and reply.attrs.get("order") == serial:
                pending.remove(reply.source)
                after = round(time.monotonic() - began, 1)
                outcome = {"node": reply.source, "state": "acknowledged", "after_s": after}
                if "refused" in reply.attrs:
                    outcome |= {"state": "refused", "reason": str(reply.attrs["refused"])}
                yield outcome
        yield from ({"node": node, "state": "pending"} for node in pending)
        if not pending:
            with suppress(Refused):  # another order may have taken its place
                self.withdraw(client)
