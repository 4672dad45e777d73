"""All that a seed decides: the network, the work that it is given, and what goes wrong.

Each seed leaves about half of the kinds of fault out. With all of them at once, little would get
through, and a fault that needs a working network to show would stay hidden.
"""

import itertools
import random
from dataclasses import dataclass, field
from typing import NamedTuple

from pairings import is_addressed, other_recoveries
from roamcast.limits import PROFILES, Limits
from roamcast.stacks import STACKS

QUIET = 60_000  # ms from healing until every new event must arrive
REBUILD = 30_000  # ms that an overlay which builds its own tree is given after a reboot
ON_FULL_DISK = -1  # the name of the subscription that a node makes as its disk fills

# Each filter with its meaning in Python, so that the core's matcher isn't its own judge.
FILTERS = {
    "TRUE": lambda attrs: True,
    "kind = 'temp'": lambda attrs: attrs["kind"] == "temp",
    "kind <> 'temp' and value > 30": lambda attrs: attrs["kind"] != "temp" and attrs["value"] > 30,
    "value between 20 and 70": lambda attrs: 20 <= attrs["value"] <= 70,
    "pad is not null or kind like 'd%'": lambda attrs: "pad" in attrs or attrs["kind"] == "door",
    # Too long for a board's router, which has to widen it.
    f"value in {tuple(range(1, 160, 2))}": lambda attrs: attrs["value"] % 2 == 1,
}

# Routers that go by chance are held to safety only, unless these options take the chance away.
_CERTAINTY = {"gossip": {"probability": 1}, "semiprobabilistic": {"threshold": 1}}


def cramped():
    """Caps that a handful of nodes overflow. Such a network may lose events, but do no harm."""
    limits = Limits("board")
    caps = {"publishers": 4, "sources": 3, "reorder": 8, "kept": 6, "neighbours": 3, "cache": 2}
    caps |= {"strangers": 2, "queue": 12, "transfers": 2, "window": 3, "subscribers": 2}
    vars(limits).update(caps, custody=4, reorder_fast=16, recent=4)
    vars(limits).update(subscriber_bytes=150, cuts=2, passed_bytes=400)
    return limits


LIMITS = PROFILES | {"cramped": cramped()}


class Step(NamedTuple):
    at: int
    verb: str  # a method of `World`
    arguments: tuple = ()


@dataclass
class Case:
    seed: int
    stack: str
    options: dict
    shape: str
    ids: list  # each node's id; two nodes may share one
    profiles: list
    edges: dict  # (sender, receiver): the link's name; some lack their reverse, for good
    mtu: int
    bitrate: int
    broadcast: bool
    sealed: bool
    log: str
    near_wrap: bool
    healed: int  # when the faults end
    faults: list = field(default_factory=list)
    bootstrap: set | None = None  # where any node can be addressed: the edges of unaddressed frames
    apart: frozenset = frozenset()  # places that end up cut off from the rest for good
    steps: list = field(default_factory=list, repr=False)

    @property
    def must_deliver(self):
        certain = _CERTAINTY.get(STACKS[self.stack]["router"], {}).items() <= self.options.items()
        return certain and "cramped" not in self.profiles

    def routers(self, place, to):
        """What a traceroute shows. Each place has a router on a ring, and one may be silent.

        Some seeds route all one way round, so that no route is the reverse of the one back.
        """
        size = len(self.ids)
        ahead = (to - place) % size
        clockwise = self.seed % 3 == 0 or ahead <= size // 2
        steps = range(ahead + 1) if clockwise else range(0, ahead - size - 1, -1)
        places = [(place + step) % size for step in steps]
        return [b"" if at == self.seed % 11 else bytes((at,)) for at in places]


def needs_tree(stack):
    return STACKS[stack]["overlay"] == "given-tree"


def builds_tree(stack):
    return STACKS[stack]["overlay"] in ("witree", "lstree", "dhtree") or builds_forest(stack)


def builds_forest(stack):
    return STACKS[stack]["overlay"].startswith("multipath")


