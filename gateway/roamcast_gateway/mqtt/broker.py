"""A broker's address and credentials, and one connection to it."""

import logging
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from roamcast.errors import Refused
from roamcast_gateway.mqtt.terms import PLAIN, Terms
from roamcast_host.files import refuse_exposed

ONLINE, OFFLINE = "online", "offline"
WINDOW = 100
"""How many messages may await the broker's acknowledgement."""

# Messages had better wait here than at the broker, which doesn't say how long they did.
_UNACKNOWLEDGED = 1000
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_KEEPALIVE_SECONDS = 20
_GREETING_SECONDS = 10
_SESSION_SECONDS = 86400
_PACKET_BYTES = 1 << 17
_HEADER_BYTES = 10
_TOPIC_BYTES = 65535

Answered = Callable[[bool | None], None] | None
"""Is told whether the broker accepted a message, or None if it expired before it could leave."""


class Lost(Exception):
    """The connection couldn't be made, or has ended."""


class Broker:
    def __init__(
        self,
        url: str,
        password: str | None = None,
        authority: Path | None = None,
        certificate: Path | None = None,
        key: Path | None = None,
        version: str = "5",
    ) -> None:
        self.protocol = {"5": MQTTv5, "3.1.1": MQTTv311}[version]
        form = "mqtt://[USER@]HOST[:PORT], or mqtts:// for TLS"
        try:
            parts = urlsplit(url if "://" in url else f"mqtt://{url}")
            self.port = parts.port or _PORTS[parts.scheme]
            self.host = (parts.hostname or "").encode("idna").decode()
        except (ValueError, KeyError):
            raise Refused(f"a broker is written {form}") from None
        if parts.scheme not in _PORTS or not self.host or parts.path.strip("/") or parts.query:
            raise Refused(f"a broker is written {form}")
        if parts.password is not None:
            raise Refused("any user can read a command line: put the password in a file")
        self.user = unquote(parts.username) if parts.username else None
        self.password = password
        if password and not self.user:
            raise Refused("an MQTT password needs a user: write mqtt://USER@HOST")
        if (authority or certificate) and parts.scheme != "mqtts":
            raise Refused("certificates need TLS: write mqtts://HOST")
        if key and not certificate:
            raise Refused("--mqtt-key needs --mqtt-cert")
        self.tls = _tls(authority, certificate, key) if parts.scheme == "mqtts" else None

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def _tls(authority: Path | None, certificate: Path | None, key: Path | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=authority)
    except OSError as error:
        raise Refused(f"can't read a PEM certificate from {authority}: {error.strerror}") from None
    try:
        if certificate:
            context.load_cert_chain(certificate, key, password="")  # never ask at a terminal
    except OSError as error:
        wanted = "a PEM certificate and its unencrypted key"
        files = f"{certificate} and {key}" if key else f"{certificate} (is --mqtt-key missing?)"
        raise Refused(f"can't read {wanted} from {files}: {error.strerror}") from None
    if certificate:
        refuse_exposed(key or certificate, "private key")
    return context


def _session_terms() -> dict[str, Any]:
    """Those of MQTT 5. In 3.1.1 the broker's own settings decide."""
    session: Any = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    session.SessionExpiryInterval = _SESSION_SECONDS
    session.ReceiveMaximum = _UNACKNOWLEDGED
    session.MaximumPacketSize = _PACKET_BYTES
    return {"clean_start": False, "properties": session}


