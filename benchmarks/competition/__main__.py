"""Runs `adaptive`, three other stacks, MQTT and Zenoh on the `duel` scenario, and compares them."""

import argparse
import json
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

from benchmarks.competition import prepare
from benchmarks.competition.report import LEAD_POINTS, PEERS, judge, summarise
from benchmarks.competition.run import run, simulated
from benchmarks.competition.systems import SYSTEMS
from scripts.prepare import ROOT

from roamcast.errors import Refused
from roamcast.stacks import STACKS
from roamcast_tools.common.terminal import say

VERSION = 1
OUT = ROOT / "runs" / "competition"
SEEDS = (1, 2, 3)
SPEEDS = tuple(LEAD_POINTS)
ATTEMPTS = 3
_SHORT = ("warmup=10", "duration=10", "drain=5")


def measure(
    out: Path = OUT,
    systems: Sequence[str] = tuple(SYSTEMS),
    seeds: Sequence[int] = SEEDS,
    speeds: Sequence[str] = SPEEDS,
    short: bool = False,
    jobs: int = 1,
) -> dict[str, Any]:
    """Makes the runs that `out` lacks. The report also takes in other systems' saved runs."""
    if set(systems) & set(PEERS):
        _require_peers()
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Refused(f"can't make the folder {out}: {error.strerror}") from None
    seeds = sorted(set(seeds))

    def file(system: str, speed: str, seed: int) -> Path:
        return out / f"{system}-speed{speed}-seed{seed}{'-short' if short else ''}.json"

    with ProcessPoolExecutor(jobs) as pool:
        started = {
            path.stem: pool.submit(_run_and_save, path, system, speed, seed, short)
            for speed, seed, system in product(speeds, seeds, systems)
            if not (path := file(system, speed, seed)).exists()
        }
        lagged = [name for name, saved in started.items() if not saved.result()]
    report: dict[str, Any] = {}
    for speed in speeds:
        rows = {}
        for system in SYSTEMS:
            paths = [file(system, speed, seed) for seed in seeds]
            if runs := [_read(path) for path in paths if path.exists()]:
                rows[system] = summarise(runs)
        report[speed] = rows | {"targets": judge(speed, rows, seeds)}
    return report | {"lagged": lagged}


def _require_peers() -> None:
    missing = [module for module in prepare.MODULES if not find_spec(module)]
    missing += [program for program in prepare.PROGRAMS if not prepare.locate(program)]
    if missing:
        raise Refused(f"{missing[0]} is missing: run python3 -m benchmarks.competition.prepare")


def _run_and_save(path: Path, system: str, speed: str, seed: int, short: bool) -> bool:
    """False if every attempt lagged."""
    overrides = [f"seed={seed}", f"topology.speed=[{speed.replace('-', ',')}]"]
    overrides += _SHORT if short else ()
    for attempt in range(1, ATTEMPTS + 1):
        say(f"{path.stem}: attempt {attempt} of {ATTEMPTS}")
        result = run(system, overrides)
        if reasons := result["lag"]["reasons"]:
            say(f"  discarded: {'; '.join(reasons)}")
            continue
        about = {"v": VERSION, "system": system, "speed": speed, "seed": seed, "attempt": attempt}
        if system in STACKS:
            about["simulated"] = simulated(system, overrides)
        draft = path.with_suffix(".part")
        draft.write_text(json.dumps(about | result, indent=2) + "\n")
        draft.replace(path)
        return True
    return False


def _read(path: Path) -> dict[str, Any]:
    try:
        saved = json.loads(path.read_bytes())
    except ValueError:
        saved = None
    if not isinstance(saved, dict) or saved.get("v") != VERSION:
        raise Refused(f"{path} is not a saved run of version {VERSION}: delete it to run it again")
    return saved


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.competition", description=__doc__)
    parser.add_argument("--out", type=Path, default=OUT, help="where runs are saved and found")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    parser.add_argument("--speeds", nargs="+", choices=SPEEDS, default=SPEEDS, help="in m/s")
    parser.add_argument("--short", action="store_true", help="25 s a run, to check the set-up")
    parser.add_argument("--jobs", type=int, default=1, help="runs at once, if none then lags")
    try:
        report = measure(**vars(parser.parse_args()))
    except (Refused, OSError) as error:
        say(str(error))
        return 2 if isinstance(error, Refused) else 1
    print(json.dumps(report, indent=2))
    return 1 if report["lagged"] else 0


if __name__ == "__main__":
    sys.exit(main())
