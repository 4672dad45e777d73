"""Who is in range: the one place where a sender is admitted, and where replays end.

A stranger's frames are dropped until it proves that it hears us *now*, by naming one of our frames
of the last three seconds in a `HEARD` record. That is the challenge of RFC 8967 with the frame's
own random boot and counter as the nonce, which saves a message: the challenge is itself a `HEARD`,
so two frames admit both ends. It shows at once that the stranger has the key, that the link works
both ways, and that its counter is current. From then on each counter is accepted once.
"""

import struct

from roamcast.memory import derived
from roamcast.wire.frame import MAX_LINKS, records
from roamcast.wire.kinds import HEARD
from roamcast.wire.link import ASK, HEARD_RECORD, LINK_INDEX, LONELY
from roamcast.wire.origin import boot_of, handle_of, id_of, sender_of, successor, tag_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from roamcast.clock import Clock
    from roamcast.context import Context
    from roamcast.link import Link
    from roamcast.wire.frame import Messages

    Batch = Callable[[int, bytes, int, "Neighbour"], None]  # as `LinkLayer.batch`

REORDER = 24  # frames by which one may trail its sender's newest
_FORGET = 100_000  # ms of silence
_QUIET = 30_000  # ms of silence, after which a neighbour gives way and a stranger starts over
_FIRST_PAUSE, _LONGEST_PAUSE = 150, 16_000  # ms between challenges
_FRESH = 4000  # ms that no proof outlasts; forgetting a neighbour sooner would let one be replayed


class Neighbour:
    """One boot of a node, as it is heard on one link."""

    # It has twelve attributes without these, past which a board's objects grow by half.
    address: object = None
    lonely = False  # whether it was when it was admitted

    def __init__(self, link: "Link", origin: bytes, index: int, counter: int, now: int) -> None:
        self.link = link
        self.origin = origin
        self.index = index  # of the link at its end
        self.counter = counter  # the highest received
        self.missing = 0  # a bit for each of the `REORDER` before it that may still come
        self.signal: int | None = None
        self.received = 3  # of its last `expected` frames; the start is a hopeful guess
        self.expected = 4
        self.outbound = 0  # the share of our frames that it says it gets, in 255ths
        self.heard = now
        self.proven = now  # when it last showed that it hears us
        self.told = now  # when we last said that we hear it

    @derived
    def id(self) -> int:
        return id_of(self.origin)

    @derived
    def tag(self) -> bytes:
        return tag_of(self.origin)

    @derived
    def handle(self) -> bytes:
        return handle_of(self.origin)

    @property
    def inbound(self) -> int:
        return 255 * self.received // self.expected

    def status(self, now: int) -> "dict[str, Any]":
        return {
            "id": self.id,
            "boot": boot_of(self.origin).hex(),
            "link": self.link.name,
            "quality": self.inbound * 100 // 255 / 100,
            "signal": self.signal,
            "silent_ms": now - self.heard,
        }

    def accept(self, counter: int) -> bool:
        """Whether a frame is new. Gaps in the counter measure the link."""
        gap = counter - self.counter
        if gap > 0:
            shift = min(gap, REORDER)
            # The bits move up, and those of the frames that were skipped come in below them.
            self.missing = (self.missing & 0xFFFFFF >> shift) << shift | (1 << shift) - 2
            self.counter = counter
            self.link.heard += min(gap - 1, 3)  # those that were lost took the air too
            # On other links the gaps are frames for other peers.
            self.expected += min(gap, 8) if self.link.broadcast else 1
        elif gap > -REORDER and self.missing >> -gap & 1:
            self.missing ^= 1 << -gap
        else:
            return False
        self.received = min(self.received + 1, self.expected)
        if self.expected > 48:
            self.received = (self.received + 1) // 2
            self.expected = (self.expected + 1) // 2
        return True


