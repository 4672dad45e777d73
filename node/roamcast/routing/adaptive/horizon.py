"""How far gradients spread, and whether any falls short of the whole network.

A node whose table overflows draws in its horizon, and lets it out again while there is room. Each
time that it turns a gradient away it declares a *cut*, which beacons pass on as a time to live: so
word of a cut reaches everybody, and dies out by itself once nobody renews it.
"""

from roamcast.overlay import HOP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.protocol import StackContext

UNREACHABLE = 255
_HOLDS = 240  # seconds: enough for several hops of the slowest beacons


class Horizon:
    def __init__(self, stack: "StackContext") -> None:
        self.clock = stack.clock
        self.beacons = stack.beacons
        self.reach = UNREACHABLE  # an offer from this far away starts no gradient
        self.cut = self.clock.now  # until when some gradient is known to be cut short

    def complete(self) -> bool:
        """Whether, for all that this node knows, every gradient reaches everywhere."""
        return self.cut <= self.clock.now

    def seconds(self) -> int:
        """For how long the cut holds."""
        return max(0, self.cut - self.clock.now) // 1000

    def note_cut(self, seconds: int = _HOLDS) -> None:
        # Each hop takes a second off, or a cut could go round for ever.
        seconds = min(seconds, _HOLDS) - 1
        if seconds > self.seconds() + _HOLDS // 2:
            self.beacons.reset(500)
        self.cut = max(self.cut, self.clock.now + 1000 * seconds)

    def draw_in(self, farthest: int) -> None:
        """A newcomer must be well nearer than the one that it pushes out, or they'd take turns."""
        self.reach = max(1, min(self.reach, farthest - 2 * HOP))

    def tick(self, used: int, capacity: int) -> None:
        if self.complete():
            self.reach = UNREACHABLE
        elif self.reach < UNREACHABLE and self.clock.between(1, capacity) > used:
            self.reach += 1  # the more room, the faster
