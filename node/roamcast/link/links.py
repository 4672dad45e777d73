"""All of a node's links, and what the link layers of its stacks share."""

from roamcast.errors import Refused
from roamcast.wire.frame import MAX_LINKS
from roamcast.wire.origin import successor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from roamcast.context import Context
    from roamcast.link import Link, Message
    from roamcast.link.neighbours import Neighbour
    from roamcast.wire.frame import Cipher

    Handler = Callable[[bytes, Neighbour], None]
    # For authentic frames of senders that are no neighbours: link, origin, counter, body, address.
    FrameHandler = Callable[[Link, bytes, int, bytes, object], None]

LAST_COUNTER = (1 << 30) - 1  # the largest integer that a board holds without allocating


class Links:
    """A service registers here for its kinds of message, whichever stack they come through."""

    on_other_stack: "FrameHandler"

    def __init__(self, node: "Context", links: "Sequence[Link]", ciphers: "Sequence[Cipher]"):
        if len(links) > MAX_LINKS:
            raise Refused("a node has at most %d links" % MAX_LINKS)
        self.node = node
        self.all = list(links)
        for index, link in enumerate(links):
            link.index = index
        self.ciphers = ciphers
        self.handlers: "dict[int, Handler]" = {}
        self.frame_handlers: "dict[int, FrameHandler]" = {}  # by a frame's first kind
        # Each link layer's way to send an `along` message to a handle, if that is its neighbour's.
        self.senders: "list[Callable[[bytes, bytes, int], list[Message]]]" = []

    def spend(self, link: "Link") -> None:
        """Uses up a frame counter. After the last, frames go on under the next origin.

        The other links count on. Were they to start again, old proofs would name recent frames.
        """
        link.counter += 1
        if link.counter > LAST_COUNTER:
            self.node.origin = successor(self.node.origin)
            link.counter = 0
            link.marks = [0, 0, 0]
