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
from roamcast.link.framing import receive, transmit
from roamcast.link.links import Links
from roamcast.records import OPTIONS
from roamcast.running import Running
from roamcast.services import saved_keys
from roamcast.services.arrivals import Arrivals
from roamcast.services.notices import Notices
from roamcast.services.on_demand import OnDemand
from roamcast.services.publisher import Publisher
from roamcast.services.storage import Storage
from roamcast.services.subscriptions import Subscriptions
from roamcast.services.twins import Twins
from roamcast.stack import DEFAULT, DEFAULT_PROTOCOLS
from roamcast.wire import attrs
from roamcast.wire.event import URGENT, earlier_slot
from roamcast.wire.origin import boot_of, draw_origin, handle_of, tag_of, text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any, TypeVar

    from roamcast.clock import Random
    from roamcast.link import Link
    from roamcast.services.files.service import Files
    from roamcast.stack import Stack
    from roamcast.wire.event import Event
    from roamcast.wire.frame import Cipher

    Output = TypeVar("Output", list[Any], dict[bytes, bytes | None])


def take(output: "Output") -> "Output":
    """Empties a node's `records`, `saves` or `deliveries`, and gives what it held."""
    taken = output.copy()
    output.clear()
    return taken


class Node:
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
        self.stacks: "list[Stack]" = []
        self.storage = Storage(context)
        self.publisher = Publisher(context, self.stacks)
        self.subscriptions = Subscriptions(context, self.storage, self._on_subscriptions)
        self.notices = Notices(context, self.shared, self.stacks)
        self.twins = Twins(context)
        self.on_demand = OnDemand(
            context, self.shared, self.publisher, self.subscriptions, self.notices
        )
        self.arrivals = Arrivals(
            context, self.publisher, self.subscriptions, self.twins, self.on_demand
        )
        self.running = Running(
            context, self.shared, self.stacks, self.subscriptions, self.on_demand, self.arrivals
        )

        self.note = self.journal.note
        self.records = self.journal.records
        self.saves = context.saves
        self.deliveries = self.subscriptions.deliveries
        names = [link.name for link in links]
        self.note("boot", {"profile": profile, "links": names, "level": log})
        for link in links:
            self.note(
                "link",
                {
                    "link": link.name,
                    "mtu": link.mtu,
                    "bitrate": link.bitrate,
                    "broadcast": link.broadcast,
                },
            )
        self._restore(saved, off)
        self.bind(stack, options, self.links, now)

    def _restore(self, saved: "Iterable[tuple[bytes, bytes]]", off: tuple[int, bool]) -> None:
        for key, value in saved:
            try:
                if key[:1] in saved_keys.OF_SUBSCRIPTIONS:
                    self.subscriptions.restore(key, value)
                elif key[:1] in saved_keys.OF_KEPT_EVENTS:
                    self.on_demand.make_kept().store.restore(key, value)
                elif key[:1] == saved_keys.COPY and (carrying := self.on_demand.make_carrying()):
                    carrying.restore(key, value)
            except (ValueError, TypeError, LookupError):
                self.drop("bad_state")
        if kept := self.on_demand.kept:
            kept.store.restored(*off)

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
        self.running.start(name, row, protocols, links)

    def shed(self, now: int) -> None:
        """Frees the stacks' tables, and starts each stack again under the present limits."""
        self._at(now)
        if order := self.arrivals.order:
            order.flush()
        self.running.shed()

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
            receive(stack.link, link, frame, address, signal)

    def transmit(self, link: "Link", now: int) -> tuple[bytes, object] | None:
        """The next frame for a link, with its address (None for everybody)."""
        stack = self._stack_on(link, now)
        return transmit(stack.link, link) if stack else None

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
        if order := self.arrivals.order:
            order.flush()

    def unsent(self) -> set[bytes]:
        """The keys of the events that no other node has taken on, but for those that are kept."""
        keys: set[bytes] = set()
        for stack in self.stacks:
            keys |= stack.unsent()
        return keys

    def drop(self, reason: str, event: bytes = b"") -> None:
        """Counts something that the host threw away."""
        self.journal.drop(reason, event)

    # For the application.

    def ready(self, now: int, kept: bool, urgent: bool = False) -> bool:
        """False while `publish` is sure to be busy."""
        self._at(now)
        if kept:  # the first also needs room for their code
            return not (self.context.short if self.on_demand.kept else self.context.tight)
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
            event = self.on_demand.make_kept().add(body, keep, age, options)
        else:
            event = self.publisher.accept(body, earlier_slot(age), options)
            if kept := self.on_demand.kept:
                kept.replace(event)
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
        request = self.on_demand.make_requests().ask(values, timeout, urgent, besides)
        return self._send(request, 0, "")

    def reply(self, token: bytes, values: "dict[str, Any]", now: int) -> str:
        """Answers the delivery that has this token. Returns the reply's id, or "" if too late."""
        self._at(now)
        return self.on_demand.make_requests().reply(token, values)

    def _send(self, event: "Event", keep: int, latest: str) -> str:
        name = text(event.name)
        self.journal.count("published")
        if self.journal.on:
            fields = [("event", name), ("attrs", event.attrs), ("keep", keep)]
            options = zip(OPTIONS, (event.urgent, event.expires, latest, event.asks))
            self.note("publish", dict(fields + [option for option in options if option[1]]))
        if keep:
            self.on_demand.make_kept().send_newest()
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
        return self.on_demand.make_files()

    def interest(self) -> bytes:
        """The encoded filter for what should come here; empty if nothing should."""
        return ALL_EVENTS if self.subscriptions.bridging else self.subscriptions.interest()

    def status(self) -> "dict[str, Any]":
        neighbours, routes, made = [], [], self.on_demand
        for stack in self.stacks:
            neighbours += [peer.status(self.clock.now) for peer in stack.overlay.peers]
            routes += stack.router.routes()
        return {
            "id": self.id,
            "boot": self.boot,
            "stack": "+".join([stack.name for stack in self.stacks]),
            "neighbours": neighbours,
            "routes": routes,
            "subscriptions": len(self.subscriptions.table),
            "kept": len(made.kept.store.held) if made.kept else 0,
            "carried": made.carrying.count() if made.carrying else 0,
            "leaves": made.parent.leaves() if made.parent else [],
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

    def _stack_on(self, link: "Link", now: int) -> "Stack | None":
        if now != self.clock.now:
            self._at(now)
        for stack in self.stacks:
            if link in stack.link.links:
                return stack
        return None

    def _on_subscriptions(self) -> None:
        for stack in self.stacks:
            stack.router.on_subscriptions()
