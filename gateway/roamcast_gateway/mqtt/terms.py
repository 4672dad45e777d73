"""How a message is to be delivered, and how MQTT 5's properties say so."""

import math
import re
import time
from typing import Any, NamedTuple

from paho.mqtt.client import MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from roamcast.errors import Refused
from roamcast_gateway.publisher import REPLIES

_TRUTH = {"true": True, "1": True, "false": False, "0": False}


class Terms(NamedTuple):
    urgent: bool = False
    deadline: float | None = None
    """When it expires, by `time.monotonic`."""
    latest: str = ""
    response_topic: str | None = None
    correlation: bytes | None = None
    replies: int = 0
    """How many a request waits for; 0 for all."""

    @classmethod
    def of(cls, message: MQTTMessage) -> "Terms":
        given = message.properties
        user = dict(getattr(given, "UserProperty", ()))
        if (urgent := _TRUTH.get(user.get("urgent", "false").lower())) is None:
            raise Refused(f"the user property urgent is true or false, not {user['urgent'][:40]!r}")
        replies = user.get("replies", "0")
        if not re.fullmatch("[0-9]{1,3}", replies) or int(replies) > REPLIES:
            raise Refused(f"the user property replies is from 0 to {REPLIES}, not {replies[:40]!r}")
        # The broker has taken off the time for which it held the message.
        seconds = getattr(given, "MessageExpiryInterval", None)
        correlation = getattr(given, "CorrelationData", None)
        return cls(
            urgent,
            None if seconds is None else message.timestamp + seconds,
            user.get("latest", ""),
            getattr(given, "ResponseTopic", None),
            None if correlation is None else bytes(correlation),
            int(replies),
        )

    def left(self) -> float:
        """Seconds until it expires."""
        return math.inf if self.deadline is None else self.deadline - time.monotonic()

    def properties(self) -> Any:
        """For a message that leaves now."""
        properties: Any = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
        if self.urgent:
            properties.UserProperty = "urgent", "true"
        if self.deadline is not None:
            # MQTT counts whole seconds, and some brokers take 0 for never.
            properties.MessageExpiryInterval = max(1, math.ceil(self.left()))
        if self.response_topic is not None:
            properties.ResponseTopic = self.response_topic
        if self.correlation is not None:
            properties.CorrelationData = self.correlation
        return properties


PLAIN = Terms()
