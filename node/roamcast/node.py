"""`Node`: the whole protocol behind a few calls.

The host passes in frames, the time in integer milliseconds and a source of randomness:

    node.receive(link, frame, now)      a frame has come in
    node.advance(now)                   at `node.deadline()`
    node.transmit(link, now)            at `link.due()`, once the medium is free
    node.publish(attrs, now)            and `subscribe`, `unsubscribe`

After any of them it takes `records`, `saves` and `deliveries`, in that order, leaving empty ones in
their place. It stores the saves before it acknowledges, delivers or transmits anything. A host
whose storage can fail also tells `vouch` whether it has.
"""

import struct

from roamcast import delivered, subscriptions
from roamcast.clock import Clock
from roamcast.errors import Busy, Refused
from roamcast.journal import LEVELS, Journal
from roamcast.limits import PROFILES
from roamcast.stack import DEFAULT, Stack
from roamcast.twins import Twins
from roamcast.wire import attrs
from roamcast.wire.event import KEPT, Event, draw_origin, earlier_slot, successor, text
from roamcast.wire.frame import MAX_LINKS
from roamcast.wire.interest import ALL_EVENTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any

    from roamcast.clock import Random
    from roamcast.keep import Keep
    from roamcast.leaves.parent import Parent
    from roamcast.link import Link, Message
    from roamcast.subscriptions import Delivery
    from roamcast.wire.frame import Cipher

