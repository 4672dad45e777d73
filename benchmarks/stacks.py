"""`adaptive` against `flood` in the simulator, with collisions, as the mean of five seeds.

    python benchmarks/stacks.py [PART]... [--out FOLDER]

The simulator is deterministic and nothing here is timed, so runs share all cores. Each finished run
is kept in the folder under a digest of the source that made it, and is not run again.
"""

import argparse
import hashlib
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import mean, median
from typing import Any

import networkx

import roamcast
import roamcast_tools
from roamcast_tools.analysis.style import canvas, colour
from roamcast_tools.scenario import build, load
from roamcast_tools.scenario.plan import Publish, Subscribe
from roamcast_tools.sim import Simulation, simulate

SEEDS = range(1, 6)
OUT = Path("runs/bench/stacks")
GRENOBLE = Path(__file__).resolve().parents[2] / "shared/data/links/grenoble.k7.gz"
TARGETS = {  # connected delivery, and airtime over flood's
    "walk": (0.99, 0.33),
    "drive": (0.98, 0.50),
    "lossy": (0.97, 0.65),
    "quiet": (0.99, 0.70),
    "sensors": (0.999, 0.15),
}
RATES = (10, 20, 40, 80, 160)
OTHER_STACKS = ("gossip", "mpr", "semiprobabilistic")  # `tree` needs its tree given


def run(job: tuple[Path, str, list[str]]) -> dict[str, Any]:
    file, scenario, overrides = job
    if not file.exists():
        file.write_text(json.dumps(simulate(build(load(scenario, overrides)))))
        print(scenario, *(each[:40] for each in overrides), file=sys.stderr)
    return json.loads(file.read_text())


class Bench:
    def __init__(self, out: Path, pool: ProcessPoolExecutor) -> None:
        self.out = out
        self.pool = pool
        tools = Path(roamcast_tools.__file__).parent
        folders = [Path(roamcast.__file__).parent, *(tools / part for part in ("sim", "observe"))]
        files = [file for folder in folders for file in folder.rglob("*.py")]
        files += [*(tools / "scenario").rglob("*.py"), *(tools / "scenario").rglob("*.toml")]
        self.source = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).digest()
        out.mkdir(parents=True, exist_ok=True)

    def runs(self, scenario: str, stack: str, *overrides: str) -> list[dict[str, Any]]:
        jobs = []
        for seed in SEEDS:
            settings = [f"stack.name={stack}", f"seed={seed}", *overrides]
            digest = hashlib.sha256(self.source + repr((scenario, settings)).encode()).hexdigest()
            jobs.append((self.out / f"{digest[:20]}.json", scenario, settings))
        return [flatten(result) for result in self.pool.map(run, jobs)]

    def figures(self, scenario: str, stack: str, *overrides: str) -> dict[str, float]:
        """Means over the seeds, and the worst delivery."""
        rows = self.runs(scenario, stack, *overrides)
        known = [key for key in rows[0] if all(row[key] is not None for row in rows)]
        worst = min(row["connected_delivery"] or 0 for row in rows)
        means = {key: round(mean(row[key] for row in rows), 4) for key in known}
        return means | {"worst_delivery": round(worst, 4)}

    def pair(self, scenario: str, *overrides: str) -> dict[str, Any]:
        ours, flood = (self.figures(scenario, stack, *overrides) for stack in ("adaptive", "flood"))
        ratio = round(ours["airtime_ms"] / flood["airtime_ms"], 3)
        runs = (self.runs(scenario, stack, *overrides) for stack in ("adaptive", "flood"))
        worst = round(max(a["airtime_ms"] / b["airtime_ms"] for a, b in zip(*runs, strict=True)), 3)
        return {"adaptive": ours, "flood": flood, "airtime": ratio, "worst_airtime": worst}


def flatten(result: dict[str, Any]) -> dict[str, float | None]:
    keys = ("connected_delivery", "delivery", "duplicates", "unwanted", "unpublished", "events")
    control = [figures for kind, figures in result["by_kind"].items() if kind != "event"]
    return {
        **{key: result[key] for key in (*keys, "frames", "airtime_ms")},
        **result["latency_ms"],
        "control_frames": sum(figures["frames"] for figures in control),
        "control_ms": sum(figures["airtime_ms"] for figures in control),
    }


