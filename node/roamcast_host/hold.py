"""The events that one named subscription holds on disk, by number.

Live and kept events stand apart, since only a live one may give way: a kept one has been receipted,
so its publisher won't send it again.
"""

import json
import struct
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from heapq import merge
from itertools import islice, repeat

from roamcast.services.subscriptions import Delivery
from roamcast.wire.origin import key_of
from roamcast_host import moments
from roamcast_host.jsonform import dumps
from roamcast_host.moments import Moment
from roamcast_host.protocol import Event
from roamcast_host.store import Store

_INDEX_BYTES = 256  # of memory for each event, counted so that small ones are bounded too


class DiskQueue:
    """Events of one kind, oldest first."""

    def __init__(self, store: Store, prefix: bytes) -> None:
        self._store = store
        self._prefix = prefix
        keys = store.keys(prefix)
        self.numbers = deque(int.from_bytes(key[-8:]) for key in keys)
        self.size = sum(store.size(key) + _INDEX_BYTES for key in keys)

    def add(self, number: int, delivery: Delivery) -> None:
        boot, monotonic, wall = moments.now()
        event = [delivery.id, delivery.source, delivery.age_ms, delivery.attrs]
        value = dumps([boot, monotonic, *event, wall, delivery.age_bound]).encode()
        self.numbers.append(number)
        self.size += len(value) + _INDEX_BYTES
        self._store.update({self._key(number): value}, durable=True)

    def after(self, number: int) -> Iterator[int]:
        return islice(self.numbers, bisect_right(self.numbers, number), None)

    def read(self, number: int) -> Event | None:
        """The event with its age as of now; None if it is damaged."""
        try:
            boot, monotonic, event, source, age, attrs, *more = json.loads(
                self._store[self._key(number)]
            )
            key_of(event)
            wall, bound = more or (None, False)
            waited, unsure = moments.elapsed(Moment(boot, monotonic, wall), moments.now())
            return Event(event, source, age + waited, attrs, age_bound=bool(bound or unsure))
        except (ValueError, TypeError, KeyError, AttributeError, struct.error):
            return None

    def remove_oldest(self) -> None:
        key = self._key(self.numbers.popleft())
        self.size -= self._store.size(key) + _INDEX_BYTES
        self._store.update({key: None})

    def _key(self, number: int) -> bytes:
        return self._prefix + number.to_bytes(8)


class Hold:
    def __init__(self, store: Store, name: str) -> None:
        self.kept = DiskQueue(store, f"queued/{name}/".encode())
        self.live = DiskQueue(store, f"queued-live/{name}/".encode())
        self._queues = (self.kept, self.live)

    def __len__(self) -> int:
        return len(self.kept.numbers) + len(self.live.numbers)

    @property
    def size(self) -> int:
        return self.kept.size + self.live.size

    def newest(self) -> int:
        return max(queue.numbers[-1] if queue.numbers else 0 for queue in self._queues)

    def after(self, number: int) -> Iterator[tuple[int, DiskQueue]]:
        """The later numbers in order, each with its queue."""
        tails = [zip(queue.after(number), repeat(queue)) for queue in self._queues]
        return merge(*tails, key=lambda place: place[0])

    def remove_through(self, number: int) -> None:
        for queue in self._queues:
            while queue.numbers and queue.numbers[0] <= number:
                queue.remove_oldest()
