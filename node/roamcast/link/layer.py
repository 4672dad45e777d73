"""The link layer of one stack: it queues the protocols' messages, and hands out those that come.

`framing.py` takes them to and from the air.
"""

from roamcast.errors import Malformed
from roamcast.link import Message
from roamcast.link.neighbours import Neighbours
from roamcast.link.queues import expire, make_way, put
from roamcast.wire import kinds
from roamcast.wire.event import MOST_HEADER
from roamcast.wire.frame import carried
from roamcast.wire.link import first_hop, pack_along, read_along
from roamcast.wire.origin import boot_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.clock import Clock
    from roamcast.context import Context
    from roamcast.link import Link
    from roamcast.link.fragments import Fragments
    from roamcast.link.links import Handler, Links
    from roamcast.link.neighbours import Neighbour
    from roamcast.link.second_try import SecondTry
    from roamcast.wire.event import Event
    from roamcast.wire.frame import Messages

STALE = 2000  # ms past its due time after which a control message is of no use
_STARTING = 3000  # ms in which a new stack gets to know its neighbours
_STALL = 2000  # ms between ticks, which come every second
_QUEUED_US = 1_000_000  # of a link's budget that waiting events may take before `publish` waits
_SETTLE = 150  # ms from a link's first neighbour until its data flows, for the others to answer