class Neighbours:
    on_proof: "Callable[[Neighbour, bool, bool], None]"  # as `Overlay.on_proof`

    def __init__(
        self,
        node: "Context",
        clock: "Clock",
        batch: "Batch",
        changed: "Callable[[Neighbour, bool], None]",
    ) -> None:
        self.node = node
        self.clock = clock
        self.batch = batch
        self.changed = changed  # told of each that is admitted, or else forgotten
        self.table: dict[tuple[bytes, int], Neighbour] = {}  # by origin, and both ends' links
        self.strangers: dict[bytes, tuple[int, int, Neighbour]] = {}  # next challenge, pause, who
        self.left: dict[tuple[bytes, int], tuple[int, int]] = {}  # last counter, when forgotten

    def all(self) -> list[Neighbour]:
        return list(self.table.values())

    def admit(
        self,
        link: "Link",
        address: object,
        origin: bytes,
        index: int,
        counter: int,
        messages: "Messages",
    ) -> Neighbour | None:
        """The neighbour that sent an authentic frame, or None if the frame must be dropped."""
        key = (origin, link.index * MAX_LINKS + index)
        neighbour = self.table.get(key) or self._renewed(key)
        if neighbour:
            if not neighbour.accept(counter):
                self.node.drop("replay")
                return None
            if address is not None:
                neighbour.address = address
            neighbour.heard = self.clock.now
            return neighbour
        # From before its counter ran out, or before it was forgotten: its proof may still be fresh.
        if (successor(origin), key[1]) in self.table or counter <= self.left.get(key, (-1, 0))[0]:
            self.node.drop("replay")
            return None

        neighbour = Neighbour(link, origin, index, counter, self.clock.now)
        if address is not None:
            neighbour.address = address
        earlier = self.strangers.get(origin, (0, 0, neighbour))[2]
        if (
            earlier.link is link
            and neighbour.heard - earlier.heard < 5000
            and earlier.accept(counter)
        ):
            # A link so poor that admission takes many tries should start out known as poor.
            neighbour.received, neighbour.expected = earlier.received, earlier.expected
        proven = False
        for kind, payload in messages:
            if kind == HEARD:
                for fresh, flags, _ in self._about_us(payload, link):
                    proven = proven or fresh
                    if fresh and flags & LONELY:
                        neighbour.lonely = True
        if not self._make_room(neighbour.lonely):
            self.node.drop("neighbours_full")
        elif not proven:
            self.node.drop("stranger")
            self._challenge(neighbour)
        else:
            self.table[key] = neighbour
            self.strangers.pop(origin, None)
            self.changed(neighbour, True)
            return neighbour
        return None

    def _renewed(self, key: tuple[bytes, int]) -> Neighbour | None:
        """The neighbour that has used up its counter and goes on under this origin, if any."""
        for old, neighbour in self.table.items():
            if sender_of(old[0]) == sender_of(key[0]) and (successor(old[0]), old[1]) == key:
                self.table[key] = self.table.pop(old)
                neighbour.origin, neighbour.counter, neighbour.missing = key[0], -1, 0
                return neighbour
        return None

    def tell(self, neighbour: Neighbour, ask: bool, wait: int) -> None:
        """Tells a node how well we hear it; with `ask`, has it answer in kind."""
        flags = neighbour.index | (ASK if ask else 0) | (LONELY if len(self.table) < 2 else 0)
        record = struct.pack(
            HEARD_RECORD, neighbour.tag, neighbour.counter, flags, neighbour.inbound
        )
        neighbour.told = self.clock.now
        self.batch(HEARD, record, wait, neighbour)

    def remove(self, neighbour: Neighbour) -> bool:
        """Forgets a neighbour, unless its last proof is so recent that it could be replayed."""
        if self.clock.now - neighbour.proven < _FRESH:
            return False
        key = (neighbour.origin, neighbour.link.index * MAX_LINKS + neighbour.index)
        del self.table[key]
        self.left[key] = (neighbour.counter, self.clock.now)
        self.changed(neighbour, False)
        return True

    def tick(self) -> None:
        for key in [key for key in self.left if self.clock.now - self.left[key][1] > _FRESH]:
            del self.left[key]
        for neighbour in self.all():
            if self.clock.now - neighbour.heard > _FORGET:
                self.remove(neighbour)
        for _, _, stranger in list(self.strangers.values()):
            if self.clock.now - stranger.heard < 2000:  # its next frame may be long in coming
                self._challenge(stranger)

    def _about_us(self, payload: bytes, link: "Link") -> list[tuple[bool, int, int]]:
        """For each record that names us: whether it names a recent frame, its flags, its share."""
        return [
            (link.is_recent(counter), flags, share)
            for tag, counter, flags, share in records(HEARD_RECORD, payload)
            if tag == self.node.tag and flags & LINK_INDEX == link.index
        ]

    def on_heard(self, payload: bytes, neighbour: Neighbour) -> None:
        for fresh, flags, share in self._about_us(payload, neighbour.link):
            neighbour.outbound = share
            # Who asks after an old frame has stopped hearing us, and so proves nothing.
            if fresh or not flags & ASK:
                neighbour.proven = self.clock.now
            if flags & ASK:
                self.tell(neighbour, not fresh, self.clock.between(2, 30))
            self.on_proof(neighbour, fresh, bool(flags & ASK))

    def _make_room(self, lonely: bool) -> bool:
        if len(self.table) < self.node.limits.neighbours:
            return True
        # Without this, a cell in which every table is full could never take in a newcomer.
        quietest = min(self.all(), key=lambda neighbour: neighbour.heard)
        return (lonely or self.clock.now - quietest.heard > _QUIET) and self.remove(quietest)

    def _challenge(self, stranger: Neighbour) -> None:
        """Backs off, for a stranger at the end of a one-way link never answers."""
        now = self.clock.now
        strangers = self.strangers
        due, pause, _ = strangers.get(stranger.origin, (now, 0, None))
        if now < due:
            return
        if not pause and len(strangers) >= self.node.limits.strangers:
            stalest = min(strangers, key=lambda origin: strangers[origin][0])
            if strangers[stalest][0] > now:
                return
            del strangers[stalest]
        if pause and now - due < _QUIET:
            pause = min(pause * 4 // 3, _LONGEST_PAUSE)
        else:
            pause = _FIRST_PAUSE
        strangers[stranger.origin] = (now + pause, pause, stranger)
        self.tell(stranger, True, self.clock.between(2, 30) if pause < 250 else 500)


def overtaken(number: int, latest: int) -> bool:
    """Whether a neighbour's 16-bit number is old. One far behind means that it has started over."""
    return (latest - number) & 0xFFFF < REORDER
