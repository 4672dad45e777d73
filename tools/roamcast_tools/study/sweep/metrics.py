"""What a sweep's runs say: each point's means, and the differences between points by seed."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from roamcast_tools.common import estimates
from roamcast_tools.common.estimates import CONFIDENCE, Difference, Estimate, Interval
from roamcast_tools.study.sweep.grid import Point

Runs = Sequence[dict[str, Any]]
Results = Mapping[Point, Runs]

STACK = "stack.name"
METRICS = [
    *("events", "wanted", "delivered", "delivery", "connected_delivery", "duplicates", "unwanted"),
    *("latency_p50_ms", "latency_p95_ms", "latency_p99_ms", "frames", "event_frames", "airtime_ms"),
    *("carried", "latency_all_p50_ms", "latency_all_p95_ms", "latency_all_p99_ms"),
]
_OF_A_FLOW = [
    *("events", "wanted", "delivered", "delivery", "connected_delivery", "superseded", "expired"),
    *(f"{name}_p{p}_ms" for name in ("latency", "value_age", "latency_all") for p in (50, 95, 99)),
]
_FEW_VALUES = 8  # of a key, of which every two are compared


class Headline(NamedTuple):
    label: str
    scale: float = 1
    places: int = 0


HEADLINES = {
    "delivery": Headline("Delivery (%)", 100, 1),
    "connected_delivery": Headline("Connected delivery (%)", 100, 1),
    "latency_p50_ms": Headline("Latency p50 (ms)"),
    "latency_p95_ms": Headline("Latency p95 (ms)"),
    "frames": Headline("Frames"),
    "airtime_ms": Headline("Airtime (ms)"),
    "carried": Headline("Carried"),
    "latency_all_p50_ms": Headline("Latency of all p50 (ms)"),
    "latency_all_p95_ms": Headline("Latency of all p95 (ms)"),
}
ACROSS_GAPS = ("carried", "latency_all_p50_ms", "latency_all_p95_ms")


class Comparison(NamedTuple):
    """Two points that differ in one key: the `point`, and that with `against` for its value."""

    point: Point
    key: str
    against: str
    differences: dict[str, Difference]


def columns(results: Results) -> list[str]:
    flows = {name for runs in results.values() for run in runs for name in run.get("flows", ())}
    return METRICS + [f"flows.{name}.{metric}" for name in sorted(flows) for metric in _OF_A_FLOW]


def shown(results: Results) -> list[str]:
    """The headlines. Where pairs were carried, the latency of the connected alone would flatter."""
    carried = any(run.get("carried") for runs in results.values() for run in runs)
    return [metric for metric in HEADLINES if carried or metric not in ACROSS_GAPS]


def value(result: dict[str, Any], metric: str) -> Any:
    if metric.startswith("flows."):
        flow, _, metric = metric.removeprefix("flows.").rpartition(".")
        result = result["flows"].get(flow, {})
    time = re.fullmatch(r"(\w+)_(p\d+)_ms", metric)
    return result.get(f"{time[1]}_ms", {}).get(time[2]) if time else result.get(metric)


def is_share(metric: str) -> bool:
    return metric.endswith("delivery")


def estimate(runs: Runs, metric: str) -> Estimate:
    return estimates.estimate(value(run, metric) for run in runs)


def interval(runs: Runs, metric: str) -> Interval:
    if is_share(metric):
        return estimates.of_share(*estimate(runs, metric), _wanted(runs, metric))
    return estimates.of_amount(*estimate(runs, metric))


def difference(one: Runs, other: Runs, metric: str) -> Difference:
    by_seed = [{run["seed"]: value(run, metric) for run in runs} for runs in (one, other)]
    if is_share(metric):
        return estimates.paired(by_seed[0], by_seed[1], len(one) / (_wanted(one, metric) or 1), 1)
    return estimates.paired(by_seed[0], by_seed[1], 1, math.inf)


def main_key(keys: Sequence[str]) -> int:
    """The place of the key whose values are the things compared: the stack, else the first."""
    return next((at for at, key in enumerate(keys) if key.lower() == STACK), 0)


def comparisons(keys: Sequence[str], results: Results) -> Iterator[Comparison]:
    """Each value against those listed before it, or if there are many against the first."""
    compared = [each for each in columns(results) if each.rpartition(".")[2] in HEADLINES]
    for at, key in enumerate(keys):
        lines: dict[Point, list[Point]] = {}
        for point in results:
            lines.setdefault(point[:at] + point[at + 1 :], []).append(point)
        for line in lines.values():
            few = len(line) <= _FEW_VALUES
            for other, point in combinations(line, 2) if few else ((line[0], p) for p in line[1:]):
                found = {m: difference(results[point], results[other], m) for m in compared}
                yield Comparison(point, key, other[at], found)


def caption(results: Results) -> str:
    seeds = len(next(iter(results.values())))
    if seeds == 1:
        return "One seed, so no confidence intervals"
    return f"Means of {seeds} seeds with {CONFIDENCE:.0%} confidence intervals"


def _wanted(runs: Runs, share: str) -> int:
    """The pairs of event and subscriber behind a share, in all these runs."""
    return sum(value(run, re.sub(r"\w+$", "wanted", share)) or 0 for run in runs)
