"""The checks on order, `expires`, `latest` and replies.

They see each delivery as the core makes it, before a full disk can hold it up. The tolerances:

- Numbers order a publisher's live events of one boot, its kept ones, and the values of one name.
  Any other two are ordered by their ages, so nothing is asked if those are within `_BLUR` of each
  other or the wrong way round, as a delayed frame or a stepped clock can leave them.
- A subscription remembers what it has had until its node restarts or its table of series is full.
  Nor can it tell apart two publishers that share an id.
- No node can count the time that a frame lingers in the medium, or that a machine is suspended.
- Order isn't asked for across the wrap of a publisher's numbers, of a subscription that is younger
  than its filter's way to the publisher, nor of a node that has held back all that it can.
- Each hop adds to an expiring event's age the most that it can have taken, so it may expire early.
"""

from collections import defaultdict
from typing import NamedTuple

from roamcast.wire.event import LIFETIME
from roamcast.wire.frame import airtime_us
from roamcast.wire.origin import origin_of, sender_of, successor, text

from .case import FILTERS, QUIET
from .referee import Published, require

_HOLD = 2000  # ms
_BLUR = 100  # ms
_DRIFT = 1.025
_ANSWERED = 3000  # ms that a reply needs on a sound network
_MILD = {"loss": 0.1, "delay": 20, "duplication": 1, "corruption": 0.05, "replay": 1}


class _Had(NamedTuple):
    event: Published
    born: int  # on the subscriber's clock, by the age that it was told
    urgent: bool


class _Reply(NamedTuple):
    request: str
    attrs: dict
    at: int


