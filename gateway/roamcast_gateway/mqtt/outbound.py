"""Stored events to the broker, in order of arrival, from the last that it acknowledged."""

import logging
import sqlite3
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from roamcast_gateway import database
from roamcast_gateway.database import OWN, Stored, Unavailable
from roamcast_gateway.mqtt.answers import Answers
from roamcast_gateway.mqtt.broker import WINDOW, Connection
from roamcast_gateway.mqtt.terms import Terms
from roamcast_gateway.mqtt.topics import Template
from roamcast_gateway.network import Network
from roamcast_gateway.rate import Rate
from roamcast_gateway.retention import Retention, Unsent
from roamcast_gateway.search import Query
from roamcast_gateway.store import SENT, Store
from roamcast_host.jsonform import dumps

VERSION = 1
_SAVE_SECONDS = 1.0
_READ_AT_ONCE = 5000


class Outbound:
    def __init__(
        self,
        template: Template,
        query: Query,
        echoes: Callable[[Stored], bool],
        answers: Answers,
        store: Store,
        network: Network,
        counts: Counter[str],
    ) -> None:
        """`echoes` tells the events that came from the broker, which are not sent back."""
        self.problem: str | None = None
        self._echoes = echoes
        self._answers = answers
        self._warnings = Rate(per_second=1 / 60, burst=1)
        self._template = template
        self._query = query
        self._store = store
        self._network = network
        self._counts = counts
        if (saved := store.note(SENT)) is None:  # a new bridge doesn't send the past
            store.save_note(SENT, saved := store.last)
        self._saved: int = saved
        self._save_at = 0.0
        self._read = self._saved
        self._settled: int = self._saved  # the place, for other threads
        self._unanswered: set[int] = set()

    def backlog(self) -> int:
        return max(0, self._store.last - max(self._settled, self._store.first - 1))

    def trim(self, retention: Retention) -> int:
        """As `Store.trim`, but it spares the backlog while it can, and says when it can't."""
        known = self._store.expired
        unsent = Unsent(self._settled, self.is_for_broker)
        handled = self._store.trim(retention, database.now_ms(), unsent)
        if self._store.expired > known:
            self.problem = (
                "the database is full, so events that the MQTT broker has yet to get are being"
                f" deleted ({self._store.expired} so far): raise --retain-mb"
            )
            if self._warnings.take():
                logging.warning("%s", self.problem)
        return handled

    def connected(self, _: Connection) -> None:
        self._read = self._place()
        self._unanswered.clear()

    def work(self, connection: Connection) -> None:
        if self._read < self._store.last and connection.room() >= WINDOW // 2:
            self._send_more(connection)
        if self._place() >= self._store.last:
            self.problem = None
        if time.monotonic() >= self._save_at:
            self.save_place()

    def save_place(self) -> None:
        """A place that is lost costs only repeats, so a full disk needn't stop the bridge."""
        self._save_at = time.monotonic() + _SAVE_SECONDS
        if (place := self._place()) != self._saved:
            with suppress(Unavailable):
                self._store.save_note(SENT, place)
                self._saved = place

    def _place(self) -> int:
        """The number up to which every event has been dealt with."""
        self._settled = min(self._unanswered, default=self._read + 1) - 1
        return self._settled

    def _send_more(self, connection: Connection) -> None:
        with database.reading(self._store.path) as db:
            last = database.last_seq(db)
            for event in database.arrived_after(db, self._read, _READ_AT_ONCE):
                if self._query.wants(event):
                    self._examine(connection, db, event)
                self._read = event.seq
                if connection.room() <= 0:
                    return
            if not any(database.arrived_after(db, self._read, 1)):
                self._read = last  # the rest have been deleted

    def is_for_broker(self, event: Stored) -> bool:
        return self._query.wants(event) and not self._echoes(event)

    def _examine(self, connection: Connection, db: sqlite3.Connection, event: Stored) -> None:
        if self._echoes(event):
            self._counts["withheld"] += 1
        elif event.expired():
            self._counts["outdated"] += 1
        elif event.latest and self._is_replaced(db, event):
            self._counts["superseded"] += 1
        else:
            self._send(connection, event)

    def _is_replaced(self, db: sqlite3.Connection, event: Stored) -> bool:
        """Only by one that the broker will get, and that leaves it no older value to retain."""
        newer = (each for each in database.successors(db, event) if self.is_for_broker(each))
        return any(each.kept or not event.kept for each in newer)

    def _send(self, connection: Connection, event: Stored) -> None:
        terms = Terms(event.urgent)
        if event.expires_ms is not None:
            left = (event.expires_ms - database.now_ms()) / 1000
            terms = terms._replace(deadline=time.monotonic() + left)
        if event.token and connection.has_properties:
            asking = self._answers.expect(event.token, terms, connection)
            self._counts["unanswered"] += not asking
            terms = asking or terms
        # A broker that can't be told of the expiry would hand out the value for ever.
        lasts = connection.has_properties or event.expires_ms is None
        retain = bool(event.latest) and event.kept and lasts
        self._unanswered.add(event.seq)
        topic = self._template.fill(event, self._network.name(event.source))
        payload = dumps({OWN: VERSION} | event.fields())
        connection.send(topic, payload, retain, partial(self._answered, event.seq), terms)

    def _answered(self, seq: int, accepted: bool | None) -> None:
        self._unanswered.discard(seq)
        self._counts[{True: "sent", False: "rejected", None: "outdated"}[accepted]] += 1
