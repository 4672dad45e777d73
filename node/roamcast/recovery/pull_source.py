"""Pull and source recovery together: chance decides which a round is (Costa and Migliavacca, 5.3).

Pull finds little where a pattern has few subscribers, and the source has every event.
"""

from roamcast.chance import happens
from roamcast.recovery.pull import Pull
from roamcast.recovery.source import Source
from roamcast.wire.epidemic import PULL


class PullSource(Source, Pull):
    needs = Pull.needs
    options = dict(Pull.options, source_share=(0.3, 0, 1))

    def start(self) -> None:
        super().start()
        self.styles[PULL] = self.on_pull  # MicroPython's `super` never reaches a second base

    def round(self) -> None:
        if happens(self.clock, self.settings["source_share"]):
            Source.round(self)
        else:
            Pull.round(self)


PROTOCOL = PullSource
