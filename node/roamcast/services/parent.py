"""A powered node's service to leaves: custody of their readings, and a mailbox for each.

A reading becomes a kept event here under the name that the leaf gave it, so subscribers take it
once however many parents had it. A node loads this when it first hears a leaf.
"""

from roamcast.errors import Busy, Malformed, Refused
from roamcast.ledger import Ledger
from roamcast.link import Message
from roamcast.link.queues import put
from roamcast.services.newest import Newest
from roamcast.services.running_time import LONGEST
from roamcast.services.settings import SLOTS, read_order
from roamcast.wire import attrs, cbor, shapes
from roamcast.wire.event import SPAN, kept_slot
from roamcast.wire.frame import split
from roamcast.wire.kinds import PARENT
from roamcast.wire.leaves import CALL, CURSOR_BYTES, FILTER_BYTES, ITEM_BYTES, order_key
from roamcast.wire.origin import KEY_BYTES, boot_of, draw_origin, id_of, number_of, sender_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Final

    from roamcast.context import Context
    from roamcast.link import Link
    from roamcast.services.kept import KeptEvents
    from roamcast.services.notices import Notices
    from roamcast.services.subscriptions import Subscriptions
    from roamcast.wire.event import Event

    MailboxItem = tuple[bytes, int, bytes, bool, bytes, int]

# The fields of a `MailboxItem`. The last three are as an `Event` has them.
_NAME: "Final" = 0
_BORN: "Final" = 1
_BODY: "Final" = 2
_URGENT: "Final" = 3
_LATEST: "Final" = 4
_EXPIRES: "Final" = 5

MAILBOX = 4  # events held for each leaf
_ENVELOPE = 78  # bytes of an answer around an item's body
_PATIENCE = 3000  # ms for which an answer is worth sending, and a stranger's ticket valid
_GRACE = 60_000  # ms for which a leaf is remembered beyond three of its silences
_FULL = 600_000  # ms after a refusal in which leaves are told to prefer another parent


class _Child:
    def __init__(self, ticket: bytes, until: int) -> None:
        self.ticket = ticket
        self.until = until
        self.interval = 0  # in seconds; 0 until it has used a ticket
        self.drops = 0
        self.filter = b""  # as text
        self.mailbox: "list[MailboxItem]" = []
        self.passed: dict[int, int] = {}  # topic: the serial of the order that it has had


