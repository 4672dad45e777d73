"""Driving rovers: urgency, freshness, order and replies, under `adaptive` and its rivals.

python -m benchmarks.rovers [PART...] [--out FOLDER]
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from statistics import mean
from typing import NamedTuple

from roamcast.errors import Busy, NoSubscriber
from roamcast.services.subscriptions import Delivery
from roamcast_tools.observe.delivery import percentiles
from roamcast_tools.scenario import Plan, Publish
from roamcast_tools.sim import Simulation, simulate
from roamcast_tools.sim.station import Station

from .bench import RIVALS, SEEDS, Bench, Result, from_command_line, heading, marked, row

STACKS = ("adaptive", *RIVALS)
BASE = 0

THREE_HOPS = (
    "topology={model = 'line', nodes = 4, spacing = 100}",
    "radio={range = 150, loss = 0.1, collisions = true}",
    "groups={}",
    "workload={model = 'custom', subscribe = [{nodes = [3], filter = \"kind = 'ask'\"}]}",
)
ASK_EVERY_MS, TIMEOUT_MS = 503, 5000  # out of step with any periodic frame

# The base's commands take the place of its stops, beside the same positions and scans.
COMMANDS = (
    "workload.subscribe.1.filter=kind = 'command'",
    "workload.publish.2.rate=0",
    "duration=40",
    "drain=5",
)
TRIAL_EVERY_MS, STOP_AFTER_MS = 2003, 300


class Metric(NamedTuple):
    label: str
    path: str
    target: float | None = None
    form: str = ",.0f"
    more_is_better: bool = False

    def of(self, run: Result) -> float | None:
        value = run
        for key in self.path.split("."):
            value = value[key]
        return value

    def cell(self, runs: list[Result], judged: bool) -> str:
        """The mean, and the worst seed's."""
        values = [self.of(run) for run in runs]
        if None in values:  # nothing arrived in some run
            return marked("n/a", not judged or self.target is None)
        middle, worst = mean(values), (min if self.more_is_better else max)(values)
        met = True
        if judged and self.target is not None:
            met = middle >= self.target if self.more_is_better else middle <= self.target
        return f"{marked(format(middle, self.form), met)} ({worst:{self.form}})"


FLOWS = (
    Metric("`stop`, delivered", "flows.stop.delivery", 0.999, ".2%", True),
    Metric("`stop`, p95 in ms", "flows.stop.latency_ms.p95", 60),
    Metric("`stop`, p99 in ms", "flows.stop.latency_ms.p99", 200),
    Metric("`position`, the value's age, p95 in ms", "flows.position.value_age_ms.p95", 350),
    Metric("`scan`, delivered", "flows.scan.delivery", 0.999, ".2%", True),
    Metric("`scan`, p95 in ms", "flows.scan.latency_ms.p95", 1000),
    Metric("Airtime/flood", "over_flood", 0.25, ".3f"),
)
REQUESTS = (
    Metric("Answered", "answered", None, ".2%", True),
    Metric("Round trip, median in ms", "round_trip_ms.p50", 50),
    Metric("Round trip, p95 in ms", "round_trip_ms.p95", 300),
)
ORDER = (Metric('Trials in which some rover got "go" last', "go_last", None, ".1%"),)


def ask(plan: Plan) -> Result:
    """The base asks, and whoever gets a request replies at once. A refused one is unanswered."""
    simulation = Simulation(plan)
    asked: dict[str, int] = {}
    round_trips = []

    def on_delivery(station: Station, delivery: Delivery) -> None:
        if delivery.token:
            with suppress(Busy):
                station.node.reply(delivery.token, {"battery": 87}, station.now())
            station.settle()
        elif delivery.request in asked:
            round_trips.append(simulation.now - asked.pop(delivery.request))

    simulation.on_delivery.append(on_delivery)
    base, times = simulation.stations[BASE], _measured(plan, ASK_EVERY_MS)
    for t in times:
        simulation.run_until(t)
        with suppress(Busy, NoSubscriber):
            asked[base.node.request({"kind": "ask"}, base.now(), TIMEOUT_MS)] = t
        base.settle()
    result = simulation.finish()
    answered = len(round_trips) / len(times)
    return result | {"answered": answered, "round_trip_ms": percentiles(round_trips)}


def go_then_stop(plan: Plan) -> Result:
    """Both are plain events. A rover that never gets the "stop" has also got "go" last."""
    trials = _measured(plan, TRIAL_EVERY_MS, STOP_AFTER_MS)
    commands = [
        Publish(t + after, BASE, {"kind": "command", "trial": t, "do": word})
        for t in trials
        for after, word in ((0, "go"), (STOP_AFTER_MS, "stop"))
    ]
    actions = sorted([*plan.actions, *commands], key=lambda action: action.at)
    simulation = Simulation(replace(plan, actions=tuple(actions)))
    last: dict[tuple[int, int], str] = {}

    def on_delivery(station: Station, delivery: Delivery) -> None:
        if delivery.attrs["kind"] == "command":
            last[delivery.attrs["trial"], station.node.id] = delivery.attrs["do"]

    simulation.on_delivery.append(on_delivery)
    result = simulation.run()
    failed = {trial for (trial, _), word in last.items() if word == "go"}
    return result | {"go_last": len(failed) / len(trials)}


def _measured(plan: Plan, every: int, margin: int = 0) -> range:
    return range(plan.measure_from, plan.measure_until - margin, every)


def _runs(
    bench: Bench, how: Callable[[Plan], Result], seeds: Iterable[int], *settings: str
) -> dict[str, list[Result]]:
    return {stack: bench.runs("rovers", stack, *settings, seeds=seeds, how=how) for stack in STACKS}


def _table(title: str, metrics: Iterable[Metric], runs: dict[str, list[Result]]) -> None:
    heading(f"{title}: mean (worst seed)", "Metric", "Target", *(f"`{name}`" for name in runs))
    for metric in metrics:
        target = "" if metric.target is None else format(metric.target, metric.form)
        row(metric.label, target, *(metric.cell(runs[name], name == "adaptive") for name in runs))


def flows(bench: Bench, *settings: str, seeds: Iterable[int] = SEEDS) -> None:
    runs = _runs(bench, simulate, seeds, *settings)
    for own in runs.values():
        for run, flood in zip(own, runs["flood"], strict=True):
            run["over_flood"] = run["airtime_ms"] / flood["airtime_ms"]
    _table("`rovers`", FLOWS, runs)


def requests(bench: Bench, *settings: str, seeds: Iterable[int] = SEEDS) -> None:
    runs = _runs(bench, ask, seeds, *THREE_HOPS, *settings)
    _table("A request over three hops at 10% loss", REQUESTS, runs)


def order(bench: Bench, *settings: str, seeds: Iterable[int] = SEEDS) -> None:
    runs = _runs(bench, go_then_stop, seeds, *COMMANDS, *settings)
    _table(f'"Go", and "stop" {STOP_AFTER_MS} ms later, at 20% loss', ORDER, runs)


PARTS = {"flows": flows, "requests": requests, "order": order}

if __name__ == "__main__":
    with from_command_line(__doc__, list(PARTS)) as (bench, parts):
        for part in parts:
            PARTS[part](bench)
