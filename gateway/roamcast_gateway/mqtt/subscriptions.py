"""The `--mqtt-in` topics, and the broker's session that holds them from one run to the next."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from paho.mqtt.client import topic_matches_sub

from roamcast_gateway.database import FROM_MQTT, Stored, Unavailable
from roamcast_gateway.mqtt import topics
from roamcast_gateway.mqtt.broker import Connection
from roamcast_gateway.store import Store

_NOTE = "mqtt filters"
_FLAGS_NOTE = "mqtt retain flags"  # whether the session's subscriptions ask for them
_REMEMBERED = 256


class Subscriptions:
    def __init__(self, filters: Sequence[str], own: tuple[str, ...], store: Store) -> None:
        """Nothing is taken from the topics that start with one of `own`."""
        self.problem: str | None = None
        self._filters = filters
        self._own = own
        self._store = store
        noted = store.note(_NOTE, [])
        self._inherited = [filter for filter in filters if filter in noted]
        self._former = [filter for filter in noted if filter not in filters][-_REMEMBERED:]
        if noted != (used := [*self._former, *filters]):
            store.save_note(_NOTE, used)
        self._flagged: bool = store.note(_FLAGS_NOTE, False)

    def takes(self, topic: str) -> bool:
        wanted = any(topic_matches_sub(filter, topic) for filter in self._filters)
        return wanted and not topic.startswith(self._own)

    def brought(self, event: Stored) -> bool:
        """Whether the event is a message of these topics, taken in here or by another gateway."""
        topic = event.attrs.get(FROM_MQTT)
        return type(topic) is str and self.takes(topic)

    def connected(self, connection: Connection) -> None:
        self.problem = None
        if connection.has_properties and not self._flagged and self._inherited:
            self._renew(connection)
        else:
            self._note_flags(connection.has_properties)
        for filter in self._filters:
            connection.subscribe(filter, partial(self.refused, filter))
        # The session keeps an earlier run's subscriptions, and each brings its own copy.
        for filter in self._former:
            connection.unsubscribe(filter)

    def refused(self, filter: str, reason: str) -> None:
        self.problem = f"the MQTT broker refuses the subscription to {filter!r}: {reason}"
        logging.warning("%s", self.problem)

    def _renew(self, connection: Connection) -> None:
        """Mosquitto keeps a subscription's first options, so one without the flags has to end.

        Other filters stand in for it meanwhile, so that no message is missed.
        """
        for filter in self._inherited:
            for cover in (covers := topics.covering(filter)):
                connection.subscribe(cover, lambda _: None)
            connection.unsubscribe(filter)
            connection.subscribe(filter, partial(self.refused, filter))
            for cover in covers:
                last = (filter, cover) == (self._inherited[-1], covers[-1])
                connection.unsubscribe(cover, partial(self._note_flags, True) if last else None)

    def _note_flags(self, flagged: bool) -> None:
        if flagged != self._flagged:
            self._flagged = flagged
            with suppress(Unavailable):
                self._store.save_note(_FLAGS_NOTE, flagged)
