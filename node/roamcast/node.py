"""`Node`: the whole protocol behind a few calls.

The host passes in frames, the time in integer milliseconds and a source of randomness:

    node.receive(link, frame, now)      a frame has come in
    node.advance(now)                   at `node.deadline()`
    node.transmit(link, now)            at `link.due()`, once the medium is free
    node.publish(attrs, now)            and `subscribe`, `unsubscribe`, `request`, `reply`

After any of them it takes `records`, `saves` and `deliveries`, in that order, with `take`. It
stores the saves before it acknowledges, delivers or transmits anything. A host whose storage can
fail says how that went with `report_stored`.
"""

from roamcast.clock import Clock
from roamcast.context import Context
from roamcast.errors import Busy, Refused
from roamcast.filters.interest import ALL_EVENTS
from roamcast.journal import LEVELS, Journal
from roamcast.limits import PROFILES
from roamcast.link.links import Links
from roamcast.records import OPTIONS
from roamcast.services import saved_keys
from roamcast.services.notices import Notices
from roamcast.services.publisher import Publisher
from roamcast.services.storage import Storage
from roamcast.services.subscriptions import Subscriptions
from roamcast.services.twins import Twins
from roamcast.stack import DEFAULT, DEFAULT_PROTOCOLS, Stack
from roamcast.wire import attrs, kinds
from roamcast.wire.event import KEPT, ORDER, ROUTE, URGENT, earlier_slot
from roamcast.wire.files import concerns
from roamcast.wire.origin import boot_of, draw_origin, handle_of, sender_of, tag_of, text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any, TypeVar

    from roamcast.clock import Random
    from roamcast.link import Link
    from roamcast.link.neighbours import Neighbour
    from roamcast.services.carrying import Carrying
    from roamcast.services.files.service import Files
    from roamcast.services.kept import KeptEvents
    from roamcast.services.order import Order
    from roamcast.services.parent import Parent
    from roamcast.services.receipts import Receipts
    from roamcast.services.requests import Requests
    from roamcast.wire.event import Event
    from roamcast.wire.frame import Cipher

    Output = TypeVar("Output", list[Any], dict[bytes, bytes | None])


def take(output: "Output") -> "Output":
    """Empties a node's `records`, `saves` or `deliveries`, and gives what it held."""
    taken = output.copy()
    output.clear()
    return taken


