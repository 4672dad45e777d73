"""Acts out a case: the steps of its script, and a medium that does to frames what they say."""

import heapq
import itertools
import math
import random
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from roamcast.errors import Busy, NoSubscriber
from roamcast.wire.frame import airtime_us, describe
from roamcast_host.keys import Cipher
from roamcast_tools.sim.rewiring import replacements

from .account import Account
from .case import FAULT_VERBS
from .ferry import FerryReferee
from .kinds import KindsReferee
from .referee import Referee, require
from .station import Station, Subscription
from .trees import TreeReferee

_AUDIT = 2000  # ms between looks at every node's tables and routes
_PATIENCE = 5000  # ms
_MOST_TURNS = 300_000  # several times the longest sound run: more is a storm, or a timer that spins


class Copy(NamedTuple):
    """A frame on its way to one receiver."""

    sender: int
    receiver: int
    frame: bytes
    sent: int
    intact: bool = True


class World:
    """`trace`, if given, is called with a line for each step, frame, drop and delivery."""

    def __init__(self, case, trace=None):
        self.case = case
        self.trace = trace
        self.now = 0
        self.dice = random.Random(f"{case.seed} medium")
        self.repliers = random.Random(f"{case.seed} replies")
        self.referee = Referee(self)
        self.kinds = KindsReferee(self)
        self.trees = TreeReferee(self)
        self.account = Account(self)
        self.ferry = FerryReferee(self)
        cipher = self.referee.watch(Cipher(b"0123456789abcdef"))
        self.ciphers = [cipher] if case.sealed else []
        self.stations = [Station(place, case, self.ciphers) for place in range(len(case.ids))]
        self.cuts = Counter()
        self.climate = Counter()
        self._faded = {}  # edge: until when a burst of loss lasts
        self._recorded = []
        self._traced_drops = {}
        self._scheduler = []
        self._serial = itertools.count()

    def run(self):
        """Raises `Broken` at the first promise that is broken. Returns the referee's tally."""
        for station in self.stations:
            self.boot(station.place, False)
        end = self.case.steps[-1].at
        for step in self.case.steps:
            self._at(step.at, self._perform, step)
        for at in range(_AUDIT, end, _AUDIT):
            self._at(at, self.referee.audit)
            self._at(at, self.account.audit)
            self._at(at, self.kinds.audit)
        for turns in itertools.count():
            if not self._scheduler or self._scheduler[0][0] > end:
                return self.referee.tally
            require(turns < _MOST_TURNS, "no storm", "the network never comes to rest")
            self.now, _, action, arguments = heapq.heappop(self._scheduler)
            action(*arguments)

    def _at(self, when, action, *arguments):
        heapq.heappush(self._scheduler, (when, next(self._serial), action, arguments))

    def _say(self, text):
        self.trace(f"{self.now:7} {text}")

    def _perform(self, step):
        if self.trace:
            self._say(f"{step.verb.upper()} {step.arguments!r:.100}")
        getattr(self, step.verb)(*step.arguments)
        if step.verb in FAULT_VERBS:
            self.account.disturbed(jump=step.verb == "step_clock")
            self.kinds.disturbed(step.verb)

    # The verbs of a script. One that finds its node in no state to obey does nothing.

    def weather(self, name, strength):
        self.climate[name] = strength

    def cut(self, edges):
        self.cuts.update(edges)

    def mend(self, edges):
        self.cuts.subtract(edges)

    def crash(self, place):
        station = self.stations[place]
        if station.node:
            self.account.crashed(station)
            station.crash(self.now)

    def stop(self, place, deadline):
        """As the daemon does: it lets its events leave, and names those that haven't."""
        station = self.stations[place]
        if station.running:
            station.node.wind_down()
            self._settle(station)
            self._end(station, station.node, deadline)

    def _end(self, station, node, deadline):
        if station.node is not node:
            return
        if node.unsent() and self.now + 100 < deadline:
            self._at(self.now + 100, self._end, station, node, deadline)
            return
        for event in sorted(node.unsent()):
            node.drop("stopped", event)
        station.crash(self.now)
        self.account.disturbed()
        self.kinds.disturbed("crash")

    def fill_disk(self, place, full):
        station = self.stations[place]
        station.disk_full = full
        self._settle(station, retry=True)

    def boot(self, place, with_state):
        station = self.stations[place]
        if not station.node:
            station.boot(self.now, with_state)
            self.referee.booted(station, with_state)
            self.account.watch(station)
            self.kinds.watch(station)
            self._settle(station)

    def step_clock(self, place, jump):
        station = self.stations[place]
        station.set_clock(self.now, station.clock(self.now) + jump)
        self._settle(station)

    def drift(self, place, rate):
        station = self.stations[place]
        station.set_clock(self.now, station.clock(self.now))
        station.rate = rate
        self._settle(station)

    def stall(self, place):
        if self.stations[place].running:
            self.stations[place].stalled = self.now

    def resume(self, place, clock_ran):
        """A stopped process finds that time has passed; a suspended machine doesn't."""
        station = self.stations[place]
        if station.stalled is not None:
            reading = station.clock(self.now) + (self.now - station.stalled) * clock_ran
            for subscription in () if clock_ran else station.subscriptions.values():
                subscription.lapses.append(self.now)  # it now seems younger than its events
            if not clock_ran:
                self.kinds.woke(self.now - station.stalled)
            station.stalled, station.steady = None, self.now
            station.set_clock(self.now, reading)
            self._settle(station, retry=True)

    def subscribe(self, place, name, text, named):
        station = self.stations[place]
        if station.running:
            station.subscriptions[name] = Subscription(text, named, name=str(name).encode())
            station.subscribe(station.subscriptions[name], self.now)
            self._settle(station)

    def unsubscribe(self, place, name):
        station = self.stations[place]
        if station.running and name in station.subscriptions:
            station.unsubscribe(name, self.now)
            self._settle(station)

    def publish(self, place, attrs, keep, options=None, waited=0):
        """A user who finds the node busy gives up, unless the network has healed."""
        station = self.stations[place]
        # The daemon takes no request once it is stopping, and no kept event on a full disk.
        if (
            station.running
            and not station.node.context.stopping
            and not (keep and station.disk_full)
        ):
            attrs = attrs | {"n": len(self.referee.events)}
            try:
                event, kinds = self._hand_in(station, attrs, keep, options or {})
            except NoSubscriber:
                self.kinds.unwanted(station, attrs)
            except Busy:
                sound = self.now > self.case.healed and self.ferry.began is None
                if sound and waited <= _PATIENCE:
                    self.referee.refused(station, waited)
                    again = (place, attrs, keep, options, waited + 100)
                    self._at(self.now + 100, self.publish, *again)
            else:
                self.referee.published(station, event, attrs, keep, kinds, waited)
                if not keep:
                    self.account.accepted(station, event, attrs)
                if self.trace:
                    self._say(f"{place} accepts {event} {keep or ''} {options or ''}")
            self._settle(station)

    def _hand_in(self, station, attrs, keep, options):
        """With a timeout it is a request. Gives the event's id, and what kind of event it is."""
        node, reading = station.node, station.clock(self.now)
        if "timeout" not in options:
            return node.publish(attrs, reading, keep, **options), options
        kinds = {"urgent": options["urgent"], "expires": options["timeout"], "asks": True}
        return node.request(attrs, reading, **options), kinds

    def _reply(self, station, request):
        """By now the request may have timed out, or the node restarted."""
        if station.running and not station.node.context.stopping:
            attrs = {"kind": "temp", "value": 51, "reply": len(self.kinds.replies)}
            with suppress(Busy):
                if name := station.node.reply(request.token, attrs, station.clock(self.now)):
                    self.kinds.replied(name, request.id, attrs)
            self._settle(station)

    def pour(self, place, attrs, count, until):
        """A user who publishes as fast as the node accepts."""
        station = self.stations[place]
        while count and station.running and station.node.publisher.ready():
            self.publish(place, attrs, 0)
            count -= 1
        if count and self.now + 20 < until:
            self._at(self.now + 20, self.pour, place, attrs, count, until)

    def tell_overlay(self, place, call, other, repair):
        if node := self.stations[place].node:
            node.advance(self.stations[place].clock(self.now))
            getattr(node.stacks[0].overlay, call)(self.case.ids[other], repair)
            self._settle(self.stations[place])

    def tell_path(self, repair, head, tail):
        if all(self.stations[place].node for place in head + tail):
            handles = {place: self.stations[place].node.context.handle for place in head + tail}
            for place, replacement in replacements(repair, head, tail, handles):
                self.stations[place].node.stacks[0].overlay.replace_link(replacement)
                self._settle(self.stations[place])
            self.referee.tally["links moved"] += 1

    def heal(self):
        """Every episode has ended by now; only a burst of loss could outlast its own."""
        self._faded.clear()

    def judge(self):
        self.trees.demand_convergence()
        self.referee.demand_delivery()
        self.kinds.demand_replies()
        for debt in self.account.unbalanced(self.referee.tally):
            require(False, "the account balances", debt)

    def judge_reboot(self, place):
        self.trees.demand_convergence(after_reboot=True)
        self.referee.demand_comeback(self.stations[place])

    def begin_ferry(self, bridges):
        self.ferry.begin(bridges)

    def judge_ferry(self, last_chance):
        if self.ferry.all_arrived(last_chance):
            self._scheduler.clear()

    # Driving the nodes.

    def _settle(self, station, retry=False):
        """After any call into a node: takes its outputs, and books its next turn."""
        if not station.running:
            return
        node = station.node
        if self.trace:
            self._trace_outputs(station)
        self.trees.watch(station)
        self._inspect_deliveries(station)
        if node.saves or node.records or node.deliveries or node.storage.promises or retry:
            for delivery in station.drain(retry):
                self.referee.delivered(station, delivery)
        wake = station.when(node.deadline())
        for link, busy in station.busy.items():
            if (due := link.due()) is not None:
                wake = min(wake, max(station.when(due), busy))
        wake = max(wake, self.now + 1)
        if not self.now < station.wake <= wake:
            station.wake = wake
            self._at(wake, self._turn, station)

    def _inspect_deliveries(self, station):
        deliveries = station.node.deliveries
        for delivery in deliveries[:]:
            if delivery.request:
                deliveries.remove(delivery)  # it is for no subscription
                self.kinds.answered(station, delivery)
            else:
                self.kinds.delivered(station, delivery)
                self.ferry.delivered(station, delivery)
                if delivery.token:
                    delay = self.repliers.choice((0, 0, 40, 350, 1900, 6000))
                    self._at(self.now + delay, self._reply, station, delivery)

    def _trace_outputs(self, station):
        for delivery in station.node.deliveries:
            late = ", late" * delivery.late
            self._say(f"{station.place} delivers {delivery.id} to {delivery.subscription}{late}")
        drops = Counter(station.node.journal.drops)
        if news := drops - self._traced_drops.get(station.node, Counter()):
            self._say(f"{station.place} drops {dict(news)}")
        self._traced_drops[station.node] = drops

    def _turn(self, station):
        if station.wake > self.now or not station.running:
            return
        node, reading = station.node, station.clock(self.now)
        node.advance(reading)
        if node.storage.promises:
            self._settle(station)
        for link, busy in station.busy.items():
            due = link.due()
            ready = due is not None and due <= reading and busy <= self.now
            if pulled := ready and node.transmit(link, reading):
                self._send(station, link, *pulled)
        self._settle(station)

    # The medium.

    def _send(self, station, link, frame, address):
        self.referee.sent(station, link, frame)
        if self.trace:
            told = describe(frame, self.ciphers)
            self._say(f"{station.place} sends {told['counter']} {told['kinds']} {told['events']}")
        arrival = self.now + math.ceil(airtime_us(len(frame), link.bitrate) / 1000)
        station.busy[link] = arrival
        for (sender, receiver), name in self.case.edges.items():
            meant = sender == station.place and name == link.name and address in (None, receiver)
            if address is None and self.case.bootstrap is not None:
                meant = meant and (sender, receiver) in self.case.bootstrap
            if meant and not self.cuts[sender, receiver]:
                self._carry(Copy(sender, receiver, frame, self.now), arrival)

    def _carry(self, copy, arrival):
        self._recorded.append(copy)
        if self._befalls("replay"):
            self._at(arrival, self._arrive, self.dice.choice(self._recorded))
        if self._befalls("bursts"):
            self._faded[copy[:2]] = self.now + self.dice.randrange(4000)
        if self._befalls("loss") or self.now < self._faded.get(copy[:2], 0):
            return
        if self._befalls("corruption"):
            copy = copy._replace(frame=self._damage(copy.frame), intact=False)
        for _ in range(1 + self._befalls("duplication")):
            delay = self.climate["delay"] and self.dice.randrange(self.climate["delay"])
            self._at(arrival + delay, self._arrive, copy)

    def _befalls(self, fault):
        chance = self.climate.get(fault)
        return bool(chance) and self.dice.random() < chance

    def _damage(self, frame):
        at = self.dice.randrange(len(frame))
        flipped = bytes([frame[at] ^ 1 << self.dice.randrange(8)])
        return self.dice.choice((frame[:at], frame[:at] + flipped + frame[at + 1 :], frame + b"\0"))

    def _arrive(self, copy):
        station = self.stations[copy.receiver]
        if station.running:
            node = station.node
            link = next(link for link in node.links if link.name == self.case.edges[copy[:2]])
            before = node.journal.counters.get("rx")
            node.receive(link, copy.frame, station.clock(self.now), copy.sender)
            accepted = node.journal.counters.get("rx") != before
            self.referee.heard(station, copy, accepted)
            if accepted:
                self.kinds.heard(copy)
            self._settle(station)
