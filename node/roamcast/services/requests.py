"""Requests and replies.

A request is an event that expires with its timeout and records its path. A reply goes back along
that path, from each node on it to the next, so the asker needs no subscription and nobody a route.
"""

from roamcast import filters
from roamcast.errors import Busy, NoSubscriber, Refused
from roamcast.services.replies import pass_back
from roamcast.services.subscriptions import Delivery
from roamcast.wire import attrs
from roamcast.wire.event import ASKS, LIFETIME, PATH, URGENT
from roamcast.wire.handles import clip
from roamcast.wire.options import pack_options, read_token
from roamcast.wire.origin import text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast.context import Context
    from roamcast.services.publisher import Publisher
    from roamcast.services.subscriptions import Subscriptions
    from roamcast.wire.event import Event


class Requests:
    def __init__(
        self, node: "Context", publisher: "Publisher", subscriptions: "Subscriptions"
    ) -> None:
        self.node = node
        self.clock = node.clock
        self.publisher = publisher
        self.subscriptions = subscriptions
        self.open: dict[bytes, int] = {}  # this node's requests by key, and when each times out

    def ask(self, values: "dict[str, Any]", timeout: int, urgent: bool, besides: int) -> "Event":
        """Makes a request, for the caller to publish."""
        if not 0 < timeout <= LIFETIME:
            raise Refused("a request's timeout is over 0 and up to %d seconds" % (LIFETIME // 1000))
        body = attrs.encode(values, self.node.limits.event_bytes)
        if not self._wanted(attrs.decode(body), besides):
            raise NoSubscriber("no node is known to subscribe to this request")
        now = self.clock.now
        self.open = {key: until for key, until in self.open.items() if until >= now}
        if len(self.open) >= self.node.limits.requests:
            raise Busy("%d requests wait for replies" % len(self.open))
        request = self.publisher.accept(body, b"", pack_options(ASKS | URGENT * urgent, timeout))
        self.open[request.key] = now + timeout
        return request

    def _wanted(self, values: "dict[str, Any]", besides: int) -> bool:
        for stack in self.publisher.stacks:
            router = stack.router
            if not router.informed() or stack.link.starting() or router.quietly_wanting(values):
                return True
            if any(filters.matches(each, values) for each in router.interests().values()):
                return True
        return any(number != besides for number in self.subscriptions.matcher.match(values))

    def reply(self, token: bytes, values: "dict[str, Any]") -> str:
        body = attrs.encode(values, self.node.limits.event_bytes)
        tag, key, until, urgent, path = read_token(token)
        left = min(until - self.clock.now, LIFETIME)
        if tag != self.node.tag or left <= 0:
            self.node.drop("expired")
            return ""
        options = pack_options(URGENT if urgent else 0, left, "", key)
        reply = self.publisher.accept(body, b"", options)
        self.node.note("reply", {"event": text(reply.key), "request": text(key)})
        reply.slots[PATH] = self.node.handle + clip(path)
        if not self.take(reply):
            pass_back(reply, self.node.handle, self.publisher.stacks)
        return text(reply.key)

    def take(self, reply: "Event") -> bool:
        """Delivers a reply if it is for this node, and says whether it is."""
        awaited = self.open.get(reply.answers, self.clock.now - 1) >= self.clock.now
        if awaited:
            self._deliver(reply)
        return awaited

    def _deliver(self, reply: "Event") -> None:
        now = self.clock.now
        until = now + 2 * LIFETIME
        limits = self.node.limits
        ledger = self.subscriptions.delivered.shared
        if ledger.add(reply.key, limits.reorder, until, now, limits.reorder_fast):
            delivery = Delivery(0, reply.key, now - reply.born, reply.attrs, reply.hops)
            delivery.request = text(reply.answers)
            self.subscriptions.deliveries.append(delivery)
            fields = {"event": delivery.id, "request": delivery.request, "age": delivery.age_ms}
            self.node.note("answer", fields)
