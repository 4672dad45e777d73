"""The promises, as checks on what the nodes do. The referee keeps its own books."""

from collections import Counter
from dataclasses import dataclass, field
from types import SimpleNamespace

from caps import overflows
from roamcast.wire import cbor
from roamcast.wire.frame import airtime_us

from .case import FILTERS, QUIET

_BURST = 400  # ms of budget that a link may save up
_ONE_WAY = 110_000  # ms within which a link that has turned one-way must be out of every route
_COMEBACK = 5000  # ms from a rebooted node being heard until its events have arrived


class Broken(AssertionError):
    def __init__(self, promise, detail):
        super().__init__(f"{promise}: {detail}")
        self.promise = promise


def require(holds, promise, detail):
    if not holds:
        raise Broken(promise, detail)


@dataclass
class Published:
    place: int
    attrs: dict
    at: int  # when its user first asked
    kept_until: int | None  # in its publisher's running time; None once promise 3 doesn't cover it
    source: object  # the node, which stands for one boot
    number: int  # in the order of publication
    accepted: int
    reading: int  # of the publisher's clock then
    kept: bool
    urgent: bool = False
    expires: int = 0
    latest: str = ""
    asks: bool = False
    replaced: int | None = None  # when a newer value was accepted
    arrivals: dict = field(default_factory=dict)  # place: when
    stored: bool = False  # whether a named subscription has had it, on whichever node
    may_give_way: bool = False  # promise 3 lets it go, though it may still take up room


