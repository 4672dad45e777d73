"""`adaptive` against its rivals in the simulator, with collisions, as the mean of five seeds.

    python benchmarks/stacks.py [PART]... [--out FOLDER]

Each part prints a table, in which a missed target is bold.
"""

import sys
from pathlib import Path
from statistics import mean, median

import networkx

sys.path.append(str(Path(__file__).parents[1]))  # as `python -m` would

from benchmarks import causes, overload, unicast
from benchmarks.bench import (
    RIVALS,
    SEEDS,
    Bench,
    airtime,
    average,
    from_command_line,
    heading,
    in_brief,
    marked,
    row,
    worst_airtime,
    worst_delivery,
)

from roamcast_tools.analysis.style import canvas, colour
from roamcast_tools.scenario import build, load
from roamcast_tools.scenario.plan import Publish, Subscribe
from roamcast_tools.sim import Simulation

GRENOBLE = Path(__file__).resolve().parents[2] / "shared/data/links/grenoble.k7.gz"
DELIVERY = 0.999
ROWS = {  # the scenario and its overrides; targets for airtime over flood's, and for p95 in ms
    "`walk`": (("walk",), 0.30, 150),
    "`drive`": (("drive",), 0.50, 500),
    "`lossy`": (("lossy",), 0.55, 1000),
    "`quiet`": (("quiet",), 0.55, 200),
    "`sensors`": (("sensors",), 0.07, 250),
    "`walk` in 100 m": (("walk", "topology.area=100", "duration=60"), 0.20, 80),
    "`walk` at 0.2 a second": (("walk", "workload.rate=0.2"), 1.0, 300),
}
MINUTE = ("duration=60", "drain=15")
OTHER_STACKS = ("gossip", "mpr", "semiprobabilistic")  # `tree` needs its tree given
IN_BRIEF = "connected delivery, airtime over flood's, p95 in ms"


def reference(bench: Bench) -> None:
    stacks = (f"`{stack}`" for stack in RIVALS)
    heading(
        f"Against rivals: {IN_BRIEF}", "Scenario", "`adaptive`", "Target", "Its p50, p99", *stacks
    )
    for name, ((scenario, *settings), most, slowest) in ROWS.items():
        ours = bench.runs(scenario, "adaptive", *settings, how=causes.by_cause)
        rivals = [bench.runs(scenario, stack, *settings) for stack in RIVALS]
        delivery, p95 = average(ours, "connected_delivery"), average(ours, "p95")
        ratio = airtime(ours, rivals[0])
        cells = (
            marked(f"{delivery:.2%}", delivery >= DELIVERY),
            marked(f"{ratio:.3f}", ratio <= most),
            marked(f"{p95:,.0f}", p95 <= slowest),
        )
        others = f"{average(ours, 'p50'):.0f}, {average(ours, 'p99'):,.0f}"
        briefs = (in_brief(runs, rivals[0]) for runs in rivals)
        row(name, ", ".join(cells), f"{most:.2f}, {slowest:,}", others, *briefs)


def by_cause(bench: Bench) -> None:
    columns = (name.replace("_", " ").capitalize() for name in (*causes.WAITS, *causes.USES))
    heading("Mean ms of the slowest twentieth, and shares of airtime", "Scenario", *columns)
    for name, ((scenario, *settings), _, _) in ROWS.items():
        runs = bench.runs(scenario, "adaptive", *settings, how=causes.by_cause)
        waits = (mean(run["tail_ms"][wait] for run in runs) for wait in causes.WAITS)
        uses = [mean(run["airtime_by_use_ms"][use] for run in runs) for use in causes.USES]
        row(name, *(f"{ms:,.0f}" for ms in waits), *(f"{ms / sum(uses):.0%}" for ms in uses))


def worst(bench: Bench) -> None:
    """No run should cost more than flooding. Where events are many, the runs are cut short."""
    heading(
        "The worst of seeds 1 to 20", "Scenario", "Connected delivery", "Airtime/flood", "p95, ms"
    )
    for name, ((scenario, *settings), _, _) in ROWS.items():
        if scenario == "sensors" or "topology.area=100" in settings:
            settings += ("duration=20", "drain=5")
        elif scenario != "quiet" and not settings:
            settings += MINUTE
        ours, floods = (
            bench.runs(scenario, stack, *settings, seeds=range(1, 21))
            for stack in ("adaptive", "flood")
        )
        ratio = worst_airtime(ours, floods)
        p95 = max(run["p95"] for run in ours)
        row(name, f"{worst_delivery(ours):.2%}", marked(f"{ratio:.3f}", ratio <= 1), f"{p95:,}")


def with_unicast(bench: Bench) -> None:
    columns = ("Scenario", "Broadcast", "Unicast wherever it can", "Unicast for retries")
    heading(f"A minute with acknowledged unicast: {IN_BRIEF}", *columns)
    for scenario in ("walk", "drive", "lossy"):
        floods = bench.runs(scenario, "flood", *MINUTE)
        ways = [bench.runs(scenario, "adaptive", *MINUTE)]
        for how in (unicast.wherever_it_can, unicast.for_retries):
            ways.append(bench.runs(scenario, "adaptive", *MINUTE, how=how))
        row(f"`{scenario}`", *(in_brief(runs, floods) for runs in ways))


