"""The way into the mesh for HTTP and MQTT, which share one allowance of its airtime."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from roamcast.errors import Busy, Refused
from roamcast_gateway.call import Call, Request
from roamcast_gateway.database import OWN
from roamcast_gateway.rate import Rate
from roamcast_host import protocol
from roamcast_host.client import Client, NoNode
from roamcast_host.jsonform import Attrs

TIMEOUT_SECONDS = 5
"""Of a request that states none."""
LONGEST_TIMEOUT = protocol.TIMEOUT_SECONDS
REPLIES = 512
"""The most that a node gathers for one request."""
_BURST_SECONDS = 5
_URGENT_CREDIT = 10  # or a backlog of plain events would use up the allowance as it is earned


class TooFast(Busy):
    """Nothing was published. Try again later."""


class Publisher:
    def __init__(self, state: str, per_second: float) -> None:
        self.bystander: Callable[[Attrs], int] = lambda _: 0
        """Gives the node's subscription that would take a request but never answer it, or 0."""
        self._state = state
        self._rate = Rate(per_second, max(1, per_second * _BURST_SECONDS))

    def publish(
        self,
        attrs: Attrs,
        keep: float = 0,
        age_ms: int = 0,
        *,
        urgent: bool = False,
        expires: float = 0,
        latest: str = "",
    ) -> str:
        """Never waits for room: raises Busy instead. The id is "" if it has expired meanwhile."""
        with self._allowed(attrs, urgent), Client(self._state) as client:
            return client.publish(
                attrs, keep, False, age_ms, urgent=urgent, expires=expires, latest=latest
            )

    def ask(self, attrs: Attrs, timeout: float, count: int, urgent: bool) -> Request:
        """For `count` replies, or with 0 for all within the timeout."""
        besides = self.bystander(attrs)
        line = protocol.ask_request(attrs, timeout, count, urgent, stream=True, besides=besides)
        with self._allowed(attrs, urgent):
            return Request(Call(self._state, line), timeout)

    def reply(self, token: bytes, attrs: Attrs) -> Call:
        """The node answers once it has room, with an `id` that is "" if it is too late."""
        line = protocol.reply_request(token.hex(), attrs)
        with self._allowed(attrs, False):
            return Call(self._state, line)

    @contextmanager
    def _allowed(self, attrs: Attrs, urgent: bool) -> Iterator[None]:
        if OWN in attrs:  # or a broker's client could run trials
            raise Refused(f"the attribute {OWN!r} is reserved for Roamcast's own events")
        if not self._rate.take(_URGENT_CREDIT if urgent else 0):
            raise TooFast(
                f"the gateway publishes at most {self._rate.per_second:g} events a second"
            )
        try:
            yield
        except (Busy, NoNode):  # it took no airtime
            self._rate.give_back()
            raise
