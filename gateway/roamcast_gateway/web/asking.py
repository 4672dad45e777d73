"""Requests over HTTP. Each waits in a thread of its own, so that the other routes never do."""

from contextlib import closing

import anyio

from roamcast.errors import Busy
from roamcast_gateway.gateway import Gateway
from roamcast_gateway.publisher import TooFast
from roamcast_host.jsonform import Attrs

ASKERS = 32
_POLL_SECONDS = 0.25  # for the gateway's stop


class Askers:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._threads = anyio.CapacityLimiter(ASKERS)
        self._open = 0

    async def ask(self, attrs: Attrs, timeout: float, count: int, urgent: bool) -> list[Attrs]:
        if self._open >= ASKERS:
            raise TooFast(f"the gateway waits for replies to {ASKERS} requests at once")
        self._open += 1
        try:
            return await anyio.to_thread.run_sync(
                self._gather, attrs, timeout, count, urgent, limiter=self._threads
            )
        finally:
            self._open -= 1

    def _gather(self, attrs: Attrs, timeout: float, count: int, urgent: bool) -> list[Attrs]:
        replies: list[Attrs] = []
        with closing(self._gateway.publisher.ask(attrs, timeout, count, urgent)) as request:
            while not request.over:
                if self._gateway.stop.is_set():
                    raise Busy("the gateway is stopping; the request may have been sent")
                if reply := request.next_reply(_POLL_SECONDS):
                    replies.append(reply)
        if not replies:
            raise request.no_reply()
        return replies
