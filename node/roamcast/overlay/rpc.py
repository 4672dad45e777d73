"""Remote procedure calls to any node by its address, and heartbeats, for overlays over IP.

A request is repeated until it is answered, so answering one twice must do no harm. A stranger needs
no introduction: the first frame provokes the challenge that admits both ends, and the request is
repeated along with the proof.

A *watched* peer is sent heartbeats, and is lost when its own stop. They name a side, so a link
whose ends disagree about it ends too. A *greeting* goes to the link's bootstrap addresses.
"""

from roamcast.clock import cancel
from roamcast.wire import cbor, shapes
from roamcast.wire.kinds import HELLO, OVERLAY
from roamcast.wire.rpc import ANSWER, ENVELOPE, GREETING, Method, pack_heartbeat, read_heartbeat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from roamcast.clock import Timer
    from roamcast.context import Context
    from roamcast.link.layer import LinkLayer
    from roamcast.link.neighbours import Neighbour

    Done = Callable[[Any, Any], None]  # the answer and who gave it, or else None twice

_TRIES = 4
_TIMEOUT = 400  # ms for each try
_MISSED = 4  # heartbeats in a row
_IDLE = 10_000  # ms after which a neighbour that isn't watched may have to make room


class _Request:
    def __init__(
        self, address: object, method: Method, payload: bytes, done: "Done | None"
    ) -> None:
        self.address = address
        self.method = method
        self.payload = payload
        self.done = done
        self.tries = 0
        self.timer: "Timer | None" = None


class Rpc:
    """`on_greeting` gets a node that has this one among its bootstrap addresses, and `on_lost` a
    watched peer that has failed or left.
    """

    def __init__(
        self,
        node: "Context",
        link: "LinkLayer",
        heartbeat: int,
        on_greeting: "Callable[[Neighbour], None]",
        on_lost: "Callable[[Neighbour], None]",
    ) -> None:
        self.node = node
        self.link = link
        self.clock = link.clock
        self.heartbeat = heartbeat
        self.on_greeting = on_greeting
        self.on_lost = on_lost
        self.address: object = None  # this node's address, once somebody has used it
        self.methods: "dict[int, tuple[Method, Callable[..., object]]]" = {}
        self.waiting: dict[int, _Request] = {}
        self.watched: "dict[Neighbour, int]" = {}  # each with its side
        self.heartbeats: "dict[Neighbour, int]" = {}  # when each last sent one
        self.serial = self.clock.between(0, 0xFFFF)
        self.greeted = self.clock.now
        self.link.handlers[OVERLAY] = self._on_message
        self.clock.every(self.heartbeat, self._send_heartbeats)

    def serve(self, method: Method, handler: "Callable[..., object]") -> None:
        """The handler gets the sender and the arguments, and returns the answer."""
        self.methods[method.number] = (method, handler)

    def request(
        self, address: object, method: Method, arguments: "list[Any]", done: "Done | None" = None
    ) -> None:
        """Never calls back at once."""
        if len(self.waiting) >= self.node.limits.queue:
            self.node.drop("calls_full")
            if done:
                self.clock.after(_TIMEOUT, lambda: done(None, None))
            return
        self.serial = serial = (self.serial + 1) & 0xFFFF
        payload = cbor.encode([method.number, serial, address, arguments])
        self.waiting[serial] = _Request(address, method, payload, done)
        self._try(serial)

    def watch(self, peer: "Neighbour", side: int) -> None:
        self.watched[peer] = side
        self.heartbeats[peer] = self.clock.now

    def unwatch(self, peer: "Neighbour") -> None:
        if peer in self.watched:
            del self.watched[peer], self.heartbeats[peer]

    def greet(self) -> None:
        self.greeted = self.clock.now
        self.link.send(HELLO, GREETING)

    def _send(self, address: object, payload: bytes) -> None:
        for message in self.link.send(OVERLAY, payload):
            message.address = address

    def _try(self, serial: int) -> None:
        request = self.waiting[serial]
        if request.tries < _TRIES:
            request.tries += 1
            request.timer = self.clock.after(_TIMEOUT, lambda: self._try(serial))
            self._send(request.address, request.payload)
        else:
            del self.waiting[serial]
            self.node.drop("unanswered")
            if request.done:
                request.done(None, None)

    def _on_message(self, payload: bytes, sender: "Neighbour") -> None:
        number, serial, self.address, body = shapes.read(payload, ENVELOPE)
        if number in self.methods:
            method, handler = self.methods[number]
            answer = handler(sender, *shapes.check(body, method.arguments))
            self._send(sender.address, cbor.encode([ANSWER, serial, sender.address, answer]))
        elif number != ANSWER:
            self.node.drop("other_overlay")
        elif serial in self.waiting:
            shapes.check(body, self.waiting[serial].method.answer)
            request = self.waiting.pop(serial)
            cancel(request.timer)
            if request.done:
                request.done(body, sender)

    def _send_heartbeats(self) -> None:
        now = self.clock.now
        for peer in list(self.watched):
            if now - self.heartbeats[peer] > _MISSED * self.heartbeat:
                self.lose(peer)
            else:
                self.link.send(HELLO, pack_heartbeat(self.watched[peer]), 0, peer)
        # Clients come and go, and would otherwise fill a bootstrap node's table for long.
        neighbours = self.link.neighbours.all()
        if 4 * len(neighbours) > 3 * self.node.limits.neighbours:
            for neighbour in neighbours:
                if neighbour not in self.watched and now - neighbour.heard > _IDLE:
                    self.link.neighbours.remove(neighbour)

    # From the link layer, by way of the overlay.

    def on_hello(self, payload: bytes, sender: "Neighbour") -> None:
        if payload == GREETING:
            self.on_greeting(sender)
        elif self.watched.get(sender) == -read_heartbeat(payload):
            self.heartbeats[sender] = self.clock.now

    def on_admitted(self, neighbour: "Neighbour") -> None:
        for peer in list(self.watched):
            if peer.address == neighbour.address:
                self.lose(peer)  # it has restarted

    def on_challenge(self, neighbour: "Neighbour") -> None:
        """It has dropped whatever we lately sent."""
        for request in self.waiting.values():
            if request.address == neighbour.address:
                self._send(request.address, request.payload)
        if self.clock.now - self.greeted < _TIMEOUT:
            self.link.send(HELLO, GREETING, 0, neighbour)

    def lose(self, peer: "Neighbour") -> None:
        if peer in self.watched:
            self.unwatch(peer)
            self.on_lost(peer)
