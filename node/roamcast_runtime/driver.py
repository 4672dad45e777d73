"""Drives a node on asyncio, and gives programs `publish`, `subscribe` and `async for`.

    driver = Driver(node, radios, clock, save, log)
    asyncio.create_task(driver.run())
    await driver.publish({"kind": "temp", "value": 31.5})
    async for event in await driver.subscribe("kind = 'alarm'"):
        ...

A radio has a `link` and `send(frame, address)`; whoever reads it calls `Driver.receive`.
Every board loads this, so all that a plain event doesn't need is imported on first use.
"""

import asyncio

from roamcast.errors import Busy
from roamcast.node import take
from roamcast_runtime.driving import RETRY_MS
from roamcast_runtime.event import Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, Protocol

    from roamcast.link import Link
    from roamcast.node import Node
    from roamcast.services.subscriptions import Delivery
    from roamcast_runtime.driving import Sink
    from roamcast_runtime.files.arrivals import Arrival
    from roamcast_runtime.files.receiving import Receiver
    from roamcast_runtime.queueing import Sorter

    class Sender(Protocol):
        link: Link

        def send(self, frame: bytes, address: Any) -> None: ...


# Frames per link and turn: a long queue must not keep the node from listening.
BURST = 32
_KEPT_BEYOND = 64  # a subscription's capacity: as many as a host has under way
_LONGEST_SLEEP_MS = 60000


class Subscription:
    """A bounded queue of events, which drops its oldest live one rather than hold up the node.

    Kept events needn't be dropped: once it is half full, their holders keep them until it is empty.
    """

    sorter: "Sorter | None" = None  # from its first event that isn't plain

    def __init__(self, driver: "Driver", filter: str, capacity: int) -> None:
        self.number = driver.node.subscribe(filter, driver.clock())
        self.queue: "list[tuple[Delivery, int]]" = []
        self._driver = driver
        self._capacity = capacity
        self._missed = 0
        self._changed = asyncio.Event()
        driver.sinks[self.number] = self
        driver.wake()

    def put(self, delivery: "Delivery") -> None:
        queue = self.queue
        if self.sorter or delivery.urgent or delivery.latest or delivery.expires:
            from roamcast_runtime.queueing import Sorter

            self.sorter = self.sorter or Sorter(self._driver, self.number, queue)
            self._missed += self.sorter.add(delivery, self._capacity)
        else:
            queue.append((delivery, self._driver.clock()))
        if len(queue) > self._capacity:
            # Kept events that came before the pause took hold have been receipted.
            at = 0
            while at < len(queue) and queue[at][0].kept:
                at += 1
            if at < len(queue) or at > self._capacity + _KEPT_BEYOND:
                self._missed += 1
                self._driver.node.drop("slow_subscriber", queue.pop(at % len(queue))[0].name)
        if 2 * len(self.queue) >= self._capacity:
            self._driver.node.subscriptions.pause(self.number, True)
        self._changed.set()

    def pop(self) -> Event:
        delivery, since = self.queue.pop(0)
        subscriptions = self._driver.node.subscriptions
        if not self.queue and self.number in subscriptions.paused:
            subscriptions.pause(self.number, False)
            self._driver.wake()
        missed, self._missed = self._missed, 0
        return Event(self._driver, delivery, self._driver.clock() - since, missed)

    def close(self) -> None:
        self._driver.remove(self.number)
        self.queue.clear()
        self._changed.set()

    def __aiter__(self) -> "Subscription":
        return self

    async def __anext__(self) -> Event:
        while not (self.sorter.expire() if self.sorter else self.queue):
            if self._driver.sinks.get(self.number) is not self:
                raise StopAsyncIteration
            self._changed.clear()
            await self._changed.wait()
        return self.pop()


