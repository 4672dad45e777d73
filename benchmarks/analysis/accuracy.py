"""How well the analysis does without ground truth: latencies, causes of loss, and replay.

Clocks are up to ten hours apart and drift by up to 100 ppm. 99% of latencies should be within
5 ms, each cause should be named with 80% precision and recall, and replays should come within
3 points of the original's delivery, in the mean over the seeds of each kind of movement. The
default seeds are none that the rules were developed on.
"""

import argparse
import json
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.analysis import injection
from benchmarks.analysis.injection import Known

from roamcast_tools.analysis import replay
from roamcast_tools.analysis.finished import Finished
from roamcast_tools.analysis.metrics.causes import LOSSES, UNKNOWN
from roamcast_tools.analysis.pipeline import analyze
from roamcast_tools.analysis.replay import outcome
from roamcast_tools.analysis.spark import session
from roamcast_tools.scenario import Plan, build, load
from roamcast_tools.sim import simulate

_WALK = [
    *("topology.nodes=25", "topology.area=[850, 850]", "warmup=15", "duration=100"),
    *("workload.rate=4", "workload.subscribers=0.4"),
    "script=[{at=40, do='crash', nodes=[1, 2, 3]}, {at=60, do='reboot', nodes=[1, 2, 4]}]",
]
MOVING = {
    "walk, adaptive": [*_WALK, "stack.name=adaptive"],
    "drive, flood": [*_WALK, "stack.name=flood", "topology.speed=[5, 10]"],
    "grey links, adaptive": [
        *_WALK,
        "stack.name=adaptive",
        "topology.speed=[1, 3]",
        "radio.range=150",
        "radio.path_loss={}",
    ],
}


class Score:
    def __init__(self) -> None:
        self.errors: list[int] = []
        self.named: Counter[tuple[str | None, str | None]] = Counter()
        """By the true cause and the one that was named. None is no miss at all."""
        self.links: Counter[bool] = Counter()
        self.faults: Counter[str] = Counter()
        """Those that made a loss of their own kind."""

    def add(self, known: Known, report: Finished) -> None:
        found = {(row["event"], row["node"]): row for row in report.rows("pairs")}
        # Nothing logs the moment of a crash, so an event just before it may seem to come after.
        late = {(row["event"], row["node"]): row for row in report.rows("left_out")}
        for key, pair in known.pairs.items():
            row = found.get(key) or late.get(key) or {}
            if pair.latency is not None:
                latency = row.get("latency")
                self.errors.append(10**9 if latency is None else abs(latency - pair.latency))
            self.named[pair.cause, row.get("cause")] += 1
            if pair.link and row.get("cause") == "link":
                self.links[pair.link == (row["holder"], row["peer"])] += 1
        felt = {p.fault for p in known.pairs.values() if p.fault and p.fault.cause == p.cause}
        self.faults.update(fault.cause for fault in felt)
        self.named.update((None, found[key]["cause"]) for key in found.keys() - known.pairs.keys())

    def latencies(self) -> dict[str, Any]:
        within = sum(error <= 5 for error in self.errors) / len(self.errors)
        return {"count": len(self.errors), "within_5_ms": within, "worst_ms": max(self.errors)}

    def causes(self) -> dict[str, dict[str, Any]]:
        scores = {}
        for cause in LOSSES:
            true = sum(count for (truth, _), count in self.named.items() if truth == cause)
            said = sum(count for (_, named), count in self.named.items() if named == cause)
            right = self.named[cause, cause]
            scores[cause] = {
                "faults": self.faults[cause],
                "losses": true,
                "named": said,
                "precision": round(right / said, 3) if said else None,
                "recall": round(right / true, 3) if true else None,
            }
        return scores


def analysed(folder: Path) -> Finished:
    analyze([folder], folder.with_suffix(".report"))
    return Finished(folder.with_suffix(".report"))


def delivery(plan: Plan, luck: int = 0) -> float:
    """Other luck redraws which frames are lost and the nodes' timers, and keeps all else."""
    return round(simulate(replace(plan, seed=plan.seed + 1000 * luck))["delivery"], 4)