class Parent:
    def __init__(
        self,
        node: "Context",
        subscriptions: "Subscriptions",
        notices: "Notices",
        kept: "Callable[[], KeptEvents]",
    ) -> None:
        self.node = node
        self.subscriptions = subscriptions
        self.notices = notices
        self.kept = kept
        self.clock = node.clock
        self.children: dict[int, _Child] = {}  # by id
        self.filters: dict[int, bytes] = {}  # the subscriptions made for them, by number
        # Apart from the node's own record, so that a later subscriber here still gets a reading.
        self.posted = Ledger(node.limits.publishers, node.drop)
        self.newest = Newest(node)
        self.full_until = self.clock.now
        subscriptions.divert = self.hold
        self.clock.every(_GRACE, self._forget)

    def on_call(
        self, link: "Link", origin: bytes, counter: int, body: bytes, address: object
    ) -> None:
        payload = split(body)[0][1]
        ticket, anybody, interval, drops, got, filter, readings = shapes.read(payload, CALL)
        called = bool(ticket) and id_of(ticket) == self.node.id
        child = self._child(id_of(origin)) if called or anybody else None
        if not child:
            return
        now = self.clock.now
        outcome = []
        if ticket == child.ticket:
            child.ticket = self._new_ticket()
            # A backlog shows for how long a leaf goes without a parent, as when we only pass by.
            silence = max([1000 * interval] + [reading[1] for reading in readings])
            child.until = max(now + min(3 * silence, LONGEST) + _GRACE, child.until)
            child.interval = interval
            child.drops = drops
            self._subscribe(child, filter[:FILTER_BYTES])
            readings.reverse()  # a leaf lists the newest first, and they should arrive in order
            taken = [number_of(reading[0]) for reading in readings if self._take(origin, *reading)]
            held = self._held(child, origin, got)
            fitting = [item for item in held if len(item[_BODY]) + _ENVELOPE <= link.room]
            items = [[item[_NAME], now - item[_BORN], item[_BODY]] for item in fitting[:1]]
            outcome.append([taken, items])
        answer = [boot_of(origin), counter, child.ticket, now < self.full_until, outcome]
        # The leaf's own parent speaks first. The others may not hear each other.
        due = now if called else now + self.clock.between(6, 30)
        to = None if link.broadcast else address
        message = Message(PARENT, cbor.encode(answer), due, now + _PATIENCE, to)
        if put(self.node, link.control, message).waiting():
            self.subscriptions.storage.promise([message])  # silence sends a leaf away

    def hold(
        self, numbers: list[int], event: "Event", age: int, window: int, expires: int
    ) -> list[int]:
        """Takes an event, once, for the subscriptions that were made for leaves. Gives the rest."""
        filters, rest = [], []
        for number in numbers:
            if number in self.filters:
                filters.append(self.filters[number])
            else:
                rest.append(number)
        widest = self.node.limits.reorder_fast
        if filters and self.posted.add(event.name, window, expires, self.clock.now, widest):
            if event.asks:
                self.node.drop("leaf_request", event.name)
            elif len(event.body) > ITEM_BYTES:
                self.node.drop("too_large", event.name)
            elif event.latest and not self.newest.note(0, event.latest, event):
                self.node.drop("superseded", event.name)
            else:
                born = self.clock.now - age
                item = (event.name, born, event.body, event.urgent, event.latest, event.expires)
                for leaf, child in self.children.items():
                    if child.filter in filters and leaf != id_of(event.name):
                        self._post(child, item)
        return rest

    def _post(self, child: _Child, item: "MailboxItem") -> None:
        """A mailbox has its urgent events first, and gives up the oldest of the others."""
        self._prune(child, item[_LATEST])
        mailbox = child.mailbox
        urgent = len([each for each in mailbox if each[_URGENT]])
        mailbox.insert(urgent if item[_URGENT] else len(mailbox), item)
        if len(mailbox) > MAILBOX:
            oldest = (urgent + item[_URGENT]) % len(mailbox)  # of all, if all are urgent
            self.node.drop("mailbox_full", mailbox.pop(oldest)[_NAME])

    def _prune(self, child: _Child, latest: bytes = b"") -> None:
        """Drops what has expired, and what a new event with this `latest` replaces."""
        for item in child.mailbox[:]:
            expired = 0 < item[_EXPIRES] < self.clock.now - item[_BORN]
            if expired or (latest and item[_LATEST] == latest):
                child.mailbox.remove(item)
                self.node.drop("expired" if expired else "superseded", item[_NAME])

    def _child(self, leaf: int) -> _Child | None:
        now = self.clock.now
        if leaf not in self.children or self.children[leaf].until < now:
            self._forget()
            if len(self.children) >= self.node.limits.neighbours:
                self.node.drop("leaves_full")
                return None
            self.children[leaf] = _Child(self._new_ticket(), now + _PATIENCE)
        return self.children[leaf]

    def _new_ticket(self) -> bytes:
        """Our id and tag, by which a leaf knows its parent and notices a reboot, then chance."""
        return sender_of(self.node.origin) + boot_of(draw_origin(0, self.clock.random))

    def _take(self, origin: bytes, name: bytes, age: int, lifetime: int, body: bytes) -> bool:
        named = len(name) == KEY_BYTES and id_of(name) == id_of(origin) and number_of(name) < SPAN
        if not (named and age <= lifetime <= LONGEST):
            raise Malformed("bad reading")
        attrs.decode(body)
        node = self.node
        if len(body) > node.limits.event_bytes:
            node.drop("too_large", name)
            return False
        return self._adopt(name, age, lifetime, body)

    def _adopt(self, name: bytes, age: int, lifetime: int, body: bytes) -> bool:
        """Holds a reading as if it were our own, if there is room. It is passed on anyway."""
        kept, taken = self.kept(), True
        try:
            if not any(held.name == name for held in kept.store.held):
                kept.hand_over(kept.hold(name, age, lifetime, body))
        except Busy:  # the leaf holds on to it, but a subscriber that is there needn't wait
            taken = False
            self.node.drop("reading_refused", name)
            self.full_until = self.clock.now + _FULL
        event = kept.publisher.new_event(body, kept_slot(name, age, lifetime))
        self.subscriptions.offer(event, "local")
        if kept.ready():
            kept.publisher.send(event)
        return taken

    def _held(self, child: _Child, origin: bytes, got: bytes) -> "list[MailboxItem]":
        """What the leaf has yet to get: orders from the oldest on, then events, then updates."""
        child.mailbox = [item for item in child.mailbox if item[_NAME] != got]
        self._prune(child)
        orders: "list[MailboxItem]" = []
        for topic in SLOTS:
            notice = self.notices.table.get(topic)
            if notice and notice.live():
                key = order_key(topic, notice.serial)
                if key == got:
                    child.passed[topic] = notice.serial
                wanted = read_order(notice.body, id_of(origin))
                if wanted is not None and child.passed.get(topic) != notice.serial:
                    orders.append((key, notice.born, cbor.encode(wanted), False, b"", 0))
        # A leaf that calls without its filter is without its app, and couldn't use an event.
        events = child.mailbox if child.filter else []
        held = sorted(orders, key=lambda order: order[_BORN]) + events
        if self.notices.updates and (len(got) == CURSOR_BYTES or not held):
            update = self.notices.updates.for_leaf(id_of(origin), got, child.passed)
            return [(name, self.clock.now, body, False, b"", 0) for name, body in update]
        return held

    def _subscribe(self, child: _Child, filter: bytes) -> None:
        child.filter = filter
        if filter and filter not in self.filters.values():
            try:
                self.filters[self.subscriptions.add(filter.decode(), False)] = filter
            except (Refused, UnicodeError):
                self.node.drop("leaf_filter")

    def _forget(self) -> None:
        for leaf, child in list(self.children.items()):
            if child.until < self.clock.now:
                del self.children[leaf]
                for item in child.mailbox:
                    self.node.drop("leaf_gone", item[_NAME])
        for number, filter in list(self.filters.items()):
            if not any(child.filter == filter for child in self.children.values()):
                del self.filters[number]
                self.subscriptions.remove(number)

    def leaves(self) -> "list[dict[str, Any]]":
        return [
            {
                "id": leaf,
                "interval": child.interval,
                "held": len(child.mailbox),
                "drops": child.drops,
            }
            for leaf, child in self.children.items()
            if child.interval
        ]
