"""The mesh's requests that have gone to the broker, and wait for its clients' answers."""

import secrets
from collections import OrderedDict
from collections.abc import Callable
from functools import partial

from roamcast_gateway.mqtt.broker import Connection
from roamcast_gateway.mqtt.terms import Terms

AWAITED = 4096


class Answers:
    def __init__(self, topic: str, refused: Callable[[str, str], None]) -> None:
        """`refused` is given the topic and the broker's reason."""
        self.topic = topic
        self._refused = refused
        self._awaited: OrderedDict[bytes | None, tuple[bytes, Terms]] = OrderedDict()
        self._subscribed_on: Connection | None = None

    def expect(self, token: bytes, terms: Terms, connection: Connection) -> Terms | None:
        """The terms with which to send a request. None if too many wait already."""
        while self._awaited and next(iter(self._awaited.values()))[1].left() <= 0:
            self._awaited.popitem(last=False)
        if len(self._awaited) >= AWAITED:
            return None
        # Only now, since a broker need not allow it to a bridge that forwards no requests.
        if connection is not self._subscribed_on:
            self._subscribed_on = connection
            connection.subscribe(self.topic, partial(self._refused, self.topic))
        # Random, so that only those who may read a request can answer it. As text, for shells.
        correlation = secrets.token_hex(12).encode()
        self._awaited[correlation] = token, terms
        return terms._replace(response_topic=self.topic, correlation=correlation)

    def token(self, correlation: bytes | None) -> bytes:
        """Empty if no such request is open."""
        awaited = self._awaited.get(correlation)
        return awaited[0] if awaited and awaited[1].left() > 0 else b""
