"""Notices: a few small values that every node comes to hold, whatever stack it runs.

They can't be events. Every node would have to subscribe, which would swamp the routing that a
trial measures, and no event reaches a node that runs another stack. So neighbours repeat them to
each other with Trickle (RFC 6206). For each topic the higher serial number wins, and for one
serial number the greater age: that is all the clock that a trial needs.

Nodes on different stacks never admit each other. Between them a notice names, by tag and counter,
the frame that it answers, so that it can't be replayed.
"""

from roamcast.clock import Trickle, cancel
from roamcast.wire.frame import split
from roamcast.wire.kinds import NOTICE
from roamcast.wire.notice import pack_notice, read_notice
from roamcast.wire.origin import tag_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from roamcast.clock import Clock
    from roamcast.context import Context
    from roamcast.link import Link
    from roamcast.link.links import Links
    from roamcast.stack import Stack

TOPICS = 16  # that the agent acts on. Updates have the next
LONGEST = 86_400_000  # ms
_UNASKED = (b"", 0)
_HALF = 1 << 31
_LAG = 2500  # ms: more than a message can wait in a queue, so the sender's clock is behind
_PAUSE = 3000  # ms between answers to other stacks


class Notice:
    """Once its lifetime is over it is still held, but repeated only to a node that is behind."""

    def __init__(
        self,
        clock: "Clock",
        stacks: "list[Stack]",
        topic: int,
        serial: int,
        age: int,
        lifetime: int,
        body: bytes,
    ) -> None:
        self.clock = clock
        self.stacks = stacks
        self.topic = topic
        self.serial = serial
        self.born = self.clock.now - age
        self.lifetime = min(lifetime, LONGEST)
        self.body = body
        self.owed = self.clock.now  # until when somebody is known to need it
        self.trickle = Trickle(self.clock, 400, 20_000, self.send)

    def age(self) -> int:
        return min(self.clock.now - self.born, self.lifetime)

    def live(self) -> bool:
        return self.age() < self.lifetime

    def encode(self, answers: tuple[bytes, int] = _UNASKED) -> bytes:
        return pack_notice(self.topic, answers, self.serial, self.age(), self.lifetime, self.body)

    def send(self, answers: tuple[bytes, int] = _UNASKED) -> None:
        if self.live() or self.clock.now < self.owed:
            for stack in self.stacks:
                # Every neighbour of a newcomer answers the same frame.
                wait = self.clock.between(0, 200) if answers != _UNASKED else 0
                stack.link.send(NOTICE, self.encode(answers), wait)

    def insist(self) -> None:
        self.owed = self.clock.now + 3 * _PAUSE
        self.trickle.reset()


class Notices:
    updates: "Any" = None  # what follows the notices of updates, once the host has loaded it

    def __init__(self, node: "Context", links: "Links", stacks: "list[Stack]") -> None:
        self.node = node
        self.stacks = stacks
        self.on_adopted: "Callable[[Notice], None]" = lambda _: None
        self.table: dict[int, Notice] = {}
        self.answered = node.clock.now - _PAUSE
        links.handlers[NOTICE] = lambda payload, _: self.hear(payload)
        links.on_other_stack = self.overhear

    def post(self, topic: int, body: bytes, lifetime: int, serial: int = 0) -> Notice:
        """Replaces a topic's notice everywhere. With no lifetime, it only cancels the last."""
        held = self.table.get(topic)
        if held and _lead(serial, held) <= 0:
            serial = held.serial + 1
        notice = Notice(
            self.node.clock, self.stacks, topic, serial % (2 * _HALF), 0, lifetime, body
        )
        notice.insist()
        self._adopt(notice)
        return notice

    def hear(self, payload: bytes) -> None:
        fields = read_notice(payload)
        if not fields:
            self.node.drop("bad_notice")
            return
        topic, _, serial, age, lifetime, body = fields
        held = self.table.get(topic)
        lead = _lead(serial, held) if held else 1
        if held and not lead and body != held.body:
            # Two nodes may post under one serial number; any rule that both follow will do.
            lead = 1 if body > held.body else -1
        if not held or lead > 0:
            self._adopt(Notice(self.node.clock, self.stacks, topic, serial, age, lifetime, body))
            return
        ahead = min(age, held.lifetime) - held.age()
        if lead or abs(ahead) > _LAG:
            held.insist()
        if not lead and ahead > 0:
            held.born -= ahead

    def overhear(self, link: "Link", origin: bytes, counter: int, body: bytes, _: object) -> None:
        """Takes an authentic frame of another stack."""
        node = self.node
        for kind, payload in split(body):
            if kind == NOTICE and (fields := read_notice(payload)):
                tag, answered = fields[1]
                if tag == node.tag and link.is_recent(answered):
                    self.hear(payload)
        if node.clock.now - self.answered >= _PAUSE:
            self.answered = node.clock.now
            for topic in sorted(self.table):
                self.table[topic].send((tag_of(origin), counter))

    def _adopt(self, notice: Notice) -> None:
        held = self.table.get(notice.topic)
        if held:
            cancel(held.trickle.timer)
            notice.insist()  # the others around may hold the old one too
        self.table[notice.topic] = notice
        self.on_adopted(notice)


def _lead(serial: int, held: Notice) -> int:
    """Serial numbers wrap, so that none is too high to be replaced."""
    return (serial - held.serial + _HALF) % (2 * _HALF) - _HALF
