"""Frames, bytes and airtime, in all and by kind."""

from collections import Counter
from typing import Any

from roamcast.wire.frame import airtime_us


class Traffic:
    def __init__(self) -> None:
        self._frames: Counter[tuple[str, int, float]] = Counter()

    def add(self, description: dict[str, Any], size: int, bitrate: float | None) -> None:
        kind = "event" if description["events"] else "+".join(sorted(set(description["kinds"])))
        self.count(kind, size, airtime_us(size, bitrate) if bitrate else 0)

    def count(self, kind: str, size: int, microseconds: float) -> None:
        self._frames[kind, size, microseconds] += 1

    def metrics(self, radio: bool) -> dict[str, Any]:
        kinds = sorted({kind for kind, _, _ in self._frames})
        return {
            **self._totals(kinds, radio),
            "event_frames": self._totals(["event"], radio)["frames"],
            "by_kind": {kind: self._totals([kind], radio) for kind in kinds},
        }

    def _totals(self, kinds: list[str], radio: bool) -> dict[str, Any]:
        frames, total_bytes, airtime = 0, 0, 0.0
        for (kind, size, microseconds), count in self._frames.items():
            if kind in kinds:
                frames += count
                total_bytes += count * size
                airtime += count * microseconds
        return {
            "frames": frames,
            "bytes": total_bytes,
            "airtime_ms": round(airtime / 1000, 3) if radio else None,
        }
