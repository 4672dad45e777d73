"""This node's half of the exchange with one neighbour, which has a half of its own.

It sends an *offer*: first its news, a frame at a time, then the names of events. The neighbour
answers each with a *wish*, and gets a frame of the events that it wished for. The next offer lists
those again, so that its answer confirms them. So events arrive in order, and none goes twice.
"""

from roamcast.clock import cancel
from roamcast.wire import cbor
from roamcast.wire.carry import (
    KEEPING,
    LATER,
    MORE,
    OFFER,
    PASSING,
    ROOM,
    ROUTES,
    STRANGER,
    TO_CARRY,
    TO_DELIVER,
    pack_grant,
)
from roamcast.wire.kinds import CARRY, RECOVERED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from roamcast.clock import Timer
    from roamcast.link import Message
    from roamcast.services.carrying.cargo import Cargo
    from roamcast.services.carrying.contacts import Contact, Contacts
    from roamcast.services.carrying.parcel import Parcel
    from roamcast.stack import Stack

    # Whether this node has room, and its own entry among the subscribers.
    Introduction = tuple[bool, list[Any]]
    Saying = tuple[bool, int, bool]  # our room, our filter's version, and whether events are kept

_TRIES = 6
_PATIENCE = 100  # ms for the first wish, beside the airtime; each further wait is half as much more
_LONGEST_REST = 300_000  # ms, for a neighbour that is heard but never answers
_HEADER = 20  # bytes of an offer
_LISTED = 26  # for each event in an offer, or its receipt in the wish
_ENVELOPE = 64  # of an event, beside its body and options
_LATELY = 10_000  # ms
# Every node tells every neighbour, so unpaced news of a few dozen would fill the air for minutes.
_PACE = 30_000  # ms between frames of news
_BURST = 2  # such frames that may come before their time


