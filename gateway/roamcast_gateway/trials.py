"""The trial that the gateway's node follows, and how the last one ended.

A node forgets a trial as it ends, so the gateway looks each second and saves what it saw.
"""

import threading
from contextlib import suppress
from typing import Any

from roamcast_gateway.database import Unavailable, now_ms
from roamcast_gateway.network import Network
from roamcast_gateway.store import Store
from roamcast_host.client import Client, NoNode

_NOTE = "trial"
_LOOK_SECONDS = 1.0
_REJOIN_MS = 6000  # a node that restarts takes up its trial again within this time
_LAST_MOMENTS_MS = 3000  # a trial that was seen this close to its end ran its course


class Trials:
    def __init__(self, state: str, store: Store, network: Network) -> None:
        self._state = state
        self._store = store
        self._network = network
        self._lock = threading.Lock()
        self._last: dict[str, Any] = store.note(_NOTE, {})
        """Its progress when last seen, `seen_ms`, and once it is over its `outcome`."""

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(_LOOK_SECONDS):
            with suppress(NoNode):  # the collector tells of that
                self.look()
        self._save()

    def look(self) -> dict[str, Any]:
        """Raises NoNode, unless the last trial's end is there to tell without one."""
        try:
            with Client(self._state) as client:
                status = client.status()
        except NoNode:
            if "outcome" not in self._last:
                raise
            status = {"uptime_ms": 0}
        with self._lock:
            return self.take(status, now_ms())

    def take(self, status: dict[str, Any], now: int) -> dict[str, Any]:
        """Notes the node's status. Gives the `trial` in progress, or else the one that `ended`."""
        if trial := status.get("trial"):
            changed = any(trial[key] != self._last.get(key) for key in ("id", "phase", "part"))
            self._last = trial | {"seen_ms": now}
            if changed:
                self._save()
            return {"trial": trial | {"following": self._following(trial["id"])}, "ended": None}
        if self._last and "outcome" not in self._last and status["uptime_ms"] > _REJOIN_MS:
            self._last["outcome"] = _outcome(self._last, now)
            self._save()
        ended = {key: value for key, value in self._last.items() if key != "seen_ms"}
        return {"trial": None, "ended": ended if "outcome" in ended else None}

    def _following(self, trial: int) -> list[int]:
        alive = [node for node in self._network.nodes() if node["state"] == "alive"]
        return [node["id"] for node in alive if node["telemetry"].get("trial") == trial]

    def _save(self) -> None:
        if self._last:
            with suppress(Unavailable):  # the next start then knows less
                self._store.save_note(_NOTE, self._last)


def _outcome(last: dict[str, Any], now: int) -> str:
    left_ms = last["total_ms"] - last["elapsed_ms"]
    if now - last["seen_ms"] < left_ms - _LOOK_SECONDS * 1000:
        return "stopped"
    return "finished" if left_ms <= _LAST_MOMENTS_MS else "unseen"
