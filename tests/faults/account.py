"""The account that must balance: an event that is owed to a subscription reaches it, or is named.

It is owed to each subscription that wants it, exists when it is accepted, outlasts it and can be
reached. That is so if the network is sound throughout. Under `adaptive` it is also so, whatever
goes wrong, once the publisher has the subscriber's filter, unless the event goes by chance.
A drop as `expired` or `superseded` names an event only if that is what it was.
"""

from collections import defaultdict
from unittest.mock import patch

from roamcast.filters import matches
from roamcast.routing.adaptive.chance import Chance
from roamcast.wire.event import LIFETIME
from roamcast.wire.origin import text

from .case import FILTERS, QUIET

# After these the sender still has the event, so that they explain no loss.
_REFUSALS = {"custody_full", "recovery_busy"}
# Where hops are retried, these explain a loss only at the node that counts them.
_LOCAL = {"too_late", "publishers_full", "too_large", "queue_full"}
_IN_TIME = 20_000  # ms after publication until which a publisher must act on a new filter
_BEARABLE = {"loss": 0.3, "delay": 300, "duplication": 1, "corruption": 0.05, "replay": 1}


class Account:
    def __init__(self, world):
        self.world = world
        self.retries = world.case.stack == "adaptive"
        self.open = []  # for each event and subscription that wants it
        self.named = set()  # the events that a drop, or a crash, has taken
        self.outdated = defaultdict(list)  # event: each drop that says so, and its time
        self.by_chance = set()  # those that no hop answers for
        self.rough = []  # when the network was not sound: from, until
        self.lag = -1  # the most that the medium has delayed a message from end to end
        self.jumps = []  # when a clock was stepped, which makes events look older than they are

    def watch(self, station):
        """Listens to a node's drops."""
        journal = station.node.journal
        count = journal.drop

        def drop(reason, event):
            if event and reason in ("expired", "superseded"):
                self.outdated[text(event)].append((reason, self.world.now))
            elif event and reason not in _REFUSALS:
                local = self.retries and reason in _LOCAL
                self.named.add((text(event), station.place) if local else text(event))
            count(reason, event)

        journal.drop = drop

    def watching_chance(self):
        """A context in which to run."""

        def on_copy(chance, event, sender, take=Chance.on_copy):
            self.by_chance.add(text(event.name))
            take(chance, event, sender)

        return patch.object(Chance, "on_copy", on_copy)

    def crashed(self, station):
        """A node that dies can't count what it had in hand."""
        self.named.update(map(text, station.in_hand()))

    def disturbed(self, jump=False):
        """After each step that may have broken or mended something."""
        world = self.world
        bearable = _BEARABLE if self.retries else {}
        sound = all(strength <= bearable.get(name, 0) for name, strength in world.climate.items())
        sound &= not +world.cuts and all(s.running and not s.disk_full for s in world.stations)
        if self.rough and self.rough[-1][1] is None:
            self.rough[-1][1] = world.now
        self.rough.append([world.now, world.now if sound else None])
        if world.climate["delay"] > _BEARABLE["delay"]:
            self.lag = world.climate["delay"] * len(world.stations)
        if jump:
            self.jumps.append(world.now)

    def accepted(self, publisher, name, attrs):
        """Of a live event. A kept one has a promise of its own, which doesn't stop at 30 s."""
        world = self.world
        for station in world.stations:
            for subscription in station.subscriptions.values() if station.running else ():
                if FILTERS[subscription.text](attrs):
                    debt = _Debt(name, attrs, world.now, publisher, station, subscription)
                    self.open.append(debt)
                    self._look(debt)

    def audit(self):
        for debt in reversed(self.open):
            if self.world.now - debt.at > _IN_TIME:
                break
            self._look(debt)

    def unbalanced(self, tally):
        """What is missing, once all events have had their time."""
        for debt in self.open:
            if debt.at + LIFETIME <= self.world.now and self._owed(debt):
                tally["accounted"] += 1
                named = self.named & {debt.name, (debt.name, debt.station.place)}
                drops = self.outdated.get(debt.name, ())
                excused = any(self.world.kinds.excuses(debt.name, *drop) for drop in drops)
                if debt.name not in debt.subscription.had and not (named or excused):
                    yield debt

    def _look(self, debt):
        node = debt.publisher.node
        if self.retries and not debt.known and node is debt.source and debt.publisher.running:
            gradient = node.stacks[0].router.gradients.table.get(debt.tag)
            debt.known = bool(gradient and gradient.next and matches(gradient.filter, debt.attrs))

    def _owed(self, debt):
        case, subscription = self.world.case, debt.subscription
        end = debt.at + LIFETIME + 5000
        if any(debt.at <= at <= end for at in subscription.lapses + self.jumps):
            return False
        if "drift" in case.faults and subscription.since > debt.at - 1000:
            return False  # on a fast clock, the event seems to have come before the subscription
        if subscription.since > debt.at - self.lag:
            return False  # and so it does if word of the subscription lingers unseen on the air
        if (debt.known and debt.name not in self.by_chance) or debt.publisher is debt.station:
            return True
        start = debt.at - QUIET
        settled = self.retries or subscription.since <= start
        sound = not any(since <= end and (until or end) >= start for since, until in self.rough)
        joined = debt.station.place in self.world.trees.component(debt.publisher.place)
        return case.must_deliver and settled and sound and joined


class _Debt:
    def __init__(self, name, attrs, at, publisher, station, subscription):
        self.name, self.attrs, self.at = name, attrs, at
        self.publisher, self.source = publisher, publisher.node
        self.station, self.subscription, self.tag = station, subscription, station.node.context.tag
        self.known = False  # whether the publisher has had the subscriber's filter in time

    def __str__(self):
        return (
            f"{self.name}, accepted by node {self.publisher.place} at {self.at}, neither reached "
            f"node {self.station.place} nor was named in a drop"
        )