class Visit:
    timer: "Timer | None" = None
    told = 0  # the serial of the last news that the neighbour has confirmed
    said: "Saying | None" = None  # as it has them
    listening = False  # for the rest of its news
    promised = False  # whether it is listening for the rest of ours
    stale = True  # whether `queue` has to be made afresh
    serial = 0  # of the last offer
    failures = 0  # wishes in a row for an event that we had sent already
    rest = 0  # ms between offers, after some have come to nothing

    def __init__(
        self,
        stack: "Stack",
        contact: "Contact",
        contacts: "Contacts",
        cargo: "Cargo",
        introduce: "Callable[[], Introduction]",
    ) -> None:
        self.stack = stack
        self.clock = stack.clock
        self.contact = contact
        self.contacts = contacts
        self.peer = contact.peer
        self.cargo = cargo
        self.introduce = introduce
        self.queue: "list[Parcel]" = []  # yet to be offered, the next one first
        self.listed: "list[Parcel]" = []  # in the last offer
        self.granted: dict[bytes, int] = {}  # by name: the tickets sent with those
        self.sent: "list[Message]" = []
        # The unanswered offer, and what `told` and `said` will be once it is answered.
        self.asking: "tuple[bytes, int, Saying] | None" = None
        self.asked = self.clock.now
        self.news_due = self.clock.now  # the next frame of it, were there no bursts

    def wake(self, stale: bool = False) -> None:
        """There may be something to say. If `stale`, other events than before may be due."""
        self.stale |= stale
        rested = self.clock.now - self.asked >= self.rest and self.peer.heard >= self.asked
        if not self.timer and (rested or not self.rest):
            self._after(self.clock.between(2, 12), self._step)

    def consider(self, parcels: "list[Parcel]") -> None:
        """Of events that are new here, or have new tickets."""
        self.stale |= len(self.queue) > 2 * self.stack.node.limits.kept  # most have gone since
        if not self.stale:
            self.queue += [each for each in parcels if self._due(each)]
        self.wake()

    def start_over(self) -> None:
        """The neighbour doesn't know what we have told it."""
        self.told, self.said, self.rest = 0, None, 0
        self.news_due = self.clock.now
        self.wake(True)

    def close(self) -> None:
        cancel(self.timer)
        for message in self.sent:
            message.withdraw()

    def _after(self, wait: int, action: "Callable[[], None]") -> None:
        cancel(self.timer)
        self.timer = self.clock.after(wait, action)

    def _step(self) -> None:
        if any(message.waiting() for message in self.sent):
            self._after(10, self._step)
            return
        self.timer = None
        room, myself = self.introduce()
        saying = (room, myself[1], self.cargo.keeping)
        if self.stale and not self.listening:
            self._review()
        news, told, more = self._news(myself, saying)
        contact, briefed = self.contact, not (self.listening or more)
        offers = []
        if contact.known and briefed and (self.listed or self.queue):
            offers = self._offers(self.stack.link.room - _HEADER - len(cbor.encode(news)))
        if contact.known:
            due = bool(news or offers) or self.promised or self._doubtful()
        else:
            due = ((len(news) > 1 or more) and self._news_matters()) or self._needs_it()
        if due:
            flags = ROOM * room | STRANGER * (not contact.known) | MORE * more
            self.promised = more
            self.asking = (self._pack(flags, news, offers), told, saying)
            self._ask(1)

    def _pack(self, flags: int, news: "list[Any]", offers: "list[Any]") -> bytes:
        self.serial = (self.serial + 1) & 0xFF
        flags |= PASSING * self.contact.passing() | KEEPING * self.cargo.keeping
        flags |= ROUTES * self.cargo.subscribers.any_within_reach(self.peer.tag)
        subscribers = [each for each in news if type(each) is list]
        receipts = [each for each in news if type(each) is bytes]
        if any(each[0] != self.stack.node.tag for each in subscribers):
            self._pace()
        head = [OFFER, self.peer.handle, self.serial, flags, len(self.contacts.met)]
        return cbor.encode(head + [subscribers, receipts, offers])

    def _doubtful(self) -> bool:
        """Whether it may have gone. A route through it would keep copies from the next to come."""
        silence = self.clock.now - self.peer.heard
        return self.cargo.keeping and self.contact.passing() and silence > self.contacts.patience()

    def _news_matters(self) -> bool:
        """That a subscriber has withdrawn can wait: whoever still misses it will speak first.

        While nobody is known to keep events, news need only reach a publisher who may never have
        heard of a subscriber. So it is told when it is new here, or when two parts have just met.
        """
        cargo, subscribers = self.cargo, self.cargo.subscribers
        if cargo.keeping:
            return subscribers.any_missing() or bool(cargo.returns.table)
        occasion = max(subscribers.learned, min(subscribers.regained, self.contact.came))
        return subscribers.any_missing() and self.clock.now - occasion < _LATELY

    def _needs_it(self) -> bool:
        """Whether we have events for it, or need its news because we know of no subscriber."""
        cargo = self.cargo
        unrouted = not cargo.policy.routed and cargo.published()
        asking = cargo.keeping and cargo.policy.routed and not cargo.subscribers.table
        return bool(self.queue or cargo.carried() or unrouted or asking)

    def _news(self, myself: "list[Any]", saying: "Saying") -> "tuple[list[Any], int, bool]":
        """A frame's worth, the serial of its last piece, and whether there is more."""
        news: "list[Any]" = []
        if self.said != saying or not self.contact.known:
            news.append(myself)
        cargo, told = self.cargo, self.told
        if cargo.policy.routed and told < cargo.subscribers.serial:
            if not (self.promised or self._may_tell(1)):
                return news, told, False
            space = self.stack.link.room - _HEADER - len(cbor.encode(news))
            for serial, piece in sorted(cargo.subscribers.news(told) + cargo.returns.news(told)):
                space -= len(cbor.encode(piece))
                if space < 0 and told > self.told:
                    return news, told, self._may_tell(2)
                news.append(piece)
                told = serial
        return news, cargo.subscribers.serial, False

    def _busy(self) -> bool:
        """Whether copies or receipts are due, which news mustn't hold up."""
        return bool(self.queue or self.listed or self.cargo.returns.news(self.told))

    def _may_tell(self, frames: int) -> bool:
        """Whether so many frames of news may go now."""
        early = self.news_due + (frames - 1) * _PACE - self.clock.now
        its_turn = early <= _BURST * _PACE or self.contact.passing()  # which may soon leave
        return (its_turn and self.contacts.may_tell(self.contact, frames)) or self._busy()

    def _pace(self) -> None:
        """A frame of news is leaving."""
        self.contacts.last_news = self.clock.now
        if not (self._busy() or self.contact.passing()):
            pause = self.clock.between(_PACE // 2, _PACE * 3 // 2)  # or all would speak at once
            self.news_due = max(self.news_due, self.clock.now) + pause

    def _terms(self, parcel: "Parcel") -> tuple[int, int, bool]:
        """The neighbour's tickets and ours if it took a copy, and whether it subscribes to it."""
        if parcel.gone():
            return 0, 0, False
        policy, lacking = self.cargo.policy, self.cargo.lacking(parcel)
        subscribes = any(each.tag == self.peer.tag for each in lacking)
        share, left = policy.split(parcel, lacking, self.contact) if self.contact.room else (0, 0)
        return share, left, subscribes and not (parcel.own and policy.routed)

    def _due(self, parcel: "Parcel") -> bool:
        share, _, subscribes = self._terms(parcel)
        return bool(share or subscribes)

    def _review(self) -> None:
        """What the neighbour itself subscribes to goes first, as the contact may be brief."""
        self.stale = False
        its_own, others = [], []
        for parcel in self.cargo.parcels():
            share, _, subscribes = self._terms(parcel)
            if subscribes:
                its_own.append(parcel)
            elif share:
                others.append(parcel)
        self.queue = its_own + others

    def _offers(self, space: int) -> "list[Any]":
        offers: "list[Any]" = []
        waiting, self.listed = self.listed, []
        most = min(max(space // _LISTED, 1), 32)
        while (waiting or self.queue) and len(offers) < most:
            parcel = (waiting or self.queue).pop(0)
            share, _, subscribes = self._terms(parcel)
            share = 0 if parcel.gone() else self.granted.get(parcel.held.name, share)
            if (share or subscribes) and parcel not in self.listed:
                self.listed.append(parcel)
                offers.append([parcel.held.name, len(parcel.held.body), share, subscribes])
        self.queue[:0] = waiting
        return offers

    def _ask(self, tries: int) -> None:
        assert self.asking
        link = self.stack.link
        self.sent = link.send(CARRY, self.asking[0], 0, self.peer)
        self.asked = self.clock.now
        wait = _PATIENCE * (tries + 1) // 2 + self.clock.between(0, 40)
        wait += 2 * self.peer.link.spacing + link.cost_us(link.room) // 500
        self._after(wait, lambda: self._unanswered(tries, wait))

    def _unanswered(self, tries: int, wait: int) -> None:
        if any(message.waiting() for message in self.sent):
            self._after(wait, lambda: self._unanswered(tries, wait))
        elif tries < _TRIES:
            asked = self.asked
            self._ask(tries + 1)
            if self.contact.known and self.peer.heard < asked:
                self.stack.overlay.missed(self.peer, asked)  # which may end the visit
        else:
            self._pause()

    def _pause(self) -> None:
        cancel(self.timer)
        self.asking = self.timer = None
        self.failures = 0
        self.rest = min(2 * self.rest + 500, _LONGEST_REST)

    def on_wish(self, serial: int, wishes: bytes) -> None:
        if not self.asking or serial != self.serial:
            return
        _, self.told, self.said = self.asking
        self.asking = None
        self.stack.overlay.answered(self.peer)
        wished = [(parcel, wish) for parcel, wish in zip(self.listed, wishes) if wish]
        if wishes:
            self.listed = [parcel for parcel, _ in wished]
            names = [parcel.held.name for parcel in self.listed]
            self.granted = {name: n for name, n in self.granted.items() if name in names}
        again = wished and wished[0][0].held.name in self.granted
        self.failures = self.failures + 1 if again else 0
        if self.failures >= _TRIES:  # offers get through, and events don't
            self._pause()
            return
        if not again:
            self.rest = 0
        self._after(self._hand_over(wished), self._step)

    def _hand_over(self, wished: "list[tuple[Parcel, int]]") -> int:
        """Sends as many as are sure to share a frame. Gives the ms until the next offer."""
        if any(wish & LATER for _, wish in wished):
            return _PATIENCE
        link = self.stack.link
        space = link.room - _LISTED  # a wish may be in front
        self.sent = []
        for parcel, wish in wished:
            held = parcel.held
            size = _ENVELOPE + len(held.options) + len(held.body)
            if self.sent and size > space:
                break
            tickets = self._grant(parcel) if wish & TO_CARRY else 0
            if parcel.gone() or not (tickets or wish & TO_DELIVER):
                self.listed.remove(parcel)
                continue
            space -= size
            self.granted[held.name] = tickets
            grant = pack_grant(self.peer.handle, tickets)
            self.sent += link.forward(
                self.cargo.event(parcel), grant, 0, [self.peer], kind=RECOVERED
            )
        # Lost fragments take a while to be asked for, and live events come first.
        wait = self.clock.between(2, 12)
        if space < -_LISTED or self.stack.router.congested():
            wait += 200 + link.cost_us(link.room - space) // 1000
        return wait

    def _grant(self, parcel: "Parcel") -> int:
        """Tickets are spent as they are sent, so that a lost answer can't multiply them."""
        tickets = self.granted.get(parcel.held.name)
        if not tickets:
            tickets, left, _ = self._terms(parcel)
            if tickets:
                self.cargo.spend(parcel, left, self.peer.tag)
        return tickets