class Node:
    # Made on first use, so that a board loads only the code that it needs.
    kept: "KeptEvents | None" = None
    carrying: "Carrying | None" = None
    receipts: "Receipts | None" = None
    parent: "Parent | None" = None
    order: "Order | None" = None
    requests: "Requests | None" = None
    transfers: "Files | None" = None

    def __init__(
        self,
        node_id: int,
        links: "Sequence[Link]",
        random: "Random",
        now: int,
        stack: str = "adaptive",
        options: "dict[str, Any] | None" = None,
        profile: str = "host",
        ciphers: "Sequence[Cipher]" = (),
        saved: "Iterable[tuple[bytes, bytes]]" = (),
        log: str = "full",
        off: tuple[int, bool] = (0, True),
    ) -> None:
        """The first of `ciphers` seals and all of them open; with none the network is open.

        `saved` holds what `saves` asked to have stored in earlier runs. `off` is the ms since
        `saved_keys.RUNNING_TIME` was last among them, and whether that is only a lower bound.
        """
        if not 0 <= node_id <= 0xFFFFFFFF:
            raise Refused("a node's id is from 0 to 4294967295")
        if profile not in PROFILES or log not in LEVELS:
            raise Refused("a profile is host or board, and a log level off, brief or full")
        origin = draw_origin(node_id, random)
        self.id = node_id
        self.boot = boot_of(origin).hex()
        self.clock = Clock(now, random)
        self.limits = PROFILES[profile]
        self.journal = Journal(node_id, self.boot, self.clock, log, text)
        self.context = context = Context(
            node_id,
            origin,
            tag_of(origin),
            handle_of(origin),
            self.clock,
            self.limits,
            self.journal,
        )
        context.interest = self.interest
        context.status = self.status

        self.shared = Links(context, links, ciphers)
        self.links = self.shared.all
        self.stacks: list[Stack] = []
        self.lasting: "dict[tuple[Link, ...], dict[str, Any]]" = {}  # see `StackContext`
        self.storage = Storage(context)
        self.publisher = Publisher(context, self.stacks)
        self.subscriptions = Subscriptions(context, self.storage, self._on_subscriptions)
        self.notices = Notices(context, self.shared, self.stacks)
        self.twins = Twins(context)
        # For the services that don't exist until one of their messages comes.
        self.shared.handlers[kinds.RECEIPT] = lambda *receipt: self._kept().on_receipt(*receipt)
        self.shared.frame_handlers[kinds.LEAF] = lambda *call: self._parent().on_call(*call)
        self.shared.handlers[kinds.CARRY] = self._on_carry
        self.shared.handlers[kinds.PARENT] = lambda *_: None  # only a leaf has a use for it
        self.shared.handlers[kinds.BLOCK] = self.shared.handlers[kinds.PARENT]
        self.shared.handlers[kinds.FETCH] = self._on_fetch

        self.records = self.journal.records
        self.saves = context.saves
        self.deliveries = self.subscriptions.deliveries
        self.note("boot", {"profile": profile, "links": [k.name for k in links], "level": log})
        for k in links:
            self.note(
                "link",
                {"link": k.name, "mtu": k.mtu, "bitrate": k.bitrate, "broadcast": k.broadcast},
            )
        self._restore(saved, off)
        self.bind(stack, options, self.links, now)

    def _restore(self, saved: "Iterable[tuple[bytes, bytes]]", off: tuple[int, bool]) -> None:
        for key, value in saved:
            try:
                if key[:1] in saved_keys.OF_SUBSCRIPTIONS:
                    self.subscriptions.restore(key, value)
                elif key[:1] in saved_keys.OF_KEPT_EVENTS:
                    self._kept().store.restore(key, value)
                elif key[:1] == saved_keys.COPY and (carrying := self._carrying()):
                    carrying.restore(key, value)
            except (ValueError, TypeError, LookupError):
                self.drop("bad_state")
        if self.kept:
            self.kept.store.restored(*off)

    def bind(
        self, name: str, options: "dict[str, Any] | None", links: "list[Link]", now: int
    ) -> None:
        """Runs a stack on some of the node's links, and stops any that ran on one of them.

        If the new one is refused, those go on as before.
        """
        row, protocols = DEFAULT, DEFAULT_PROTOCOLS
        if options or name != "adaptive":
            from roamcast.stacks import classes, resolve

            row = resolve(name, options)
            protocols = classes(row)
        self._at(now)
        self._start(name, row, protocols, links)

    def shed(self, now: int) -> None:
        """Frees the stacks' tables, and starts each stack again under the present limits."""
        self._at(now)
        if self.order:
            self.order.flush()
        for plan in [self._stop() for _ in range(len(self.stacks))]:
            self._start(*plan)

    def _stop(self) -> "tuple[str, dict[str, Any], Sequence[Any], list[Link]]":
        """Counts what is lost with the first stack, and gives what it takes to start it again."""
        stack = self.stacks.pop(0)
        try:
            lost = {event.key for event in stack.router.unsent() if not event.slots[KEPT]}
        except MemoryError:  # too many even to name. Asking has changed nothing
            lost = {b""}
        for name in lost:
            self.drop("low_memory", name)
        for link in stack.link.links:
            link.clear()
        self.shared.senders = []
        protocols = [type(each) for each in (stack.overlay, stack.router, stack.recovery)]
        return stack.name, stack.options, protocols, stack.link.links

    def _start(
        self, name: str, row: "dict[str, Any]", protocols: "Sequence[Any]", links: "list[Link]"
    ) -> None:
        lasting = self.lasting.setdefault(tuple(links), {})
        stack = Stack(
            self.context, name, row, protocols, links, self.shared, self.subscriptions, lasting
        )
        stack.on_arrival = self._on_arrival
        stack.context.on_running = self.twins.see
        stack.context.on_filter = self._on_filter
        stack.context.on_gap = self._carrying
        others = [s for s in self.stacks if not any(k in links for k in s.link.links)]
        self.stacks[:] = others + [stack]
        self.shared.senders = [each.link.send_to_handle for each in self.stacks]
        self.subscriptions.bridging = bool(others)
        for link in links:
            link.clear()
        self.note("stack", {"stack": name, "links": [link.name for link in links]})
        self._on_subscriptions()

    # Driving the node.

    def receive(
        self,
        link: "Link",
        frame: bytes,
        now: int,
        address: object = None,
        signal: int | None = None,
    ) -> None:
        stack = self._stack_on(link, now)
        if stack:
            stack.link.receive(link, frame, address, signal)

    def transmit(self, link: "Link", now: int) -> tuple[bytes, object] | None:
        """The next frame for a link, with its address (None for everybody)."""
        stack = self._stack_on(link, now)
        return stack.link.transmit(link) if stack else None

    def advance(self, now: int) -> None:
        self._at(now)
        self.clock.run()
        for stack in self.stacks:
            stack.clock.run()

    def deadline(self) -> int:
        deadline = self.clock.deadline()
        for stack in self.stacks:
            deadline = min(deadline, stack.clock.deadline())
        return deadline

    def report_stored(self, stored: bool) -> None:
        """Says whether all saves are stored. If not, nothing that promises so will be sent."""
        resumed = stored and not self.storage.working
        self.storage.report(stored)
        if resumed:
            self.subscriptions.ask_again()

    def wind_down(self) -> None:
        """For a host that is about to stop: the node takes on no more of others' events."""
        self.context.stopping = True
        if self.order:
            self.order.flush()

    def unsent(self) -> set[bytes]:
        """The names of the events that no other node has taken on, but for those that are kept."""
        events = [event for stack in self.stacks for event in stack.router.unsent()]
        return {event.key for event in events if not event.slots[KEPT]}

    def note(self, kind: str, fields: "dict[str, Any]") -> None:
        self.journal.note(kind, fields)

    def drop(self, reason: str, event: bytes = b"") -> None:
        """Counts something that the host threw away."""
        self.journal.drop(reason, event)

    # For the application.

    def ready(self, now: int, kept: bool, urgent: bool = False) -> bool:
        """False while `publish` is sure to be busy."""
        self._at(now)
        if kept:
            return not (self.context.short if self.kept else self.context.tight)
        return self.publisher.ready() or (urgent and self.publisher.has_urgency())

    def publish(
        self,
        values: "dict[str, Any]",
        now: int,
        keep: int = 0,
        age: int = 0,
        urgent: bool = False,
        expires: int = 0,
        latest: str = "",
    ) -> str:
        """Returns the event's id. With `keep`, holds it that many ms for those who are away.

        `age` is how many ms ago it happened, and `expires` the age past which it is worthless. An
        `urgent` event overtakes others, and a `latest` one replaces the last of that name.
        """
        self._at(now)
        if self.context.short:
            raise Busy("the node is short of memory")
        body = attrs.encode(values, self.limits.event_bytes)
        options = b""
        if urgent or expires or latest:
            from roamcast.wire.options import pack_options

            options = pack_options(URGENT if urgent else 0, expires, latest)
        if keep:
            event = self._kept().add(body, keep, age, options)
        else:
            event = self.publisher.accept(body, earlier_slot(age), options)
            if self.kept:
                self.kept.replace(event)
        return self._send(event, keep, latest)

    def request(
        self,
        values: "dict[str, Any]",
        now: int,
        timeout: int,
        urgent: bool = False,
        besides: int = 0,
    ) -> str:
        """Returns the request's id, which the deliveries of its replies have for `timeout` ms.

        Raises `NoSubscriber` if nobody is known to want it, `besides` this subscription here.
        """
        self._at(now)
        return self._send(self._requests().ask(values, timeout, urgent, besides), 0, "")

    def reply(self, token: bytes, values: "dict[str, Any]", now: int) -> str:
        """Answers the delivery that has this token. Returns the reply's id, or "" if too late."""
        self._at(now)
        return self._requests().reply(token, values)

    def _send(self, event: "Event", keep: int, latest: str) -> str:
        name = text(event.name)
        self.journal.count("published")
        if self.journal.on:
            fields = [("event", name), ("attrs", event.attrs), ("keep", keep)]
            options = zip(OPTIONS, (event.urgent, event.expires, latest, event.asks))
            self.note("publish", dict(fields + [option for option in options if option[1]]))
        if keep:
            self._kept().send_newest()
        else:
            self.subscriptions.offer(event, "local")
            self.publisher.send(event)
        return name

    def subscribe(self, source: str, now: int, durable: bool = False, name: bytes = b"") -> int:
        """Takes kept events, and others published from now on or, if `durable`, just before.

        With a `name` it takes kept events even if another subscription here has had them.
        """
        self._at(now)
        number = self.subscriptions.add(source, durable, name)
        self.note("subscribe", {"sub": number, "filter": source})
        return number

    def unsubscribe(self, number: int, now: int) -> None:
        self._at(now)
        if self.subscriptions.remove(number):
            self.note("unsubscribe", {"sub": number})

    def files(self) -> "Files":
        """What serves and fetches files. Raises `Busy` if there is no room for its code."""
        if not self.transfers:
            self._need_room()
            from roamcast.services.files.service import Files

            self.transfers = Files(self.context, self.shared, self.stacks)
        return self.transfers

    def interest(self) -> bytes:
        """The encoded filter for what should come here; empty if nothing should."""
        return ALL_EVENTS if self.subscriptions.bridging else self.subscriptions.interest()

    def status(self) -> "dict[str, Any]":
        now = self.clock.now
        return {
            "id": self.id,
            "boot": self.boot,
            "stack": "+".join([stack.name for stack in self.stacks]),
            "neighbours": [peer.status(now) for s in self.stacks for peer in s.overlay.peers],
            "routes": [route for stack in self.stacks for route in stack.router.routes()],
            "subscriptions": len(self.subscriptions.table),
            "kept": len(self.kept.store.held) if self.kept else 0,
            "carried": self.carrying.count() if self.carrying else 0,
            "leaves": self.parent.leaves() if self.parent else [],
            "twins": self.twins.ids,
            "full": self.journal.full_tables(),
            "counters": dict(self.journal.counters),
            "drops": dict(self.journal.drops),
        }

    # Joining the parts.

    def _at(self, now: int) -> None:
        self.clock.now = now
        for stack in self.stacks:
            stack.clock.now = now

    def _stack_on(self, link: "Link", now: int) -> Stack | None:
        if now != self.clock.now:
            self._at(now)
        for stack in self.stacks:
            if link in stack.link.links:
                return stack
        return None

    def _on_subscriptions(self) -> None:
        for stack in self.stacks:
            stack.router.on_subscriptions()

    def _on_filter(self, tag: bytes) -> None:
        if self.kept:
            self.kept.on_filter(tag)

    def _on_fetch(self, payload: bytes, sender: "Neighbour") -> None:
        if concerns(payload, self.context.handle):
            self.files().on_fetch(payload, sender)

    def _on_carry(self, payload: bytes, sender: "Neighbour") -> None:
        if carrying := self._carrying():
            carrying.on_message(payload, sender)

    def _on_arrival(self, event: "Event", stack: Stack, via: str) -> None:
        if sender_of(event.key) == sender_of(self.context.origin):
            return
        self.twins.see(event.key, event.born)
        if event.answers:
            if not (self.requests and self.requests.take(event)):
                from roamcast.services.replies import pass_back

                pass_back(event, self.context.handle, self.stacks)
            return
        ordered: object = event.slots[ORDER] and not (self.context.stopping or self.context.tight)
        ordered = ordered and self.subscriptions.table
        if ordered and not self.order:  # a board that only relays needn't load the code
            for_us = self.context.tag in event.slots[ROUTE]
            ordered = for_us or self.subscriptions.matcher.match(event.attrs)
        if ordered or (self.order and self.order.held):
            self._order().take(event, stack, via)
        else:
            self._offer(event, stack, via)
        if len(self.stacks) > 1:
            self.publisher.send(event, stack)

    def _offer(self, event: "Event", stack: Stack, via: str) -> None:
        wanted = self.subscriptions.offer(event, via)
        # One that isn't wanted may be a probe, and its publisher may hold others that are.
        if (
            event.slots[KEPT]
            and self.subscriptions.table
            and (wanted or not stack.router.informed())
        ):
            self._receipts().acknowledge(event, stack.link)

    def _need_room(self) -> None:
        if self.context.tight:
            raise Busy("the node is short of memory")

    def _kept(self) -> "KeptEvents":
        if not self.kept:
            self._need_room()
            from roamcast.services.kept import KeptEvents

            self.kept = KeptEvents(self.context, self.publisher, self.subscriptions)
        return self.kept

    def _carrying(self, *come: "Neighbour") -> "Carrying | None":
        """A node that has opted out needs it only for its own kept events."""
        willing = self.kept or all(stack.options.get("carry", True) for stack in self.stacks)
        if willing and not (self.carrying or self.context.tight):
            from roamcast.services.carrying import Carrying

            parts = self.shared, self.stacks, self.subscriptions, lambda: self.kept, self._kept
            self.carrying = Carrying(self.context, come, *parts)
        return self.carrying

    def _order(self) -> "Order":
        if not self.order:
            from roamcast.services.order import Order

            self.order = Order(self.context, self.subscriptions, self._offer)
        return self.order

    def _requests(self) -> "Requests":
        if not self.requests:
            self._need_room()
            from roamcast.services.requests import Requests

            self.requests = Requests(self.context, self.publisher, self.subscriptions)
        return self.requests

    def _receipts(self) -> "Receipts":
        if not self.receipts:
            from roamcast.services.receipts import Receipts

            self.receipts = Receipts(self.context, self.subscriptions, self.storage)
        return self.receipts

    def _parent(self) -> "Parent":
        if not self.parent:
            self._need_room()
            from roamcast.services.parent import Parent

            self.parent = Parent(
                self.context, self.subscriptions, self.storage, self.notices, self._kept
            )
        return self.parent
