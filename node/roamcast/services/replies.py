"""A reply's way back. This is all that a node needs if it neither asks nor answers."""

from roamcast.wire.event import PATH
from roamcast.wire.handles import split_handles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.stack import Stack
    from roamcast.wire.event import Event


def pass_back(reply: "Event", here: bytes, stacks: "list[Stack]") -> None:
    """Sends a reply on, if its way leads through the node with this handle."""
    path = split_handles(reply.slots[PATH])
    if here not in path[:-1]:
        return
    path = path[path.index(here) + 1 :]
    reply.slots[PATH] = b"".join(path)
    for handle in path:  # if the next has left, one after it may be in range
        for stack in stacks:
            for peer in stack.link.neighbours.all():
                if peer.handle == handle:
                    stack.router.send_back(reply, peer)
                    return
    for stack in stacks:
        stack.router.send_back(reply, None)
