"""Source recovery: Costa and Migliavacca, section 5.3.

Events record their route. Each round a subscriber picks a source whose events it has lost, and
sends the list of them back along the route of that source's latest event. The first node on the
way that has one of them cached sends it, and strikes it from the list.
"""

from roamcast.chance import pick
from roamcast.recovery.epidemic import SOURCE, pieces
from roamcast.recovery.numbered import Numbered
from roamcast.wire.event import MAX_HOPS, PATH, RECOVERY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import ClassVar

    from roamcast.link.neighbours import Neighbour
    from roamcast.recovery.epidemic import Gossip
    from roamcast.wire.event import Event


class Source(Numbered):
    needs: "ClassVar[tuple[str, ...]]" = ("filters at the publisher",)

    def start(self) -> None:
        super().start()
        self.stack.traced = True
        self.routes: dict[bytes, bytes] = {}  # by the source's tag
        self.styles[SOURCE] = self._on_source

    def on_event(self, event: "Event", sender: "Neighbour | None") -> None:
        super().on_event(event, sender)
        if sender:
            route = event.slots[PATH][: 2 * MAX_HOPS]
            self.remember(self.routes, event.slots[RECOVERY][:4], route)

    def round(self) -> None:
        missing = [name for name in self.missing() if name[:4] in self.routes]
        if missing:
            tag = pick(self.clock, sorted({name[:4] for name in missing}))
            entries = [name[4:] for name in missing if name[:4] == tag]
            for gossip in self.compose(SOURCE, tag, entries):
                self._follow(gossip, self.routes[tag])

    def _on_source(self, gossip: "Gossip") -> None:
        tag = gossip.subject
        entries = pieces(gossip.digest, 6)
        gossip.digest = b"".join([e for e in entries if not self.answer(tag + e, gossip.path)])
        if gossip.digest and tag != self.node.tag:
            self._follow(gossip, gossip.ahead[2:])

    def _follow(self, gossip: "Gossip", route: bytes) -> None:
        peers = [peer for peer in self.overlay.peers if peer.handle == route[:2]]
        if peers:
            self.send(gossip, route, peers[:1])
        else:
            self.node.drop("broken_path")


PROTOCOL = Source
