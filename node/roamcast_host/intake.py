"""What clients ask a node to send: events, requests and replies. Each may have to wait for room.

A job is checked when it is made, and raises `Refused` then. Its `run` gives the answer to the
client, or raises `Busy` to be run again.
"""

import time
from binascii import a2b_hex
from collections import OrderedDict
from typing import Any, TypeVar

from roamcast.errors import Refused
from roamcast.wire import attrs
from roamcast.wire.options import pack_options, read_token
from roamcast_host.jsonform import from_json
from roamcast_host.protocol import (
    KEEP_SECONDS,
    TIMEOUT_SECONDS,
    Message,
    NotStored,
    event_message,
    event_of,
)
from roamcast_host.store import Store
from roamcast_runtime.asking import Question
from roamcast_runtime.driver import Driver

_LATEST_NAMES = 4096

Value = TypeVar("Value")


def field(request: Message, name: str, kind: type[Value], default: Any = None) -> Value:
    value = request.get(name, default)
    if type(value) is not kind:
        wanted = {"str": "text", "int": "a whole number", "bool": "true or false"}[kind.__name__]
        raise Refused(f'"{name}" must be {wanted}')
    return value


def milliseconds(request: Message, name: str, least: int, seconds: int, default: int = 0) -> int:
    value = field(request, name, int, default)
    if not least <= value <= seconds * 1000:
        raise Refused(f'"{name}" must be from {least} to {seconds * 1000}')
    return value


def not_stored(reason: str | None, outcome: str) -> NotStored:
    return NotStored(f"the node can't write its state ({reason}): {outcome}")


class Intake:
    """What the jobs of one node share."""

    def __init__(self, driver: Driver, store: Store) -> None:
        self.driver = driver
        self.store = store
        # When the newest event of each `latest` name was asked for, on whichever connection.
        self.newest: OrderedDict[str, int] = OrderedDict()

    def job(self, request: Message, arrived: int) -> "Job | None":
        """None if the request is for something else. `arrived` is in monotonic ns."""
        for op, kind in (("publish", Publish), ("request", Request), ("reply", Reply)):
            if request.get("op") == op:
                return kind(self, request, arrived)
        return None


class Job:
    waits = True  # for a busy node
    durable = False  # whether its answer says that something is stored

    def __init__(self, intake: Intake, request: Message, arrived: int) -> None:
        self.intake = intake
        self.driver = intake.driver
        self.attrs = from_json(request.get("attrs"))
        self.urgent = field(request, "urgent", bool, False)
        self.asked = min(field(request, "asked_ns", int, arrived), arrived)

    def waited(self) -> int:
        return max(time.monotonic_ns() - self.asked, 0) // 1_000_000

    def queue(self) -> None:
        """For one that waits behind another. Raises `Refused` if it is sure to be."""
        attrs.encode(self.attrs, self.driver.node.limits.event_bytes)

    def run(self) -> Message | None:
        """None while it waits for replies, for no longer than `left` says."""
        raise NotImplementedError

    def news(self) -> list[Message]:
        """What the client is told ahead of the answer."""
        return []

    def left(self) -> int | None:
        return None

    def close(self) -> None:
        """The answer is no longer awaited."""


class Publish(Job):
    def __init__(self, intake: Intake, request: Message, arrived: int) -> None:
        super().__init__(intake, request, arrived)
        self.keep = milliseconds(request, "keep_ms", 0, KEEP_SECONDS)
        self.expires = milliseconds(request, "expires_ms", 0, KEEP_SECONDS)
        self.latest = field(request, "latest", str, "")
        self.waits = field(request, "wait", bool, True)
        self.age = field(request, "age_ms", int, 0)
        if self.age < 0:
            raise Refused('"age_ms" must not be negative')
        if self.latest:
            pack_options(0, 0, self.latest)

    def queue(self) -> None:
        super().queue()
        if self.waits:
            self._replace_older()

    def run(self) -> Message:
        node, store = self.driver.node, self.intake.store
        age = self.age + self.waited() if self.expires else self.age
        replaced = self.intake.newest.get(self.latest, self.asked) > self.asked
        if replaced or 0 < self.expires < age:
            super().queue()  # a bad event is refused however long it took
            node.drop("superseded" if replaced else "expired")
            return {"type": "published", "id": ""}
        if self.keep:
            try:  # first, since an event can't be withdrawn once the node has it
                store.reserve(node.limits.event_bytes)
            except OSError as error:
                raise not_stored(error.strerror, "the event was not published") from None
        kinds = (self.urgent, self.expires, self.latest)
        event = node.publish(self.attrs, self.driver.clock(), self.keep, age, *kinds)
        self._replace_older()
        if self.keep:
            store.update({}, durable=True)
            self.durable = True
        return {"type": "published", "id": event}

    def _replace_older(self) -> None:
        newest = self.intake.newest
        if self.latest:
            newest[self.latest] = max(newest.pop(self.latest, self.asked), self.asked)
            if len(newest) > _LATEST_NAMES:
                newest.popitem(last=False)


class Request(Job):
    def __init__(self, intake: Intake, request: Message, arrived: int) -> None:
        super().__init__(intake, request, arrived)
        timeout = milliseconds(request, "timeout_ms", 1, TIMEOUT_SECONDS, 5000)
        began = self.driver.clock() - self.waited()
        self.question = Question(self.driver, began, timeout, field(request, "count", int, 1))
        self.besides = field(request, "besides", int, 0)
        self.streams = field(request, "stream", bool, False)
        self.told = 0

    def run(self) -> Message | None:
        question = self.question
        if not question.id:
            question.send(self.attrs, self.urgent, self.besides)
        if question.left():
            return None
        question.close()
        return {"type": "replies", "id": question.id, "replies": self._untold()}

    def news(self) -> list[Message]:
        return self._untold() if self.streams else []

    def _untold(self) -> list[Message]:
        events, self.told = self.question.events()[self.told :], len(self.question.replies)
        return [event_message(event_of(event.delivery, event.age_ms)) for event in events]

    def left(self) -> int | None:
        if self.streams and self.told < len(self.question.replies):
            return 0
        return self.question.left() if self.question.id else None

    def close(self) -> None:
        self.question.close()


class Reply(Job):
    def __init__(self, intake: Intake, request: Message, arrived: int) -> None:
        super().__init__(intake, request, arrived)
        self.urgent = True  # only here: on the air it is as urgent as its request
        token = field(request, "token", str)
        try:
            self.token = a2b_hex(token)
            read_token(self.token)
        except ValueError:
            raise Refused('"token" must be that of a request') from None

    def run(self) -> Message:
        event = self.driver.node.reply(self.token, self.attrs, self.driver.clock())
        return {"type": "replied", "id": event}