LAST_COUNTER = (1 << 30) - 1  # the largest integer that a board holds without allocating
SAVED_EVENT = b"k"  # followed by its name: the key under which a kept event is saved
SAVED_TIME = b"t"  # the running time of kept events
SAVED_OFF = b"o"  # and for how long their holder has been off
SAVED_TAG = b"b"  # the id and tag under which this node last announced a filter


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
        `SAVED_TIME` was last among them, and whether that is only a lower bound.
        """
        if not 0 <= node_id <= 0xFFFFFFFF:
            raise Refused("a node's id is from 0 to 4294967295")
        if profile not in PROFILES or log not in LEVELS:
            raise Refused("a profile is host or board, and a log level off, brief or full")
        if len(links) > MAX_LINKS:
            raise Refused("a node has at most %d links" % MAX_LINKS)
        self.saves: dict[bytes, bytes | None] = {}
        self.records: "list[dict[str, Any]]" = []
        self.deliveries: "list[Delivery]" = []

        self.id = node_id
        self.links = list(links)
        for index, link in enumerate(links):
            link.index = index
        self.ciphers = ciphers
        self.limits = PROFILES[profile]
        self.clock = Clock(now, random)
        self.origin = self.new_origin()  # of frames
        self.boot = self.origin[4:].hex()
        self.tag = self.origin[4:8]
        self.handle = self.origin[4:6]
        self.source = self.origin  # of events
        self.sequence = 0

        self.journal = Journal(self, log)
        self.note = self.journal.note
        self.note("boot", {"profile": profile, "links": [k.name for k in links], "level": log})
        self.notices: "Any" = None  # roamcast_runtime.notices, on a node that has an agent
        for k in links:
            self.note(
                "link",
                {"link": k.name, "mtu": k.mtu, "bitrate": k.bitrate, "broadcast": k.broadcast},
            )
        self.twins = Twins(self)
        self.subscriptions = subscriptions.Subscriptions(self)
        self.keeper: "Keep | None" = None
        self.parent: "Parent | None" = None  # from when a leaf is first heard
        self.receipt: "tuple[bytes, list[Message]]" = (b"", [])  # our latest, and for whom
        self.announced: "dict[tuple[Link, ...], Any]" = {}  # by `adaptive`, on these links
        self.former = b""  # the tag of an earlier boot, whose subscriptions others may still serve
        self.remembered = False  # whether this boot's tag has taken its place in the saves
        self.storing = True  # whether the host has stored all saves so far
        self.promises: "list[Message]" = []  # that say that something is stored
        self.stopping = False  # set by a host that is about to stop: take on no more events
        self._restore(saved, off)
        self.stacks: list[Stack] = []
        self.bind(stack, options, self.links, now)

    def _restore(self, saved: "Iterable[tuple[bytes, bytes]]", off: tuple[int, bool]) -> None:
        for key, value in saved:
            try:
                if key[:1] == delivered.SAVED or key[:1] == delivered.SAVED_NAMED:
                    self.subscriptions.delivered.restore(key, value)
                elif key[:1] in (SAVED_EVENT, SAVED_TIME, SAVED_OFF):
                    self.keep.restore(key, value)
                elif key == SAVED_TAG and len(value) == 8 and value[:4] == self.origin[:4]:
                    self.former = value[4:]
            except (ValueError, TypeError, LookupError):
                self.drop("bad_state")
        if self.keeper:
            self.keeper.restored(*off)

    @property
    def keep(self) -> "Keep":
        """Made on first use, so that a board which keeps no events doesn't load its code."""
        if not self.keeper:
            from roamcast.keep import Keep

            self.keeper = Keep(self)
        return self.keeper

    def bind(
        self, name: str, options: "dict[str, Any] | None", links: "list[Link]", now: int
    ) -> None:
        """Runs a stack on some of the node's links, and stops any that ran on one of them.

        If the new one is refused, those go on as before.
        """
        row = DEFAULT
        if options or name != "adaptive":
            from roamcast.stacks import resolve

            row = resolve(name, options)
        self._at(now)
        stack = Stack(self, name, row, links)
        self.stacks = [s for s in self.stacks if not any(k in links for k in s.link.links)]
        self.stacks.append(stack)
        for link in links:
            link.clear()
        self.note("stack", {"stack": name, "links": [link.name for link in links]})
        self.resubscribe()

    # Driving the node.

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

    def vouch(self, stored: bool) -> None:
        """Says whether all saves are stored. If not, nothing that promises so will be sent."""
        for message in () if stored else self.promises:
            message.withdraw()
            self.drop("not_stored")
        self.promises = []
        resumed = stored and not self.storing
        self.storing = stored
        if resumed:
            self.subscriptions.ask_again()

    def unsent(self) -> set[bytes]:
        """The names of the events that no other node has taken on, but for those that are kept."""
        events = [event for stack in self.stacks for event in stack.router.unsent()]
        return {event.key for event in events if not event.slots[KEPT]}

    # For the application.

    def publish(self, values: "dict[str, Any]", now: int, keep: int = 0, age: int = 0) -> str:
        """Returns the event's id. With `keep`, holds it that many ms for those who are away.

        `age` is how many ms ago it happened.
        """
        self._at(now)
        body = attrs.encode(values, self.limits.event_bytes)
        if keep:
            event = self.keep.add(body, keep, age)
        elif self.ready():
            event = self.new_event(body, b"", earlier_slot(age))
        else:
            raise Busy("the send queue is full")
        name = text(event.name)
        self.journal.count("published")
        if self.journal.on:
            self.note("publish", {"event": name, "attrs": event.attrs, "keep": keep})
        if keep:
            self.keep.set_out()
        else:
            self.subscriptions.offer(event, "local")
            self.spread(event, None)
        return name

    def subscribe(self, source: str, now: int, durable: bool = False, name: bytes = b"") -> int:
        """Takes kept events, and others published from now on or, if `durable`, just before.

        With a `name` it takes kept events even if another subscription here has had them.
        """
        self._at(now)
        number = self.subscriptions.add(source, durable, name)
        self.note("subscribe", {"sub": number, "filter": source})
        self.resubscribe()
        return number

    def unsubscribe(self, number: int, now: int) -> None:
        self._at(now)
        if self.subscriptions.remove(number):
            self.note("unsubscribe", {"sub": number})
            self.resubscribe()

    def status(self) -> "dict[str, Any]":
        from roamcast.status import describe

        return describe(self)

    def drop(self, reason: str, event: bytes = b"") -> None:
        """Counts something that was thrown away, here or by the host."""
        self.journal.drop(reason, event)

    # For the stacks.

    def interest(self) -> bytes:
        """The encoded filter for what should come here; empty if nothing should."""
        if len(self.stacks) > 1:
            return ALL_EVENTS  # somebody beyond another stack may want it
        return self.subscriptions.interest()

    def resubscribe(self) -> None:
        for stack in self.stacks:
            stack.router.on_subscriptions()

    def remember_tag(self) -> None:
        """For a router that has told others of this boot's subscriptions: the next will be told."""
        if not self.remembered:
            self.remembered = True
            self.saves[SAVED_TAG] = self.origin[:8]

    def ready(self) -> bool:
        return all(stack.router.ready() for stack in self.stacks)

    def promise(self, messages: "list[Message]") -> None:
        """Takes waiting messages that may leave only once the saves so far are stored."""
        self.promises = [each for each in self.promises if each.waiting()] + messages

    def arrived(self, event: Event, stack: Stack, via: str) -> None:
        if event.key[:8] == self.origin[:8]:
            return
        self.twins.see(event.key, event.born)
        wanted = self.subscriptions.offer(event, via)
        # One that isn't wanted may be a probe, and its publisher may hold others that are.
        if (
            event.slots[KEPT]
            and self.subscriptions.table
            and (wanted or not stack.router.informed())
        ):
            from roamcast.receipts import acknowledge

            acknowledge(event, stack)
        self.spread(event, stack)

    def spread(self, event: Event, but: Stack | None) -> None:
        for stack in self.stacks:
            if stack is not but:
                stack.publish(event)

    def new_origin(self) -> bytes:
        return draw_origin(self.id, self.clock.random)

    def new_event(self, body: bytes, kept: bytes, earlier: bytes = b"") -> Event:
        if self.sequence > 0xFFFF:
            self.source = successor(self.source)
            self.sequence = 0
        self.sequence += 1
        key = self.source + struct.pack(">H", self.sequence - 1)
        return Event(key, self.clock.now, body, kept, earlier)

    def spend(self, link: "Link") -> None:
        """Uses up a frame counter. After the last, frames go on under the next origin."""
        link.counter += 1
        if link.counter > LAST_COUNTER:
            self.origin = successor(self.origin)
            for each in self.links:
                each.counter = 0
                each.marks = [0, 0, 0]
