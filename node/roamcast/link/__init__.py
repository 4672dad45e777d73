"""A link: one radio or socket, with the messages that wait for it and its airtime budget.

Sending is pulled. A message waits here until the host asks for a frame, so it can be withdrawn
until the last moment, and one that can wait is piggybacked on the next frame.
"""

from roamcast.errors import Refused
from roamcast.wire.frame import OVERHEAD, airtime_us

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Protocol

    from roamcast.wire.event import Event
    from roamcast.wire.frame import Messages

    class Receiver(Protocol):
        @property
        def tag(self) -> bytes: ...


MIN_MTU = 128
_FULL_FRAMES = 12  # percent of the time that they may take, where frames are spaced
_BURST = 400  # ms of unused budget that a link may save up


class Message:
    """Something to send. If it has an event, `payload` is that event's route slot."""

    # Most messages never set these, and a board pays for each attribute that one has of its own.
    address: object = None
    event: "Event | None" = None
    peers: "Sequence[Receiver] | None" = None  # for whom it is, unless for everybody
    sent: "Callable[[Message], None] | None" = None
    whole: "Message | None" = None  # of which it is a fragment
    last: "Message | None" = None  # of the fragments that have taken its place

    def __init__(
        self, kind: int, payload: bytes, due: int, expires: int, address: object = None
    ) -> None:
        self.kind = kind
        self.payload = payload
        self.due = due  # from when it is worth a frame of its own
        self.expires = expires
        if address is not None:
            self.address = address
        self.queue: list[Message] = []  # where it waits

    def waiting(self) -> bool:
        """Whether it, or its last fragment, has yet to leave."""
        return (self.last or self) in self.queue

    def withdraw(self) -> None:
        if self in self.queue:
            self.queue.remove(self)


class Link:
    """`bitrate` serves the airtime budget; 0 means that there is no air to share.

    On a link that isn't `broadcast`, a frame reaches only the peer that it is addressed to.
    """

    # Set only by a host that can traceroute: see roamcast.overlay.discovery.traces.
    trace: "Callable[[object, Callable[[list[bytes]], None]], None]"
    on_frame: "Callable[[Messages, int], None] | None" = None  # sent or heard, with its size

    def __init__(
        self, name: str, mtu: int = 1400, bitrate: float = 1_000_000, broadcast: bool = True
    ) -> None:
        if not MIN_MTU <= mtu <= 32_000:
            raise Refused("link %s: mtu must be from %d to 32000" % (name, MIN_MTU))
        self.name = name
        self.mtu = mtu
        self.bitrate = bitrate
        self.broadcast = broadcast
        self.room = mtu - OVERHEAD - 3  # the largest payload that needs no fragments
        self.index = 0
        self.counter = 0  # of the next frame
        self.marks = [0, 0, 0]  # the counter at each of the last three ticks
        self.free: int | None = None  # when the budget allows the next frame
        self.owed_us = 0  # what is left over from the whole ms that have been charged
        self.clear()

    def clear(self) -> None:
        self.control: list[Message] = []
        self.data: list[Message] = []
        self.open = False  # data waits until somebody is there to accept it
        self.heard = 0  # frames, since a router last looked
        self.spacing = 0  # ms that a router wants left between our frames, on average
        self.rests: int | None = None  # until when the present gap lasts

    def waiting(self) -> list[Message]:
        """The messages that may go out, in order of priority."""
        return self.control + self.data if self.open else self.control[:]

    def due(self) -> int | None:
        """When the host should next ask for a frame; None while there is nothing to send."""
        due = None
        for message in self.control:
            if due is None or message.due < due:
                due = message.due
        for message in self.data if self.open else ():
            if due is None or message.due < due:
                due = message.due
        if due is None:
            return None
        if self.rests is not None and due < self.rests:
            due = self.rests
        if self.free is not None and due < self.free:
            due = self.free
        return due

    def rest(self, size: int, now: int, percent: int) -> None:
        """Leaves `percent` of the spacing after a frame, or less if that had no room for all."""
        rest = self.spacing
        if any(message.due <= now for message in self.waiting()):
            rest = min(rest, self.cost_us(size, _FULL_FRAMES) // 1000)
        self.rests = now + rest * percent // 100

    def is_recent(self, counter: int) -> bool:
        """Whether a frame of the last three seconds had this counter."""
        return self.marks[0] <= counter < self.counter

    def cost_us(self, size: int, percent: int) -> int:
        """For how long a frame uses up the budget, which is `percent` of the time."""
        shared = self.bitrate and self.broadcast
        return int(airtime_us(size, self.bitrate)) * 100 // percent if shared else 0

    def charge(self, size: int, now: int, percent: int) -> None:
        """Takes a frame out of the budget."""
        if cost := self.cost_us(size, percent):
            self.owed_us += cost
            start = now - _BURST
            self.free = max(start, start if self.free is None else self.free) + self.owed_us // 1000
            self.owed_us %= 1000
