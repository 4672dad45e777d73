"""The broker's messages into the mesh. Each is acknowledged once the node has accepted it."""

import logging
import time
from codecs import BOM_UTF8
from collections import Counter, deque
from collections.abc import Sequence
from functools import partial

from paho.mqtt.client import MQTTMessage, topic_matches_sub

from roamcast.errors import Busy, Refused
from roamcast_gateway.database import FROM_MQTT, OWN, Stored
from roamcast_gateway.mqtt import topics
from roamcast_gateway.mqtt.broker import Connection
from roamcast_gateway.publisher import Publisher
from roamcast_gateway.rate import Rate
from roamcast_gateway.store import Store
from roamcast_host.client import NoNode
from roamcast_host.jsonform import Attrs, flatten, loads, typed

WAITING, WAITING_BYTES = 10_000, 8 << 20
_NOTE = "mqtt filters"
_REMEMBERED = 256
_DISPLACED = f"payload.{FROM_MQTT}"


class Inbound:
    def __init__(
        self,
        filters: Sequence[str],
        discovery_prefix: str | None,
        store: Store,
        publisher: Publisher,
        counts: Counter[str],
    ) -> None:
        self.problem: str | None = None
        self._filters = filters
        noted = store.note(_NOTE, [])
        self._former = [filter for filter in noted if filter not in filters][-_REMEMBERED:]
        if noted != (used := [*self._former, *filters]):
            store.save_note(_NOTE, used)
        self._own = (topics.NODES, topics.GATEWAYS, f"{discovery_prefix or 'homeassistant'}/")
        self._publisher = publisher
        self._counts = counts
        self._waiting: deque[MQTTMessage] = deque()
        self._bytes = 0
        self._first_seen: dict[int, float] = {}
        self._warnings = Rate(per_second=0.1, burst=10)

    def brought(self, event: Stored) -> bool:
        """Whether the event is a message of these topics, taken in here or by another gateway."""
        topic = event.attrs.get(FROM_MQTT)
        return type(topic) is str and self._takes(topic)

    def connected(self, connection: Connection) -> None:
        self.problem = None
        for filter in self._filters:
            connection.subscribe(filter, partial(self._not_subscribed, filter))
        # The session keeps an earlier run's subscriptions, and each brings its own copy.
        for filter in self._former:
            connection.unsubscribe(filter)

    def arrived(self, message: MQTTMessage) -> None:
        # The broker holds back QoS 1 messages beyond the window, but nothing slows QoS 0.
        if message.qos == 0 and (len(self._waiting) >= WAITING or self._bytes >= WAITING_BYTES):
            self._counts["dropped"] += 1
            self._warn(message, "dropped, as messages come faster than the mesh takes them")
            return
        first_seen = self._first_seen.pop(message.mid, None)
        if message.dup and first_seen is not None:
            message.timestamp = first_seen
        self._waiting.append(message)
        self._bytes += _size(message)

    def work(self, connection: Connection) -> None:
        while self._waiting:
            message = self._waiting[0]
            try:
                if (attrs := self._attrs(message)) is not None:
                    waited = time.monotonic() - message.timestamp
                    self._publisher.publish(attrs, age_ms=int(waited * 1000))
                    self._counts["taken"] += 1
            except (Busy, NoNode):
                return
            except Refused as error:
                self._counts["refused"] += 1
                self._warn(message, error)
            self._bytes -= _size(message)
            connection.acknowledge(self._waiting.popleft())

    def disconnected(self) -> None:
        """The broker sends again what was not acknowledged."""
        self._first_seen |= {each.mid: each.timestamp for each in self._waiting if each.qos}
        self._waiting = deque(message for message in self._waiting if message.qos == 0)
        self._bytes = sum(map(_size, self._waiting))

    def abandon(self) -> None:
        """At the end: nobody else holds a message of QoS 0."""
        if self._waiting:
            self._counts["dropped"] += len(self._waiting)
            logging.warning("%d waiting MQTT messages of QoS 0 are dropped", len(self._waiting))

    def _takes(self, topic: str) -> bool:
        wanted = any(topic_matches_sub(filter, topic) for filter in self._filters)
        return wanted and not topic.startswith(self._own)

    def _not_subscribed(self, filter: str, reason: str) -> None:
        self.problem = f"the MQTT broker refuses the subscription to {filter!r}: {reason}"
        logging.warning("%s", self.problem)

    def _warn(self, message: MQTTMessage, cause: object) -> None:
        if self._warnings.take():
            logging.warning("MQTT message at %r: %s", message.topic[:80], cause)

    def _attrs(self, message: MQTTMessage) -> Attrs | None:
        """None for what a gateway sent, or what an earlier run's subscription brought."""
        if not self._takes(message.topic):
            return None
        attrs = _read(bytes(message.payload))
        if OWN in attrs and "id" in attrs and "source" in attrs:
            return None
        if FROM_MQTT in attrs:
            attrs = {_DISPLACED: attrs[FROM_MQTT]} | attrs
        return attrs | {FROM_MQTT: message.topic}


def _read(payload: bytes) -> Attrs:
    if payload.removeprefix(BOM_UTF8).lstrip().startswith(b"{"):
        return loads(payload)
    try:
        return flatten({"value": typed(payload.decode("utf-8-sig"))})
    except UnicodeDecodeError:
        return flatten({"value": payload})


def _size(message: MQTTMessage) -> int:
    return len(message.topic) + len(message.payload)
