"""On a busy channel a node leaves a gap after each frame, so that its messages share frames.

Half of a small frame's airtime is headers, and the more of the air is used, the more frames meet
those of hidden senders. Fewer and fuller frames get more through. A flow between two or three nodes
has nobody to make room for, and is left alone.
"""

from roamcast.wire.frame import OVERHEAD

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.layer import LinkLayer

# Thousandths of the time that go on the headers of frames heard. Above the first a channel is busy,
# but gaps cost time, and below the second they are left only under back pressure.
_BUSY = 70
_CROWDED = 150
_MEMORY = 250  # ms
_LONGEST = 500  # ms
# Gaps, in the airtimes of an empty frame, which is 0.7 ms at 1 Mbit/s.
_PER_THOUSANDTH = 5
_PER_SENDER = 30
_WIDEST = 110


class Spacing:
    ms = 0  # on the slowest link
    busy = False
    excess = 0  # thousandths by which a busy channel is more than crowded

    def __init__(self, layer: "LinkLayer") -> None:
        self.layer = layer
        self.shares = [0] * len(layer.links)
        self.measured = layer.clock.now

    def measure(self, now: int, pressed: bool) -> None:
        elapsed = now - self.measured
        if elapsed < 100:
            return
        self.measured = now
        self.ms, self.busy, self.excess = 0, False, 0
        for index, link in enumerate(self.layer.links):
            empty_us = link.cost_us(OVERHEAD, 100)
            share = self.shares[index]
            share += (link.heard * empty_us // elapsed - share) * min(elapsed, _MEMORY) // _MEMORY
            self.shares[index] = share
            link.heard = link.spacing = 0
            if share > _BUSY:
                heard = self.layer.neighbours.table.values()
                senders = sum([each.link is link and each.heard > now - 1000 for each in heard])
                self.busy |= senders > 2
                self.excess = max(self.excess, share - _CROWDED)
                over = share - (_BUSY if pressed else _CROWDED)
                frames = min(over * _PER_THOUSANDTH, (senders - 2) * _PER_SENDER)
                link.spacing = max(0, min(min(frames, _WIDEST) * empty_us // 1000, _LONGEST))
                self.ms = max(self.ms, link.spacing)