def reference(bench: Bench) -> dict[str, Any]:
    rows = {name: bench.pair(name) for name in TARGETS}
    for name, (delivery, airtime) in TARGETS.items():
        row = rows[name]
        row["holds"] = (
            row["adaptive"]["connected_delivery"] >= delivery and row["airtime"] <= airtime
        )
    return rows


def load_sweep(bench: Bench) -> dict[int, Any]:
    """Ten seconds of `walk` at each rate."""
    short = ("warmup=20", "duration=10", "drain=15")
    return {rate: bench.pair("walk", *short, f"workload.rate={rate}") for rate in RATES}


def other_links(bench: Bench) -> dict[str, Any]:
    """A minute of `walk`'s workload over links that the defaults were not tuned on."""
    short = ("duration=60", "drain=15")
    rows = {"shadowing": bench.pair("walk", *short, "radio.path_loss={}", "radio.loss=0")}
    if GRENOBLE.exists():
        trace = ("topology.model=trace", f"topology.file={GRENOBLE}", "topology.channel=11")
        rows["grenoble"] = bench.pair("walk", *short, *trace, "radio.loss=0")
    return rows


def upkeep(bench: Bench) -> dict[str, float]:
    """Control frames per node: with no events on fixed nodes, and in one busy, lossy cell."""
    fixed = ("topology.model=static", "drain=0")
    idle = bench.figures("walk", "adaptive", *fixed, "workload.rate=0.001", "warmup=120")
    cell = ("topology.nodes=40", "topology.area=50", "radio.loss=0.3", "warmup=0", "duration=60")
    storm = bench.figures("walk", "adaptive", *fixed, *cell)
    return {
        "idle_frames_per_node_in_10_s": round(idle["frames"] / 50 / 20, 2),
        "cell_control_frames_per_node_and_second": round(storm["control_frames"] / 40 / 60, 2),
        "cell_control_share_of_channel": round(storm["control_ms"] / 60_000, 3),
    }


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


def new_subscription(bench: Bench) -> dict[str, Any]:
    trials = [ms for of_seed in bench.pool.map(first_delivery, SEEDS) for ms in of_seed]
    times = [ms for ms in trials if ms is not None]
    return {
        "trials": len(trials),
        "within_3_s": sum(ms <= 3000 for ms in times),
        "never": trials.count(None),
        "median_ms": median(times),
        "longest_ms": max(times),
    }


def every_stack(bench: Bench) -> dict[str, Any]:
    """Also draws `stacks.svg` in the output folder."""
    rows = {stack: bench.figures("walk", stack) for stack in ("adaptive", "flood", *OTHER_STACKS)}
    with canvas(6.4, 3.6) as (figure, axes):
        for index, (stack, row) in enumerate(rows.items()):
            point = row["airtime_ms"] / rows["flood"]["airtime_ms"], 100 * row["connected_delivery"]
            axes.scatter(*point, color=colour(index), s=50)
            axes.annotate(stack, point, (0, -14), textcoords="offset points", ha="center")
        axes.margins(0.15)
        axes.set(xlabel="Airtime / flood's", ylabel="Connected delivery, %")
        axes.set(xlim=(0, None), ylim=(None, 101))
        figure.savefig(bench.out / "stacks.svg", metadata={"Date": None})
    return rows


PARTS = {
    "reference": reference,
    "load": load_sweep,
    "links": other_links,
    "upkeep": upkeep,
    "subscription": new_subscription,
    "plot": every_stack,
}


def measure(parts: tuple[str, ...] = (), out: Path = OUT, jobs: int | None = None) -> dict:
    with ProcessPoolExecutor(jobs) as pool:
        bench = Bench(out, pool)
        return {part: PARTS[part](bench) for part in parts or PARTS}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--out", type=Path, default=OUT)
    parser.add_argument("--jobs", type=int, help="runs at once (default: one for each core)")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no part {min(unknown)!r}")
    print(json.dumps(measure(tuple(args.parts), args.out, args.jobs), indent=2))
