"""Named subscriptions: they outlive client and node, and hold events until acknowledged.

A subscription numbers its events. It stores its *place*: how far it has sent, how far the client
has acknowledged, and its last number. An event between the first two is a redelivery, and a hole in
the numbers is a gap, unless it is excused. An urgent event is sent ahead of its turn, so the place
also has the number of the last that was, for each publisher whose earlier events are then late.

On a full disk the place can't be stored, and after a restart the gap would go unreported. So it is
then written as the name of an empty file, which takes no room.
"""

import logging
import re
from bisect import bisect_right
from collections import OrderedDict
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

from roamcast.errors import Busy, Refused
from roamcast.services.delivered import inherit
from roamcast.services.subscriptions import Delivery
from roamcast.wire.event import LIFETIME
from roamcast.wire.origin import key_of
from roamcast_host import moments
from roamcast_host.files import free_bytes
from roamcast_host.hold import Hold
from roamcast_host.jsonform import dumps, parse
from roamcast_host.moments import Moment
from roamcast_host.protocol import UNACKED, Event, Message
from roamcast_host.store import Store
from roamcast_runtime.driver import Driver

NAMES = 16
LEAST_BYTES, MOST_BYTES = 16 << 20, 256 << 20  # that they hold together, by the disk's room
_UNSTORED_BYTES = 16 << 20  # that may wait in memory for a full disk
_OVERTAKERS = 1024  # publishers with an urgent event out of turn; those of others wait for theirs
_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_PLACE = b"named/"
_MARK = re.compile(
    r"unstored\.(?P<name>.+)\.(?P<sent>\d{1,18})\.(?P<acked>\d{1,18})\.(?P<last>\d{1,18})"
)


class Reader(Protocol):
    def hung_up(self) -> bool: ...


def _read_place(stored: bytes) -> Message:
    match parse(stored):
        case {"filter": str(), "sent": int(), "acked": int()} as place if all(
            type(number) is int and 0 <= number < 2**63
            for number in (place["sent"], place["acked"], place.get("last", 0))
        ):
            with suppress(TypeError, ValueError, OverflowError):
                return dict(place) | {"ahead": {int(s): int(n) for s, n in place.get("ahead", [])}}
    raise Refused("its record is damaged")


def _recent(stored: Any) -> Moment | None:
    """The moment at which the record of deliveries was last lost, if events can be that old."""
    with suppress(TypeError):
        then = moments.restored(*stored)
        if moments.elapsed(then, moments.now())[0] <= LIFETIME:
            return then
    return None


