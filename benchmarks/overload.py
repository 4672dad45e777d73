"""`walk` under more events than the channel can carry. These are parts of `stacks.py`."""

from dataclasses import replace

from benchmarks.bench import RIVALS, Bench, Result, average, heading, marked, row, worst_delivery

from roamcast_tools.scenario import Plan, Publish
from roamcast_tools.sim import Simulation, simulate

RATES = (10, 20, 40, 80, 160, 320, 640)
SEEDS = {"adaptive": (1, 2, 3)} | dict.fromkeys(RIVALS, (1, 2))  # these runs are slow
SECONDS = 30
LOAD = ("warmup=20", f"duration={SECONDS}", "drain=10")
STACKS = ("adaptive", *RIVALS)


def sweep(bench: Bench) -> None:
    """Of the accepted events' connected pairs, 99% should arrive, with a p95 under 3 s."""
    heading(
        "Under load: connected delivery, p95 in ms, deliveries a second",
        *("Events a second", "`adaptive` accepts", "`adaptive`", "Its worst seed"),
        *(f"`{stack}`" for stack in RIVALS),
    )
    peak = 0.0
    for rate in RATES:
        ours, *rivals = (
            bench.runs("walk", stack, *LOAD, f"workload.rate={rate}", seeds=SEEDS[stack])
            for stack in STACKS
        )
        delivery, p95, flow = _figures(ours)
        peak = max(peak, flow)
        cells = (
            marked(f"{delivery:.2%}", delivery >= 0.99),
            marked(f"{p95:,.0f}", p95 < 3000),
            marked(f"{flow:.0f}", flow >= 0.9 * peak and flow > _figures(rivals[0])[2]),
        )
        worst = f"{worst_delivery(ours):.2%}, {max(run['p95'] for run in ours):,}"
        others = ("{:.1%}, {:,.0f}, {:.0f}".format(*_figures(runs)) for runs in rivals)
        row(rate, f"{average(ours, 'events') / SECONDS:.0f}", ", ".join(cells), worst, *others)


def _figures(runs: list[Result]) -> tuple[float, float, float]:
    flow = average(runs, "delivered") / SECONDS
    return average(runs, "connected_delivery"), average(runs, "p95"), flow


def with_one_greedy(plan: Plan) -> Result:
    """One node publishes all the events, but for one a second from its first neighbour."""
    _, greedy, modest = min(plan.topology.edges(plan.measure_from))
    actions, due = [], plan.measure_from
    for action in plan.actions:
        if isinstance(action, Publish) and action.at >= due:
            action, due = replace(action, node=modest, flow="modest"), due + 1000
        elif isinstance(action, Publish):
            action = replace(action, node=greedy, flow="greedy")
        actions.append(action)
    return simulate(replace(plan, actions=tuple(actions)))


def fairness(bench: Bench) -> None:
    heading(
        "One event a second, beside a node that offers 640 (target 99%)",
        *("Stack", "Accepted", "Connected delivery (worst seed)", "p95, ms", "The other's events"),
    )
    for stack in STACKS:
        runs = bench.runs(
            "walk", stack, *LOAD, "workload.rate=640", seeds=SEEDS[stack], how=with_one_greedy
        )
        modest, greedy = (_flow(runs, name) for name in ("modest", "greedy"))
        row(
            f"`{stack}`",
            f"{average(modest, 'events') / SECONDS:.1%}",
            f"{average(modest, 'connected_delivery'):.2%} ({worst_delivery(modest):.2%})",
            f"{average(modest, 'p95'):,.0f}",
            f"{average(greedy, 'events') / SECONDS:.0f} a second",
        )


def with_a_load_that_ends(plan: Plan) -> Result:
    """A 64th of the events for ten seconds, then all of them, and then a 64th again."""
    start = plan.measure_from + 10_000
    end = start + 1000 * SECONDS
    actions = []
    for number, action in enumerate(plan.actions):
        if not isinstance(action, Publish) or start <= action.at < end:
            actions.append(action)
        elif number % 64 == 0:
            flow = "before" if action.at < start else "after" if action.at >= end + 5000 else "next"
            actions.append(replace(action, flow=flow))
    simulation = Simulation(replace(plan, actions=tuple(actions)))
    simulation.run_until(end)
    for station in simulation.stations.values():
        station.give_up_publishing()
    return simulation.finish()


def recovery(bench: Bench) -> None:
    heading(
        "p95 in ms at 10 events a second, around 30 s at 640 (worst seed)",
        *("Stack", "10 s before", "First 5 s after", "Next 10 s"),
    )
    settings = ("warmup=20", f"duration={SECONDS + 25}", "drain=5", "workload.rate=640")
    for stack in STACKS:
        runs = bench.runs("walk", stack, *settings, seeds=SEEDS[stack], how=with_a_load_that_ends)
        flows = (_flow(runs, name) for name in ("before", "next", "after"))
        cells = (f"{average(f, 'p95'):,.0f} ({max(run['p95'] for run in f):,})" for f in flows)
        row(f"`{stack}`", *cells)


def _flow(runs: list[Result], name: str) -> list[Result]:
    return [run["flows"][name] | run["flows"][name]["latency_ms"] for run in runs]
