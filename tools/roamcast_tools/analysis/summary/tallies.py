"""Adds up the aggregates' rows of pairs and of frames, along any of their dimensions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from roamcast.wire.frame import airtime_us
from roamcast_tools.analysis.metrics.causes import CAUSES, PAST_EXPIRY, SUPERSEDED
from roamcast_tools.analysis.schemas import Row, Rows
from roamcast_tools.analysis.summary import intervals
from roamcast_tools.analysis.summary.aggregates import BLOCKS
from roamcast_tools.analysis.summary.intervals import FEWEST_BATCHES
from roamcast_tools.common.estimates import Interval
from roamcast_tools.observe.delay import DEADLINES_S
from roamcast_tools.observe.delivery import share


@dataclass
class Pairs:
    delivered: int = 0
    connected: int = 0
    connected_delivered: int = 0
    recovered: int = 0
    p50: int | None = None
    p95: int | None = None
    within: Sequence[int] = (0,) * len(DEADLINES_S)
    causes: Counter[str] = field(default_factory=Counter)

    @property
    def wanted(self) -> int:
        return self.delivered + self.causes.total()

    def add(self, row: Row) -> None:
        self.connected += row["connected"]
        if row["cause"]:
            self.causes[row["cause"]] += row["pairs"]
        else:
            self.delivered += row["pairs"]
            self.connected_delivered += row["connected"]
            self.recovered += row["recovered"]
            self.within = row["within"]
            self.p50, self.p95 = row["latency"] or (None, None)

    def metrics(self) -> Row:
        """As `result.json` has them, for a run and for each flow."""
        counts = self.columns()
        shared = ("wanted", "delivered", "delivery", "connected_delivery", SUPERSEDED)
        return {key: counts[key] for key in shared} | {"expired": counts[PAST_EXPIRY]}

    def columns(self) -> Row:
        return {
            "wanted": self.wanted,
            "delivered": self.delivered,
            "delivery": share(self.delivered, self.wanted),
            "connected_delivery": share(self.connected_delivered, self.connected),
            "recovered": self.recovered,
            "latency_p50_ms": self.p50,
            "latency_p95_ms": self.p95,
            **{cause: self.causes[cause] for cause in CAUSES},
        }


class Batch(NamedTuple):
    """A stretch of time, which gives one estimate of each figure."""

    delivered: int
    wanted: int
    connected_delivered: int
    connected: int
    p50: int | None
    p95: int | None
    airtime_ms: float | None


class Tallies:
    def __init__(self, pairs: Rows, frames: Rows, radio: bool, sampled: bool) -> None:
        """`sampled` says that some node logged only a sample of its frames."""
        self.radio, self.sampled = radio, sampled
        self.pairs: dict[str, dict[str, Pairs]] = defaultdict(lambda: defaultdict(Pairs))
        self._frames: dict[tuple[str, str], Rows] = defaultdict(list)
        for row in pairs:
            self.pairs[row["by"]][row["key"]].add(row)
        for row in sorted(frames, key=str):
            self._frames[row["by"], row["key"]].append(row)

    def of(self, by: str, key: object) -> Pairs:
        return self.pairs[by].get(str(key)) or Pairs()

    def numbered(self, by: str) -> list[int]:
        return sorted(map(int, self.pairs[by]))

    def kinds(self) -> list[str]:
        return sorted(key for (by, key), rows in self._frames.items() if by == "kind" and rows)

    def cost(self, by: str, keys: Iterable[object], own: bool | None = None) -> Row:
        """Of the frames under these keys: all, or with `own` only Roamcast's or only the others."""
        rows = [r for key in keys for r in self._frames[by, str(key)] if own in (None, r["own"])]
        microseconds = 0.0
        for row in rows:
            if bitrate := row["bitrate"]:
                # Airtime is linear in size: one frame holding all the bytes, and the others empty.
                microseconds += airtime_us(row["bytes"], bitrate)
                microseconds += (row["frames"] - 1) * airtime_us(0, bitrate)
        totals = {key: sum(row[key] for row in rows) for key in ("frames", "bytes")}
        return totals | {"airtime_ms": round(microseconds / 1000, 3) if self.radio else None}

    def figures(self, phase: int) -> dict[str, float | None]:
        """One phase's own, under the names that `estimates` has."""
        found = self.estimates(self.of("phase", phase), [phase])
        return {metric: interval.value for metric, interval in found.items()}

    def estimates(self, whole: Pairs, phases: Sequence[int]) -> dict[str, Interval]:
        return estimates(whole.p50, whole.p95, *self.batches(phases))

    def batches(self, phases: Sequence[int]) -> tuple[list[Batch], list[Batch]]:
        """Of those phases, and of their blocks."""
        blocks = {phase: range(phase * BLOCKS, (phase + 1) * BLOCKS) for phase in phases}
        return (
            [self._batch(self.of("phase", phase), blocks[phase]) for phase in phases],
            [self._batch(self.of("block", b), [b]) for phase in phases for b in blocks[phase]],
        )

    def _batch(self, pairs: Pairs, blocks: Iterable[int]) -> Batch:
        airtime = None if self.sampled else self.cost("block", blocks, own=False)["airtime_ms"]
        counts = pairs.delivered, pairs.wanted, pairs.connected_delivered, pairs.connected
        return Batch(*counts, pairs.p50, pairs.p95, airtime)


def estimates(
    p50: int | None, p95: int | None, phases: Sequence[Batch], blocks: Sequence[Batch]
) -> dict[str, Interval]:
    """The batches are the phases if there are enough of them, and else their blocks."""
    batches = phases if len(phases) >= FEWEST_BATCHES else blocks
    costs = [(each.airtime_ms, each.delivered) for each in batches if each.airtime_ms is not None]
    return {
        "delivery": intervals.share([(each.delivered, each.wanted) for each in batches]),
        "connected_delivery": intervals.share(
            [(each.connected_delivered, each.connected) for each in batches]
        ),
        "latency_p50_ms": intervals.around(p50, [each.p50 for each in batches]),
        "latency_p95_ms": intervals.around(p95, [each.p95 for each in batches]),
        "airtime_per_delivery_ms": intervals.ratio(costs),
    }
