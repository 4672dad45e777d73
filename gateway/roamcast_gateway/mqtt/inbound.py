"""The broker's messages into the mesh. Each is acknowledged once the node has accepted it."""

import hashlib
import logging
import time
from codecs import BOM_UTF8
from collections import Counter

from paho.mqtt.client import MQTTMessage

from roamcast.errors import Busy, Refused
from roamcast.wire.options import LONGEST, NAME_BYTES
from roamcast_gateway.database import FROM_MQTT, OWN
from roamcast_gateway.mqtt.answers import Answers
from roamcast_gateway.mqtt.broker import Connection
from roamcast_gateway.mqtt.intake import Intake, Line, Message
from roamcast_gateway.mqtt.questions import Questions
from roamcast_gateway.mqtt.subscriptions import Subscriptions
from roamcast_gateway.mqtt.terms import Terms
from roamcast_gateway.publisher import TIMEOUT_SECONDS, Publisher, TooFast
from roamcast_gateway.rate import Rate
from roamcast_host.client import NoNode, NotStored
from roamcast_host.jsonform import Attrs, flatten, loads, typed
from roamcast_host.protocol import KEEP_SECONDS

_DISPLACED = f"payload.{FROM_MQTT}"
_RETRY_SECONDS = 0.02  # or each message of a burst would cost a call to a busy node
_REPLY_SECONDS = 0.005  # a node with room answers within this, and the others can wait so long


class Inbound:
    def __init__(
        self,
        subscriptions: Subscriptions,
        questions: Questions,
        answers: Answers,
        publisher: Publisher,
        counts: Counter[str],
    ) -> None:
        self._subscriptions = subscriptions
        self._questions = questions
        self._answers = answers
        self._publisher = publisher
        self._counts = counts
        self._waiting = Intake(counts)
        self._retry_at: dict[Line, float] = {}
        self._warnings = Rate(per_second=0.1, burst=10)

    def connected(self, connection: Connection) -> None:
        self._subscriptions.connected(connection)

    def arrived(self, given: MQTTMessage) -> None:
        size = len(given.topic) + len(given.payload)
        message = Message(given.topic, given.mid if given.qos else None, size, given.timestamp)
        self._waiting.receive(message, given.dup)
        try:
            message.done = not self._read(given, message)
        except Refused as error:
            message.done = True
            self._refuse(message, error)
        if not (message.done or self._waiting.add(message)):
            self._counts["dropped"] += 1
            self._warn(message, "dropped, as messages come faster than the mesh takes them")

    def work(self, connection: Connection) -> None:
        for line in self._waiting.lines:
            if time.monotonic() >= self._retry_at.get(line, 0):
                self._drain(line, connection)
            if self._waiting.urgent.first():
                break
        self._acknowledge(connection)

    def disconnected(self) -> None:
        self._waiting.disconnected()

    def abandon(self) -> None:
        """At the end: nobody else holds a message of QoS 0."""
        if self._waiting:
            self._counts["dropped"] += len(self._waiting)
            logging.warning("%d waiting MQTT messages of QoS 0 are dropped", len(self._waiting))

    def _read(self, given: MQTTMessage, message: Message) -> bool:
        """Fills in the message, and says whether it is for the mesh."""
        payload = bytes(given.payload)
        # Without properties, only old news has the flag, and would enter again at every start.
        if given.retain and given.properties is None:
            return False
        if message.topic == self._answers.topic:
            if not (token := self._answers.token(Terms.of(given).correlation)):
                self._counts["outdated"] += 1
                return False
            message.attrs, message.token = _attrs(payload), token
            return True
        if not self._subscriptions.takes(message.topic):  # an earlier run's subscription brought it
            return False
        cleared = given.retain and not payload
        attrs = {} if cleared else _attrs(payload)
        if OWN in attrs and ("error" in attrs or ("id" in attrs and "source" in attrs)):
            return False  # a gateway sent it
        if FROM_MQTT in attrs:
            attrs = {_DISPLACED: attrs[FROM_MQTT]} | attrs
        message.attrs = attrs | {FROM_MQTT: message.topic}
        terms = Terms.of(given)
        if terms.response_topic is not None:
            self._questions.check(terms.response_topic)
            deadline = terms.deadline or message.arrived + TIMEOUT_SECONDS
            message.terms = terms._replace(latest="", deadline=deadline)
        else:
            name = terms.latest or (message.topic if given.retain else "")
            message.terms = terms._replace(latest=_shortened(name))
            # Without `keep`, an event takes the place of the kept value and leaves none.
            message.kept = given.retain and not cleared
        return True

    def _drain(self, line: Line, connection: Connection) -> None:
        while message := line.first():
            try:
                self._counts["taken" if self._hand_on(message, connection) else "outdated"] += 1
            except (Busy, NoNode):
                self._retry_at[line] = time.monotonic() + _RETRY_SECONDS
                return
            except Refused as error:
                self._refuse(message, error)
            line.remove(message)
            self._acknowledge(connection)

    def _hand_on(self, message: Message, connection: Connection) -> bool:
        """False if it is too late."""
        terms = message.terms
        if message.token:
            return self._reply(message)
        if terms.response_topic is not None:
            return self._questions.ask(message.attrs, terms, connection)
        if terms.left() <= 0:
            return False
        if message.kept:
            try:
                return self._publish(message, KEEP_SECONDS)
            except TooFast:
                raise
            except (Busy, NotStored):  # room to keep it may take a day, and all would wait
                published = self._publish(message, 0)
                self._counts["unkept"] += 1
                self._warn(message, "published without keep, as the node has no room to keep it")
                return published
        return self._publish(message, 0)

    def _reply(self, message: Message) -> bool:
        call = message.call = message.call or self._publisher.reply(message.token, message.attrs)
        try:
            answer = call.read(_REPLY_SECONDS)
        except NoNode:  # a token is good for one run of the node
            return False
        if answer is None:
            raise Busy
        return bool(answer["id"])

    def _publish(self, message: Message, keep: float) -> bool:
        terms = message.terms
        life = 0 if terms.deadline is None else terms.deadline - message.arrived
        id = self._publisher.publish(
            message.attrs,
            keep,
            int((time.monotonic() - message.arrived) * 1000),
            urgent=terms.urgent,
            expires=min(life, LONGEST / 1000),
            latest=terms.latest,
        )
        return bool(id)

    def _acknowledge(self, connection: Connection) -> None:
        for number in self._waiting.acknowledgements():
            connection.acknowledge(number)

    def _refuse(self, message: Message, cause: Refused) -> None:
        self._counts["refused"] += 1
        self._warn(message, cause)

    def _warn(self, message: Message, cause: object) -> None:
        if self._warnings.take():
            logging.warning("MQTT message at %r: %s", message.topic[:80], cause)


def _attrs(payload: bytes) -> Attrs:
    if payload.removeprefix(BOM_UTF8).lstrip().startswith(b"{"):
        return loads(payload)
    try:
        return flatten({"value": typed(payload.decode("utf-8-sig"))})
    except UnicodeDecodeError:
        return flatten({"value": payload})


def _shortened(name: str) -> str:
    """A topic may be longer than a name for `latest`."""
    encoded = name.encode()
    return name if len(encoded) <= NAME_BYTES else hashlib.sha256(encoded).hexdigest()
