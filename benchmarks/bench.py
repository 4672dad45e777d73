"""Simulated runs over several seeds, for the benchmarks that compare stacks.

The simulator is deterministic and nothing here is timed, so runs share all cores. Each finished run
is kept under a digest of the source that made it, and is not run again.
"""

import argparse
import hashlib
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from statistics import mean
from typing import Any

import roamcast
import roamcast_tools
from roamcast_tools.scenario import Plan, build, load
from roamcast_tools.sim import simulate

SEEDS = range(1, 6)  # nothing was tuned on these, nor on any below 100
RIVALS = ("flood", "mpl", "smf")
OUT = Path("runs/bench/stacks")

Result = dict[str, Any]


def _run(job: tuple[Path, Callable[[Plan], Result], str, list[str]]) -> Result:
    file, how, scenario, overrides = job
    if not file.exists():
        file.write_text(json.dumps(how(build(load(scenario, overrides)))))
        print(scenario, *(each[:40] for each in overrides), file=sys.stderr)
    result = json.loads(file.read_text())
    return result | result["latency_ms"]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


class Bench:
    def __init__(self, out: Path, pool: ProcessPoolExecutor, most_seeds: int | None = None) -> None:
        self.out = out
        self.pool = pool
        self.most_seeds = most_seeds
        tools = Path(roamcast_tools.__file__).parent
        folders = [Path(roamcast.__file__).parent, *(tools / part for part in ("sim", "observe"))]
        files = [file for folder in folders for file in folder.rglob("*.py")]
        files += [*(tools / "scenario").rglob("*.py"), *(tools / "scenario").rglob("*.toml")]
        files += (tools / "scenario").rglob("*.csv")
        self.folder = out / _digest(b"".join(file.read_bytes() for file in sorted(files)))
        self.folder.mkdir(parents=True, exist_ok=True)

    def runs(
        self,
        scenario: str,
        stack: str,
        *overrides: str,
        seeds: Iterable[int] = SEEDS,
        how: Callable[[Plan], Result] = simulate,
    ) -> list[Result]:
        jobs = []
        for seed in islice(seeds, self.most_seeds):
            settings = [f"stack.name={stack}", f"seed={seed}", *overrides]
            name = _digest(repr((how.__name__, scenario, settings)).encode())
            jobs.append((self.folder / f"{stack}-{name}.json", how, scenario, settings))
        return list(self.pool.map(_run, jobs))


@contextmanager
def from_command_line(
    description: str | None, parts: Sequence[str]
) -> Iterator[tuple[Bench, Sequence[str]]]:
    """Gives a bench, and the parts that were asked for."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--out", type=Path, default=OUT)
    parser.add_argument("--jobs", type=int, help="runs at once (default: one for each core)")
    parser.add_argument("--seeds", type=int, metavar="N", help="only the first N of each row")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"no part {min(unknown)!r}")
    with ProcessPoolExecutor(args.jobs) as pool:
        yield Bench(args.out, pool, args.seeds), args.parts or parts


def average(runs: list[Result], key: str) -> float:
    return mean(run[key] for run in runs)


def airtime(runs: list[Result], floods: list[Result]) -> float:
    """Over flood's."""
    return average(runs, "airtime_ms") / average(floods, "airtime_ms")


def worst_airtime(runs: list[Result], floods: list[Result]) -> float:
    return max(a["airtime_ms"] / b["airtime_ms"] for a, b in zip(runs, floods, strict=True))


def worst_delivery(runs: list[Result]) -> float:
    return min(run["connected_delivery"] for run in runs)


def in_brief(runs: list[Result], floods: list[Result]) -> str:
    """Connected delivery, airtime over flood's, and the 95th percentile of latency in ms."""
    delivery = average(runs, "connected_delivery")
    return f"{delivery:.2%}, {airtime(runs, floods):.3f}, {average(runs, 'p95'):,.0f}"


def marked(text: str, met: bool) -> str:
    return text if met else f"**{text}**"


def heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
