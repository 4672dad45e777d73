"""The run's own account of energy, since no log tells how long a radio was on."""

import json
from typing import Any, NamedTuple

from roamcast_tools.analysis.logs.runs import Run
from roamcast_tools.analysis.schemas import Rows
from roamcast_tools.analysis.storage import read, storage
from roamcast_tools.observe.folder import RESULT_NAME

_COLUMNS = (
    *("node", "leaf", "wakes", "readings", "radio_ms", "sending_ms", "radio_ms_per_reading"),
    *("mean_ma", "battery_days"),
)
_CURRENTS = ("battery_mah", "listen_ma", "send_ma", "sleep_ma", "boot_ma", "boot_ms")


class Energy(NamedTuple):
    summary: dict[str, Any]
    nodes: Rows


def read_energy(run: Run) -> Energy | None:
    """None if the run has no such account, or it is damaged: the rest doesn't depend on it."""
    location = f"{run.folder}/{RESULT_NAME}"
    if not storage(location).exists(location):
        return None
    try:
        result = json.loads(read(location))
        currents = result["energy"]["currents"]
        summary = {
            **_numbers(result, ("misdated", "battery_days")),
            "leaf_frames": _numbers(result["leaf_frames"], ("p50", "p95", "p99")),
            "leaf_radio_ms": _numbers(result["leaf_radio_ms"], ("p50", "p95", "p99")),
            "currents": currents and _numbers(currents, _CURRENTS),
        }
        nodes = [_numbers(row, _COLUMNS) for row in result["energy"]["nodes"]]
        return Energy(summary, nodes) if result["v"] == 1 else None
    except (OSError, LookupError, TypeError, ValueError):
        return None


def _numbers(table: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    if not all(isinstance(table[name], int | float | None) for name in names):
        raise ValueError("not a number")
    return {name: table[name] for name in names}