def other_links(bench: Bench) -> None:
    """`walk`'s workload over links that the defaults were not tuned on."""
    links = {"Path loss with shadowing": ("radio.path_loss={}",)}
    if GRENOBLE.exists():
        trace = ("topology.model=trace", f"topology.file={GRENOBLE}", "topology.channel=11")
        links["Grenoble"] = trace
    stacks = ("adaptive", *RIVALS)
    heading(f"A minute on weak links: {IN_BRIEF}", "Links", *(f"`{stack}`" for stack in stacks))
    for name, settings in links.items():
        runs = [
            bench.runs("walk", stack, *MINUTE, *settings, "radio.loss=0", seeds=SEEDS[:3])
            for stack in stacks
        ]
        row(name, *(in_brief(each, runs[1]) for each in runs))


def upkeep(bench: Bench) -> None:
    """With no events on fixed nodes, and in one busy, lossy cell."""
    fixed = ("topology.model=static", "drain=0")
    idle = bench.runs("walk", "adaptive", *fixed, "workload.rate=0.001", "warmup=120")
    cell = ("topology.nodes=40", "topology.area=50", "radio.loss=0.3", "warmup=0", "duration=60")
    storm = bench.runs("walk", "adaptive", *fixed, *cell)
    control = average(storm, "frames") - average(storm, "event_frames")
    heading("Upkeep", "Control frames of one node", "Result", "Target")
    row("Idle, in 10 s", f"{average(idle, 'frames') / 50 / 20:.2f}", 1)
    row("Forty in a cell at 30% loss, in 1 s", f"{control / 40 / 60:.2f}", 3)


def first_delivery(seed: int) -> list[int | None]:
    """On `walk`, ms from subscribing to hearing the node furthest away, which is always sending."""
    plan = build(load("walk", [f"seed={seed}", "duration=50"]))
    simulation = Simulation(plan)
    arrivals: dict[int, int] = {}
    simulation.on_delivery.append(
        lambda _, delivery: arrivals.setdefault(delivery.attrs.get("trial"), simulation.now)
    )
    starts = range(plan.measure_from, plan.measure_until, 10_000)
    for start in starts:
        simulation.run_until(start)
        graph = networkx.Graph((edge.a, edge.b) for edge in plan.topology.edges(start))
        graph = graph.subgraph(max(networkx.connected_components(graph), key=len))
        subscriber = min(networkx.periphery(graph))
        publisher = list(networkx.single_source_shortest_path_length(graph, subscriber))[-1]
        simulation.perform(Subscribe(start, subscriber, f"trial = {start}"))
        while start not in arrivals and simulation.now < start + 9000:
            simulation.perform(Publish(simulation.now, publisher, {"trial": start}))
            simulation.run_until(simulation.now + 200)
    return [arrivals[start] - start if start in arrivals else None for start in starts]


def new_subscription(bench: Bench) -> None:
    trials = [ms for of_seed in bench.pool.map(first_delivery, SEEDS) for ms in of_seed]
    times = [ms for ms in trials if ms is not None]
    heading("A new subscription", "Trials", "Within 3 s", "Never", "Median, ms", "Longest, ms")
    row(len(trials), sum(ms <= 3000 for ms in times), trials.count(None), median(times), max(times))


def every_stack(bench: Bench) -> None:
    """Also draws `stacks.svg` in the output folder."""
    stacks = ("adaptive", *RIVALS, *OTHER_STACKS)
    runs = {stack: bench.runs("walk", stack, *MINUTE) for stack in stacks}
    heading(f"A minute of `walk`: {IN_BRIEF}", "Stack", "Figures")
    with canvas(6.4, 3.6) as (figure, axes):
        for index, (stack, each) in enumerate(runs.items()):
            row(f"`{stack}`", in_brief(each, runs["flood"]))
            point = airtime(each, runs["flood"]), 100 * average(each, "connected_delivery")
            axes.scatter(*point, color=colour(index), s=50)
            axes.annotate(stack, point, (0, -14), textcoords="offset points", ha="center")
        axes.margins(0.15)
        axes.set(xlabel="Airtime / flood's", ylabel="Connected delivery, %")
        axes.set(xlim=(0, None), ylim=(None, 101))
        figure.savefig(bench.out / "stacks.svg", metadata={"Date": None})


PARTS = {
    "reference": reference,
    "causes": by_cause,
    "worst": worst,
    "load": overload.sweep,
    "fairness": overload.fairness,
    "recovery": overload.recovery,
    "unicast": with_unicast,
    "links": other_links,
    "upkeep": upkeep,
    "subscription": new_subscription,
    "plot": every_stack,
}


if __name__ == "__main__":
    with from_command_line(__doc__, list(PARTS)) as (bench, parts):
        for part in parts:
            PARTS[part](bench)