class KindsReferee:
    def __init__(self, world):
        self.world = world
        self.case = world.case
        self.events = world.referee.events
        self.tally = world.referee.tally
        self.replies = {}
        self._answered = set()
        self._had = defaultdict(list)  # by node, subscription and publisher, but for the late
        self._values = {}  # the last `_Had`, by node, subscription and `latest`
        self._arrived = {}  # (node, key): the name and the time, of events not yet offered
        self._origins = defaultdict(set)  # of the events in `_had`
        self._crammed = {}  # node: when it last held back all that it can
        self._lingered = []  # when a frame was taken, and the ms that it had been under way unseen
        self._suspended = []  # when a machine woke, and after how many ms
        self._troubled = -QUIET  # until when the network was worse than mild; None while it is

    # What the world tells.

    def watch(self, station):
        """Times each event from its arrival until it is offered to the subscriptions."""
        node = station.node
        (stack,) = node.stacks
        arrive, offer, drop = stack.on_arrival, node.subscriptions.offer, node.journal.drop

        def on_arrival(event, *rest):
            order = node.arrivals.order
            again = order and event.key in order.held  # and perhaps offered already
            if not (event.answers or again) and sender_of(event.key) != sender_of(
                node.context.origin
            ):
                self._arrived.setdefault((node, event.key), (event.name, self.world.now))
            if order and len(order.held) >= node.limits.custody:
                self._crammed[node] = self.world.now
            arrive(event, *rest)

        def on_offer(event, via):
            if arrived := self._arrived.pop((node, event.key), None):
                self._check_hold(station, *arrived)
                self.tally["held back"] += arrived[1] < self.world.now
            return offer(event, via)

        def on_drop(reason, name):
            if reason == "superseded":
                self._arrived = {
                    (holder, key): arrived
                    for (holder, key), arrived in self._arrived.items()
                    if (holder, arrived[0]) != (node, name)
                }
            drop(reason, name)

        stack.on_arrival, node.subscriptions.offer = on_arrival, on_offer
        node.journal.drop = on_drop

    def disturbed(self, verb):
        world = self.world
        mild = all(strength <= _MILD.get(name, 0) for name, strength in world.climate.items())
        mild &= not +world.cuts and all(s.running and not s.disk_full for s in world.stations)
        if not mild:
            self._troubled = None
        elif self._troubled is None or verb != "weather":
            self._troubled = world.now

    def heard(self, copy):
        airtime = airtime_us(len(copy.frame), self.case.bitrate) // 1000 + 1
        if (unseen := self.world.now - copy.sent - airtime) > 0:
            self._lingered.append((self.world.now, unseen))

    def woke(self, after):
        self._suspended.append((self.world.now, after))

    def replied(self, name, request, attrs):
        require(name not in self.replies and name not in self.events, "unique ids", name)
        self.replies[name] = _Reply(request, attrs, self.world.now)

    # Throughout.

    def audit(self):
        for station in self.world.stations:
            for (node, _), arrived in self._arrived.items():
                if node is station.node and station.running:
                    self._check_hold(station, *arrived)

    def _check_hold(self, station, name, since):
        held = self.world.now - max(since, station.steady)
        what = f"node {station.place} has held {text(name)} for {held} ms"
        require(held <= _HOLD * _DRIFT, "held 2 s at most", what)

    def delivered(self, station, delivery):
        event = self.events.get(delivery.id)
        if not event:
            return  # which the referee is about to notice
        what = f"{delivery.id} for subscription {delivery.subscription} at node {station.place}"
        told = (delivery.expires, bool(delivery.latest), bool(delivery.token))
        sound = told == (event.expires, bool(event.latest), event.asks)
        require(sound and delivery.urgent <= event.urgent, "only what was published", what)
        if event.expires:
            self._check_age(event, delivery, what)
        this = _Had(event, station.clock(self.world.now) - delivery.age_ms, delivery.urgent)
        reader = (station.node, delivery.subscription)
        if delivery.subscription > station.node.subscriptions.newest.forgot:
            if event.latest:
                self._check_value(reader, this, what)
            if self.case.ids.count(delivery.source) == 1:
                lapsed = delivery.late and self._lapsed(station, delivery, event)
                self._check_order(self._had[reader, event.place], this, delivery.late, lapsed, what)
        self._origins[reader, event.place].add(origin_of(delivery.name))

    def _lapsed(self, station, delivery, event):
        made = station.node.subscriptions.table[delivery.subscription][1]
        young = station.clock(self.world.now) - made < _HOLD
        origins = self._origins[(station.node, delivery.subscription), event.place]
        wrapped = successor(origin_of(delivery.name)) in origins
        return young or wrapped or self._crammed.get(station.node, -1) >= event.accepted

    def _check_age(self, event, delivery, what):
        since = event.accepted
        unseen = delivery.hops * max([ms for at, ms in self._lingered if at >= since], default=0)
        unseen += sum(ms for at, ms in self._suspended if at >= since)
        age = self.world.now - since
        fresh = delivery.age_ms <= event.expires and age - unseen <= event.expires * _DRIFT
        require(fresh, "never expired", f"{what} is {age} ms old, and expires at {event.expires}")
        self.tally["never expired"] += 1

    def _check_value(self, reader, this, what):
        last = self._values.get((reader, this.event.latest))
        self._values[reader, this.event.latest] = this
        if last and (last.event.source is this.event.source or _ages_tell(last, this)):
            require(last.event.number <= this.event.number, "no older value", what)
            self.tally["no older value"] += 1

    def _check_order(self, had, this, late, lapsed, what):
        front = had[-1] if had else this
        overtaken = front.event.number > this.event.number
        same = front.event.source is this.event.source and front.event.kept == this.event.kept
        if same or _ages_tell(front, this):
            require(late == overtaken, "marked late", f"{what} has late={late}")
            self.tally["marked late"] += late
        if same and self._sound_for(this.event):
            later = [each for each in had if each.event.number > this.event.number] if late else []
            # One that is about to expire waits no longer, and little is waited for a `latest` one.
            hurried = any(each.urgent or 0 < each.event.expires < 2 * _HOLD for each in later)
            queued = self.world.now - this.event.accepted > _HOLD  # behind a burst on a slow link
            excused = hurried or queued or this.event.latest or lapsed
            require(not late or excused, "in order", what)
            self.tally["in order"] += 1
        if not late:
            had.append(this)

    def _sound_for(self, event):
        calm = self._troubled is not None and self._troubled + QUIET <= event.accepted
        return calm and self.case.stack == "adaptive" and self.case.must_deliver

    def answered(self, station, delivery):
        what = f"{delivery.id} at node {station.place}"
        reply = self.replies.get(delivery.id)
        sound = reply and (reply.request, reply.attrs) == (delivery.request, delivery.attrs)
        require(sound, "only what was published", what)
        request = self.events[reply.request]
        require(request.source is station.node, "only to the asker", what)
        require(delivery.id not in self._answered, "one reply once", what)
        waited = station.clock(self.world.now) - request.reading
        require(waited <= request.expires, "reply in time", f"{what} after {waited} ms")
        self._answered.add(delivery.id)
        self.tally["replies"] += 1

    # Once the network has healed.

    def demand_replies(self):
        for name, reply in self.replies.items() if self.case.must_deliver else ():
            request = self.events[reply.request]
            early = reply.at + _ANSWERED <= request.accepted + request.expires
            if early and request.at >= self.case.healed + QUIET:
                # One that a relay's long queue has kept past the timeout is counted there.
                arrived = name in self._answered or name in self.world.account.outdated
                require(arrived, "a reply arrives", f"{name} to {reply.request}")
                self.tally["a reply arrives"] += 1

    def unwanted(self, station, attrs):
        """A request was refused for want of a subscriber."""
        if self.case.must_deliver and self.world.now >= self.case.healed + QUIET:
            for place in self.world.trees.component(station.place):
                for subscription in self.world.stations[place].subscriptions.values():
                    what = f"node {station.place} refuses a request that node {place} wants"
                    require(not FILTERS[subscription.text](attrs), "delivery", what)

    def excuses(self, name, reason, at):
        """Whether an event was, at some time, as `expired` or `superseded` as a drop said."""
        event = self.events[name]
        if reason == "superseded":
            return event.replaced is not None and event.replaced <= at
        life = LIFETIME - 1000  # custody gives up an event that could hardly arrive any more
        if event.expires:
            airtime = airtime_us(self.case.mtu, self.case.bitrate) // 1000
            life = min(life, event.expires - len(self.case.ids) * (30 + 2 * airtime))
        return (at - event.accepted) * _DRIFT >= life


def _ages_tell(one, other):
    first, second = sorted((one, other), key=lambda had: had.event.number)
    return first.born + _BLUR < second.born
