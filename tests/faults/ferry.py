"""A last stage, in which publishers and subscribers are never connected, and carrying has to do.

The network is cut into three or four parts. Single links join those as a tree, and only one of them
is up at a time. So the parts in the middle are ferries, or convoys of them. Nodes publish kept
events meanwhile, lose frames, and crash with or without their state. Every kept event that is still
alive must then reach every subscription that wants it, and never seem older or, unless it says so,
younger than it is. The stage ends as soon as they have.
"""

import random

from roamcast_tools.sim.rewiring import Wiring

from .case import FILTERS, Step, event_attrs
from .referee import require

STACKS = ("adaptive", "epidemic-dtn")  # that promise this
_SHARE = 0.3  # of their seeds
_TROUBLED = 2  # rounds of the links, with publications and faults
_PATIENCE = 10  # further rounds
_REISSUE = 3_600_000  # ms after which a publisher makes up for tickets that were wiped
_DRIFT = 1.025
_BLUR = 500  # ms, for time on the air
# These recoveries' answers are relayed unopened, so no hop adds its time in a queue to the age.
_UNOPENED = ("push", "pull", "source", "pull-source")


def with_ferry(case):
    dice = random.Random(f"{case.seed} ferry")
    suits = case.stack in STACKS and case.must_deliver and len(case.ids) > 2
    if not suits or dice.random() >= _SHARE:
        return case
    case.faults.append("ferry")
    bridges, between = _parts(dice, case)
    start = case.steps[-1].at + 1000
    dwell, gap = dice.choice((12_000, 20_000, 45_000)), dice.choice((1000, 10_000, 40_000))
    lap = len(bridges) * (dwell + gap)
    calm = start + _TROUBLED * lap
    steps = [Step(start, "cut", (between,)), Step(start, "begin_ferry", (bridges,))]
    steps += _work(dice, case, start, calm)
    wipes = any(step.verb == "boot" and not step.arguments[1] for step in steps)
    end = calm + _PATIENCE * lap + _REISSUE * wipes
    for turn, at in enumerate(range(start + gap, end, dwell + gap)):
        a, b = bridges[turn % len(bridges)]
        edges = [(a, b), (b, a)]
        steps += [Step(at, "mend", (edges,)), Step(at + dwell, "cut", (edges,))]
        if at > calm:
            steps.append(Step(at + dwell, "judge_ferry", (at + dwell + gap >= end,)))
    case.steps += sorted(steps, key=lambda step: step.at)
    return case


def _parts(dice, case):
    """The bridges, and all the edges between the parts that those join."""
    tree = Wiring(())
    links = []
    for a, b in sorted(case.edges, key=lambda _: dice.random()):
        if (b, a) in case.edges and b not in tree.paths(a):
            tree.join(a, b)
            links.append((a, b))
    bridges = dice.sample(links, min(dice.choice((2, 2, 3)), len(links)))
    parts = Wiring(link for link in links if link not in bridges)
    return bridges, [(a, b) for a, b in case.edges if b not in parts.paths(a)]


def _work(dice, case, start, end):
    size = len(case.ids)
    for name in range(-11, -11 - dice.randint(1, 3), -1):
        at = dice.choice((start, dice.randrange(start, end)))
        text = dice.choice(("TRUE", dice.choice(list(FILTERS))))
        yield Step(at, "subscribe", (dice.randrange(size), name, text, dice.random() < 0.5))
    large = dice.choice((0, 0, 0.2))
    for _ in range(dice.randint(2, 8)):
        place, at = dice.randrange(size), dice.randrange(start, end)
        for _ in range(dice.choice((1, 1, 4))):
            options = dice.choice(
                ({}, {}, {}, {"latest": f"z of {place}"}, {"urgent": True}, {"expires": 60_000})
            )
            yield Step(at, "publish", (place, event_attrs(dice, case, large), 86_400_000, options))
    if dice.random() < 0.5:
        yield Step(start, "weather", ("loss", dice.choice((0.1, 0.2))))
    for _ in range(dice.choice((0, 1, 3))):
        place, at = dice.randrange(size), dice.randrange(start, end - 5000)
        yield Step(at, "crash", (place,))
        yield Step(at + dice.choice((1, 5000)), "boot", (place, dice.random() < 0.8))


class FerryReferee:
    began = None

    def __init__(self, world):
        self.world = world
        self.referee = world.referee

    def begin(self, bridges):
        self.began = self.world.now
        edges = [edge for edge in self.world.case.edges if not self.world.cuts[edge]]
        inside = [(a, b) for a, b in edges if (b, a) in edges]
        self.ever_joined = [Wiring([*inside, bridge]) for bridge in bridges]

    def delivered(self, station, delivery):
        event = self.referee.events.get(delivery.id)
        if self.began is not None and event and event.accepted >= self.began:
            age = self.world.now - event.accepted
            vague = delivery.age_bound or self.world.case.options.get("recovery") in _UNOPENED
            least = 0 if vague else age / _DRIFT - _BLUR
            what = f"{delivery.id} is {age} ms old at node {station.place}, not {delivery.age_ms}"
            require(least <= delivery.age_ms <= age * _DRIFT + _BLUR, "true age", what)

    def all_arrived(self, last_chance):
        owed = list(self._owed())
        for name, event, station, arrived in owed if last_chance else ():
            what = f"{name}, published by node {event.place} at {event.at}, for {station.place}"
            require(arrived, "carried delivery", what)
        if not all(arrived for *_, arrived in owed):
            return False
        for _, event, station, _ in owed:
            apart = not any(station.place in each.paths(event.place) for each in self.ever_joined)
            self.referee.tally["carried delivery"] += apart and event.accepted >= self.began
        return True

    def _owed(self):
        """As in a healed network, except that a value is carried to each node only once."""
        for name, event in self.referee.events.items():
            publisher = self.world.stations[event.place]
            # With a margin, since one that is about to expire hasn't the time to cross.
            living = (event.kept_until or 0) > publisher.running_time(self.world.now) + _REISSUE * 2
            living &= not event.may_give_way
            for station, subscription in self.referee.wanting(event) if living else ():
                early = subscription.named or subscription.since < event.at
                if early or station is not publisher:
                    had = subscription.had if early and not event.latest else station.had
                    yield name, event, station, name in had
