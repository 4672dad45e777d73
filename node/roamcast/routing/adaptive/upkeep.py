"""How often to beacon: as often as the events that use the routes repay.

Beacons cost in proportion to their rate. Frames for relays that have left cost in proportion to the
rate of events, times the share of links that break between two beacons. The sum is least at an
interval that goes with the square root of a link's lifetime over the rate of events.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.clock import Trickle

_ONE = 256  # event a second
_SPARSE = 2  # events a second
_NEWS = 4000  # ms within which a new neighbour, or one that lacks a route, gets a beacon
_SEARCH = 2000  # ms
_FACTOR = 6  # tenths of a second, for a lifetime of 1 s and one event a second


class Upkeep:
    def __init__(self, beacons: "Trickle") -> None:
        self.beacons = beacons
        self.events = 0  # routed ones that were sent or heard since the last tick
        self.rate = 0

    def sparse(self) -> bool:
        """Whether events are too rare for a waiting message to find another to share a frame."""
        return self.rate + self.events * _ONE // 2 < _SPARSE * _ONE

    def tick(self, lifetime: int, searching: bool) -> None:
        """A node is `searching` while it holds events at a break in their route."""
        rate = self.events * _ONE
        self.events = 0
        sudden = rate > 2 * (_ONE + self.rate)
        self.rate += (rate - self.rate) // (3 if sudden else 16)
        interval = 1000
        limit = _FACTOR**2 * _ONE * lifetime // (self.rate + _ONE // 50)
        while (interval // 100) ** 2 < limit and interval < 30_000:
            interval += 250 + interval // 8
        interval = min(interval, _SEARCH if searching else 30_000)
        self.beacons.bound(min(interval, _NEWS), interval)