class Driver:
    """`save(changes)` returns whether all changes so far are stored; `log` takes records.

    Without `save`, nothing is stored and no event can be kept.
    """

    before_publish: "Callable[[], object] | None" = None  # a board measures its heap
    arrivals: "list[Arrival] | None" = None  # the files on offer here, once a program takes any

    def __init__(
        self,
        node: "Node",
        radios: "Sequence[Sender]",
        clock: "Callable[[], int]",
        save: "Callable[[dict[bytes, bytes | None]], bool] | None" = None,
        log: "Callable[[list[dict[str, Any]]], object] | None" = None,
    ) -> None:
        self.node = node
        self.radios = radios
        self.clock = clock
        self.sinks: "dict[int, Sink]" = {}
        self._save = save
        self._log = log
        self._unstored: "list[Delivery]" = []  # kept events, until the record of them is stored
        self._woken = asyncio.Event()

    async def publish(
        self,
        attrs: "dict[str, Any]",
        keep: float = 0,
        wait: bool = True,
        *,
        urgent: bool = False,
        expires: float = 0,
        latest: str = "",
    ) -> str:
        """The event's id, once the node has accepted it. `keep` and `expires` are in seconds.

        It is "" if the event expired or was replaced while it waited for a busy node.
        """
        if urgent or expires or latest:
            from roamcast_runtime.publishing import accept

            event = await accept(self, attrs, round(keep * 1000), wait, urgent, expires, latest)
        else:
            while True:
                if self.before_publish:
                    self.before_publish()
                try:
                    event = self.node.publish(attrs, self.clock(), round(keep * 1000))
                    break
                except Busy:
                    if not wait:
                        raise
                await asyncio.sleep(RETRY_MS / 1000)
                while not self.node.ready(self.clock(), keep > 0):  # cheaper than to encode again
                    await asyncio.sleep(RETRY_MS / 1000)
        self.wake()
        self.flush()
        if keep and not (self._save and self.node.storage.working):
            raise OSError("not stored")
        await asyncio.sleep(0)  # a loop of publishes must let the node and its subscribers run
        return event

    async def request(
        self, attrs: "dict[str, Any]", timeout: float = 5, *, urgent: bool = False
    ) -> Event:
        """The first reply. Raises `NoSubscriber` at once, or `NoReply` after `timeout` seconds."""
        from roamcast_runtime.asking import request

        return await request(self, attrs, timeout, urgent)

    async def request_all(
        self, attrs: "dict[str, Any]", timeout: float = 5, *, count: int = 0, urgent: bool = False
    ) -> list[Event]:
        """The replies that come within `timeout` seconds, or the first `count` of them."""
        from roamcast_runtime.asking import request_all

        return await request_all(self, attrs, timeout, count, urgent)

    async def send_file(
        self, path: str, attrs: "dict[str, Any]", *, wait: float = 10, timeout: float = 300
    ) -> list[int]:
        """The ids of the nodes that took it, once all the known receivers have it whole."""
        self.node.files()  # raises `Busy` if there is no room for more code
        from roamcast_runtime.files.sending import send_file

        return await send_file(self, path, attrs, wait, timeout)

    async def receive_files(self, filter: str, folder: str) -> "Receiver":
        self.node.files()
        from roamcast_runtime.files.receiving import Receiver

        return Receiver(self, filter, folder)

    async def subscribe(self, filter: str, capacity: int = 16) -> Subscription:
        return Subscription(self, filter, capacity)

    async def unsubscribe(self, subscription: Subscription) -> None:
        subscription.close()

    async def status(self) -> "dict[str, Any]":
        return self.node.status()

    def remove(self, number: int) -> None:
        if self.sinks.pop(number, None):
            self.node.unsubscribe(number, self.clock())
            self.wake()

    def receive(
        self, link: "Link", frame: bytes, address: "Any" = None, signal: "int | None" = None
    ) -> None:
        self.node.receive(link, frame, self.clock(), address, signal)
        self.wake()

    def wake(self) -> None:
        """Ask for a turn soon."""
        self._woken.set()

    async def run(self) -> None:
        # One alarm serves many turns, where `wait_for` would make two tasks for each.
        rings = self.clock()
        alarm = asyncio.create_task(self._ring(rings))
        try:
            while True:
                self._woken.clear()
                due = self.turn()
                if due < rings or alarm.done():
                    alarm.cancel()
                    rings = due
                    alarm = asyncio.create_task(self._ring(due))
                await self._woken.wait()
        finally:
            alarm.cancel()

    async def _ring(self, time: int) -> None:
        await asyncio.sleep(max(time - self.clock(), 1) / 1000)
        self.wake()

    def turn(self) -> int:
        """Do all that is due, and return the time of the next turn."""
        node = self.node
        now = self.clock()
        if node.deadline() <= now:
            node.advance(now)
            now = node.clock.now  # later, if a timer has read the clock to publish
        if node.storage.promises:  # before they can be put in a frame
            self.flush()
        outgoing = []
        for radio in self.radios:
            for _ in range(BURST):
                due = radio.link.due()
                pulled = due is not None and due <= now and node.transmit(radio.link, now)
                if not pulled:
                    break
                outgoing.append((radio, pulled))
        self.flush()  # first, so that no frame is on the air that the log doesn't know of
        for radio, (frame, address) in outgoing:
            try:
                radio.send(frame, address)
            except OSError:
                node.drop("send_failed")
        deadline = min(node.deadline(), now + _LONGEST_SLEEP_MS)
        for radio in self.radios:
            due = radio.link.due()
            if due is not None and due < deadline:
                deadline = due
        return deadline

    def flush(self, retry: bool = False) -> None:
        """Drain the node's outputs. With `retry`, save even if there is nothing new."""
        node = self.node
        output = node.deliveries or node.records or node.saves or node.storage.promises
        if not (output or self._unstored or retry):
            return
        # A named subscription stores its events along with the saves, and the others follow those.
        for delivery in take(node.deliveries):
            if delivery.subscription in node.subscriptions.names:
                self._hand(delivery)
            else:
                self._unstored.append(delivery)
        # The log goes first, or a crash could leave a stored delivery that it doesn't know of.
        records = take(node.records)
        if records and self._log:
            self._log(records)
        saves = take(node.saves)
        if saves or retry or node.storage.promises:
            node.report_stored(not self._save or self._save(saves))
        deliveries, self._unstored = self._unstored, []
        for delivery in deliveries:
            if delivery.kept and not node.storage.working:  # a restart would deliver it again
                self._unstored.append(delivery)
            else:
                self._hand(delivery)

    def _hand(self, delivery: "Delivery") -> None:
        sink = self.sinks.get(delivery.subscription)
        if sink:
            sink.put(delivery)
