"""802.11b under the distributed coordination function, with a sharp range.

A sender waits for DIFS of silence and then a random number of idle slots. Frames that overlap at a
hearer are all lost there, and so is one that comes while the hearer is sending. Whoever senses a
unicast frame also keeps quiet for its acknowledgement: the standard's NAV and EIFS both come to
that.

One departure: the standard lets a frame that finds the air long idle skip the backoff. Nodes'
timers tick in whole milliseconds, in step, so that shortcut would make collisions certain which
are rare between real clocks. Here every frame backs off.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from roamcast_tools.scenario.plan import Hearer
from roamcast_tools.sim.wireless import DIFS, SIFS, SLOT, Wireless, window


@dataclass(slots=True)
class Radio:
    busy_until: int = 0
    """When the last frame at its antenna ends."""
    quiet_until: int = 0
    """When it will take the air to be free."""
    spoiled: set[int] = field(default_factory=set)
    """The hearers that lose the frame which it last began to receive; shared with them."""
    slots: int = 0
    """What was left of the backoff when it last stopped counting."""
    sends_at: int | None = None
    """When the backoff runs out, if the air stays as it is."""
    withdrawals: int = 0
    """Tells the present backoff's alarm from that of one which was withdrawn."""

    def defer(self, now: int, until: int) -> None:
        if until > self.quiet_until:
            self.quiet_until = until
        # Sensing a carrier takes a slot: a backoff that runs out sooner goes ahead, and collides.
        if self.sends_at is not None and self.sends_at - now >= SLOT:
            self.slots = min(self.slots, (self.sends_at - now) // SLOT)
            self.sends_at = self.quiet_until + DIFS + self.slots * SLOT


@dataclass(eq=False)
class Air(Wireless):
    _radios: defaultdict[int, Radio] = field(default_factory=lambda: defaultdict(Radio))

    def contend(self, node: int, failures: int) -> None:
        radio = self._radios[node]
        if radio.sends_at is None:  # Or else it was rebooted in mid-backoff, and inherits that.
            radio.slots = self.random.randrange(window(failures))
            radio.sends_at = max(self.scheduler.now, radio.quiet_until) + DIFS + radio.slots * SLOT
            self.scheduler.at(radio.sends_at, self._try_to_send, node, radio.withdrawals)

    def withdraw(self, node: int) -> bool:
        radio = self._radios[node]
        contending, radio.sends_at = radio.sends_at is not None, None
        radio.withdrawals += 1
        return contending

    def radiate(
        self, node: int, airtime: int, to: int | None, ended: Callable[..., None], *arguments: Any
    ) -> None:
        end = self.scheduler.now + airtime
        reserve = 0 if to is None else SIFS + self.ack_airtime
        spoiled: set[int] = set()
        hearers = self.spread(node, end, reserve, spoiled)
        self.scheduler.at(end, ended, *arguments, hearers, spoiled)

    def spread(self, sender: int, end: int, reserve: int, spoiled: set[int]) -> Iterable[Hearer]:
        """Starts a frame at each antenna that it reaches, the sender's too. Gives its hearers.

        Until its end, those at which it collides are added to `spoiled`.
        """
        now, hearers = self.scheduler.now, self.hearers(sender)
        for node in (sender, *[hearer.node for hearer in hearers]):
            radio = self._radios[node]
            if radio.busy_until > now:
                radio.spoiled.add(node)
                spoiled.add(node)
            else:
                radio.spoiled = spoiled
            if end > radio.busy_until:
                radio.busy_until = end
            radio.defer(now, end + reserve)
        return hearers

    def _try_to_send(self, node: int, withdrawals: int) -> None:
        radio = self._radios[node]
        if withdrawals != radio.withdrawals:
            return
        assert radio.sends_at is not None
        if radio.sends_at > self.scheduler.now:
            self.scheduler.at(radio.sends_at, self._try_to_send, node, withdrawals)
        else:
            radio.sends_at = None
            self.take_turn(node)
