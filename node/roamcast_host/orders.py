"""The daemon's door to its agent: a client posts notices, and asks how far the trial has got."""

import random
import time

from roamcast.errors import Refused
from roamcast.services.notices import LONGEST, TOPICS
from roamcast.services.settings import SLOTS
from roamcast.wire import cbor
from roamcast.wire.notice import BODY_BYTES
from roamcast_host.posted import Posted
from roamcast_host.protocol import Message
from roamcast_host.store import Store
from roamcast_runtime.agent import Agent
from roamcast_runtime.topics import MARK, SET, UPDATE, UPDATES


class Orders:
    def __init__(self, agent: Agent, store: Store) -> None:
        self._agent = agent
        self._posted = Posted(agent.notices, store)
        self._serial = 0

    def post(self, topic: int, body: object, lifetime: int) -> int:
        """Gives the notice's serial number."""
        known = 0 <= topic <= MARK or UPDATE <= topic < UPDATE + UPDATES
        if not (known and 0 <= lifetime <= LONGEST):
            raise Refused(
                f"a notice has a topic up to {MARK} or an update's, and lasts up to {LONGEST} ms"
            )
        if not isinstance(body, bytes) or len(body) > BODY_BYTES:
            raise Refused(f"a notice's body is up to {BODY_BYTES} bytes")
        notices = self._agent.notices
        if topic == MARK:
            held = notices.table
            topic = min(range(MARK, TOPICS), key=lambda t: (t in held, t in held and held[t].born))
        elif topic == SET:
            topic = self._slot(body, lifetime)
            body = body if lifetime else b""
        # From the date, so as to outrank what nodes hold that this one has never met.
        self._serial = max(self._serial + 1, int(time.time()))
        notice = notices.post(topic, body, lifetime, self._serial)
        if topic in SLOTS or topic >= UPDATE:
            self._posted.add(notice)
        return notice.serial

    def _slot(self, body: bytes, lifetime: int) -> int:
        """An order replaces one for the same nodes and settings, or with no lifetime ends it."""
        held = self._agent.notices.table
        pending = {
            topic: held[topic].body for topic in SLOTS if topic in held and held[topic].live()
        }
        for topic, other in pending.items():
            if other == body or (lifetime and _subject(other) == _subject(body)):
                return topic
        if not lifetime:
            raise Refused("no such order is pending")
        free = [topic for topic in SLOTS if topic not in pending]
        if not free:
            raise Refused(
                f"{len(SLOTS)} orders are pending, which is the limit: wait for them, "
                "or withdraw one with `roamcast set --cancel`"
            )
        # By chance, so that two nodes which post at once seldom displace each other's order.
        return random.choice(free)

    def progress(self) -> Message:
        trial = self._agent.trial
        if not trial:
            return {}
        return {
            "id": trial.notice.serial,
            "name": trial.name,
            "phase": trial.phase,
            "part": trial.part,
            "phases": trial.phases,
            "elapsed_ms": trial.notice.age(),
            "total_ms": trial.notice.lifetime,
        }


def _subject(order: bytes) -> object:
    try:
        nodes, wanted = cbor.decode(order)
        return nodes, sorted(wanted)
    except (ValueError, TypeError):
        return order
