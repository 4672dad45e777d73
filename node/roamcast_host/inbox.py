"""The events that a client has read from the node, and has yet to hand to its program.

What waits in a socket is out of the node's reach. So a client reads ahead, and does here what the
node does in its own queues: it drops expired and replaced events, and puts urgent ones first.
"""

import time
from collections import OrderedDict
from typing import NamedTuple

from roamcast_host import protocol
from roamcast_host.protocol import Event, Message

CAPACITY = 4096


class _Entry(NamedTuple):
    event: Event
    since: int  # when its age and its time left were true


class Inbox:
    def __init__(self) -> None:
        self.dropped: list[tuple[str, str]] = []  # the reason and the id, for the node to count
        self._count = 0  # events are numbered as they come
        self._urgent: OrderedDict[int, _Entry] = OrderedDict()
        self._plain: OrderedDict[int, _Entry] = OrderedDict()
        self._latest: dict[str, int] = {}
        self._overtaken: dict[int, int] = {}  # by source: up to which number its events are late
        self._missed = 0  # what dropped events had to report

    def __len__(self) -> int:
        return len(self._urgent) + len(self._plain)

    def add(self, message: Message) -> None:
        event = protocol.read_event(message)
        self._count += 1
        if event.latest:
            if older := self._latest.get(event.latest):
                replaced = self._urgent.pop(older, None) or self._plain.pop(older)
                self._drop("superseded", replaced.event)
            self._latest[event.latest] = self._count
        since = message.get("sent_ns") or time.monotonic_ns()
        (self._urgent if event.urgent else self._plain)[self._count] = _Entry(event, since)

    def take(self) -> tuple[Event, bool] | None:
        """The next event, and whether it has overtaken any."""
        while queue := self._urgent or self._plain:
            number, (event, since) = queue.popitem(last=False)
            self._latest.pop(event.latest, None)
            waited = max(time.monotonic_ns() - since, 0) // 1_000_000
            if event.expires_in_ms and waited >= event.expires_in_ms:
                self._drop("expired", event)
                continue
            late = number < self._overtaken.get(event.source, 0)
            ahead = next(iter(self._plain), number) < number
            if ahead:
                self._overtaken[event.source] = number
            elif not self._plain or len(self._overtaken) > CAPACITY:
                first = next(iter(self._plain), self._count)
                self._overtaken = {s: n for s, n in self._overtaken.items() if n > first}
            if waited or late or self._missed:
                event = event._replace(
                    age_ms=event.age_ms + waited,
                    expires_in_ms=event.expires_in_ms and event.expires_in_ms - waited,
                    late=event.late or late,
                    missed=event.missed + self._missed,
                )
                self._missed = 0
            return event, ahead
        return None

    def _drop(self, reason: str, event: Event) -> None:
        self.dropped.append((reason, event.id))
        self._missed += event.missed
