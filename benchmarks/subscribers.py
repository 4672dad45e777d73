"""What many subscribers cost: `adaptive` against `flood`, by the method of `stacks.py`.

python -m benchmarks.subscribers [--out FOLDER]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path
from statistics import mean

from .stacks import OUT, Bench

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


def fleets(bench: Bench) -> None:
    print("| Network | Connected delivery (worst) | Airtime/flood (worst) | p50, p95, ms | Holds |")
    print("|---|---|---|---|---|")
    for name, (arguments, delivery, airtime) in ROWS.items():
        row = bench.pair(*arguments)
        ours = row["adaptive"]
        holds = ours["connected_delivery"] >= delivery and row["airtime"] <= airtime
        print(
            f"| {name} | {ours['connected_delivery']:.2%} ({ours['worst_delivery']:.2%}) "
            f"| {row['airtime']:.3f} ({row['worst_airtime']:.3f}) "
            f"| {ours['p50']:.0f}, {ours['p95']:,.0f} | {holds} |",
            flush=True,
        )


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=OUT)
    parser.add_argument("--jobs", type=int, help="runs at once (default: one for each core)")
    args = parser.parse_args()
    with ProcessPoolExecutor(args.jobs) as pool:
        fleets(bench := Bench(args.out, pool))
        slope(bench)
