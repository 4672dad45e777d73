"""Source recovery: Costa and Migliavacca, section 5.3.

Events record their route. Each round a subscriber picks a source whose events it has lost, and
sends the list of them back along the route of that source's latest event. The first node on the
way that has one of them cached sends it, and strikes it from the list.
"""

from roamcast.chance import pick
from roamcast.recovery.numbered import Numbered
from roamcast.wire.epidemic import SOURCE, make_name, pack_entry, read_entries, source_in
from roamcast.wire.event import PATH, RECOVERY
from roamcast.wire.handles import clip
from roamcast.wire.link import first_hop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import ClassVar

    from roamcast.link.neighbours import Neighbour
    from roamcast.wire.epidemic import Gossip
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
            self.remember(self.routes, source_in(event.slots[RECOVERY]), clip(event.slots[PATH]))

    def round(self) -> None:
        missing = self.missing()
        sources = sorted({source for source, _, _ in missing if source in self.routes})
        if sources:
            tag = pick(self.clock, sources)
            entries = [pack_entry(label, number) for each, label, number in missing if each == tag]
            for gossip in self.compose(SOURCE, tag, entries):
                self._follow(gossip, self.routes[tag])

    def _on_source(self, gossip: "Gossip") -> None:
        tag = gossip.subject
        left = b""
        for label, number in read_entries(gossip.digest):
            if not self.answer(make_name(tag, label, number), gossip.path):
                left += pack_entry(label, number)
        gossip.digest = left
        if gossip.digest and tag != self.node.tag:
            _, route = first_hop(gossip.ahead)
            self._follow(gossip, route)

    def _follow(self, gossip: "Gossip", route: bytes) -> None:
        handle, _ = first_hop(route)
        peers = [peer for peer in self.overlay.peers if peer.handle == handle]
        if peers:
            self.send(gossip, route, peers[:1])
        else:
            self.node.drop("broken_path")


PROTOCOL = Source
