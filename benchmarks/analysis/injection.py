"""Simulated runs with known losses, and what the simulator itself knows of each wanted pair.

Nothing here reads a node's log or uses the analysis.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from roamcast.filters import matches, parse
from roamcast.wire.frame import describe
from roamcast.wire.origin import text
from roamcast_tools.observe.connectivity import reachable
from roamcast_tools.observe.truth import Link
from roamcast_tools.observe.truth import Publish as Published
from roamcast_tools.scenario import build, load
from roamcast_tools.scenario.plan import Hearer, Plan, Publish
from roamcast_tools.sim.air import Air
from roamcast_tools.sim.clock import MS
from roamcast_tools.sim.simulation import Simulation

CLOCKS = ["clock.offset=[0, 36000]", "clock.drift=[-100, 100]"]
_COMMON = ("partitioned", "subscriber_down", "link", "expired")
FAULTS = {
    # Flooding needs no word of a subscription, and `adaptive` retries what a queue has dropped.
    # So those two strike one stack only, and twice as often.
    "flood": (*_COMMON, "dropped", "dropped"),
    "adaptive": (*_COMMON, "not_yet_known", "not_yet_known"),
}

_CORE = [(100 * column, 100 * row) for row in range(3) for column in range(3)]
_TAILS = [((0, 0), (-1, -1)), ((200, 0), (1, -1)), ((0, 200), (-1, 1)), ((200, 200), (1, 1))]
_WARMUP, _ROUND, _LASTS = 10_000, 55_000, 40_000  # ms; a fault outlasts its events
_SPREAD = 2500  # ms within which a round's faults begin


class Fault(NamedTuple):
    """It strikes one tail of the network: a subscriber, and the relay that alone leads to it."""

    cause: str
    at: int
    relay: int
    victim: int


class Pair(NamedTuple):
    latency: int | None
    cause: str | None
    link: tuple[int, int] | None = None
    fault: Fault | None = None


@dataclass
class Known:
    result: dict[str, Any]
    pairs: dict[tuple[str, int], Pair]
    faults: list[Fault]


def with_faults(folder: Path, stack: str, rounds: int, seed: int = 1) -> Known:
    """A lossy grid with four tails, each with a fault in each round. The seed deals them out."""
    random = Random(f"faults {seed}")
    causes = list(islice(cycle(FAULTS[stack]), len(_TAILS) * rounds))
    random.shuffle(causes)
    faults = [
        Fault(causes.pop(), _WARMUP + number * _ROUND + random.randrange(_SPREAD), *ends)
        for number in range(rounds)
        for ends in [(9, 10), (11, 12), (13, 14), (15, 16)]
    ]
    plan = _plan(folder, stack, rounds, seed, faults)

    deafening = {n.id: [f for f in faults if n.id in (f.relay, f.victim)] for n in plan.nodes}

    class Faulty(Air):
        def arrive(self, frame: bytes, sender: int, hearers: Iterable[Hearer]) -> None:
            struck = [f for f in deafening[sender] if f.at <= simulation.now < f.at + _LASTS]
            ciphers = simulation.stations[0].node.shared.ciphers
            deaf = {_deafened(fault, sender, describe(frame, ciphers)) for fault in struck}
            super().arrive(frame, sender, [each for each in hearers if each.node not in deaf])

    def starve(fault: Fault) -> None:
        station = simulation.stations[fault.relay]
        station.node.links[0].free = station.now() + (_LASTS if fault.cause == "expired" else 2500)

    simulation = Simulation(plan, folder, medium=Faulty)
    for fault in faults:
        if fault.cause in ("dropped", "expired"):  # its airtime budget is spent
            simulation.scheduler.at(fault.at * MS, starve, fault)
    return _run(simulation, folder, faults)


def as_it_comes(folder: Path, scenario: str, overrides: list[str]) -> Known:
    """A shipped scenario, whose losses are those of its movement and its radio."""
    return _run(Simulation(build(load(scenario, [*CLOCKS, *overrides])), folder), folder, [])


def _deafened(fault: Fault, sender: int, frame: Any) -> int | None:
    if fault.cause == "link" and sender == fault.relay and frame["events"]:
        return fault.victim
    if fault.cause == "not_yet_known" and sender == fault.victim and "filters" in frame["kinds"]:
        return fault.relay
    return None


def _plan(folder: Path, stack: str, rounds: int, seed: int, faults: list[Fault]) -> Plan:
    places = _CORE + [(x + dx * n, y + dy * n) for (x, y), (dx, dy) in _TAILS for n in (100, 200)]
    folder.mkdir(parents=True)
    (folder / "places.csv").write_text("x,y\n" + "".join(f"{x},{y}\n" for x, y in places))
    steps = [
        f"{{at = 0, do = 'subscribe', nodes = [{n}], filter = 'to = {n}'}}"
        for n in (10, 12, 14, 16)
    ]
    steps.append("{at = 0, do = 'subscribe', nodes = [1, 7], filter = 'to > 0'}")
    steps += [step for fault in faults for step in _steps(fault)]
    # One step heals all of a round's partitions.
    cut = {(fault.at - _WARMUP) // _ROUND for fault in faults if fault.cause == "partitioned"}
    ends = (_WARMUP + number * _ROUND + _SPREAD + _LASTS for number in sorted(cut))
    steps += [f"{{at = {at / 1000}, do = 'heal'}}" for at in ends]
    (folder / "faults.toml").write_text(f"""
        seed = {seed}
        warmup = {_WARMUP / 1000}
        duration = {rounds * _ROUND / 1000}
        stack.name = "{stack}"
        topology = {{model = "positions", file = "places.csv"}}
        radio = {{range = 150, loss = 0.05}}
        groups.relays = {{ids = [9, 11, 13, 15], profile = "board"}}
        script = [{", ".join(steps)}]""")
    plan, random = build(load(folder / "faults.toml", CLOCKS)), Random(seed)
    events = [
        event for index, fault in enumerate(faults) for event in _events(index, fault, random)
    ]
    return replace(plan, actions=tuple(sorted([*plan.actions, *events], key=lambda a: a.at)))


def _steps(fault: Fault) -> Iterator[str]:
    def step(at: int, do: str, more: str = "") -> str:
        return f"{{at = {at / 1000}, do = '{do}', nodes = [{fault.victim}]{more}}}"

    if fault.cause == "partitioned":
        yield step(fault.at, "partition")
    elif fault.cause == "subscriber_down":
        yield step(fault.at + 5000, "crash")
        yield step(fault.at + _LASTS, "reboot")
    elif fault.cause == "not_yet_known":
        yield step(fault.at, "subscribe", f", filter = 'new = {fault.at}'")


def _events(index: int, fault: Fault, random: Random) -> Iterator[Publish]:
    attrs = {"new": fault.at} if fault.cause == "not_yet_known" else {"to": fault.victim}
    count, first, last = {
        "subscriber_down": (20, 4970, 5000),  # still on their way at the crash
        "dropped": (60, 0, 2000),  # a board's queue holds 32
    }.get(fault.cause, (15, 500, 8000))
    # Or the back pressure of the round's other faults would hold them until after the crash.
    urgent = fault.cause == "subscriber_down"
    for _ in range(count):
        at = fault.at + random.randrange(first, last)
        yield Publish(at, random.randrange(len(_CORE)), attrs | {"fault": index}, urgent=urgent)


def _run(simulation: Simulation, folder: Path, faults: list[Fault]) -> Known:
    """Takes the truth out of the folder."""
    observer, contents, filters, arrivals = simulation.observer, {}, {}, {}
    publish, subscribe = observer.publish, observer.subscribe

    def published(t: int, node: int, boot: str, event: str, attrs: Any, **labels: Any) -> None:
        contents[event] = attrs
        publish(t, node, boot, event, attrs, **labels)

    def subscribed(t: int, node: int, boot: str, sub: int, text: str, name: str) -> None:
        filters[boot, sub] = parse(text)
        subscribe(t, node, boot, sub, text, name)

    observer.publish, observer.subscribe = published, subscribed
    simulation.on_delivery.append(
        lambda station, each: arrivals.setdefault((each.id, station.node.id), simulation.now)
    )
    drops = _watch_drops(simulation, {fault.relay for fault in faults})
    result = simulation.run()
    truth = [json.loads(line) for line in (folder / "truth.jsonl").read_text().splitlines()]
    for name in ("truth.jsonl", "result.json"):
        (folder / name).unlink()
    pairs = {}
    for event, node, connected in _wanted(truth, contents, filters):
        arrived, struck = arrivals.get((event.event, node)), contents[event.event].get("fault")
        fault = faults[struck] if struck is not None and faults[struck].victim == node else None
        if arrived is None:
            drop = drops.get((event.event, fault and fault.relay))
            pair = _missed(connected, fault, simulation.plan.stack, drop)
        else:
            pair = Pair(arrived - event.t, None)
        pairs[event.event, node] = pair._replace(fault=fault)
    assert len(pairs) == result["wanted"]
    return Known(result, pairs, faults)


def _watch_drops(simulation: Simulation, nodes: set[int]) -> dict[tuple[str, Any], str]:
    """Fills with the first reason for which each of these nodes threw each event away."""
    drops: dict[tuple[str, Any], str] = {}

    def dropped(node: int, usual: Any, reason: str, event: bytes) -> None:
        if event:
            drops.setdefault((text(event), node), reason)
        usual(reason, event)

    for number in nodes:
        journal = simulation.stations[number].node.journal
        journal.drop = partial(dropped, number, journal.drop)
    return drops


def _missed(connected: bool, fault: Fault | None, stack: str, drop: str | None) -> Pair:
    if not connected:
        return Pair(None, "partitioned")
    if fault and fault.cause in ("dropped", "expired") and stack == "flood":
        # A flood brings a starved relay every tail's events, so its queue may overflow too.
        return Pair(None, {"queue_full": "dropped", "expired": "expired", None: "link"}[drop])
    if fault:
        return Pair(
            None, fault.cause, (fault.relay, fault.victim) if fault.cause == "link" else None
        )
    # On a path of running nodes, only a lost frame stops a flood.
    return Pair(None, "link" if stack == "flood" else "unknown")


def _wanted(truth: list[Any], contents: Any, filters: Any) -> Iterator[tuple[Published, int, bool]]:
    def of(kind: str) -> list[dict[str, Any]]:
        return [record for record in truth if record["type"] == f"truth.{kind}"]

    links = [Link(each["a"], each["b"], each["start"], each["stop"]) for each in of("link")]
    events = [
        Published(each["node"], each["boot"], each["event"], each["t"]) for each in of("publish")
    ]
    events.sort(key=lambda event: event.t)
    subscriptions = of("subscription")
    for event, reached in zip(events, reachable(links, events), strict=True):
        nodes = {
            each["node"]
            for each in subscriptions
            if each["start"] <= event.t < each["stop"]
            and matches(filters[each["boot"], each["sub"]], contents[event.event])
        }
        yield from ((event, node, node in reached) for node in nodes - {event.node})
