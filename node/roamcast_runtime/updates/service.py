"""Updates on a powered node.

A notice announces each update, so that it also reaches a node that returns. It names a file of
warrants, which every node fetches. Only a node whose own warrant holds goes on to fetch the code,
or else a parent, for its leaves.
"""

import struct

from roamcast.errors import Busy, Malformed
from roamcast.wire import cbor, shapes
from roamcast.wire.leaves import CURSOR, CURSOR_BYTES, ITEM_BYTES, RECEIVED, order_key
from roamcast_runtime.topics import UPDATE, UPDATES
from roamcast_runtime.updates.parcel import Parcel
from roamcast_runtime.updates.recipient import NOT_LISTED, Recipient
from roamcast_runtime.updates.reports import BUSY, FAILED, RECEIVING, STARTING, reports
from roamcast_runtime.updates.warrants import ANNOUNCEMENT, KEY, Order

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast.node import Node
    from roamcast.services.notices import Notice
    from roamcast_runtime.updates.recipient import Host, Status

_TICK = 250  # ms, while there is an update
_IDLE = 1000
_TIDY = 60_000  # ms in which to hear of the updates whose files are still needed
_SPREAD = 40  # ms for each node that answers too
_LONGEST_SPREAD = 10_000
_OUTBOX = 16  # reports
_ROOM = 150  # bytes of attributes that fit ESP-NOW's frame
_FOR_LEAVES = 1 << 20  # bytes of code. A parent can't tell whether the owner sent it


class Job:
    """An update that is announced."""

    notice: "Notice"
    token: bytes
    first: bytes  # the tag that lets one node go ahead
    asked = False  # for a report, whether or not there is news
    stale = True  # something has happened since its status was found
    status: "Status | None" = None

    def __init__(self, node: "Node", host: "Host", order: Order, listing: bytes) -> None:
        if len(listing) != len(order.digest):
            raise Malformed("no hash")
        self.order = order
        size = order.count * order.entry_bytes()
        self.warrants = Parcel(node, host, listing, size, self.touch)
        self.code = Parcel(node, host, order.digest, order.size, self.touch)

    def touch(self) -> None:
        self.stale = True

    def warrant(self, node_id: int) -> bytes:
        """Entries are sorted by id. Empty if there is none for this node."""
        wanted = struct.pack(">I", node_id)
        size = self.order.entry_bytes()
        low, high = 0, self.order.count
        while low < high:
            middle = (low + high) // 2
            entry = self.warrants.stored().read(middle * size, size)
            if entry[:4] == wanted:
                return entry[4:]
            low, high = (middle + 1, high) if entry[:4] < wanted else (low, middle)
        return b""

    def close(self) -> None:
        self.warrants.close()
        self.code.close()


