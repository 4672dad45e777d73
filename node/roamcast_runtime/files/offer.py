"""One file on offer, until the subscribers that this node knows of have it."""

from roamcast.errors import Busy, NoReply, NoSubscriber, Refused
from roamcast.filters import matches
from roamcast.filters.form import ALL, ANY, EQUAL
from roamcast.wire import attrs
from roamcast.wire.event import LIFETIME
from roamcast.wire.origin import tag_of
from roamcast_runtime.asking import Question
from roamcast_runtime.files.terms import (
    DIGEST,
    DONE,
    FETCHING,
    ID,
    LEFT,
    LONGEST_NAME,
    NAME,
    OFFER,
    REFUSED,
    RESERVED,
    SIZE,
    UNWANTED,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast.filters import Filter
    from roamcast.services.files.copy import Copy
    from roamcast.services.subscriptions import Delivery
    from roamcast_runtime.driving import Driving

    Report = tuple[str, int, str]  # a receiver's state, its bytes, and the reason for a refusal

# Times in ms.
_POLL = 100
_REPEAT = 2000  # for each `_FEW` receivers, as all of them reply
_FEW = 8
_SETTLE = 1000  # for word of a subscription that has just been made
_UNINFORMED = 5000  # for replies, where the subscribers aren't known
_RETURN = 30_000  # for a receiver that has quit to be started again


def describe(values: "dict[str, Any]", name: str, size: int, limit: int) -> "dict[str, Any]":
    """An offer's attributes, with room for its id and hash. Raises `Refused` for bad ones."""
    attrs.encode(values, limit)
    for reserved in RESERVED:
        if reserved in values:
            raise Refused("the attribute %r is set by the node" % reserved)
    described = {"roamcast": OFFER, ID: bytes(8), NAME: name, SIZE: size, DIGEST: bytes(32)}
    described.update(values)
    attrs.encode(described, limit)
    if not 0 < len(name.encode()) <= LONGEST_NAME:
        raise Refused("a file's name takes 1 to %d bytes" % LONGEST_NAME)
    return described


def takes(filter: "Filter", offer: "dict[str, Any]") -> bool:
    """Whether a node's filters match an offer because it receives files, and not by the way."""
    if filter[0] == ANY or (filter[0] == ALL and matches(filter, offer)):
        return any(takes(term, offer) for term in filter[1:])
    return filter[:2] == [EQUAL, "roamcast"] and OFFER in filter[2:]


class Offer:
    """It runs on the node's timers until it is `over`. Then `result` says how it went."""

    over = False
    error: "Exception | None" = None

    def __init__(
        self,
        driver: "Driving",
        copy: "Copy",
        described: "dict[str, Any]",
        id: bytes,
        wait: int,
        patience: int,
    ) -> None:
        """It waits `wait` ms for a first subscriber, and `patience` ms for any progress."""
        self.driver = driver
        self.node = driver.node
        self.copy = copy
        self.attrs = dict(described)
        self.attrs.update({ID: id, DIGEST: copy.digest})
        self.wait = wait
        self.patience = patience
        self.began = self.advanced = self.left = self.due = driver.clock()
        self.questions: list[Question] = []
        self.receivers: "dict[int, Report]" = {}  # by their ids, which outlast restarts
        self.answered: set[bytes] = set()  # tags
        self.silent: set[bytes] = set()  # the tags of subscribers that haven't
        self.node.clock.after(0, self._poll)

    def result(self) -> list[int]:
        """The ids of the nodes that have the file."""
        if self.error:
            raise self.error
        return self._nodes(DONE)

    def close(self) -> None:
        self.over = True
        self.copy.close()
        for question in self.questions:
            question.close()

    def _poll(self) -> None:
        if self.over:
            return
        now = self.node.clock.now
        for question in self.questions[:]:
            while question.replies:
                self._hear(question.replies.pop(0)[0], now)
            if not question.left():
                question.close()
                self.questions.remove(question)
        if now >= self.due:
            self._look_for_subscribers()
            self._repeat(now)
        self._judge(now)
        self.node.clock.after(_POLL, self._poll)

    def _repeat(self, now: int) -> None:
        period = min(_REPEAT * (1 + len(self.receivers) // _FEW), LIFETIME // 2)
        if now - self.began < _UNINFORMED and not self._informed():
            period = _SETTLE  # nothing else would show that an offer or its reply was lost
        # A receiver tells of the end by replying once more, so a request stays open past the next.
        timeout = min(period * min(self.node.limits.requests // 2 - 1, 10), LIFETIME)
        question = Question(self.driver, now, max(timeout, period), 0)
        try:
            question.send(self.attrs, False)
        except (Busy, NoSubscriber):
            return
        self.questions.append(question)
        self.due = now + period

    def _hear(self, reply: "Delivery", now: int) -> None:
        state, have = reply.attrs.get("state"), reply.attrs.get("have")
        if state not in (FETCHING, DONE, REFUSED, UNWANTED, LEFT) or type(have) is not int:
            return  # some program that answers every request
        before = self.receivers.get(reply.source)
        if len(self.answered) >= 2 * self.node.limits.publishers:
            self.answered.clear()
        self.answered.add(tag_of(reply.name))
        self.silent.discard(tag_of(reply.name))
        if before and before[0] == DONE:
            return
        if state == UNWANTED:
            self.receivers.pop(reply.source, None)
            return
        if not before and len(self.receivers) >= self.node.limits.publishers:
            self.node.drop("files_full")
            return
        reason = str(reply.attrs.get("reason", ""))[:200]
        self.receivers[reply.source] = (state, min(max(have, 0), self.copy.size), reason)
        if state == LEFT and not (before and before[0] == LEFT):
            self.left = now
        if not before or have > before[1]:
            self.advanced = now

    def _look_for_subscribers(self) -> None:
        """One that could be reached stays awaited for as long as its subscription is known."""
        silent = set()
        for stack in self.node.stacks:
            router = stack.router
            if "known filters" in router.gives:
                tags = set(router.interests()) | set(router.quietly_wanting(self.attrs))
                for tag in (tags | self.silent) - self.answered:
                    if takes(router.interest_of(tag) or [ANY], self.attrs):
                        silent.add(tag)
        self.silent = silent

    def _nodes(self, state: str) -> list[int]:
        return sorted([node for node, report in self.receivers.items() if report[0] == state])

    def _judge(self, now: int) -> None:
        if self.copy.error:
            self._end(OSError(self.copy.error))
        elif (
            self._nodes(FETCHING)
            or self.silent
            or (self._nodes(LEFT) and now - self.left < _RETURN)
        ):
            if now - self.advanced > self.patience:
                waited = "no progress for %d seconds: " % (self.patience // 1000)
                self._end(NoReply(waited + self._standing()))
        elif not self.receivers:
            if now - self.began > self.wait:
                self._end(NoSubscriber("no node is known to receive files with these attributes"))
        elif now - self.began >= (_SETTLE if self._informed() else _UNINFORMED):
            self._look_for_subscribers()
            if not self.silent:
                self._end(self._verdict())

    def _verdict(self) -> "Exception | None":
        if self._nodes(REFUSED):
            return Refused(self._standing())
        return None if self._nodes(DONE) else NoSubscriber(self._standing())

    def _informed(self) -> bool:
        return all(s.router.informed() and not s.link.starting() for s in self.node.stacks)

    def _standing(self) -> str:
        parts = []
        for node, (state, have, reason) in sorted(self.receivers.items()):
            if state == REFUSED:
                parts.append("node %d refused the file (%s)" % (node, reason))
            elif state == FETCHING:
                parts.append("node %d has %d of %d bytes" % (node, have, self.copy.size))
            elif state == LEFT:
                parts.append("the receiver at node %d has quit" % node)
        if self.silent:
            parts.append("subscribers that never answered: %d" % len(self.silent))
        done = [str(node) for node in self._nodes(DONE)]
        return "; ".join(parts + ["it is whole at node " + ", ".join(done)] * bool(done))

    def _end(self, error: "Exception | None") -> None:
        self.error = error
        self.close()
