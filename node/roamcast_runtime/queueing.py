"""What urgent, expiring and `latest` events do in a subscription's queue.

A board loads this when the first of them is delivered to it.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.services.subscriptions import Delivery
    from roamcast_runtime.driving import Driving


class Sorter:
    def __init__(self, driver: "Driving", number: int, queue: "list[tuple[Delivery, int]]") -> None:
        self.driver = driver
        self.number = number  # of the subscription
        self.queue = queue
        self.soonest: int | None = None  # no event in the queue expires before this

    def add(self, delivery: "Delivery", capacity: int) -> int:
        """Puts an event in its place. Gives the number of others that were lost to make room."""
        queue = self.queue
        node = self.driver.node
        for at in range(len(queue) if delivery.latest else 0):
            if queue[at][0].latest == delivery.latest:
                node.drop("superseded", queue.pop(at)[0].name)
                break
        place = len(queue)
        while delivery.urgent and place and not queue[place - 1][0].urgent:
            place -= 1
            if queue[place][0].source == delivery.source:
                queue[place][0].late = True
        queue.insert(place, (delivery, self.driver.clock()))
        self._watch(*queue[place])
        if len(queue) > capacity and len(self.expire()) > capacity:
            for at in range(len(queue)):
                if not (queue[at][0].kept or queue[at][0].urgent):
                    node.drop("slow_subscriber", queue.pop(at)[0].name)
                    return 1
        return 0

    def expire(self) -> "list[tuple[Delivery, int]]":
        """Drops what has expired, and gives the queue."""
        queue = self.queue
        now = self.driver.clock()
        if self.soonest is not None and self.soonest < now:
            self.soonest = None
            fresh = []
            for item in queue:
                delivery, since = item
                if delivery.expires and delivery.age_ms + now - since > delivery.expires:
                    self.driver.node.drop("expired", delivery.name)
                else:
                    fresh.append(item)
                    self._watch(delivery, since)
            queue[:] = fresh
            if not queue:
                self.driver.node.subscriptions.pause(self.number, False)
            self.driver.wake()
        return queue

    def _watch(self, delivery: "Delivery", since: int) -> None:
        end = since + delivery.expires - delivery.age_ms
        if delivery.expires and (self.soonest is None or end < self.soonest):
            self.soonest = end
