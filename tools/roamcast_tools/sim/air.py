"""802.11b broadcast under the distributed coordination function.

A sender waits for DIFS of silence and then a random number of idle slots. Broadcast has no
acknowledgement, so there is no retry and the window never doubles. Frames that overlap at a hearer
are all lost there, and so is one that comes while the hearer is sending.

One departure: the standard lets a frame that finds the air long idle skip the backoff. Nodes'
timers tick in whole milliseconds, in step, so that shortcut would make collisions certain which
are rare between real clocks. Here every frame backs off.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from roamcast_tools.scenario.plan import Hearer
from roamcast_tools.sim.medium import Medium

SLOT = 20
DIFS = 50
WINDOW = 32


@dataclass(slots=True)
class Radio:
    busy_until: int = 0
    """When the last frame that it sends or senses ends."""
    spoiled: set[int] = field(default_factory=set)
    """The hearers that lose the frame which it last began to receive; shared with them."""
    slots: int = 0
    """What was left of the backoff when it last stopped counting."""
    sends_at: int | None = None
    """When the backoff runs out, if the air stays as it is."""

    def count_down(self, idle_from: int) -> int:
        self.sends_at = idle_from + DIFS + self.slots * SLOT
        return self.sends_at


@dataclass(eq=False)
class Air(Medium):
    _radios: defaultdict[int, Radio] = field(default_factory=lambda: defaultdict(Radio))

    def request(self, node: int) -> None:
        radio = self._radios[node]
        if radio.sends_at is None:  # Or else it was rebooted in mid-backoff, and inherits that.
            radio.slots = self.random.randrange(WINDOW)
            sends_at = radio.count_down(max(self.scheduler.now, radio.busy_until))
            self.scheduler.at(sends_at, self._try_to_send, node)

    def _try_to_send(self, node: int) -> None:
        radio = self._radios[node]
        assert radio.sends_at is not None
        if radio.sends_at > self.scheduler.now:
            self.scheduler.at(radio.sends_at, self._try_to_send, node)
            return
        radio.sends_at = None
        if pulled := self.pull(node):
            self._send(node, pulled[0])

    def _send(self, node: int, frame: bytes) -> None:
        end = self.scheduler.now + self.airtime(frame)
        hearers = self.hearers(node)
        spoiled: set[int] = set()
        self._occupy(node, end, spoiled)
        for hearer in hearers:
            self._occupy(hearer.node, end, spoiled)
        self.scheduler.at(end, self._end, frame, node, hearers, spoiled)

    def _occupy(self, node: int, end: int, spoiled: set[int]) -> None:
        """A frame starts at this node's antenna, be it the node's own or another's."""
        radio, now = self._radios[node], self.scheduler.now
        if radio.busy_until > now:
            radio.spoiled.add(node)
            spoiled.add(node)
        else:
            radio.spoiled = spoiled
        radio.busy_until = max(radio.busy_until, end)
        # Sensing a carrier takes a slot: a backoff that runs out sooner goes ahead, and collides.
        if radio.sends_at is not None and radio.sends_at - now >= SLOT:
            radio.slots = min(radio.slots, (radio.sends_at - now) // SLOT)
            radio.count_down(radio.busy_until)

    def _end(self, frame: bytes, sender: int, hearers: Iterable[Hearer], spoiled: set[int]) -> None:
        spoiled.discard(sender)
        if spoiled:
            self.collided += sum(node in self.ports for node in spoiled)
            hearers = [hearer for hearer in hearers if hearer.node not in spoiled]
        self.arrive(frame, sender, hearers)