class Named:
    def __init__(
        self, name: str, place: Message, marks: list[re.Match[str]], names: "Names"
    ) -> None:
        self.name = name
        self.filter: str = place["filter"]
        self.reader: Reader | None = None
        self._names = names
        self._store = names.store
        self._node = node = names.driver.node
        # Events from before the start can be taken only if we know which have been.
        self._amnesia = moments.now() if marks else _recent(place.get("amnesia"))
        durable = "sent" in place and not self._amnesia
        self.number = node.subscribe(self.filter, names.driver.clock(), durable, name.encode())
        if "sent" in place and "last" not in place:  # stored by version 0.1.0
            inherit(node.subscriptions.delivered, name.encode())
        for mark in marks:
            for field in ("sent", "acked", "last"):
                place[field] = max(place.get(field, 0), int(mark[field]))
        self.hold = Hold(self._store, name)
        self._acked: int = place.get("acked", 0)
        self._sent: int = place.get("sent", 0)
        self._last: int = max(self.hold.newest(), self._sent, self._acked, place.get("last", 0))
        self._stored = self._last  # how far the events are known to be on disk
        self._cursor: int = self._acked  # how far the present client has been sent
        self._looked: int = self._acked  # further, if unreadable events were passed over
        self._hurried = 0  # how far it has been sent the urgent ones
        self._missed = 0  # what its next event has to report, from before the cursor
        self._ahead: dict[int, int] = place.get("ahead", {})
        self._unsure = self._last if marks else 0  # how far urgent ones may have gone unrecorded
        # What it was sent, by id: the number, and whether that was ahead of its turn.
        self._unacked: OrderedDict[str, tuple[int, bool]] = OrderedDict()
        self.hold.remove_through(self._acked)
        names.driver.sinks[self.number] = self
        self._save(durable=True)

    def put(self, delivery: Delivery) -> None:
        self._last += 1
        if older := self.hold.latest.get(delivery.latest.hex()):
            self._discard(older, "superseded")
        if not delivery.kept and self._store.error and self._store.waiting > _UNSTORED_BYTES:
            self._node.drop("subscription_full", delivery.name)
        else:
            self.hold.add(self._last, delivery)
        while self.hold.live.numbers and len(self.hold) > self._names.most:
            self.give_way()
        self._names.make_room()
        if self._fullness() >= 1:
            self._node.subscriptions.pause(self.number, True)
        if self.hold.newest() < self._last:
            self._save(durable=True)

    def give_way(self) -> None:
        """Gives up a live event."""
        number = self.hold.least_needed()
        event = self.hold.live.read(number)
        self._node.drop("subscription_full", key_of(event.id) if event else b"")
        self.hold.remove(number)
        self.hold.excused.close_up(number, self._cursor)

    def require_free(self) -> None:
        if self.reader and self.reader.hung_up():
            raise Busy  # the node has yet to read its last acknowledgements
        if self.reader:
            raise Refused(f"another client is reading the subscription {self.name!r}: stop it")

    def attach(self, reader: Reader) -> None:
        self.require_free()
        self.reader = reader
        self._cursor = self._looked = self._acked
        self._hurried = self._missed = 0
        self._unacked.clear()

    def waiting(self) -> bool:
        return min(self.hold.newest(), self._horizon()) > self._looked

    def take(self, most: int) -> list[Event]:
        """The client's next events. Sync the store before sending them."""
        if not self.waiting():
            return []
        horizon = self._horizon()
        events = self._take_urgent(most, horizon)
        for number, queue in list(islice(self.hold.after(self._looked), most - len(events))):
            self._looked = min(number, horizon)
            if number > horizon:
                break
            if not (event := queue.read(number)):
                self._node.drop("bad_state")
                continue
            holes = number - self._cursor - 1
            self._missed += holes and holes - self.hold.excused.between(self._cursor, number)
            gone_ahead = event.urgent and number <= self._hurried
            self._cursor = number
            if not gone_ahead and self._fresh(number, event):
                events.append(self._hand(number, event._replace(missed=self._missed), False))
                self._missed = 0
        if events:
            self._sent = max(self._sent, self._cursor)
            self._save(durable=True)
        return events

    def _take_urgent(self, most: int, horizon: int) -> list[Event]:
        """Those that have others before them."""
        events = []
        urgent = self.hold.urgent
        start = bisect_right(urgent, max(self._looked, self._hurried))
        for number in urgent[start : start + most]:
            if number > horizon or not (event := self.hold.read(number)):
                break
            if len(self._ahead) >= _OVERTAKERS and event.source not in self._ahead:
                break
            self._hurried = number
            if self._fresh(number, event):
                events.append(self._hand(number, event, True))
                self._ahead[event.source] = max(self._ahead.get(event.source, 0), number)
        return events

    def _fresh(self, number: int, event: Event) -> bool:
        if event.expires_in_ms < 0:
            self._discard(number, "expired")
        return event.expires_in_ms >= 0

    def _hand(self, number: int, event: Event, ahead: bool) -> Event:
        self._unacked[event.id] = number, ahead
        if len(self._unacked) > UNACKED:
            self._unacked.popitem(last=False)
        late = event.late or (not event.urgent and number < self._ahead.get(event.source, 0))
        return event._replace(redelivered=self._was_sent(number, event), late=late)

    def _was_sent(self, number: int, event: Event) -> bool:
        ahead = max(self._ahead.get(event.source, 0), self._unsure) if event.urgent else 0
        return number <= max(self._sent, ahead)

    def expire(self) -> None:
        for number in self.hold.expired():
            self._discard(number, "expired")

    def _discard(self, number: int, reason: str) -> None:
        event = self.hold.read(number)
        if event and not self._was_sent(number, event):  # a client reports those that it drops
            self._node.drop(reason, key_of(event.id))
        self.hold.excuse(number)
        self._removed()

    def ack(self, event: str, only: bool = False) -> None:
        """Covers all that this client was sent before it too, unless it is for `only` this one.

        An id that this client wasn't sent, or has acknowledged already, changes nothing.
        """
        if event not in self._unacked:
            return
        while event in self._unacked:
            number, ahead = self._unacked.pop(event if only else next(iter(self._unacked)))
            if only or ahead:
                self.hold.excuse(number)
            else:
                self._acked = number
        self.hold.remove_through(self._acked)
        self._removed()

    def _removed(self) -> None:
        if self._fullness() < 0.5:
            self._node.subscriptions.pause(self.number, False)
        if self._ahead:
            first = next(self.hold.after(0), (self._last + 1,))[0]
            self._ahead = {source: last for source, last in self._ahead.items() if last >= first}
        self._save(durable=False)  # a lost acknowledgement costs only a marked redelivery

    def mark(self, stored: bool) -> str | None:
        """Takes whether all is on disk. If it isn't, gives a file's name that holds the place."""
        if stored:
            self._stored = self._last
            return None
        return f"unstored.{self.name}.{self._sent}.{self._acked}.{self._last}"

    def unstored(self) -> int:
        return sum(1 for _ in self.hold.after(self._stored))

    def forget(self) -> None:
        self._names.driver.remove(self.number)
        self.hold.remove_through(self._last)
        self._store.update({_PLACE + self.name.encode(): None}, durable=True)

    def status(self) -> Message:
        excused = self.hold.excused.between(self._acked, self._last + 1)
        return {
            "name": self.name,
            "filter": self.filter,
            "attached": self.reader is not None,
            "held": len(self.hold),
            "dropped": self._last - self._acked - len(self.hold) - excused,
        }

    def _horizon(self) -> int:
        """How far a client may be sent. A restart would deliver an unstored kept event again."""
        if self._node.storage.working:
            return self._last
        return next(self.hold.kept.after(self._stored), self._last + 1) - 1

    def _fullness(self) -> float:
        """Of the room for kept events. At 1, further ones stay with their publishers."""
        kept = self.hold.kept
        return max(len(kept.numbers) / self._names.most, kept.size / self._names.kept_room())

    def _save(self, durable: bool) -> None:
        place = {"sent": self._sent, "acked": self._acked, "last": self._last}
        amnesia = {"amnesia": self._amnesia} if self._amnesia else {}
        ahead = {"ahead": list(self._ahead.items())} if self._ahead else {}
        value = dumps({"filter": self.filter} | place | amnesia | ahead).encode()
        self._store.update({_PLACE + self.name.encode(): value}, durable)


