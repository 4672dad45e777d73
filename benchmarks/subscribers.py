"""What many subscribers cost: `adaptive` against `flood`, by the method of `stacks.py`.

python -m benchmarks.subscribers [--out FOLDER]
"""

from itertools import pairwise
from statistics import mean

from .bench import (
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

SHORT = ("duration=40", "drain=10")
COUNTS = (*range(8, 50, 4), 50)
STEP = 0.05  # of flood's airtime, which four more subscribers may add


def fleet(side: int, profile: str = "board", padding: int = 0) -> tuple[str, ...]:
    """`fleet` on a grid of another size. Padding makes each filter that many bytes longer."""
    others = range(1, side * side)
    also = f" AND state <> '{'x' * padding}'" if padding else ""
    filters = ["kind = 'reading'", *(f"kind = 'command' AND to = {n}{also}" for n in others)]
    entries = ", ".join(f'{{nodes = [{n}], filter = "{text}"}}' for n, text in enumerate(filters))
    return (
        "fleet",
        f"topology.nodes={side * side}",
        f"groups.boards.count={len(others)}",
        f"groups.boards.profile={profile}",
        f"workload.publish.1.fields.to.range=[1, {len(others)}]",
        f"workload.subscribe=[{entries}]",
        *SHORT,
    )


ONE_BOARD = (  # beside the base, where most events pass; it listens, but sends no readings
    "groups.boards.count=142",
    'groups.one={ids = [13], profile = "board"}',
)
ROWS = {  # the scenario and its overrides, and the targets for delivery and airtime
    "`fleet`: 63 boards": (("fleet",), 0.999, 0.20),
    "255 boards": (fleet(16), 0.999, 0.20),
    "143 hosts": (fleet(12, "host"), 0.999, 0.20),
    "One board among 142 hosts": ((*fleet(12, "host"), *ONE_BOARD), 0.999, 0.20),
    "195 boards whose long filters overflow the tables": (fleet(14, padding=55), 0.999, 0.20),
    "`crowd`": (("crowd",), 0.995, 0.60),
}


def walking(side: int) -> tuple[str, ...]:
    """At 2 m/s in a square of so many metres."""
    topology = f'model = "random-waypoint", nodes = 100, area = {side}, speed = [2, 2], pause = 5'
    return (f"topology={{{topology}}}",)


DOOMED = [n for n in range(100) if n % 10 >= 6]  # the four furthest columns
TROUBLES = {
    "40 of the boards die": (f'script=[{{at = 40, do = "crash", nodes = {DOOMED}}}]',),
    "All move, in 1,100 m": walking(1100),
    "All move, in 1,400 m": walking(1400),
}


def fleets(bench: Bench) -> None:
    heading(
        "Fleets; for rivals, connected delivery, airtime over flood's, p95 in ms",
        *("Network", "Connected delivery (worst)", "Airtime/flood (worst)", "p50, p95, ms"),
        *(f"`{stack}`" for stack in RIVALS),
    )
    for name, ((scenario, *settings), least, most) in ROWS.items():
        ours, *rivals = (bench.runs(scenario, each, *settings) for each in ("adaptive", *RIVALS))
        delivery, ratio = average(ours, "connected_delivery"), airtime(ours, rivals[0])
        row(
            name,
            marked(f"{delivery:.2%}", delivery >= least) + f" ({worst_delivery(ours):.2%})",
            marked(f"{ratio:.3f}", ratio <= most) + f" ({worst_airtime(ours, rivals[0]):.3f})",
            f"{average(ours, 'p50'):.0f}, {average(ours, 'p95'):,.0f}",
            *(in_brief(runs, rivals[0]) for runs in rivals),
        )


def kept(bench: Bench) -> None:
    """A fleet of 100 whose subscribers go missing, which sets carrying to work at every node."""
    heading(
        "Delivery, connected delivery, airtime in s, p95 in ms (worst)",
        *("Network", "Live readings", "Kept readings"),
    )
    for name, trouble in TROUBLES.items():
        scenario, *settings = *fleet(10), "duration=100", "drain=20", *trouble
        cells = []
        for keep in ((), ("workload.publish.0.keep=600",)):
            runs = bench.runs(scenario, "adaptive", *settings, *keep, seeds=SEEDS[:3])
            shares = (f"{average(runs, key):.2%}" for key in ("delivery", "connected_delivery"))
            p95 = f"{average(runs, 'p95'):,.0f} ({max(run['p95'] for run in runs):,})"
            cells.append(", ".join((*shares, f"{average(runs, 'airtime_ms') / 1000:.0f}", p95)))
        row(name, *cells)


def slope(bench: Bench) -> None:
    """`walk` on boards, where each subscriber wants one pattern of 50, and each event has one."""
    one_each = ("patterns=50", "per_subscriber=1", "per_event=1")
    settings = ("stack.profile=board", *(f"workload.{each}" for each in one_each))
    # A flood sends the same frames whoever subscribes.
    floods = [run["airtime_ms"] for run in bench.runs("walk", "flood", *settings)]
    print("\n| Subscribers | Connected delivery (worst) | Airtime/flood |\n|---|---|---|")
    ratios = []
    for count in COUNTS:
        runs = bench.runs("walk", "adaptive", *settings, f"workload.subscribers={count / 50}")
        shares = [run["connected_delivery"] for run in runs]
        ratios.append([run["airtime_ms"] / ms for run, ms in zip(runs, floods, strict=True)])
        print(f"| {count} | {mean(shares):.2%} ({min(shares):.2%}) | {mean(ratios[-1]):.3f} |")
    steps = [[b - a for a, b in zip(*pair, strict=True)] for pair in pairwise(ratios)]
    largest, worst = max(map(mean, steps)), max(map(max, steps))
    print(f"\nThe largest step is {largest:.3f} (target {STEP}); in one seed, {worst:.3f}.")


PARTS = {"fleets": fleets, "kept": kept, "slope": slope}

if __name__ == "__main__":
    with from_command_line(__doc__, list(PARTS)) as (bench, parts):
        for part in parts:
            PARTS[part](bench)