def draw(seed, stack=None):
    """With `stack`, the seed's case for that stack."""
    dice = random.Random(seed)
    drawn = sorted(STACKS)[int(dice.random() * len(STACKS))]
    default = dice.random() < 0.5  # nearly everybody runs the default stack
    case = _network(dice, seed, stack or ("adaptive" if default else drawn))
    if is_addressed(case.stack):
        _route_everywhere(case)
    for name, fault in FAULTS.items():
        if dice.random() < 0.45 and (case.sealed or name != "corruption"):
            case.faults.append(name)
            for _ in range(dice.randint(1, 3)):
                start = dice.randrange(case.healed)
                length = dice.choice((300, 3000, 15_000, 40_000, 200_000))
                case.steps += fault(dice, case, start, min(start + length, case.healed))
    case.steps += _subscriptions(dice, case)
    case.steps += _publications(dice, case)
    case.steps += _calm(dice, case)
    case.steps += _strains(random.Random(f"{seed} strains"), case)
    case.steps += _kinds(random.Random(f"{seed} kinds"), case)
    case.steps.sort(key=lambda step: step.at)
    if dice.random() < 0.25 and (others := other_recoveries(case.stack)):
        case.options = case.options | {"recovery": dice.choice(others)}
    return case


def _network(dice, seed, stack):
    size = dice.choice((2, 3, 3, 4, 4, 5, 5, 6, 7))
    shapes = ["line", "star", "tree"] + ([] if needs_tree(stack) else ["ring", "mesh", "cell"])
    shape = dice.choice(shapes)
    names = dice.choice((["radio"], ["radio"], ["radio", "second"]))
    edges = {}
    for a, b in _pairs(dice, shape, size):
        edges[a, b] = edges[b, a] = dice.choice(names)
    for a, b in itertools.permutations(range(size), 2):
        if (a, b) not in edges and (b, a) not in edges and dice.random() < 0.06:
            edges[a, b] = "radio"
    ids = list(range(size))
    if dice.random() < 0.1:
        ids[-1] = dice.choice(ids[:-1])
    kinds = dice.choice((["host"], ["host"], ["board"], ["board"], ["host", "board"], ["cramped"]))
    return Case(
        seed,
        stack,
        dice.choice(({}, _CERTAINTY.get(STACKS[stack]["router"], {}))),
        shape,
        ids,
        [dice.choice(kinds) for _ in ids],
        edges,
        mtu=dice.choice((128, 250, 250, 1400, 1400)),
        bitrate=dice.choice((250_000, 1_000_000, 1_000_000)),
        broadcast=dice.random() < 0.8,
        sealed=dice.random() < 0.9,
        log=dice.choice(("off", "off", "off", "off", "brief", "full")),
        near_wrap=dice.random() < 0.3,
        healed=dice.choice((10_000, 30_000, 30_000, 60_000, 150_000)),
    )


def _route_everywhere(case):
    """As over IP. The shape's links are left as the nodes' bootstrap addresses."""
    case.bootstrap = set(case.edges)
    case.edges = dict.fromkeys(itertools.permutations(range(len(case.ids)), 2), "radio")
    case.broadcast = False