def injected(scratch: Path, seeds: Sequence[int], rounds: int) -> dict[str, Any]:
    score = Score()
    for seed, stack in product(seeds, injection.FAULTS):
        folder = scratch / f"{stack}{seed}"
        score.add(injection.with_faults(folder, stack, rounds, seed), analysed(folder))
    scores = [each for cause, each in score.causes().items() if cause != UNKNOWN]
    return {
        "latencies": score.latencies(),
        "causes": score.causes(),
        "links_named_rightly": score.links[True] / score.links.total(),
        "mistaken": {f"{a} as {b}": n for (a, b), n in score.named.most_common() if a != b},
        "holds": {
            "latencies": score.latencies()["within_5_ms"] >= 0.99,
            "causes": all(
                s["faults"] >= 100 and min(s["precision"] or 0, s["recall"]) >= 0.8 for s in scores
            ),
        },
    }


def replayed(
    report: Finished, result: dict[str, Any], overrides: list[str], out: Path
) -> dict[str, Any]:
    """Of a run of `walk` with these overrides, and its `result`."""
    other = f"stack.name={'flood' if result['stack'] == 'adaptive' else 'adaptive'}"
    replay.write(report, out)
    own = outcome.replayed(out / replay.SCENARIO)
    true = build(load("walk", [*injection.CLOCKS, *overrides]))
    return {
        "original": result["delivery"],
        "analysed": report.summary["delivery"],
        "replay": own.delivery.value,
        "interval": own.delivery[1:],
        "held": own.holds(result["delivery"]),
        "replays": own.deliveries,
        # No replay can be expected to come closer than the true scenario does.
        "original_with_other_luck": [delivery(true, luck) for luck in (1, 2)],
        "other_stack": delivery(build(load("walk", [*overrides, other]))),
        "other_stack_replay": outcome.replayed(out / replay.SCENARIO, 3, [other]).delivery.value,
    }


def errors(runs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """In points of delivery. The mean is of their sizes, and the bias keeps their signs."""

    def points(gaps: list[float]) -> dict[str, float]:
        found = {"mean": fmean(map(abs, gaps)), "worst": max(gaps, key=abs), "bias": fmean(gaps)}
        return {name: round(100 * gap, 1) for name, gap in found.items()}

    lucks = [(run, run["original_with_other_luck"]) for run in runs]
    return {
        "replay": points([run["replay"] - run["original"] for run in runs]),
        "luck_alone": points([fmean(own) - run["original"] for run, own in lucks]),
        "replay_against_all_lucks": points(
            [run["replay"] - fmean([run["original"], *own]) for run, own in lucks]
        ),
        "other_stack": points([run["other_stack_replay"] - run["other_stack"] for run in runs]),
        "intervals_that_held": f"{sum(run['held'] for run in runs)} of {len(runs)}",
    }


def moving(scratch: Path, seeds: Sequence[int]) -> dict[str, Any]:
    score, replays = Score(), {name: {} for name in MOVING}
    for number, ((name, settings), seed) in enumerate(product(MOVING.items(), seeds)):
        folder, overrides = scratch / f"moving{number}", [*settings, f"seed={seed}"]
        known = injection.as_it_comes(folder, "walk", overrides)
        score.add(known, report := analysed(folder))
        replays[name][seed] = replayed(report, known.result, overrides, scratch / "replay")
    missed = {name: errors(list(runs.values())) for name, runs in replays.items()}
    return {
        "latencies": score.latencies(),
        "causes": score.causes(),
        "replays": replays,
        "replay_errors": missed,
        "holds": {
            "latencies": score.latencies()["within_5_ms"] >= 0.99,
            "replay": all(each["replay"]["mean"] <= 3 for each in missed.values()),
        },
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("injected", "moving"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[21, 22, 23])
    parser.add_argument("--rounds", type=int, default=30, help="of four faults, per stack and seed")
    args = parser.parse_args()
    figures = {}
    with (
        tempfile.TemporaryDirectory(prefix="roamcast-diagnosis-") as scratch,
        session(None, Path(scratch, "spark.log")),
    ):
        if args.only != "moving":
            figures["injected"] = injected(Path(scratch), args.seeds, args.rounds)
        if args.only != "injected":
            figures["moving"] = moving(Path(scratch), args.seeds)
    print(json.dumps(figures, indent=2))
