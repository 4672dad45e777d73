"""Reliable FIFO channels to neighbours, for protocols that send changes rather than state.

One segment is under way at a time, and holds as many messages as fit a frame.

Each end draws a new session whenever it opens the channel, and so tells the other that it has
forgotten all that went before. Messages count only in a segment that names both sessions, and
within such a pair each arrives once and in order. When that can't be kept up, the user is told, and
starts again from its present state.
"""

from roamcast.clock import cancel
from roamcast.errors import Malformed
from roamcast.link.layer import STALE
from roamcast.wire.frame import pack, split
from roamcast.wire.kinds import RELIABLE
from roamcast.wire.reliable import HEADER_BYTES, OPENING, pack_header, read_segment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.clock import Timer
    from roamcast.link import Message
    from roamcast.link.layer import LinkLayer
    from roamcast.link.neighbours import Neighbour

_TRIES = 10
_FIRST_WAIT = 100  # ms for an acknowledgement, doubled at each try
_LONGEST_WAIT = 1600


class _Channel:
    def __init__(self, neighbour: "Neighbour", session: int) -> None:
        self.neighbour = neighbour
        self.session = session
        self.theirs = 0  # the other end's session, once known
        self.former = 0  # the one before, whose frames may still be about
        self.timer: "Timer | None" = None
        self.queued: "list[Message]" = []  # the segment, while it waits for the link
        self.clear()

    def clear(self) -> None:
        self.backlog = [pack([(OPENING, b"")])]  # oldest first, until acknowledged
        self.in_flight = 0  # how many of those the segment under way holds
        self.number = 0  # of that segment
        self.expected = 0  # the number of their next
        self.tries = 0
        self.stop()

    def stop(self) -> None:
        cancel(self.timer)
        self.timer = None
        for message in self.queued:
            message.withdraw()