class Connection:
    """It is never reopened, and queues nothing for later: the database is the only backlog.

    When it ends, the broker retains "offline" at the topic `will`, if one is given.
    """

    def __init__(
        self, broker: Broker, name: str, will: str | None, arrived: Callable[[MQTTMessage], None]
    ) -> None:
        self.has_properties = broker.protocol == MQTTv5
        self._broker = broker
        self._greeting: ReasonCode | None = None
        self._waiting: dict[int, tuple[str, Answered]] = {}
        self._unsent: deque[tuple[str, str, bool, Answered, Terms]] = deque()
        self._largest = _PACKET_BYTES
        self._most_waiting = WINDOW
        self._retains = True
        self._warned = False
        self._asked: dict[int | None, Callable[[str], None]] = {}
        self._leaving: dict[int | None, Callable[[], None] | None] = {}
        client = self._client = Client(
            CallbackAPIVersion.VERSION2,
            name,
            clean_session=None if broker.protocol == MQTTv5 else False,
            protocol=broker.protocol,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        client.username_pw_set(broker.user, broker.password)
        if broker.tls:
            client.tls_set_context(broker.tls)
        if will:
            client.will_set(will, OFFLINE, qos=1, retain=True)
        client.on_connect = self._greeted
        client.on_publish = self._answered
        client.on_subscribe = self._subscribed
        client.on_unsubscribe = self._unsubscribed
        client.on_message = lambda _client, _data, message: arrived(message)

    def __enter__(self) -> Self:
        terms = _session_terms() if self.has_properties else {}
        try:
            self._client.connect(self._broker.host, self._broker.port, _KEEPALIVE_SECONDS, **terms)
            self._socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            end = time.monotonic() + _GREETING_SECONDS
            while self._greeting is None and time.monotonic() < end:
                self.exchange(0.2)
            if self._greeting is None:
                raise Lost(f"it didn't answer{self._hint()}")
        except (OSError, Lost) as error:
            self.__exit__()
            raise Lost(getattr(error, "strerror", None) or str(error)) from None
        return self

    def __exit__(self, *_: object) -> None:
        # Without a farewell, the broker publishes the will.
        with suppress(Lost):
            self._socket().close()

    def room(self) -> int:
        return WINDOW - len(self._waiting) - len(self._unsent)

    def send(
        self,
        topic: str,
        payload: str,
        retain: bool = False,
        answered: Answered = None,
        terms: Terms = PLAIN,
    ) -> None:
        """Publishes with QoS 1."""
        properties = self._properties(terms)
        header = _HEADER_BYTES + (len(properties.pack()) if properties else 0)
        # The broker would hang up on it, again at every retry.
        if (size := len(topic.encode())) > _TOPIC_BYTES:
            self._settle(topic, answered, f"a topic has at most {_TOPIC_BYTES} bytes")
        elif size + len(payload) + header > self._largest:
            self._settle(topic, answered, f"it takes at most {self._largest} bytes")
        else:
            self._unsent.append((topic, payload, retain and self._retains, answered, terms))

    def subscribe(self, filter: str, refused: Callable[[str], None]) -> None:
        """`refused` is given the broker's reason."""
        if self.has_properties:  # the retain flags of new messages, and none of the old messages
            unsent = SubscribeOptions.RETAIN_DO_NOT_SEND
            options = SubscribeOptions(
                1, noLocal=True, retainAsPublished=True, retainHandling=unsent
            )
            _, number = self._client.subscribe(filter, options=options)
        else:
            _, number = self._client.subscribe(filter, 1)
        self._asked[number] = refused

    def unsubscribe(self, filter: str, done: Callable[[], None] | None = None) -> None:
        self._leaving[self._client.unsubscribe(filter)[1]] = done

    def acknowledge(self, number: int) -> None:
        self._client.ack(number, 1)

    def exchange(self, timeout: float) -> None:
        """Sends and receives, waiting at most `timeout` for the broker."""
        # Paho ignores the broker's Receive Maximum, and a broker may hang up on one more.
        while self._unsent and len(self._waiting) < self._most_waiting:
            topic, payload, retain, answered, terms = self._unsent.popleft()
            if terms.left() > 0:
                sent = self._client.publish(topic, payload, 1, retain, self._properties(terms))
                self._waiting[sent.mid] = topic, answered
            elif answered:
                answered(None)
        try:
            failed = bool(self._client.loop(timeout))
        except OSError as error:
            raise Lost(error.strerror or str(error)) from None
        if self._greeting is not None and self._greeting.is_failure:
            raise Lost(f"it refused the connection: {self._greeting}{self._hint()}")
        if failed:
            raise Lost(f"the connection ended{self._hint()}")

    def _properties(self, terms: Terms) -> Any:
        return terms.properties() if self.has_properties and terms != PLAIN else None

    def _hint(self) -> str:
        """What to try with a broker that has not understood the first packet."""
        other = f"--mqtt-version {'3.1.1' if self._broker.protocol == MQTTv5 else '5'}"
        if self._greeting is None:
            return f" (it may need {other}{'' if self._broker.tls else ', or mqtts://'})"
        return f" (give {other})" if self._greeting == "Unsupported protocol version" else ""

    def _socket(self) -> Any:
        if (connected := self._client.socket()) is None:
            raise Lost("the connection ended")
        return connected

    def _greeted(
        self, _: Client, _data: None, _flags: object, reason: ReasonCode, terms: Any
    ) -> None:
        self._greeting = reason
        self._largest = getattr(terms, "MaximumPacketSize", self._largest)
        self._most_waiting = getattr(terms, "ReceiveMaximum", self._most_waiting)
        self._retains = bool(getattr(terms, "RetainAvailable", True))  # or it would hang up

    def _answered(self, _: Client, _data: None, number: int, reason: ReasonCode, __: Any) -> None:
        self._settle(*self._waiting.pop(number), str(reason) if reason.is_failure else None)

    def _settle(self, topic: str, answered: Answered, rejection: str | None) -> None:
        if rejection and not self._warned:
            self._warned = True
            logging.warning("the MQTT broker rejects a message to %r: %s", topic[:200], rejection)
        if answered:
            answered(rejection is None)

    def _subscribed(
        self, _: Client, _data: None, number: int, reasons: list[ReasonCode], __: Any
    ) -> None:
        if (refused := self._asked.pop(number, None)) and reasons[0].is_failure:
            refused(str(reasons[0]))

    def _unsubscribed(self, _: Client, _data: None, number: int, *__: Any) -> None:
        if done := self._leaving.pop(number, None):
            done()