def _pairs(dice, shape, size):
    if shape == "cell":
        return list(itertools.combinations(range(size), 2))
    parent = {"line": lambda n: n - 1, "ring": lambda n: n - 1, "star": lambda n: 0}
    pairs = [(parent.get(shape, dice.randrange)(n), n) for n in range(1, size)]
    if shape == "ring":
        pairs.append((0, size - 1))
    if shape == "mesh":
        pairs += [dice.sample(range(size), 2) for _ in range(size // 2)]
    return pairs


# Faults. Each gives the steps of one episode from `start` to `end`.


def _weather(name, *strengths):
    def episode(dice, case, start, end):
        strength = dice.choice(strengths)
        return [Step(start, "weather", (name, strength)), Step(end, "weather", (name, 0))]

    return episode


def _cut(edges, start, end):
    return [Step(start, "cut", (edges,)), Step(end, "mend", (edges,))]


def _one_way(dice, case, start, end):
    if dice.random() < 0.4:  # as long as it can be, once the link has been found
        start, end = min(start, 5000), case.healed
    return _cut([dice.choice(list(case.edges))], start, end)


def _partition(dice, case, start, end):
    side = dice.sample(range(len(case.ids)), dice.randrange(1, len(case.ids)))
    return _cut([(a, b) for a, b in case.edges if (a in side) != (b in side)], start, end)


def _crash(with_state):
    def episode(dice, case, start, end):
        place = dice.randrange(len(case.ids))
        end = dice.choice((end, start + 1))
        return [Step(start, "crash", (place,)), Step(end, "boot", (place, with_state))]

    return episode


def _clock_step(dice, case, start, end):
    jump = dice.choice((500, 5000, 45_000, 600_000))
    return [Step(start, "step_clock", (dice.randrange(len(case.ids)), jump))]


def _drift(dice, case, start, end):
    return [Step(start, "drift", (dice.randrange(len(case.ids)), dice.uniform(0.98, 1.02)))]


def _stall(dice, case, start, end):
    place = dice.randrange(len(case.ids))
    return [Step(start, "stall", (place,)), Step(end, "resume", (place, dice.random() < 0.5))]


FAULTS = {
    "loss": _weather("loss", 0.1, 0.3, 0.6),
    "bursts": _weather("bursts", 0.02, 0.1),
    "reordering": _weather("delay", 20, 300, 3000),
    "duplication": _weather("duplication", 0.1, 0.5),
    "corruption": _weather("corruption", 0.05, 0.3),
    "replay": _weather("replay", 0.2, 1.0),
    "one-way": _one_way,
    "partition": _partition,
    "crash": _crash(with_state=True),
    "wipe": _crash(with_state=False),
    "clock step": _clock_step,
    "drift": _drift,
    "stall": _stall,
}


def _full_disk(dice, case, start, end):
    place = dice.randrange(len(case.ids))
    steps = [Step(start, "fill_disk", (place, True))]
    if dice.random() < 0.5 and end - start > 2:
        if end - start >= 10_000:  # time for a subscription to spread and its events to come
            steps[:0] = _kept_for(case, place, start, end)
        steps += [Step(end - 2, "crash", (place,)), Step(end - 1, "boot", (place, True))]
    return [*steps, Step(end, "fill_disk", (place, False))]


def _kept_for(case, place, start, end):
    """Kept events from the neighbours, for a node that will lose what it hasn't stored."""
    dice = random.Random(f"{case.seed} full disk")
    yield Step(start, "subscribe", (place, ON_FULL_DISK, "TRUE", dice.random() < 0.3))
    for sender, receiver in case.edges:
        if receiver == place:
            at = dice.randint(start, (start + end) // 2)
            yield Step(at, "publish", (sender, event_attrs(dice, case, 0), 3_600_000))


def _clean_stop(dice, case, start, end):
    place = dice.randrange(len(case.ids))
    deadline = min(start + dice.choice((0, 2000)), end - 1)
    return [Step(start, "stop", (place, deadline)), Step(end, "boot", (place, True))]


def _burst(dice, case, start, end):
    """Many small events or some of the publisher's largest, maybe for a brand new subscription."""
    place, other = dice.randrange(len(case.ids)), dice.randrange(len(case.ids))
    attrs, count = {"kind": "temp", "value": 51}, dice.choice((50, 300))
    if dice.random() < 0.3:
        attrs["pad"], count = bytes(LIMITS[case.profiles[place]].event_bytes - 40), 10
    steps = [Step(start, "pour", (place, attrs, count, min(start + 5000, case.healed)))]
    if dice.random() < 0.5:
        steps.insert(0, Step(start, "subscribe", (other, 100 + start, "TRUE", dice.random() < 0.5)))
    return steps


STRAINS = {"full disk": _full_disk, "clean stop": _clean_stop, "burst": _burst}
# The steps after which the network is, or may be, unsound.
FAULT_VERBS = {"weather", "cut", "mend", "crash", "boot", "stop", "fill_disk", "step_clock"}
FAULT_VERBS |= {"stall", "resume", "tell_overlay", "tell_path"}


def _strains(dice, case):
    """What the node's own machine and user do to it."""
    for name, strain in STRAINS.items():
        if dice.random() < 0.35:
            case.faults.append(name)
            start = dice.randrange(case.healed - 1)
            length = dice.choice((300, 3000, 15_000, 40_000))
            yield from strain(dice, case, start, min(start + length, case.healed))


# Work.


def _subscriptions(dice, case):
    for name in range(dice.randint(1, 2 * len(case.ids))):
        place = dice.randrange(len(case.ids))
        start = dice.choice((0, dice.randrange(case.healed)))
        named = dice.random() < 0.6
        yield Step(start, "subscribe", (place, name, dice.choice(list(FILTERS)), named))
        if dice.random() < 0.3:
            yield Step(dice.randint(start, case.healed), "unsubscribe", (place, name))


def event_attrs(dice, case, large):
    attrs = {"kind": dice.choice(("temp", "door", "gps")), "value": dice.randrange(100)}
    if dice.random() < large:
        room = min(LIMITS[profile].event_bytes for profile in case.profiles) - 40
        attrs["pad"] = dice.randbytes(dice.choice((room, dice.randrange(room), 200)))
    return attrs


def _publications(dice, case):
    large, kept = dice.choice((0, 0.1, 0.4)), dice.choice((0, 0.3, 0.8))
    for _ in range(dice.randint(3, 20)):
        place, at = dice.randrange(len(case.ids)), dice.randrange(case.healed)
        for _ in range(dice.choice((1, 1, 1, 2, 8))):
            keep = dice.choice((5000, 60_000, 3_600_000, 86_400_000)) * (dice.random() < kept)
            yield Step(at, "publish", (place, event_attrs(dice, case, large), keep))


def _kinds(dice, case):
    """Runs of events that are not all plain, during the faults and after, and a late reader."""
    if dice.random() < 0.2:
        return
    size = len(case.ids)
    for _ in range(dice.randint(2, 8)):
        yield from _run(dice, case, dice.randrange(case.healed), case.healed)
    calm = case.healed + QUIET + 10_000
    for _ in range(2):
        yield from _run(dice, case, calm + dice.randrange(5000), calm + 8000)
    for name in (-2, -3):
        at = dice.choice((dice.randrange(case.healed), case.healed + dice.randrange(20_000)))
        yield Step(at, "subscribe", (dice.randrange(size), name, "TRUE", dice.random() < 0.3))
    if case.stack == "adaptive" and dice.random() < 0.6:  # or order would seldom be at risk
        mild = dice.choice((("loss", 0.1), ("delay", 20)))
        yield from _weather(*mild)(dice, case, calm, calm + 8000)


def _run(dice, case, at, end):
    """Of one publisher. Once the network has healed none is kept, and all have time to arrive."""
    place, healed = dice.randrange(len(case.ids)), at > case.healed
    lives = (5000, 20_000) if healed else (50, 400, 2000, 5000, 20_000)
    urgent, expiring, latest, asking = (dice.choice((0, 0, 0.3, 0.9)) for _ in range(4))
    kept, large = dice.choice((0, 0, 0.5, 1)) * (not healed), dice.choice((0, 0, 0.2))
    pace = dice.choice((0, 30, 300, 3000))
    for _ in range(dice.choice((1, 3, 6, 12))):
        attrs, options = event_attrs(dice, case, large), {"urgent": dice.random() < urgent}
        keep = dice.choice((60_000, 3_600_000)) * (dice.random() < kept)
        if dice.random() < asking / 2:
            yield Step(at, "publish", (place, attrs, 0, options | {"timeout": dice.choice(lives)}))
        else:
            if dice.random() < expiring:
                options["expires"] = dice.choice((*lives, 600_000))
            if dice.random() < latest:  # twins would replace each other's values of one name
                options["latest"] = f"{dice.choice('xy')} of {place}"
            yield Step(at, "publish", (place, attrs, keep, options))
        at = min(at + dice.randint(0, pace), end)


def _calm(dice, case):
    """What is asked of the healed network: an event from each node, a burst, and a reboot."""
    size = len(case.ids)
    yield Step(case.healed, "heal")
    at = case.healed + QUIET
    for place in range(size):
        yield Step(at, "publish", (place, event_attrs(dice, case, 0.2), 0))
        at += 1000
    place = dice.randrange(size)
    for _ in range(dice.choice((0, 5, 40))):
        yield Step(at, "publish", (place, event_attrs(dice, case, 0), 0))
    at += 30_000  # an event's lifetime
    yield Step(at, "judge")
    place = dice.randrange(size)
    yield Step(at, "crash", (place,))
    at += dice.choice((1, 2000))
    yield Step(at, "boot", (place, dice.random() < 0.5))
    at += REBUILD * builds_tree(case.stack)
    for delay in (0, 1000):
        yield Step(at + delay, "publish", (place, event_attrs(dice, case, 0), 0))
    yield Step(at + 6000, "judge_reboot", (place,))
