"""The events that one named subscription holds on disk, by number.

Live and kept events stand apart, since only a live one may give way: a kept one has been receipted,
so its publisher won't send it again. An event that isn't plain has its marks at its record's end.
"""

import json
import struct
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterator
from heapq import heapify, heappop, heappush, merge
from itertools import islice, repeat
from typing import Any

from roamcast.services.subscriptions import Delivery
from roamcast.wire.origin import key_of
from roamcast_host import moments
from roamcast_host.excused import Excused
from roamcast_host.jsonform import dumps
from roamcast_host.protocol import Event
from roamcast_host.store import Store

_INDEX_BYTES = 256  # of memory for each event, counted so that small ones are bounded too
_URGENT_SPARED = 64  # at the head of a full hold; beyond that they too give way
_MARKS = {"late": bool, "urgent": bool, "expires": int, "latest": str, "token": str}


class DiskQueue:
    """Events of one kind, oldest first."""

    def __init__(self, store: Store, prefix: bytes, kept: bool) -> None:
        self._kept = kept
        self._store = store
        self._prefix = prefix
        # An event under a damaged key has no number, and leaves a gap.
        keys = [key for key in store.keys(prefix) if len(key) == len(prefix) + 8]
        self.numbers = deque(int.from_bytes(key[-8:]) for key in keys)
        self.size = sum(store.size(key) + _INDEX_BYTES for key in keys)

    def add(self, number: int, delivery: Delivery) -> None:
        boot, monotonic, wall = moments.now()
        event = [delivery.id, delivery.source, delivery.age_ms, delivery.attrs]
        record = [boot, monotonic, *event, wall, delivery.age_bound]
        kinds = (delivery.late, delivery.urgent, delivery.expires)
        marks = zip(_MARKS, (*kinds, delivery.latest.hex(), delivery.token.hex()), strict=True)
        if given := {name: mark for name, mark in marks if mark}:
            record.append(given)
        value = dumps(record).encode()
        self.numbers.append(number)
        self.size += len(value) + _INDEX_BYTES
        self._store.update({self._key(number): value}, durable=True)

    def after(self, number: int) -> Iterator[int]:
        return islice(self.numbers, bisect_right(self.numbers, number), None)

    def __contains__(self, number: int) -> bool:
        at = bisect_left(self.numbers, number)
        return at < len(self.numbers) and self.numbers[at] == number

    def marked(self) -> list[int]:
        """The numbers of the events that may have marks, found without parsing any."""
        return [number for number in self.numbers if self._store[self._key(number)][-2:] == b"}]"]

    def read(self, number: int) -> Event | None:
        """The event as of now, with a negative time left if it has expired; None if damaged."""
        try:
            boot, monotonic, event, source, age, attrs, *more = json.loads(
                self._store[self._key(number)]
            )
            key_of(event)
            wall, bound = more[:2] or (None, False)
            waited, unsure = moments.elapsed(moments.restored(boot, monotonic, wall), moments.now())
            age, bound = age + waited, bool(bound or unsure)
            marks = _read_marks(more[2], age, bound) if more[2:] else {}
            return Event(event, int(source), age, attrs, age_bound=bound, kept=self._kept, **marks)
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError, struct.error):
            return None

    def remove(self, number: int) -> None:
        del self.numbers[0 if self.numbers[0] == number else bisect_left(self.numbers, number)]
        key = self._key(number)
        self.size -= self._store.size(key) + _INDEX_BYTES
        self._store.update({key: None})

    def _key(self, number: int) -> bytes:
        return self._prefix + number.to_bytes(8)


def _read_marks(stored: dict[str, Any], age: int, bound: bool) -> dict[str, Any]:
    marks = {name: kind(stored[name]) for name, kind in _MARKS.items() if name in stored}
    if expires := marks.pop("expires", 0):  # an event of unknown age may be too old
        marks["expires_in_ms"] = -1 if bound else int(expires - age) or 1
    return marks | {"asks": "token" in marks}


class Hold:
    def __init__(self, store: Store, name: str) -> None:
        self.kept = DiskQueue(store, f"queued/{name}/".encode(), kept=True)
        self.live = DiskQueue(store, f"queued-live/{name}/".encode(), kept=False)
        self.excused = Excused(store, f"excused/{name}/".encode())
        self.urgent: list[int] = []  # in order
        self.latest: dict[str, int] = {}
        self._queues = (self.kept, self.live)
        self._names: dict[int, str] = {}  # the reverse of `latest`
        self._ends: list[tuple[int, int]] = []  # a heap of times to expire at, with numbers
        for number in merge(self.kept.marked(), self.live.marked()):
            if event := self.read(number):
                self._index(number, event.urgent, event.latest, event.expires_in_ms)

    def add(self, number: int, delivery: Delivery) -> None:
        (self.kept if delivery.kept else self.live).add(number, delivery)
        left = delivery.expires and (delivery.expires - delivery.age_ms or 1)
        self._index(number, delivery.urgent, delivery.latest.hex(), left)

    def _index(self, number: int, urgent: bool, latest: str, left: int) -> None:
        if urgent:
            self.urgent.append(number)
        if latest:
            self.latest[latest], self._names[number] = number, latest
        if left:
            if len(self._ends) > 2 * len(self) + 64:  # most are of events that have gone
                self._ends = [end for end in self._ends if end[1] in self]
                heapify(self._ends)
            heappush(self._ends, (moments.monotonic_ms() + left, number))

    def __contains__(self, number: int) -> bool:
        return number in self.live or number in self.kept

    def read(self, number: int) -> Event | None:
        return (self.live if number in self.live else self.kept).read(number)

    def expired(self) -> Iterator[int]:
        """The numbers of the events that have expired since it was last asked."""
        while self._ends and self._ends[0][0] < moments.monotonic_ms():
            if (number := heappop(self._ends)[1]) in self:
                yield number

    def excuse(self, number: int) -> None:
        """Removes an event that won't be missed."""
        if number in self:
            self.remove(number)
            self.excused.add(number, number)

    def remove(self, number: int, queue: DiskQueue | None = None) -> None:
        (queue or (self.live if number in self.live else self.kept)).remove(number)
        self.latest.pop(self._names.pop(number, ""), None)
        at = bisect_left(self.urgent, number)
        if self.urgent[at : at + 1] == [number]:
            del self.urgent[at]

    def least_needed(self) -> int:
        """The oldest live event that isn't urgent; failing that, the oldest live one."""
        for number in islice(self.live.numbers, _URGENT_SPARED):
            at = bisect_left(self.urgent, number)
            if self.urgent[at : at + 1] != [number]:
                return number
        return self.live.numbers[0]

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
                self.remove(queue.numbers[0], queue)
        self.excused.remove_through(number)
