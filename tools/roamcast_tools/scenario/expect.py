"""`[expect]`: thresholds that a run's metrics must meet."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .schema import Mistake, Section, key, lowered, mapping, nearest, number, table, under

_SHARES = ("delivery", "connected_delivery")
_MORE_IS_BETTER = (*_SHARES, "events", "wanted", "delivered", "battery_days")
_PERCENTILES = ("latency_ms", "latency_all_ms", "leaf_frames", "leaf_radio_ms")
_LESS_IS_BETTER = (
    *("duplicates", "unwanted", "unpublished", "frames", "event_frames", "bytes", "airtime_ms"),
    *(f"{name}.p{percent}" for name in _PERCENTILES for percent in (50, 95, 99)),
    *("misdated", "superseded", "expired", "late"),
)
_FLOW_PERCENTILES = ("latency_ms", "latency_all_ms", "value_age_ms")
_OF_A_FLOW = (
    *(*_SHARES, "events", "wanted", "delivered", "superseded", "expired"),
    *(f"{name}.p{percent}" for name in _FLOW_PERCENTILES for percent in (50, 95, 99)),
)
# A flow's name may have dots of its own.
_IN_A_FLOW = re.compile(r"flows\.(.+?)\.((?:\w+_ms\.)?[^.]+)", re.I | re.S)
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
        flow, own = _split(metric)
        with under(*_place(metric)):
            known = _OF_A_FLOW if flow else _MORE_IS_BETTER + _LESS_IS_BETTER
            expectations[".".join(_place(metric))] = _bounds(own, known, given)
    return expectations


def check_flows(expectations: Mapping[str, Bounds], flows: Sequence[str]) -> None:
    for flow, _ in map(_split, expectations):
        if flow and flow not in flows:
            raise Mistake(f"no publish entry has this name; {nearest(flow, flows)}", "flows", flow)


def missed(expectations: Mapping[str, Bounds], result: Mapping[str, Any]) -> list[str]:
    """A line for each. A metric that the run left unknown meets no threshold."""
    lines = []
    for metric, bounds in expectations.items():
        value: Any = result
        for part in _place(metric):
            value = (value or {}).get(part)
        if value is None:
            lines.append(f"{metric} is unknown in this run")
        elif value < bounds.min:
            lines.append(f"{metric} is {value:,.10g}, below {bounds.min:,.10g}")
        elif value > bounds.max:
            lines.append(f"{metric} is {value:,.10g}, above {bounds.max:,.10g}")
    return lines


def _split(metric: str) -> tuple[str, str]:
    """The flow, which keeps its case, or "" for the whole run; and the metric's own name."""
    found = _IN_A_FLOW.fullmatch(metric)
    return (found[1], found[2].lower()) if found else ("", metric.lower())


def _place(metric: str) -> list[str]:
    flow, own = _split(metric)
    return [*(("flows", flow) if flow else ()), *own.split(".")]


def _flattened(value: Any) -> Iterator[tuple[str, Any]]:
    lowered(value)  # refuses a key that is given twice
    for name, given in value.items():
        if name.lower() != "flows":
            yield from _parts(name, given)
            continue
        with under("flows"):
            for flow, metrics in mapping(given).items():
                with under(flow):
                    for metric, each in lowered(metrics).items():
                        yield from _parts(f"flows.{flow}.{metric}", each)


def _parts(metric: str, given: Any) -> list[tuple[str, Any]]:
    if _split(metric)[1] in _PERCENTILES + _FLOW_PERCENTILES and isinstance(given, dict) and given:
        return [(f"{metric}.{part}", each) for part, each in lowered(given).items()]
    return [(metric, given)]


def _bounds(metric: str, known: Sequence[str], given: Any) -> Bounds:
    """A bare number is the worst that will do."""
    if metric not in known:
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