class Referee:
    def __init__(self, world):
        self.world = world
        self.case = world.case
        self.events = {}
        self.tally = Counter()  # of what was checked, to show that a run wasn't empty
        self._nonces = set()
        self._accepted = set()
        self._crossed = {}  # (sender, receiver): when a frame last did
        self._first_heard = {}  # place: when, since its last boot
        self._spent = {}  # link: ms of airtime that the budget has yet to cover, and as of when

    # Throughout.

    def watch(self, cipher):
        def seal(nonce, plain, header):
            require(nonce not in self._nonces, "no nonce twice", nonce.hex())
            self._nonces.add(nonce)
            return cipher.seal(nonce, plain, header)

        return SimpleNamespace(seal=seal, open=cipher.open)

    def booted(self, station, with_state):
        self._first_heard.pop(station.place, None)
        for event in self._kept_by(station):
            if event.expires or not with_state:  # after an unknown time off, any age is possible
                event.kept_until = None

    def published(self, station, name, attrs, keep, options, waited):
        require(name not in self.events, "unique ids", f"{name} names two events")
        now = self.world.now
        life = min(keep, options.get("expires", keep))
        for older in self.events.values() if "latest" in options else ():
            if older.latest == options["latest"] and older.replaced is None:
                older.replaced, older.kept_until = now, None
        self.events[name] = Published(
            station.place,
            attrs,
            at=now - waited,
            kept_until=station.running_time(now) + life if keep else None,
            source=station.node,
            number=len(self.events),
            accepted=now,
            reading=station.clock(now),
            kept=bool(keep),
            **options,
        )
        self.tally["published"] += 1
        kept = self._kept_by(station, grace=QUIET) if keep else []
        size = sum(len(cbor.encode(event.attrs)) for event in kept)
        if len(kept) > station.limits.kept or size > station.limits.kept_bytes:
            # Beyond the stated number, an event that has reached somebody may have to make room.
            for event in kept:
                if not event.latest and (event.stored or event.arrivals.keys() - {station.place}):
                    event.may_give_way = True

    def refused(self, station, waited):
        patient = waited < _COMEBACK or not self.case.must_deliver
        require(patient, "delivery", f"node {station.place} stays busy in a sound network")

    def delivered(self, station, delivery):
        what = f"{delivery.id} at node {station.place}"
        event = self.events.get(delivery.id)
        sound = event and (event.attrs, self.case.ids[event.place])
        require(sound == (delivery.attrs, delivery.source), "only what was published", what)
        takers = [s for s in station.subscriptions.values() if s.number == delivery.subscription]
        require(takers and FILTERS[takers[0].text](event.attrs), "only matching", what)
        require(delivery.id not in takers[0].had, "at most once", what)
        # A plain subscription ends with its boot, but the next one must repeat no kept event
        # other than a last known value.
        repeat = delivery.kept and not takers[0].named and delivery.id in station.had_before
        repeat = repeat and not event.latest
        require(not repeat, "at most once", what + ", before and after a restart")
        takers[0].had.add(delivery.id)
        station.had.add(delivery.id)
        event.stored |= takers[0].named
        event.arrivals.setdefault(station.place, self.world.now)
        self.tally["delivered"] += 1

    def sent(self, station, link, frame):
        require(len(frame) <= link.mtu, "frames fit", f"{len(frame)} bytes from {station.place}")
        self.tally["frames"] += 1
        if link.broadcast:
            share = station.limits.airtime_percent / 100
            reading = station.clock(self.world.now)
            spent, then = self._spent.get(link, (0, reading))
            spent = max(0, spent - (reading - then) * share)
            require(spent <= _BURST * share + 2, "airtime budget", f"node {station.place}")
            self._spent[link] = (spent + airtime_us(len(frame), link.bitrate) / 1000, reading)

    def heard(self, station, copy, accepted):
        now = self.world.now
        if copy.sent >= self.world.stations[copy.sender].booted:
            self._first_heard.setdefault(copy.sender, now)
        if accepted:
            what = f"node {station.place} took a frame that {copy.sender} sent at {copy.sent}"
            require(copy.intact, "no damaged frame", what)
            require(copy.sent >= station.booted, "no replay", what + ", before it booted")
            require((station.place, copy.frame) not in self._accepted, "no replay", what + " again")
            self._accepted.add((station.place, copy.frame))
            self._crossed[copy[:2]] = now
        else:
            require(not station.node.deliveries, "no replay", "a dropped frame made a delivery")

    def audit(self):
        for station in self.world.stations:
            if station.running:
                full = overflows(station.node)
                require(not full, "tables within caps", f"node {station.place}: {full}")
                for route in station.node.status()["routes"]:
                    self._check_route(station, route)

    def _check_route(self, station, route):
        here = station.place
        if "via" in route:
            places = [at for at, id in enumerate(self.case.ids) if id == route["via"]]
            usable = any(
                self._lately_open(station, (here, at)) and self._lately_open(station, (at, here))
                for at in places
            )
            require(usable, "no one-way route", f"node {here} has {route}")

    def _lately_open(self, station, edge):
        if edge not in self.case.edges:
            return False
        since = max(self._crossed.get(edge, 0), station.steady)
        return not self.world.cuts[edge] or self.world.now - since < _ONE_WAY

    # Once the network has healed.

    def demand_delivery(self):
        if not self.case.must_deliver:
            return
        for name, event in self.events.items():
            publisher = self.world.stations[event.place]
            living = (event.kept_until or 0) > publisher.running_time(self.world.now)
            living &= not event.may_give_way
            if event.at >= self.case.healed + QUIET and event.replaced is None:
                promise = "newest value" if event.latest else "delivery"
                for station, subscription in self.wanting(event):
                    self._demand(name in subscription.had, promise, name, station)
            elif self.case.stack == "spray-and-wait":
                continue  # its copies may all be in the wrong hands, however sound the network
            elif living and event.latest:
                for station, subscription in self.wanting(event):
                    if subscription.number > station.node.subscriptions.newest.forgot:
                        self._demand(name in subscription.had, "last known value", name, station)
            elif living:
                for station, subscription in self.wanting(event):
                    # A plain subscription gets only what its node hasn't had before.
                    early = subscription.named or subscription.since < event.at
                    if early or station is not publisher:
                        had = subscription.had if early else station.had
                        self._demand(name in had, "kept delivery", name, station)

    def demand_comeback(self, rebooted):
        if not self.case.must_deliver:
            return
        heard = self._first_heard.get(rebooted.place)
        if len(self.world.trees.component(rebooted.place)) == 1:
            return
        require(heard is not None, "comeback", f"node {rebooted.place} stays silent")
        for name, event in self.events.items():
            if event.place == rebooted.place and event.at >= rebooted.booted:
                for station, _ in self.wanting(event):
                    arrived = event.arrivals.get(station.place)
                    prompt = arrived is not None and arrived <= max(heard, event.at) + _COMEBACK
                    self._demand(prompt, "comeback", name, station)

    def _demand(self, holds, promise, name, station):
        event = self.events[name]
        what = f"{name}, published by node {event.place} at {event.at}, for node {station.place}"
        require(holds, promise, what)
        self.tally[promise] += 1

    def wanting(self, event):
        for place in self.world.trees.component(event.place):
            station = self.world.stations[place]
            for subscription in station.subscriptions.values():
                if FILTERS[subscription.text](event.attrs):
                    yield station, subscription

    def _kept_by(self, station, grace=0):
        """Those that it may still hold. A crash takes its running time back to a checkpoint."""
        ran = station.running_time(self.world.now) - grace
        return [
            event
            for event in self.events.values()
            if event.place == station.place and event.kept_until is not None
            if event.kept_until >= ran
        ]
