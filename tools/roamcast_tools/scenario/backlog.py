"""The planned events that wait for one busy node, in the simulator or the emulator."""

from collections import OrderedDict
from collections.abc import Callable
from itertools import count

from .plan import Publish

_Line = OrderedDict[str | int, tuple[Publish, int]]


class Backlog:
    """Urgent events leave first. `on_unpublished` is called for each that never will."""

    def __init__(self, on_unpublished: Callable[[], None]) -> None:
        self.size = 0
        self._on_unpublished = on_unpublished
        self._urgent: _Line = OrderedDict()
        self._plain: _Line = OrderedDict()
        self._numbers = count()

    def add(self, event: Publish, now: int) -> None:
        """A `latest` one takes the older one's place: at the back, it might never get a turn."""
        key = event.latest or next(self._numbers)
        own, other = (self._urgent, self._plain) if event.urgent else (self._plain, self._urgent)
        if other.pop(key, None) or key in own:
            self._on_unpublished()
        else:
            self.size += 1
        own[key] = event, now

    def first(self, now: int) -> tuple[Publish, int] | None:
        """The next event, and what is left of its `expires` after the wait."""
        while self.size:
            event, since = next(iter((self._urgent or self._plain).values()))
            left = event.expires and event.expires - (now - since)
            if left > 0 or not event.expires:
                return event, left
            self.pop()
            self._on_unpublished()
        return None

    def pop(self) -> None:
        (self._urgent or self._plain).popitem(last=False)
        self.size -= 1

    def give_up(self) -> None:
        while self.size:
            self.pop()
            self._on_unpublished()
