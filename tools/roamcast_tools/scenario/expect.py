"""`[expect]`: thresholds that a run's metrics must meet."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .schema import Mistake, Section, key, lowered, nearest, number, table, under

_SHARES = ("delivery", "connected_delivery")
_MORE_IS_BETTER = (*_SHARES, "events", "wanted", "delivered", "battery_days")
_PERCENTILES = ("latency_ms", "leaf_frames", "leaf_radio_ms")
_LESS_IS_BETTER = (
    *("duplicates", "unwanted", "unpublished", "frames", "event_frames", "bytes", "airtime_ms"),
    *(f"{name}.p{percent}" for name in _PERCENTILES for percent in (50, 95, 99)),
    "misdated",
)
_amount = number(0, 10**15)


class Bounds(Section):
    min: float = key(_amount, 0)
    max: float = key(_amount, math.inf)

    def __post_init__(self) -> None:
        if self.min > self.max:
            raise Mistake("is above max", "min")


def read_expectations(value: Any) -> dict[str, Bounds]:
    expectations = {}
    for metric, given in _flattened(value):
        with under(*metric.split(".")):
            expectations[metric] = _bounds(metric, given)
    return expectations


def missed(expectations: Mapping[str, Bounds], result: Mapping[str, Any]) -> list[str]:
    """A line for each. A metric that the run left unknown meets no threshold."""
    lines = []
    for metric, bounds in expectations.items():
        name, _, part = metric.partition(".")
        value = result.get(name, {}).get(part) if part else result.get(name)
        if value is None:
            lines.append(f"{metric} is unknown in this run")
        elif value < bounds.min:
            lines.append(f"{metric} is {value:,.10g}, below {bounds.min:,.10g}")
        elif value > bounds.max:
            lines.append(f"{metric} is {value:,.10g}, above {bounds.max:,.10g}")
    return lines


def _flattened(value: Any) -> Iterator[tuple[str, Any]]:
    for name, given in lowered(value).items():
        parts: Iterable[tuple[str, Any]] = [(name, given)]
        if name in _PERCENTILES and isinstance(given, dict) and given:
            parts = ((f"{name}.{part}", each) for part, each in lowered(given).items())
        yield from parts


def _bounds(metric: str, given: Any) -> Bounds:
    """A bare number is the worst that will do."""
    if metric not in (known := _MORE_IS_BETTER + _LESS_IS_BETTER):
        raise Mistake(f"unknown metric; {nearest(metric, known)}")
    if given == {}:
        raise Mistake("needs min or max")
    if isinstance(given, dict):
        bounds = table(Bounds)(given)
    elif metric in _MORE_IS_BETTER:
        bounds = Bounds(min=_amount(given))
    else:
        bounds = Bounds(max=_amount(given))
    if metric in _SHARES and (bounds.min > 1 or 1 < bounds.max < math.inf):
        raise Mistake("is a share, from 0 to 1: write 95% as 0.95")
    return bounds
