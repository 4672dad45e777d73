"""Trickle with suppression (RFC 6206, section 4.2), which stops as in RFC 7731, section 5.4.

The beacons' timer in `roamcast.clock` never keeps quiet, since they are promised. This one stands
apart so that only a board that runs `mpl` loads it.
"""

from roamcast.clock import cancel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.clock import Clock, Timer


class Pace:
    """Trickle's parameters, which many timers share."""

    def __init__(
        self, clock: "Clock", shortest: int, longest: int, enough: int, expirations: int
    ) -> None:
        self.clock = clock
        self.shortest = shortest
        self.longest = max(longest, shortest)
        self.enough = enough  # consistent messages in an interval that suppress ours
        self.expirations = expirations  # intervals after which a timer stops


class Suppressing:
    """It is stopped until `reset`.

    An interval takes one timer and not two: at its firing the next is set up, to start later.
    """

    timer: "Timer | None" = None
    interval = starts = heard = left = 0
    hurried = 0  # until when the shortest interval lasts

    def __init__(self, pace: Pace, action: "Callable[[], None]") -> None:
        self.pace = pace
        self.action = action

    def reset(self) -> None:
        """There is an inconsistency. An interval that is already the shortest runs on."""
        pace = self.pace
        now = pace.clock.now
        self.left = pace.expirations
        if self.left and not (
            self.timer and (self.interval == pace.shortest or now < self.hurried)
        ):
            cancel(self.timer)
            self.hurried = now + pace.shortest
            self._begin(now, pace.shortest)

    def hear(self) -> None:
        """A neighbour has sent what we would."""
        if self.pace.clock.now >= self.starts:
            self.heard += 1

    def stop(self) -> None:
        cancel(self.timer)
        self.timer = None

    def _begin(self, starts: int, interval: int) -> None:
        clock = self.pace.clock
        self.starts = starts
        self.interval = interval
        self.heard = 0
        wait = starts - clock.now + clock.between(interval // 2, interval - 1)
        self.timer = clock.after(wait, self._fire)

    def _fire(self) -> None:
        pace = self.pace
        speak = self.heard < pace.enough
        self.left -= 1
        self.timer = None
        if self.left:
            # After a stall, the intervals that were missed are not made up for.
            ends = max(self.starts + self.interval, pace.clock.now)
            self._begin(ends, min(2 * self.interval, pace.longest))
        if speak:
            self.action()
