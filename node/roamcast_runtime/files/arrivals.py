"""The files that have been offered to this node. Each is fetched once for all its takers."""

from roamcast import filters
from roamcast.errors import Busy, Refused
from roamcast.wire.files import LARGEST
from roamcast.wire.options import read_token
from roamcast_runtime.files.terms import (
    DIGEST,
    DONE,
    FETCHING,
    ID,
    LEFT,
    NAME,
    OFFER,
    REFUSED,
    RESERVED,
    SIZE,
    UNWANTED,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Protocol

    from roamcast.services.files.copy import Copy
    from roamcast.services.subscriptions import Delivery
    from roamcast_runtime.driving import Driving
    from roamcast_runtime.files.parts import Parts
    from roamcast_runtime.spool import Spool

    class Receiving(Driving, Protocol):
        arrivals: list["Arrival"] | None


UNDECIDED = "undecided"  # a taker's state before one of those that a reply has
_AWAY = ""  # that of one that was cut off unfinished: it may be back, so the sender is told nothing

# Times in ms.
_TICK = 1000
_LINGER = 15_000  # for which a file that has been handed over is still served to neighbours
_LAPSE = 60_000  # without an offer, after which the rest isn't sought
_REPEATS = 3  # of the last reply, as no offer will come once the subscription has ended
_OFFERS = 4  # of one file by one node, that are told apart


class Taker:
    """One subscription to files. `on_change` is called when one of its `arrivals` may need it."""

    def __init__(
        self, driver: "Receiving", filter: str, parts: "Parts", on_change: "Callable[[], object]"
    ) -> None:
        filters.parse(filter)  # alone, so that a mistake is shown in what the user wrote
        text = "roamcast = '%s' AND (%s)" % (OFFER, filter)
        self.number = driver.node.subscribe(text, driver.clock())
        self.driver = driver
        self.parts = parts
        self.on_change = on_change
        self.all = driver.arrivals = driver.arrivals if driver.arrivals is not None else []
        driver.sinks[self.number] = self
        driver.wake()

    def arrivals(self) -> "list[Arrival]":
        """Those that it hasn't finished with."""
        return [each for each in self.all if each.states.get(self) in (UNDECIDED, FETCHING)]

    def put(self, delivery: "Delivery") -> None:
        node, offer = self.driver.node, delivery.attrs
        if not (delivery.token and _is_offer(offer)):
            node.drop("malformed", delivery.name)
            return
        for arrival in self.all:
            if arrival.stands_for(delivery):
                break
        else:
            over = [each for each in self.all if each.state() not in (UNDECIDED, FETCHING)]
            if over and len(self.all) >= 2 * node.limits.files:
                over[0].forget()
            if len(self.all) >= 2 * node.limits.files:
                node.drop("files_full", delivery.name)  # it will be offered again
                return
            arrival = Arrival(self.driver, self.all, delivery)
        arrival.on_offer(self, delivery)

    def close(self, quits: bool) -> None:
        """Senders wait less long for a program that `quits` than for one that was cut off."""
        if self.driver.sinks.pop(self.number, None):
            self.driver.node.unsubscribe(self.number, self.driver.clock())
            for arrival in self.all:
                arrival.leave(self, LEFT if quits else _AWAY)
            self.driver.wake()


def _is_offer(offer: "dict[str, Any]") -> bool:
    types = [type(offer.get(name)) for name in (ID, NAME, SIZE, DIGEST)]
    return (
        types == [bytes, str, int, bytes]
        and len(offer[DIGEST]) == 32
        and 0 <= offer[SIZE] <= LARGEST
    )


def _own(offer: "dict[str, Any]") -> "dict[str, Any]":
    return {name: value for name, value in offer.items() if name not in RESERVED}


class Arrival:
    copy: "Copy | None" = None
    spool: "Spool | None" = None
    parts: "Parts"
    reason = ""  # for a refusal
    outcome = UNWANTED  # of the takers that have gone
    replies = 0  # that are still to be sent

    def __init__(self, driver: "Driving", all: "list[Arrival]", delivery: "Delivery") -> None:
        offer = delivery.attrs
        self.driver = driver
        self.clock = driver.node.clock
        self.all = all
        self.source = delivery.source
        self.id: bytes = offer[ID]  # of the latest offer
        self.tokens: dict[bytes, bytes] = {}  # for replies, by the offers' ids
        self.name: str = offer[NAME]  # as the sender has it: not fit for a path or a terminal
        self.size: int = offer[SIZE]
        self.digest: bytes = offer[DIGEST]
        self.part = self.digest[:16].hex()  # its name among the parts
        self.attrs = _own(offer)
        self.states: dict[Taker, str] = {}
        self.offered = self.decided = self.clock.now
        all.append(self)
        self.clock.after(_TICK, self._tick)

    # For the takers.

    @property
    def have(self) -> int:
        return self.copy.have if self.copy else 0

    def ready(self, taker: Taker) -> "Spool | None":
        """The whole file, once it has been checked."""
        whole = self.copy and self.copy.whole and self.parts is taker.parts
        return self.spool if whole else None

    def decide(self, taker: Taker, state: str, reason: str = "") -> None:
        self.decided = self.driver.clock()
        self.driver.node.advance(self.decided)
        self.states[taker] = state
        self.reason = reason[:200] or self.reason
        self._fetch()
        self._report()
        self.driver.wake()

    def stop(self, keep: bool) -> None:
        """Ends the transfer. With `keep`, what has come stays among the parts."""
        if self.copy and self.spool:
            self.copy.close()
            self.parts.end(self.spool, keep)
        self.copy = self.spool = None

    def stands_for(self, delivery: "Delivery") -> bool:
        """A node may offer a file anew: its program has started again, or runs twice."""
        offer = delivery.attrs
        theirs = delivery.source, offer[NAME], offer[SIZE], offer[DIGEST], _own(offer)
        same = theirs == (self.source, self.name, self.size, self.digest, self.attrs)
        return same and (offer[ID] in self.tokens or self.state() in (UNDECIDED, FETCHING))

    def on_offer(self, taker: Taker, delivery: "Delivery") -> None:
        self.id = delivery.attrs[ID]
        if self.id not in self.tokens and len(self.tokens) >= _OFFERS:
            del self.tokens[min(self.tokens, key=lambda id: read_token(self.tokens[id])[2])]
        if taker not in self.states:
            self.states[taker] = UNDECIDED
            if self.outcome != DONE:  # this may be the same program again
                self.outcome = UNWANTED
            taker.on_change()
        self.offered = self.clock.now
        if delivery.token != self.tokens.get(self.id):
            self.tokens[self.id] = delivery.token
            self.replies = max(self.replies, 1)
            self.clock.after(0, self._reply)  # once all takers have been handed the offer
            self._fetch()
            self.driver.wake()

    def leave(self, taker: Taker, unfinished: str) -> None:
        state = self.states.pop(taker, UNWANTED)
        if state in (UNDECIDED, FETCHING):
            state = unfinished
        if state != UNWANTED and self.outcome != DONE:
            self.outcome = state
        if state == unfinished:
            self._report()

    def forget(self) -> None:
        self.stop(self.state() != DONE)
        self.all.remove(self)

    def state(self) -> str:
        """The node's: it is done when all its takers are."""
        states = list(self.states.values()) + [self.outcome]
        for state in (FETCHING, UNDECIDED, REFUSED, DONE, LEFT, _AWAY):
            if state in states:
                return state
        return UNWANTED

    # The transfer.

    def _waiting(self) -> list[Taker]:
        return [taker for taker, state in self.states.items() if state == FETCHING]

    def _fetch(self) -> None:
        waiting = self._waiting()
        if waiting and not self.copy and self in self.all and self._is_its_turn():
            try:
                self._begin(waiting[0].parts)
            except Busy:
                return
            except (Refused, OSError) as error:
                self._fail(str(error))
        if self.copy:
            self.copy.lead(read_token(self.tokens[self.id])[4])

    def _is_its_turn(self) -> bool:
        """Two offers of one content share a part, which the second gets when the first is done."""
        for other in self.all:
            if other.copy and not other._waiting():
                full = len(self.driver.node.files().copies) >= self.driver.node.limits.files
                if other.digest == self.digest or full:
                    other.stop(other.digest == self.digest or other.state() != DONE)
        return not any(other.copy and other.digest == self.digest for other in self.all)

    def _begin(self, parts: "Parts") -> None:
        files = self.driver.node.files()
        spool = parts.begin(self.part, self.size)
        try:
            self.copy = files.fetch(self.digest, self.size, spool, self._on_end)
        except (Busy, OSError):
            parts.end(spool, True)
            raise
        self.parts, self.spool = parts, spool

    def _on_end(self, copy: "Copy") -> None:
        if copy is self.copy and copy.error:
            self.stop(False)
            self._fail(copy.error)
            self._report()
        for taker in self.states:
            taker.on_change()

    def _fail(self, reason: str) -> None:
        self.reason = reason
        for taker in self._waiting():
            self.states[taker] = REFUSED

    def _tick(self) -> None:
        if self not in self.all:
            return
        now, waiting = self.clock.now, self._waiting()
        if self.copy and not any(taker.parts is self.parts for taker in waiting):
            done = self.state() == DONE
            if waiting or not done or now - self.decided > _LINGER:
                self.stop(not done)
        if now - self.offered > _LAPSE and not (waiting and self.copy and self.copy.whole):
            self.forget()
            return
        if not self.copy:
            self._fetch()
        self._reply()
        self.clock.after(_TICK, self._tick)

    # Telling the sender.

    def _report(self) -> None:
        if self.state() not in (UNDECIDED, FETCHING):
            self.replies = _REPEATS
            self._reply()

    def _reply(self) -> None:
        state = self.state()
        if state == _AWAY or not self.replies:
            return
        reply: "dict[str, Any]" = {"state": FETCHING if state == UNDECIDED else state}
        reply["have"] = self.size if state == DONE else self.have
        if state == REFUSED:
            reply["reason"] = self.reason
        try:
            for token in self.tokens.values():
                if read_token(token)[2] > self.clock.now:  # its request is still open
                    self.driver.node.reply(token, reply, self.driver.clock())
            self.replies -= 1
        except Busy:  # the next tick tries again
            return
