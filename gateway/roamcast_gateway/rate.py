"""A limit on how often something may happen."""

import threading
import time


class Rate:
    """A token bucket, which threads may share."""

    def __init__(self, per_second: float, burst: float) -> None:
        self.per_second = per_second
        self._burst = burst
        self._tokens = burst
        self._filled_at = time.monotonic()
        self._lock = threading.Lock()

    def take(self, credit: float = 0) -> bool:
        """With `credit`, so many may be borrowed, and others wait until they are earned."""
        with self._lock:
            now = time.monotonic()
            earned = (now - self._filled_at) * self.per_second
            self._tokens, self._filled_at = min(self._burst, self._tokens + earned), now
            allowed = self._tokens + credit >= 1
            self._tokens -= allowed
            return allowed

    def give_back(self) -> None:
        with self._lock:
            self._tokens += 1