class Updates:
    def __init__(self, node: "Node", host: "Host") -> None:
        self.node = node
        self.clock = node.clock
        self.host = host
        self.recipient = Recipient(host)
        self.jobs: dict[int, Job] = {}  # by topic
        self.seen: "dict[int, Notice]" = {}
        self.told: dict[bytes, int] = {}  # by anchor, the state that was reported last
        self.outbox: "list[tuple[int, dict[str, Any]]]" = []  # each with when it is due
        self.untidy: int | None = self.clock.now + _TIDY
        node.notices.updates = self
        self.clock.after(0, self._tick)

    def _tick(self) -> None:
        self.work()
        self.clock.after(_TICK if self.jobs or self.outbox else _IDLE, self._tick)

    def work(self) -> None:
        attempt = self.recipient.attempt()
        if attempt:
            self._tell(attempt[0], attempt[1:], False)
        for topic in range(UPDATE, UPDATE + UPDATES):
            self._listen(topic)
        for job in self.jobs.values():
            try:
                self._pursue(job)
            except OSError as error:
                self._tell(job.order, self.recipient.fail(job.order, repr(error)), False)
        if self.untidy is not None and self.untidy <= self.clock.now:
            self.untidy = None
            jobs = self.jobs.values()
            try:
                self.host.tidy([each.digest for job in jobs for each in (job.warrants, job.code)])
            except OSError:
                self.node.drop("not_stored")
        self._send()

    def _listen(self, topic: int) -> None:
        notice = self.node.notices.table.get(topic)
        job = self.jobs.get(topic)
        if not (notice and notice.live()):
            self._end(topic)
        elif notice is not self.seen.get(topic):
            self.seen[topic] = notice
            try:
                packed, listing, token, first, called = shapes.read(notice.body, ANNOUNCEMENT)
                if not (job and job.order.packed == packed and job.warrants.digest == listing):
                    self._end(topic)
                    job = self.jobs[topic] = Job(self.node, self.host, Order(packed), listing)
            except ValueError:
                self._end(topic)
                self.node.drop("bad_notice")
                return
            job.notice, job.token, job.first, job.stale = notice, token, first, True
            job.asked = called is True or (type(called) is list and self.node.id in called)

    def _end(self, topic: int) -> None:
        if topic in self.jobs:
            self.jobs.pop(topic).close()
            self.untidy = self.untidy or self.clock.now + _TIDY

    def _pursue(self, job: Job) -> None:
        self.stock(job)
        status = self.recipient.known(job.order) or self._follow(job)
        # Only a change of key concerns those that it leaves out, for it would cut them off.
        if status and (status[1] != NOT_LISTED or job.order.kind == KEY):
            self._tell(job.order, status, job.asked)
        job.asked = False

    def _follow(self, job: Job) -> "Status | None":
        order, code = job.order, job.code
        if not job.warrants.fetch():
            return (FAILED, job.warrants.error.encode()) if job.warrants.error else None
        if job.stale or (job.status and job.status[0] == BUSY):
            job.stale = False
            store = code.stored() if code.whole else None
            warrant = job.warrant(self.node.id)
            job.status = self.recipient.follow(order, warrant, job.token, job.first, store)
        if job.status and job.status[0] == RECEIVING:
            code.fetch()
            if code.error:
                return self.recipient.fail(order, code.error)
            return RECEIVING, b"%d%%" % (100 * (code.copy.have if code.copy else 0) // order.size)
        return job.status

    def stock(self, job: Job) -> None:
        """Fetches what others need from this node: here, what its leaves will ask for."""
        parent = self.node.on_demand.parent
        if not (parent and parent.children and job.warrants.fetch()):
            return
        wanting = 0 < job.order.size <= _FOR_LEAVES and not (job.code.whole or job.code.copy)
        if wanting and any(job.warrant(leaf) for leaf in parent.children):
            job.code.fetch()

    # Reports.

    def _tell(self, order: Order, status: "Status", asked: bool) -> None:
        """Passing states are worth the air only if somebody asks."""
        state, text = status
        news = self.told.get(order.anchor) != state and state not in (RECEIVING, STARTING)
        if not (asked or news) or len(self.outbox) >= _OUTBOX:
            return
        if len(self.told) > _OUTBOX:
            self.told.clear()
        self.told[order.anchor] = state
        due = self.clock.now + self.clock.between(0, min(_SPREAD * order.count, _LONGEST_SPREAD))
        events = reports(self.host.credentials, order, state, text, _ROOM)
        self.outbox += [(due, event) for event in events]

    def _send(self) -> None:
        # A node that has just started can't know yet who wants them.
        if any(stack.link.starting() for stack in self.node.stacks):
            return
        try:
            while self.outbox and self.outbox[0][0] <= self.clock.now:
                self.node.publish(self.outbox[0][1], self.clock.now)
                self.outbox.pop(0)
        except Busy:
            pass

    # For `Parent`.

    def for_leaf(self, leaf: int, got: bytes, passed: dict[int, int]) -> list[tuple[bytes, bytes]]:
        """The name and body of the next item, if any: the code at a cursor, or else an order."""
        try:
            for topic in sorted(self.jobs):
                job = self.jobs[topic]
                key = order_key(topic, job.notice.serial)
                if got == key + RECEIVED:
                    passed[topic] = job.notice.serial
                elif len(got) == CURSOR_BYTES:
                    if got[0] == topic:
                        return _piece(job, got)
                elif passed.get(topic) != job.notice.serial and job.warrants.whole:
                    warrant = job.warrant(leaf)
                    if warrant or job.order.kind == KEY:
                        body = cbor.encode([job.order.packed, warrant, job.token, job.first])
                        return [] if got == key else [(key, body)]
        except OSError:
            self.node.drop("not_stored")
        return []


def _piece(job: Job, cursor: bytes) -> list[tuple[bytes, bytes]]:
    """Its name is the cursor for the next, which the leaf then gives as what it got last."""
    topic, version, at = struct.unpack(CURSOR, cursor)
    if not (job.code.whole and version == job.order.version and at < job.order.size):
        return []
    piece = job.code.stored().read(at, ITEM_BYTES)
    return [(struct.pack(CURSOR, topic, version, at + len(piece)), piece)]