class Names:
    """All of a node's named subscriptions, restored from the store, and the room that they share.

    Each holds at most `most` events, if that is given.
    """

    def __init__(self, driver: Driver, store: Store, folder: Path, most: int | None) -> None:
        self.driver = driver
        self.store = store
        self.most = most or float("inf")
        self._folder = folder
        self._room = LEAST_BYTES
        self._named: dict[str, Named] = {}
        marks = [mark for path in folder.iterdir() if (mark := _MARK.fullmatch(path.name))]
        self._marks = {mark[0] for mark in marks}
        for key in store.keys(_PLACE):
            name = key.removeprefix(_PLACE).decode(errors="replace")
            try:
                own = [mark for mark in marks if mark["name"] == name]
                self._named[name] = Named(name, _read_place(store[key]), own, self)
            except Refused as error:  # damaged, or a smaller profile than before
                logging.warning("the subscription %r stays stored but inactive: %s", name, error)
        self._room = max(self._room, self._size())

    def __contains__(self, name: str) -> bool:
        return name in self._named

    def open(self, name: str, filter: str, reader: Reader) -> Named:
        if not _NAME.fullmatch(name):
            raise Refused("a subscription's name is 1 to 64 letters, digits, '_', '.' or '-'")
        if name not in self._named:
            if len(self._named) >= NAMES:
                raise Refused(f"the node has {NAMES} named subscriptions already: forget one")
            self._named[name] = Named(name, {"filter": filter}, [], self)
        named = self._named[name]
        if named.filter != filter:
            raise Refused(
                f"the subscription {name!r} has the filter {named.filter!r}: use that, or forget it"
            )
        named.attach(reader)
        return named

    def forget(self, name: str) -> None:
        if name not in self._named:
            raise Refused(f"there is no subscription named {name!r}")
        self._named[name].require_free()
        self._named.pop(name).forget()

    def expire(self) -> None:
        for named in self._named.values():
            named.expire()

    def kept_room(self) -> int:
        """The bytes of kept events for each. So one that nobody reads can't crowd out the rest."""
        return self._room // (2 * len(self._named))

    def make_room(self) -> None:
        if self._room < MOST_BYTES and self._size() > self._room // 2:
            # The state file grows to twice its content, and is then written anew beside itself.
            free = free_bytes(self._folder)
            self._room = max(self._room, min(free // 2, MOST_BYTES))
        while self._size() > self._room:
            largest = max(self._named.values(), key=lambda named: named.hold.live.size)
            if not largest.hold.live.numbers:
                break
            largest.give_way()

    def settle(self, stored: bool) -> None:
        """Takes whether all is on disk, before any client is sent its events."""
        marks = {mark for named in self._named.values() if (mark := named.mark(stored))}
        with suppress(OSError):  # a disk may refuse even that
            for mark in marks - self._marks:
                (self._folder / mark).touch(0o600)
                self._marks.add(mark)
            for mark in self._marks - marks:
                (self._folder / mark).unlink(missing_ok=True)
                self._marks.remove(mark)

    def unstored(self) -> int:
        """The held events that a restart would lose."""
        return sum(named.unstored() for named in self._named.values())

    def status(self) -> list[Message]:
        return [named.status() for named in self._named.values()]

    def _size(self) -> int:
        return sum(named.hold.size for named in self._named.values())
