"""Davis, "Content-Based Event Routing with Filter Propagation", section 5.1.

The thesis has up to 80 publishers of 20 events a second, for 20 s. Each publisher's tree is its
own, so that is scaled down in two ways: all the publishers at a tenth of the rate for 7 s, to see
the tables converge, and 3 of them at the full rate and length, to count messages.

The central computation uses neither the core's matcher nor its filters. It takes the space of
events as 512 cells, and a filter as the set of cells that it accepts.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, product
from pathlib import Path
from typing import Any

from roamcast.filters import matches
from roamcast.wire import cbor
from roamcast_tools.scenario.chance import stream
from roamcast_tools.scenario.plan import Action, Plan, Publish, Subscribe
from roamcast_tools.sim.rewiring import Wiring
from roamcast_tools.sim.simulation import Simulation
from roamcast_tools.study.reproduce.experiment import Case, Claim, Result

SCENARIO = Path(__file__).with_suffix(".toml")
_TAGS = ("temp", "current", "fish")
_BANDS, _WIDTH = 8, 25  # a tag's values are so many bands of so many whole numbers
_CELLS = list(product(range(_BANDS), repeat=len(_TAGS)))
_NEVER = 3_600_000  # ms
_LOOK = 250  # ms between comparisons of the tables

Cells = frozenset[tuple[int, ...]]


def expressions() -> dict[str, Cells]:
    """39 filters that each match a quarter of the events, of the kinds in figure 4.2."""
    found = {}
    for (one, other), high in product(combinations(range(3), 2), product((True, False), repeat=2)):
        sides = list(zip((one, other), high, strict=True))
        text = " AND ".join(f"{_TAGS[tag]} {'>=' if up else '<'} {4 * _WIDTH}" for tag, up in sides)
        found[text] = frozenset(c for c in _CELLS if all((c[tag] >= 4) == up for tag, up in sides))
    spans = [[(band, band + 2)] for band in range(7)] + [[(0, 1), (7, 8)], [(0, 1), (4, 5)]]
    for (tag, name), ranges in product(enumerate(_TAGS), spans):
        text = " OR ".join(f"{name} >= {a * _WIDTH} AND {name} < {b * _WIDTH}" for a, b in ranges)
        found[text] = frozenset(c for c in _CELLS if any(a <= c[tag] < b for a, b in ranges))
    return found


@cache
def _accepted(encoded: bytes) -> Cells:
    filter = cbor.decode(encoded)
    events = ({tag: band * _WIDTH for tag, band in zip(_TAGS, c, strict=True)} for c in _CELLS)
    return frozenset(c for c, event in zip(_CELLS, events, strict=True) if matches(filter, event))


class Centre:
    """What one who knows every subscription works out for the trees that the nodes have made."""

    def __init__(self, simulation: Simulation, wants: Mapping[int, Cells]) -> None:
        self.wants = wants
        self.routers: dict[int, Any] = {
            id: station.node.stacks[0].router for id, station in simulation.stations.items()
        }
        self.origins = {id: each.node.publisher.origin for id, each in simulation.stations.items()}
        self.wiring = Wiring((edge.a, edge.b) for edge in simulation.plan.topology.edges(0))

    def parents(self, publisher: int) -> dict[int, int]:
        origin = self.origins[publisher]
        branches = {id: router.branches.get(origin) for id, router in self.routers.items()}
        return {id: b.parent.id for id, b in branches.items() if b and b.parent and id != publisher}

    def is_shortest(self, publisher: int) -> bool:
        paths, parents = self.wiring.paths(publisher), self.parents(publisher)
        nearer = all(len(paths[parent]) == len(paths[id]) - 1 for id, parent in parents.items())
        return nearer and len(parents) == len(self.routers) - 1

    def below(self, publisher: int) -> dict[int, Cells]:
        """For each node but the publisher, what it and its descendants want."""
        parents = self.parents(publisher)
        below: dict[int, Cells] = dict.fromkeys(parents, frozenset())
        for node, cells in self.wants.items():
            while node in parents and not cells <= below[node]:
                below[node] |= cells
                node = parents[node]
        return below

    def has_converged(self, publisher: int) -> bool:
        origin = self.origins[publisher]
        parents, below = self.parents(publisher), self.below(publisher)
        return len(parents) == len(self.routers) - 1 and all(
            _accepted(wanted) == (below[peer.id] if parents.get(peer.id) == id else frozenset())
            for id, router in self.routers.items()
            for peer, wanted in router.children(router.branches[origin])
        )

    def costs(self, events: list[Publish]) -> Counter[str]:
        """The messages that filtering at the subscriber and perfect filtering would take."""
        below = {node: self.below(node).values() for node in {event.node for event in events}}
        costs: Counter[str] = Counter()
        for event in events:
            cell = tuple(event.attrs[tag] // _WIDTH for tag in _TAGS)
            costs["at the subscriber"] += sum(map(bool, below[event.node]))
            costs["perfect"] += sum(cell in cells for cells in below[event.node])
        return costs


@dataclass(frozen=True)
class Run:
    """Times are milliseconds. Messages count from `skip` after the first event."""

    publishers: int
    subscribers: int
    period: int = 50
    length: int = 20_000
    timeout: int = _NEVER
    skip: int = 0

    def plan(self, seed: int) -> tuple[Plan, dict[int, Cells]]:
        settings = {"stack.filter_timeout": self.timeout, "duration": self.length / 1000}
        plan = Case(SCENARIO, settings).plan(seed)
        nodes, known = [node.id for node in plan.nodes], expressions()
        random = stream(seed, "subscribers")
        texts = {id: random.choice(list(known)) for id in random.sample(nodes, self.subscribers)}
        random = stream(seed, "publishers")
        events = [
            Publish(at, id, {tag: random.randrange(_BANDS * _WIDTH) for tag in _TAGS})
            for id in random.sample(nodes, self.publishers)
            for at in range(plan.measure_from, plan.measure_until)[
                random.randrange(self.period) :: self.period
            ]
        ]
        events.sort(key=lambda event: event.at)
        actions: list[Action] = [Subscribe(0, id, text) for id, text in texts.items()]
        actions += events
        plan = replace(plan, actions=tuple(actions), measure_from=plan.measure_from + self.skip)
        return plan, {id: known[text] for id, text in texts.items()}

    def run(self, seed: int) -> Result:
        plan, wants = self.plan(seed)
        events = [action for action in plan.actions if isinstance(action, Publish)]
        simulation = Simulation(plan)
        centre, start = Centre(simulation, wants), plan.measure_from - self.skip
        publishers = {event.node for event in events}
        unsettled, taken, before = publishers, 0, 0
        for elapsed in range(0, self.length, _LOOK):
            simulation.run_until(start + elapsed)
            if elapsed == self.skip:
                before = _filter_messages(simulation)
            if unsettled:
                unsettled = {node for node in unsettled if not centre.has_converged(node)}
                taken = self.length if unsettled else elapsed
        result = simulation.finish()
        counted = [event for event in events if event.at >= plan.measure_from]
        control = _filter_messages(simulation) - before
        costs = {**centre.costs(counted), "propagation": result["event_frames"] + control}
        return {name: cost / len(counted) for name, cost in costs.items()} | {
            "converged": taken / 1000,
            "exact": sum(map(centre.has_converged, publishers)) / len(publishers),
            "shortest": sum(map(centre.is_shortest, publishers)) / len(publishers),
            "delivery": result["delivery"],
        }


def _filter_messages(simulation: Simulation) -> int:
    counters = (station.node.journal.counters for station in simulation.stations.values())
    return sum(each.get("filter_messages", 0) for each in counters)


SIZES = ((80, 80), (80, 10), (40, 40), (20, 20), (10, 80), (10, 10))
SUBSCRIBERS = (80, 40, 20, 10)
TIMEOUTS = {"no timeout": _NEVER, "8 s timeout": 8000}

# Figure 4.2 leaves out a warming period of 2 s, as the runs at a low rate do.
CASES: dict[tuple[object, int], Run] = {
    size: Run(*size, period=500, length=7000, skip=2000) for size in SIZES
}
CASES |= {
    (name, subscribers): Run(3, subscribers, timeout=timeout)
    for subscribers in SUBSCRIBERS
    for name, timeout in TIMEOUTS.items()
}


def claims(results: Mapping[tuple[object, int], Result]) -> Iterator[Claim]:
    many = [results[size] for size in SIZES]
    slowest = max(result["converged"] for result in many)
    yield Claim("Seconds until the tables are the central ones", 5, slowest, None, 5, "count")
    for what, key in (("Tables still so at the end", "exact"), ("Shortest-path trees", "shortest")):
        yield Claim(what, 1, min(result[key] for result in many), 1)
    yield Claim("Delivery", 1, min(result["delivery"] for result in results.values()), 1)
    for publishers, subscribers in sorted(SIZES):
        what = f"{publishers} publishers, {subscribers} subscribers, after 2 s"
        yield _place(what, results[publishers, subscribers])
    for subscribers in sorted(SUBSCRIBERS):
        what, plain = f"{subscribers} subscribers", results["no timeout", subscribers]
        for name in ("at the subscriber", "perfect"):
            yield Claim(f"{what}, {name}: messages per event", None, plain[name], unit="frames")
        for name in TIMEOUTS:
            result = results[name, subscribers]
            cost = result["propagation"]
            yield Claim(f"{what}, {name}: messages per event", None, cost, unit="frames")
            yield _place(f"{what}, {name}", result)


def _place(what: str, result: Result) -> Claim:
    """0 is perfect filtering, and 1 filtering at the subscriber."""
    best, worst = result["perfect"], result["at the subscriber"]
    place = (result["propagation"] - best) / (worst - best)
    return Claim(f"{what}: share of the way from perfect", None, place, 0, 0.25)
