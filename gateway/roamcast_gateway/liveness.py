"""When a node was last heard, how often it reports, and so whether it has fallen silent."""

from dataclasses import dataclass, field

_GAPS = 8
_OUTAGES = 2  # so many long gaps say nothing about a node's habits
_REPORT_MS = 2000  # events this close together are one report
_MISSED_REPORTS = 3
_SLACK_SECONDS = 5
_UNKNOWN_SECONDS = 3600


@dataclass
class Liveness:
    heard_ms: int
    """When its newest event was published."""
    report_ms: int
    """When its newest report began."""
    gaps: list[float] = field(default_factory=list)
    stated: float | None = None
    telemetry: float | None = None
    woke_ms: int = 0
    """When it last came back after about as long as it had stated."""

    def hear(self, time_ms: int) -> None:
        if time_ms - self.report_ms >= _REPORT_MS:
            gap = (time_ms - self.report_ms) / 1000
            self.gaps = [*self.gaps, gap][-_GAPS:]
            self.report_ms = time_ms
            if self.stated and self._off_pace(gap) and 0.5 <= gap / self.stated <= 1.5:
                self.woke_ms = time_ms
        self.report_ms = min(self.report_ms, time_ms)  # the gateway's clock was set back
        self.heard_ms = time_ms

    def interval(self) -> tuple[float | None, str | None]:
        """In seconds, and how it is known."""
        if self.telemetry and not self._sleeps():
            return self.telemetry, "telemetry"
        if self.stated:
            return self.stated, "stated"
        if self.gaps:
            outages = min(_OUTAGES, (len(self.gaps) - 1) // 2)
            return sorted(self.gaps, reverse=True)[outages], "observed"
        return None, None

    def timeout(self) -> float:
        """The seconds of silence that still count as alive."""
        interval, _ = self.interval()
        return _MISSED_REPORTS * interval + _SLACK_SECONDS if interval else _UNKNOWN_SECONDS

    def silent(self, now_ms: int) -> bool:
        return now_ms - self.heard_ms > self.timeout() * 1000

    def _sleeps(self) -> bool:
        """Whether it seems to send telemetry only in short wakes."""
        if self.stated and (not self.gaps or self.heard_ms - self.woke_ms < self.stated * 1000):
            return True
        long = sum(map(self._off_pace, self.gaps))
        return long >= _GAPS // 2 or 0 < long == len(self.gaps)

    def _off_pace(self, gap: float) -> bool:
        return gap >= 2 * (self.telemetry or 0)
