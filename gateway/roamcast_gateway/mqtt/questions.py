"""The requests of the broker's clients that are open in the mesh, and where their replies go."""

from collections import Counter
from dataclasses import dataclass

from roamcast.errors import Refused
from roamcast_gateway.call import Request
from roamcast_gateway.database import OWN
from roamcast_gateway.mqtt.broker import Connection
from roamcast_gateway.mqtt.outbound import VERSION
from roamcast_gateway.mqtt.terms import Terms
from roamcast_gateway.mqtt.topics import ResponseTopics
from roamcast_gateway.publisher import LONGEST_TIMEOUT, Publisher
from roamcast_host.client import NoNode
from roamcast_host.jsonform import Attrs, dumps

OPEN = 64
"""Each takes one of the node's connections."""


@dataclass
class _Question:
    request: Request
    terms: Terms
    answered: bool = False


class Questions:
    def __init__(self, allowed: ResponseTopics, publisher: Publisher, counts: Counter[str]) -> None:
        self.check = allowed.check
        self.open: list[_Question] = []
        self._publisher = publisher
        self._counts = counts

    def ask(self, attrs: Attrs, terms: Terms, connection: Connection) -> bool:
        """False if it has expired. Whatever ends a request, its asker is told why."""
        if (timeout := min(terms.left(), LONGEST_TIMEOUT)) < 0.001:
            self._tell(terms, "the request expired before the mesh could take it", connection)
            return False
        try:
            self._make_room()
            request = self._publisher.ask(attrs, timeout, terms.replies, terms.urgent)
            self.open.append(_Question(request, terms))
        except Refused as error:
            self._tell(terms, error, connection)
            raise
        return True

    def connected(self, _: Connection) -> None:
        """None is open: they end with their connection."""

    def work(self, connection: Connection) -> None:
        for question in self.open[:]:
            try:
                self._pass_replies(question, connection)
                if not question.request.over:
                    continue
                cause: object = question.request.no_reply()
            except Refused as error:
                cause = error
            except NoNode:  # its message names a folder, which is not the broker's business
                cause = "the gateway's node has gone away"
            self._end(question)
            if not question.answered:
                self._counts["unanswered"] += 1
                self._tell(question.terms, cause, connection)

    def close(self) -> None:
        """Replies that came while the broker was away would be handed on after the timeout."""
        for question in self.open[:]:
            self._counts["unanswered"] += not question.answered
            self._end(question)

    def _make_room(self) -> None:
        """Most askers want one reply, so a request that has had one gives way to a new one."""
        if len(self.open) >= OPEN:
            if not (served := next((each for each in self.open if each.answered), None)):
                raise Refused(f"{OPEN} requests wait for their first reply already")
            self._end(served)

    def _pass_replies(self, question: _Question, connection: Connection) -> None:
        while connection.room() > 0 and (reply := question.request.next_reply(0)):
            question.answered = True
            self._send(question.terms, reply, connection)

    def _end(self, question: _Question) -> None:
        question.request.close()
        self.open.remove(question)

    def _tell(self, terms: Terms, cause: object, connection: Connection) -> None:
        self._send(terms, {"error": str(cause)}, connection)

    def _send(self, terms: Terms, fields: Attrs, connection: Connection) -> None:
        connection.send(
            str(terms.response_topic),
            dumps({OWN: VERSION} | fields),
            answered=lambda accepted: self._counts.update(["sent" if accepted else "rejected"]),
            terms=Terms(correlation=terms.correlation),
        )
