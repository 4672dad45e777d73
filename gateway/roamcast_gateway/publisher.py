"""The way into the mesh for HTTP and MQTT, which share one allowance of its airtime."""

from roamcast.errors import Busy, Refused
from roamcast_gateway.database import OWN
from roamcast_gateway.rate import Rate
from roamcast_host.client import Client
from roamcast_host.jsonform import Attrs

_BURST_SECONDS = 5


class TooFast(Busy):
    """Nothing was published. Try again later."""


class Publisher:
    def __init__(self, state: str, per_second: float) -> None:
        self._state = state
        self._rate = Rate(per_second, max(1, per_second * _BURST_SECONDS))

    def publish(self, attrs: Attrs, keep: float = 0, age_ms: int = 0) -> str:
        """Never waits for room: raises Busy instead."""
        if OWN in attrs:  # or a broker's client could run trials
            raise Refused(f"the attribute {OWN!r} is reserved for Roamcast's own events")
        if not self._rate.take():
            raise TooFast(
                f"the gateway publishes at most {self._rate.per_second:g} events a second"
            )
        with Client(self._state) as client:
            return client.publish(attrs, keep, wait=False, age_ms=age_ms)
