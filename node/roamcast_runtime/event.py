"""An event as a board's app gets it."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast.services.subscriptions import Delivery
    from roamcast_runtime.driving import Driving


class Event:
    """`missed` counts the events just before this one that a slow subscriber lost."""

    def __init__(self, driver: "Driving", delivery: "Delivery", waited: int, missed: int) -> None:
        self._driver = driver
        self.delivery = delivery
        self.id = delivery.id
        self.source = delivery.source
        self.age_ms = delivery.age_ms + waited
        self.age_bound = delivery.age_bound
        self.attrs = delivery.attrs
        self.missed = missed
        self.late = delivery.late
        self.asks = bool(delivery.token)

    async def reply(self, attrs: "dict[str, Any]") -> str:
        """Answers a request. Gives the reply's id, or "" if the request has timed out."""
        from roamcast_runtime.replying import reply

        return await reply(self._driver, self.delivery.token, attrs)