class Reliable:
    """One user's channels. Both ends have to `open` one before anything passes.

    A stack can have several users, such as a router for each tree. Each takes a `lane` of its own.

    `handlers` take the messages by kind, from 1 to 255, as the link layer's do. After `restarted`
    the channel is open and empty; after `failed` it is closed. Either way, what was sent may not
    have arrived, and the other end no longer stands by what it sent.
    """

    def __init__(
        self,
        link: "LinkLayer",
        restarted: "Callable[[Neighbour], None]",
        failed: "Callable[[Neighbour], None]",
        lane: int = 0,
    ) -> None:
        self.link = link
        self.node = link.node
        self.clock = link.clock
        self.restarted = restarted
        self.failed = failed
        self.handlers: "dict[int, Callable[[bytes, Neighbour], None]]" = {}
        self.channels: "dict[Neighbour, _Channel]" = {}
        self.session = self.clock.between(1, 0xFFFF)
        self.lane = lane
        self.other_lanes = link.handlers.get(RELIABLE)
        link.handlers[RELIABLE] = self._on_segment

    def open(self, neighbour: "Neighbour") -> None:
        """Starts afresh. The user must `close` the channel when the neighbour goes."""
        self.close(neighbour)
        self.session = self.session % 0xFFFF + 1
        self.channels[neighbour] = channel = _Channel(neighbour, self.session)
        self._schedule(channel)

    def close(self, neighbour: "Neighbour") -> None:
        if neighbour in self.channels:
            self.channels.pop(neighbour).stop()

    def send(self, neighbour: "Neighbour", kind: int, payload: bytes) -> None:
        """Never calls back: a channel whose backlog is full fails a moment later."""
        channel = self.channels.get(neighbour)
        limits = self.node.limits
        if not channel:
            self.node.drop("channel_closed")
        elif len(channel.backlog) < limits.patterns + limits.queue:  # a whole table, and changes
            channel.backlog.append(pack([(kind, payload)]))
            self._schedule(channel)
        else:
            self.node.drop("queue_full")
            channel.in_flight = 0  # so that no acknowledgement makes room behind the gap
            if channel.tries < _TRIES:
                channel.tries = _TRIES
                self._wait(channel, _FIRST_WAIT)  # not at once, for a fresh start may overflow too

    # Sending.

    def _schedule(self, channel: _Channel) -> None:
        if channel.backlog and not channel.timer:
            self._wait(channel, self._jitter(channel))

    def _jitter(self, channel: _Channel) -> int:
        """Lets messages gather, and keeps apart neighbours that react to the same frame."""
        return self.clock.between(2, 30) if channel.neighbour.link.broadcast else 1

    def _wait(self, channel: _Channel, delay: int) -> None:
        channel.stop()
        channel.timer = self.clock.after(delay, lambda: self._try(channel))

    def _try(self, channel: _Channel) -> None:
        if channel.tries == _TRIES:
            self.node.drop("channel_failed")
            self.close(channel.neighbour)
            self.failed(channel.neighbour)
            return
        timeout = min(_FIRST_WAIT << channel.tries, _LONGEST_WAIT)
        channel.tries += 1
        if channel.theirs and not channel.in_flight:
            channel.in_flight = self._fitting(channel)
        self._wait(channel, STALE + timeout)  # in case the link drops it unsent

        def sent(_: "Message") -> None:
            # The last fragment of a long segment can leave after the channel has moved on.
            if channel.timer is guard:
                self._wait(channel, self.clock.between(timeout, timeout * 3 // 2))

        guard = channel.timer
        channel.queued = self._send_segment(
            channel, b"".join(channel.backlog[: channel.in_flight or 1]), 0
        )
        for message in channel.queued:
            message.sent = sent

    def _fitting(self, channel: _Channel) -> int:
        """How many messages go in the next segment. One that is too long goes in fragments."""
        room = channel.neighbour.link.room - HEADER_BYTES
        for count, message in enumerate(channel.backlog):
            room -= len(message)
            if room < 0:
                return max(count, 1)
        return len(channel.backlog)

    def _send_segment(self, channel: _Channel, messages: bytes, wait: int) -> "list[Message]":
        to = channel.neighbour
        header = pack_header(
            to.handle, channel.session, channel.theirs, channel.expected, channel.number, self.lane
        )
        return self.link.send(RELIABLE, header + messages, wait, to)

    # Receiving.

    def _on_segment(self, payload: bytes, sender: "Neighbour") -> None:
        handle, theirs, ours, acknowledged, number, lane, packed = read_segment(payload)
        if handle != self.node.handle:
            return
        if lane != self.lane:
            if not self.other_lanes:
                raise Malformed("no such lane")
            self.other_lanes(payload, sender)
            return
        messages = split(packed)
        channel = self.channels.get(sender)
        if not channel or theirs in (0, channel.former) or ours not in (0, channel.session):
            self.node.drop("channel_closed")
            return
        if theirs != channel.theirs:
            self._on_new_session(channel, theirs)
        if not ours:
            return  # it can't be told from a segment that was meant for an earlier session
        if channel.in_flight and acknowledged == (channel.number + 1) & 0xFF:
            del channel.backlog[: channel.in_flight]
            channel.number = acknowledged
            channel.in_flight = channel.tries = 0
            channel.stop()
            self._schedule(channel)
        if messages:
            fresh = number == channel.expected
            channel.expected = (channel.expected + fresh) & 0xFF
            self._send_segment(channel, b"", self._jitter(channel))
            if fresh:
                self._deliver(messages, channel)

    def _on_new_session(self, channel: _Channel, session: int) -> None:
        channel.former = channel.theirs
        channel.theirs = session
        if channel.former:
            channel.clear()
        self._wait(channel, self._jitter(channel))
        if channel.former:
            self.restarted(channel.neighbour)

    def _deliver(self, messages: list[tuple[int, bytes]], channel: _Channel) -> None:
        for kind, payload in messages:
            if self.channels.get(channel.neighbour) is not channel:
                self.node.drop("channel_closed")  # by the handler of an earlier message
            elif kind in self.handlers:
                try:
                    self.handlers[kind](payload, channel.neighbour)
                except Malformed:  # the messages behind it are acknowledged too, and must arrive
                    self.node.drop("malformed")
            elif kind != OPENING:
                self.node.drop("unknown_kind")