class LinkLayer:
    # For the layers above to set.
    on_event: "Callable[[int, bytes, Neighbour, int], None]"  # as `dispatch`
    on_frame: "Callable[[], None]"  # a broadcast is about to leave, and has room for more
    on_neighbour: "Callable[[Neighbour, bool], None]"  # was admitted, or else forgotten

    second_try: "SecondTry | None" = None  # a board loads its code only if it relays receipts

    def __init__(
        self, node: "Context", clock: "Clock", links: "list[Link]", shared: "Links", code: int
    ) -> None:
        self.node = node
        self.clock = clock
        self.links = links
        self.shared = shared
        self.code = code  # names the stack in every frame
        self.started = self.ticked = clock.now
        self.room = min([link.room for link in links] or [128])  # a node may have no link
        self.neighbours = Neighbours(node, clock, self.batch, self._changed)
        self.handlers: "dict[int, Handler]" = {
            kinds.ALONG: self._on_along,
            kinds.HEARD: self.neighbours.on_heard,
        }
        self.attached: "Messages" = []
        self.frame_bytes = 0  # of the one that came last
        self._fragments: "Fragments | None" = None
        for link in links:
            link.marks = [link.counter] * 3

    @property
    def fragments(self) -> "Fragments":
        """Made on first use, so that a board loads its code only if messages are that large."""
        if not self._fragments:
            from roamcast.link.fragments import Fragments

            self._fragments = Fragments(self.node, self.clock, self.batch, self.dispatch)
        return self._fragments

    # For protocols. `wait` is how long a message may wait to be piggybacked on another frame.

    def send(
        self, kind: int, payload: bytes, wait: int = 0, to: "Neighbour | None" = None
    ) -> list[Message]:
        """Queues a control message for everybody, or for the link on which `to` is."""
        due = self.clock.now + wait
        messages = []
        for link, address in self._ways(to):
            message = Message(kind, payload, due, due + STALE, address)
            if to:
                message.peers = [to]
            messages.append(put(self.node, link.control, message))
        return messages

    def batch(self, kind: int, record: bytes, wait: int, to: "Neighbour | None" = None) -> None:
        """Like `send`, but adds a fixed-size record to a waiting message of its kind."""
        due = self.clock.now + wait
        for link, address in self._ways(to):
            for message in link.control:
                fits = len(message.payload) + len(record) <= link.room
                if message.kind == kind and message.address == address and fits:
                    message.payload += record
                    message.due = min(message.due, due)
                    break
            else:
                put(self.node, link.control, Message(kind, record, due, due + STALE, address))

    def attach(self, kind: int, payload: bytes) -> None:
        """From `piggyback`: adds a message to the frame that is leaving, or to none."""
        self.attached.append((kind, payload))

    def forward(
        self,
        event: "Event",
        route: bytes = b"",
        wait: int = 0,
        peers: "list[Neighbour] | None" = None,
        but: "Neighbour | None" = None,
        kind: int = kinds.EVENT,
    ) -> list[Message]:
        """Queues an event, with the router's slot, for the given peers or for all `but` one.

        A broadcast link gets one message however many of the peers are on it, and everybody in
        range hears it: the slot has to say who is meant.
        """
        messages = []
        among = self.neighbours.table.values() if peers is None else peers
        early = peers is None and self.starting()
        most = MOST_HEADER + len(route) + sum(map(len, event.slots)) + len(event.body)
        for link in self.links:
            addresses = [peer.address for peer in among if peer.link is link]
            if link.broadcast:
                addresses = [None] if addresses or early else []
            elif but and but.link is link and but.address in addresses:
                addresses.remove(but.address)
            if addresses and (event.latest or event.urgent):
                make_way(self.node, link, event)
            for address in addresses:
                message = Message(
                    kind, route, self.clock.now + wait, event.born + event.life, address
                )
                message.event = event
                if most > link.room:  # only fragments say who is meant, and a list takes heap
                    message.peers = peers
                messages.append(put(self.node, link.data, message))
        if not (messages or self.neighbours.table):
            self.node.drop("no_neighbour", event.name)
        return messages

    def send_along(self, path: bytes, kind: int, payload: bytes, wait: int = 0) -> list[Message]:
        """Sends a message to the last of a path of handles. Relays retry only a receipt."""
        for send in self.shared.senders:  # the path may go on over another stack's link
            if messages := send(first_hop(path)[0], pack_along(kind, path, payload), wait):
                return messages
        self.node.drop("broken_path")
        return []

    def send_to_handle(self, handle: bytes, along: bytes, wait: int) -> list[Message]:
        """Queues an `along` message, if a neighbour has this handle."""
        for neighbour in self.neighbours.all():
            if neighbour.handle == handle:
                return self.send(kinds.ALONG, along, wait, neighbour)
        return []

    def starting(self) -> bool:
        """Whether the stack is so new that it can't yet know its neighbours and what they want."""
        return self.clock.now - self.started < _STARTING

    def ready(self) -> bool:
        """Whether each link on which there is anybody has room, and airtime, for another event."""
        early = self.starting()
        if early and not all(link.open or link.broadcast for link in self.links):
            return False  # an event couldn't even be addressed yet
        limits = self.node.limits
        for link in self.links:
            # A link that has a neighbour is open, or about to be.
            if link.data and (link.open or early or self._attended(link)):
                if len(link.data) >= limits.window:
                    return False
                size = 0
                for message in link.data:
                    size += len(message.event.body if message.event else message.payload)
                if link.cost_us(size, limits.airtime_percent) > _QUEUED_US:
                    return False
        return True

    def backed_up(self) -> bool:
        """Whether control messages that can wait had better, as a queue is half full."""
        return any(2 * len(link.control) >= self.node.limits.queue for link in self.links)

    def cost_us(self, size: int) -> int:
        """Of the slowest link's budget, for that many more bytes in its frames."""
        percent = self.node.limits.airtime_percent
        costs = [link.cost_us(size, percent) - link.cost_us(0, percent) for link in self.links]
        return max(costs or [0])

    def events(self) -> "list[Event]":
        """Those that wait for a link on which there is anybody, whole or in fragments."""
        events: "list[Event]" = []
        for link in self.links:
            if not (self.starting() or self._attended(link)):
                continue
            for message in link.data:
                event = (message.whole or message).event
                if event and not (events and events[-1] is event):
                    events.append(event)
        return events

    def _attended(self, link: "Link") -> bool:
        return any(neighbour.link is link for neighbour in self.neighbours.all())

    def _ways(self, to: "Neighbour | None") -> "list[tuple[Link, object]]":
        """The links and addresses by which to reach a neighbour, or everybody."""
        if to:
            return [(to.link, None if to.link.broadcast else to.address)]
        return [(link, None) for link in self.links]

    # For `framing.py`, and for the stack.

    def dispatch(self, kind: int, payload: bytes, sender: "Neighbour", delay: int = 0) -> None:
        """Hands a message, which began to arrive `delay` ms ago, to whoever deals in its kind."""
        if kind <= kinds.FRAGMENT and self.node.short:  # unanswered, its sender holds on to it
            self.node.drop("low_memory", carried(kind, payload))
        elif kind <= kinds.RECOVERED:
            self.on_event(kind, payload, sender, delay)
        elif handler := self.handlers.get(kind) or self.shared.handlers.get(kind):
            handler(payload, sender)
        elif kind == kinds.FRAGMENT:
            self.fragments.on_fragment(payload, sender)
        elif kind == kinds.RESEND:
            self.fragments.on_resend(payload)
        else:
            self.node.drop("unknown_kind")

    def _on_along(self, payload: bytes, sender: "Neighbour") -> None:
        kind, path, inner = read_along(payload)
        if kind in (kinds.ALONG, kinds.FRAGMENT):
            raise Malformed("bad path")
        handle, rest = first_hop(path)
        if handle != self.node.handle:
            if self.second_try and kind == kinds.RECEIPT:
                self.second_try.overhear(inner)
        elif not rest:
            self.dispatch(kind, inner, sender)
        elif kind == kinds.RECEIPT and sender.link.broadcast and not self.node.tight:
            if not self.second_try:
                from roamcast.link.second_try import SecondTry

                self.second_try = SecondTry(self.node.limits, self.clock, self.send_along)
            self.second_try.relay(rest, inner, sender.link)
        else:
            self.send_along(rest, kind, inner)

    def tick(self) -> None:
        # After a stall the marks are old, and would let an old proof pass for a fresh one.
        stalled = self.clock.now - self.ticked > _STALL
        self.ticked = self.clock.now
        for link in self.links:
            link.marks = [link.counter] * 3 if stalled else link.marks[1:] + [link.counter]
            expire(self.node, link, self.clock.now)
        self.neighbours.tick()
        if self._fragments:
            self._fragments.tick()

    def _changed(self, neighbour: "Neighbour", up: bool) -> None:
        link = neighbour.link

        def settle() -> None:
            link.open = self._attended(link)

        self.clock.after(_SETTLE, settle)
        if self.node.journal.full:
            boot = boot_of(neighbour.origin).hex()
            fields = {"peer": neighbour.id, "peer_boot": boot, "link": link.name, "up": up}
            self.node.note("neighbour", fields)
        self.on_neighbour(neighbour, up)
