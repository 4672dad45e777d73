"""Pull recovery: Costa and Migliavacca, section 5.2.

Each round a subscriber picks one of its patterns and routes a list of that pattern's lost events
toward its other subscribers. Any node on the way that has one of them cached sends it.
"""

from roamcast.chance import pick
from roamcast.recovery.numbered import Numbered
from roamcast.wire.epidemic import PULL, make_name, pack_entry, read_entries

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import ClassVar

    from roamcast.wire.epidemic import Gossip


class Pull(Numbered):
    needs: "ClassVar[tuple[str, ...]]" = (
        "next hops",
        "filters at the publisher",
        "shared patterns",
    )

    def start(self) -> None:
        super().start()
        self.styles[PULL] = self.on_pull

    def round(self) -> None:
        missing = self.missing()
        if missing:
            label = pick(self.clock, sorted({label for _, label, _ in missing}))
            entries = [pack_entry(tag, number) for tag, each, number in missing if each == label]
            for gossip in self.compose(PULL, label, entries):
                self.spread(gossip)

    def on_pull(self, gossip: "Gossip") -> None:
        label = gossip.subject
        for source, number in read_entries(gossip.digest):
            self.answer(make_name(source, label, number), gossip.path)
        self.spread(gossip, self.settings["forwarding"] if self.router.wants(label) else 1)


PROTOCOL = Pull
