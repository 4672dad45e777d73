"""The services that are made on first use, so that a board loads only the code that it needs.

Until one exists this stands in for it: it takes the message that calls for it, and passes on or
ignores what the stacks report. Each `make_` method gives the one that is there, if there is one.
"""

from roamcast.errors import Busy
from roamcast.wire import kinds
from roamcast.wire.files import EVERYBODY
from roamcast.wire.link import first_hop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.context import Context
    from roamcast.link.links import Links
    from roamcast.link.neighbours import Neighbour
    from roamcast.services.carrying import Carrying
    from roamcast.services.files.service import Files
    from roamcast.services.kept import KeptEvents
    from roamcast.services.notices import Notices
    from roamcast.services.parent import Parent
    from roamcast.services.publisher import Publisher
    from roamcast.services.requests import Requests
    from roamcast.services.subscriptions import Subscriptions
    from roamcast.stack import Stack


class OnDemand:
    kept: "KeptEvents | None" = None
    carrying: "Carrying | None" = None
    parent: "Parent | None" = None
    requests: "Requests | None" = None
    files: "Files | None" = None

    def __init__(
        self,
        node: "Context",
        links: "Links",
        publisher: "Publisher",
        subscriptions: "Subscriptions",
        notices: "Notices",
    ) -> None:
        self.node = node
        self.links = links
        self.stacks = publisher.stacks
        self.publisher = publisher
        self.subscriptions = subscriptions
        self.notices = notices
        handlers = links.handlers
        handlers[kinds.RECEIPT] = self.on_receipt
        handlers[kinds.CARRY] = self._on_carry
        handlers[kinds.FETCH] = self.on_fetch
        # Only a leaf has a use for the first, and only a node with a file for the second.
        handlers[kinds.PARENT] = handlers[kinds.BLOCK] = lambda *_: None
        links.frame_handlers[kinds.LEAF] = lambda *call: self.make_parent().on_call(*call)

    # What neighbours send, and what the stacks report.

    def on_receipt(self, payload: bytes, sender: "Neighbour") -> None:
        self.make_kept().on_receipt(payload, sender)
        if self.carrying:
            self.carrying.on_receipt(payload, sender)

    def _on_carry(self, payload: bytes, sender: "Neighbour") -> None:
        if carrying := self.make_carrying():
            carrying.on_message(payload, sender)

    def on_fetch(self, payload: bytes, sender: "Neighbour") -> None:
        addressee, _ = first_hop(payload)  # like a path, it starts with a handle
        if addressee in (self.node.handle, EVERYBODY):
            self.make_files().on_fetch(payload, sender)

    def on_filter(self, tag: bytes) -> None:
        if self.kept:
            self.kept.on_filter(tag)

    def on_peer(self, stack: "Stack", peer: "Neighbour", up: bool) -> None:
        if self.carrying:
            self.carrying.on_peer(stack, peer, up)

    # Making them. All but `make_carrying` raise `Busy` if there is no room for the code.

    def make_kept(self) -> "KeptEvents":
        if not self.kept:
            self._need_room()
            from roamcast.services.kept import KeptEvents

            self.kept = KeptEvents(self.node, self.publisher, self.subscriptions)
        return self.kept

    def make_carrying(self, *arrived: "Neighbour") -> "Carrying | None":
        """None without room, or at a node that has opted out and has no kept events of its own."""
        willing = self.kept or all(stack.options.get("carry", True) for stack in self.stacks)
        if willing and not (self.carrying or self.node.tight):
            from roamcast.services.carrying import Carrying

            self.carrying = Carrying(
                self.node,
                arrived,
                self.stacks,
                self.subscriptions,
                lambda: self.kept,
                self.make_kept,
            )
        return self.carrying

    def make_parent(self) -> "Parent":
        if not self.parent:
            self._need_room()
            from roamcast.services.parent import Parent

            self.parent = Parent(self.node, self.subscriptions, self.notices, self.make_kept)
        return self.parent

    def make_requests(self) -> "Requests":
        if not self.requests:
            self._need_room()
            from roamcast.services.requests import Requests

            self.requests = Requests(self.node, self.publisher, self.subscriptions)
        return self.requests

    def make_files(self) -> "Files":
        if not self.files:
            self._need_room()
            from roamcast.services.files.service import Files

            self.files = Files(self.node, self.links, self.stacks)
        return self.files

    def _need_room(self) -> None:
        if self.node.tight:
            raise Busy("the node is short of memory")
