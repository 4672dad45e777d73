"""The MQTT bridge. One thread drives the connection and every lane that uses it."""

import logging
import secrets
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

from roamcast_gateway.database import Unavailable
from roamcast_gateway.mqtt import topics
from roamcast_gateway.mqtt.answers import Answers
from roamcast_gateway.mqtt.broker import Broker, Connection, Lost
from roamcast_gateway.mqtt.home_assistant import Announcer
from roamcast_gateway.mqtt.inbound import Inbound
from roamcast_gateway.mqtt.outbound import Outbound
from roamcast_gateway.mqtt.questions import Questions
from roamcast_gateway.mqtt.subscriptions import Subscriptions
from roamcast_gateway.mqtt.topics import ResponseTopics, Template
from roamcast_gateway.network import Network
from roamcast_gateway.publisher import Publisher
from roamcast_gateway.rate import Rate
from roamcast_gateway.search import Query
from roamcast_gateway.store import Store

_TURN_SECONDS = 0.1
_ASKING_TURN_SECONDS = 0.01  # a reply waits for the next turn
_RETRY_SECONDS = (0.5, 1, 2, 5)
_LOSSES_NOTE = "mqtt losses"
# Their counts outlast a restart.
_LOSSES = ("rejected", "refused", "dropped", "outdated", "superseded", "unanswered", "unkept")


@dataclass(frozen=True)
class BridgeSettings:
    broker: Broker
    template: Template
    sent: Query
    """Which stored events go to the broker."""
    taken: tuple[str, ...] = ()
    """The topic filters whose messages go into the mesh."""
    discovery_prefix: str | None = None
    """Home Assistant's, if it is to be told of the nodes."""
    replies: tuple[str, ...] = ()
    """If there are any, a response topic must match one of these filters."""


class Lane(Protocol):
    def connected(self, connection: Connection, /) -> None: ...

    def work(self, connection: Connection, /) -> None:
        """Does what can be done without waiting."""


class Bridge:
    def __init__(
        self, settings: BridgeSettings, store: Store, network: Network, publisher: Publisher
    ) -> None:
        self.problem: str | None = "not connected yet"
        self._store = store
        self._losses = dict.fromkeys(_LOSSES, 0) | store.note(_LOSSES_NOTE, {})
        self._saves = Rate(per_second=1, burst=1)
        self.counts: Counter[str] = Counter({"sent": 0, "withheld": 0, "taken": 0} | self._losses)
        self._broker = settings.broker
        # The broker knows a session by this name, so it must outlast the process.
        if (name := store.note("mqtt name")) is None:
            store.save_note("mqtt name", name := secrets.token_hex(4))
        self._name: str = name
        own = topics.own_prefixes(settings.discovery_prefix)
        self._subscriptions = taken = Subscriptions(settings.taken, own, store)
        answers = Answers(topics.gateway_replies(name), taken.refused)
        allowed = ResponseTopics(settings.replies, own, settings.template)
        self._questions = Questions(allowed, publisher, self.counts)
        self._inbound = Inbound(taken, self._questions, answers, publisher, self.counts)
        self.outbound = Outbound(
            settings.template, settings.sent, taken.brought, answers, store, network, self.counts
        )
        # Replies come first, or a backlog would leave them no room.
        self._lanes: list[Lane] = [self._questions, self.outbound, self._inbound]
        self._will = None
        if settings.discovery_prefix:
            self._will = topics.gateway_status(name)
            self._lanes.append(Announcer(settings.discovery_prefix, self._will, store, network))

    def status(self) -> dict[str, Any]:
        return {
            "connected": self.problem is None,
            "backlog": self.outbound.backlog(),
            "expired": self._store.expired,
            **self.counts,
        }

    def problems(self) -> list[str | None]:
        return [self.problem, self.outbound.problem, self._subscriptions.problem]

    def run(self, stop: threading.Event) -> None:
        failures = 0
        while not stop.is_set():
            try:
                self._serve(stop)
            except (Lost, Unavailable) as error:
                failures = failures + 1 if self.problem else 0
                problem = f"MQTT broker {self._broker}: {error}"
                if problem != self.problem:
                    logging.warning("%s; trying again", problem)
                self.problem = problem
                stop.wait(_RETRY_SECONDS[min(failures, len(_RETRY_SECONDS) - 1)])
            finally:
                self.outbound.save_place()
                self._inbound.disconnected()
                self._questions.close()
        self._inbound.abandon()
        self._save_losses()

    def _serve(self, stop: threading.Event) -> None:
        with Connection(
            self._broker, f"roamcast-{self._name}", self._will, self._inbound.arrived
        ) as connection:
            logging.info("connected to the MQTT broker %s", self._broker)
            self.problem = None
            for lane in self._lanes:
                lane.connected(connection)
            while not stop.is_set():
                for lane in self._lanes:
                    lane.work(connection)
                connection.exchange(_ASKING_TURN_SECONDS if self._questions.open else _TURN_SECONDS)
                if self._saves.take():
                    self._save_losses()

    def _save_losses(self) -> None:
        if (losses := {outcome: self.counts[outcome] for outcome in _LOSSES}) != self._losses:
            with suppress(Unavailable):
                self._store.save_note(_LOSSES_NOTE, losses)
                self._losses = losses
