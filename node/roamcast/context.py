"""All that every part of the core may touch: who this node is, its clock, limits and journal."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from roamcast.clock import Clock
    from roamcast.journal import Journal
    from roamcast.limits import Limits


class Context:
    """A protocol knows it as `self.node`."""

    interest: "Callable[[], bytes]"  # the encoded filter for what should come here, if anything
    status: "Callable[[], dict[str, Any]]"
    short = False  # of memory, says the host: take on no event, neither its own nor another's
    tight = False  # likewise: load the code of no further service

    def __init__(
        self,
        node_id: int,
        origin: bytes,
        tag: bytes,
        handle: bytes,
        clock: "Clock",
        limits: "Limits",
        journal: "Journal",
    ) -> None:
        self.id = node_id
        self.origin = origin  # of frames; it moves on when their counter runs out
        self.tag = tag
        self.handle = handle
        self.clock = clock
        self.limits = limits
        self.journal = journal
        self.note = journal.note
        self.saves: dict[bytes, bytes | None] = {}  # for the host to store; None deletes
        self.stopping = False  # the host is about to stop, so take on no more events

    def drop(self, reason: str, event: bytes = b"") -> None:
        """Counts something that was thrown away."""
        self.journal.drop(reason, event)
