"""The claims that `roamcast reproduce` misses, with one thing changed that a paper leaves open.

    python -m benchmarks.unstated [NAME ...] [--seed 1]

These are the real nodes, each time with one step replaced. They show how much a figure owes to that
step, and not that the paper's authors did it this way. docs/design/papers.md has the results.
"""

import argparse
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any
from unittest.mock import patch

from roamcast.link import Message
from roamcast.link.neighbours import Neighbour
from roamcast.routing.propagation import Propagation
from roamcast.routing.propagation.branch import Branch
from roamcast.routing.semiprobabilistic import Semiprobabilistic
from roamcast.wire.event import Event
from roamcast.wire.handles import hops, split_handles
from roamcast.wire.origin import handle_of, id_of
from roamcast_tools.scenario.chance import stream
from roamcast_tools.sim.medium import WIRE_DELAY
from roamcast_tools.sim.rewiring import Wiring
from roamcast_tools.sim.simulation import Simulation
from roamcast_tools.sim.station import Station
from roamcast_tools.study.reproduce import epidemic, filter_propagation, semiprobabilistic
from roamcast_tools.study.reproduce.experiment import Case, Result
from roamcast_tools.study.reproduce.semiprobabilistic import Setting

# Costa and Picco.


def _brief(result: Result) -> Result:
    return {"delivery": result["delivery"], "frames": result["event_frames"] / result["events"]}


def unchanged(case: Case, seed: int) -> Result:
    return _brief(case.run(seed))


def every_link(case: Case, seed: int) -> Result:
    """A publisher uses all its links, as the paper limits only an event that came by one."""
    usual = Semiprobabilistic._fanout

    def fanout(router: Semiprobabilistic, sender: Neighbour | None) -> int:
        return usual(router, sender) if sender else len(router.peers)

    with patch.object(Semiprobabilistic, "_fanout", fanout):
        return _brief(case.run(seed))


def ranked(case: Case, seed: int) -> Result:
    """Of links whose subscribers are equally near, those with most matching patterns go first."""

    def steer(
        router: Semiprobabilistic, event: Event, sender: Neighbour | None, fanout: int
    ) -> list[Neighbour]:
        patterns = router.table.patterns
        nearest = patterns.distances(event.attrs)
        routes = Counter(way for p in patterns.matcher.match(event.attrs) for way in p.via.items())
        peers = [peer for peer in nearest if peer is not sender]
        peers.sort(key=lambda peer: (nearest[peer], -routes[peer, nearest[peer]]))
        return peers[: max(fanout, sum(nearest[peer] == 1 for peer in peers))]

    with patch.object(Semiprobabilistic, "_steer", steer):
        return _brief(case.run(seed))


# Costa and Migliavacca.


def direct(case: Case, seed: int) -> Result:
    """A request or an answer is as likely to be lost as on one link, however far it goes."""
    simulation = Simulation(case.plan(seed))
    random = stream(seed, "direct")
    loss: Any = case.settings["wire.loss"]

    def peer(station: Station, handle: bytes) -> Neighbour | None:
        known = station.node.stacks[0].link.neighbours.all()
        return next((each for each in known if each.handle == handle), None)

    def arrive(station: Station, kind: int, payload: bytes, last: Station) -> None:
        station.node.advance(station.now())
        if sender := peer(station, handle_of(last.node.publisher.origin)):
            station.node.stacks[0].link.dispatch(kind, payload, sender)
        station.settle()

    def send(station: Station, path: bytes, kind: int, payload: bytes) -> list[Message]:
        for handle in split_handles(path):  # a handle is unique only among neighbours
            if not (onward := peer(station, handle)):
                return []
            last, station = station, simulation.stations[onward.id]
        if random.random() >= loss:
            at = simulation.scheduler.now + hops(path) * WIRE_DELAY
            simulation.scheduler.at(at, arrive, station, kind, payload, last)
        return []

    for station in simulation.stations.values():
        link: Any = station.node.stacks[0].link
        link.send_along = partial(send, station)
    return {"delivery": simulation.run()["delivery"]}


# Davis.


def known_children(run: filter_propagation.Run, seed: int) -> Result:
    """Nodes know each publisher's tree beforehand, as DVMRP's distance vectors would tell them."""
    edges = run.plan(seed)[0].topology.edges(0)
    paths = cache(Wiring((edge.a, edge.b) for edge in edges).paths)
    every = Propagation.children

    def children(router: Propagation, branch: Branch) -> list[tuple[Neighbour, bytes]]:
        to = paths(id_of(branch.origin))
        return [row for row in every(router, branch) if to[row[0].id][-2:-1] == [router.node.id]]

    with patch.object(Propagation, "children", children):
        result = run.run(seed)
    return {key: result[key] for key in ("delivery", "perfect", "propagation", "at the subscriber")}


def _walk(nodes: int, horizon: int) -> Case:
    case = semiprobabilistic.CASES[Setting(5, 0.25, horizon)]
    return replace(case, settings={**case.settings, "topology.nodes": nodes})


_SPARSE = Setting(11, 0.1, 1)  # "about 90%" in the paper's figure 5
_FANOUTS = {
    **{str(setting): case for setting, case in semiprobabilistic.CASES.items()},
    str(_SPARSE): semiprobabilistic.case(_SPARSE, 300),
    **{f"{n} nodes, horizon {at}": _walk(n, at) for n in (50, 100, 200) for at in (0, 1)},
}

EXPERIMENTS: dict[str, dict[str, Callable[[int], Result]]] = {
    "unchanged": {name: partial(unchanged, case) for name, case in _FANOUTS.items()},
    "every-link": {name: partial(every_link, case) for name, case in _FANOUTS.items()},
    "ranked": {"horizon 2": partial(ranked, semiprobabilistic.CASES[Setting(11, 0.2, 2)])},
    "direct": {
        f"{name}, {loss:.0%} loss": partial(direct, epidemic.CASES[name, loss])
        for name, loss in (
            ("push without retries", 0.1),
            ("pull-source", 0.1),
            ("pull-source", 0.05),
        )
    },
    "known-children": {
        f"10 subscribers, {name}": partial(known_children, filter_propagation.CASES[name, 10])
        for name in filter_propagation.TIMEOUTS
    },
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(EXPERIMENTS))
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if unknown := set(args.names) - EXPERIMENTS.keys():
        parser.error(f"no experiment is called {', '.join(sorted(unknown))}")
    for name in args.names or EXPERIMENTS:
        for case, measure in EXPERIMENTS[name].items():
            print(json.dumps({"experiment": name, "case": case} | measure(args.seed)), flush=True)
