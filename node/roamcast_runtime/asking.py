"""A program's requests. A board loads this when its app first asks."""

import asyncio

from roamcast.errors import Busy, NoReply, Refused
from roamcast.wire.event import LIFETIME
from roamcast_runtime.driving import RETRY_MS
from roamcast_runtime.event import Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast.services.subscriptions import Delivery
    from roamcast_runtime.driving import Driving

_MOST_REPLIES = 512


class Question:
    """One request, and the replies to it. It must be closed in the end."""

    def __init__(self, driver: "Driving", began: int, timeout: int, count: int) -> None:
        """It is over `timeout` ms after it `began`, or with `count` replies."""
        most = min(2 * driver.node.limits.requests, _MOST_REPLIES)
        if not 0 <= count <= most:
            raise Refused("a request can gather up to %d replies" % most)
        self.driver = driver
        self.end = began + timeout
        self.count = count or most
        self.id = ""
        self.replies: "list[tuple[Delivery, int]]" = []  # each with the time at which it came
        self.complete = asyncio.Event()
        sink = driver.sinks.get(0)  # replies are for no subscription
        self.open = sink if isinstance(sink, _Open) else _Open()
        driver.sinks[0] = self.open

    def left(self) -> int:
        """The ms for which it still waits."""
        return 0 if self.complete.is_set() else max(self.end - self.driver.clock(), 0)

    def send(self, attrs: "dict[str, Any]", urgent: bool, besides: int = 0) -> None:
        """Raises `Busy` if it has to be tried again."""
        driver = self.driver
        now = driver.clock()
        if now >= self.end:
            driver.node.drop("expired")
            return
        self.id = driver.node.request(attrs, now, self.end - now, urgent, besides)
        self.open.questions[self.id] = self
        driver.wake()

    def events(self) -> list[Event]:
        now = self.driver.clock()
        return [Event(self.driver, reply, now - since, 0) for reply, since in self.replies]

    def close(self) -> None:
        self.open.questions.pop(self.id, None)


class _Open:
    """Hands each reply to its question. The node's limit on requests bounds them."""

    def __init__(self) -> None:
        self.questions: dict[str, Question] = {}

    def put(self, delivery: "Delivery") -> None:
        question = self.questions.get(delivery.request)
        if question:
            question.replies.append((delivery, question.driver.clock()))
            if len(question.replies) == question.count:
                question.close()
                question.complete.set()


async def request_all(
    driver: "Driving", attrs: "dict[str, Any]", timeout: float, count: int, urgent: bool
) -> list[Event]:
    if not 0 < timeout <= LIFETIME // 1000:
        raise Refused("a request's timeout is over 0 and up to %d seconds" % (LIFETIME // 1000))
    question = Question(driver, driver.clock(), max(round(timeout * 1000), 1), count)
    try:
        while True:
            if driver.before_publish:
                driver.before_publish()
            try:
                question.send(attrs, urgent)
                break
            except Busy:
                await asyncio.sleep(RETRY_MS / 1000)
        driver.flush()
        while question.left():
            try:
                await asyncio.wait_for(question.complete.wait(), question.left() / 1000)
            except asyncio.TimeoutError:  # noqa: UP041 (MicroPython has no other)
                continue
        return question.events()
    finally:
        question.close()


async def request(
    driver: "Driving", attrs: "dict[str, Any]", timeout: float, urgent: bool
) -> Event:
    for event in await request_all(driver, attrs, timeout, 1, urgent):
        return event
    raise NoReply("no reply came within %g seconds" % timeout)
