"""Follows the nodes' reports on one update, and decides what its notice says. It does no I/O.

    rollout.hear(source, report, now) for each report
    rollout.notice(now)               often: the body to post, when there is one. Seconds

Anybody with the network key can publish a report, so only those with the node's own tag count.
"""

import hmac
import struct
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from roamcast.wire import cbor
from roamcast.wire.notice import BODY_BYTES
from roamcast_runtime.updates.reports import (
    DONE,
    FAILED,
    HEADER,
    HEADER_BYTES,
    READY,
    REFUSED,
    ROLLED_BACK,
    STORED,
    TRYING,
)
from roamcast_runtime.updates.warrants import (
    KEY,
    MOST_NODES,
    SETTLE_S,
    TAG_BYTES,
    Credentials,
    Order,
)

AWAY = -1
_FIRST_CALL, _LAST_CALL = 12, 240  # seconds until the silent are asked again


class Status(NamedTuple):
    state: int = AWAY
    text: str = ""
    proven: bool = False
    at: float = 0


class Rollout:
    """`token` is that of the step that is open. Nodes that are not `listed` may be heard too."""

    def __init__(
        self, order: Order, listing: bytes, token: bytes, listed: Mapping[int, Credentials]
    ) -> None:
        self.order = order
        self.token = token
        self.statuses = dict.fromkeys(listed, Status())
        self.first: int | None = None
        self.goal = READY
        """Nodes short of this state are asked for reports."""
        self.listing = listing
        self.listed = listed
        self._parts: dict[int, tuple[tuple[int, int, bool], dict[int, bytes]]] = {}
        self._changed = True
        self._call_at = self._pause = 0.0
        self._everybody = False
        self._ignored: set[int] = set()

    def hear(self, source: int, report: object, now: float) -> bool:
        """Whether a node's status has changed."""
        if not isinstance(report, bytes) or len(report) < HEADER_BYTES + TAG_BYTES:
            return False
        signed, tag = report[:-TAG_BYTES], report[-TAG_BYTES:]
        version, state, part, parts = struct.unpack_from(HEADER, signed)
        credentials = self.listed.get(source)
        proven = bool(
            credentials and hmac.compare_digest(tag, credentials.tag(b"report", self.order, signed))
        )
        if not (version == self.order.version and state <= DONE and self._counts(source)):
            return False
        known = self.statuses.get(source, Status())
        # A node without the right secret can't prove that it refuses, but has nothing else to say.
        if (not proven and state != REFUSED) or (proven, state) < (known.proven, known.state):
            return False
        text = self._assemble(source, (state, parts, proven), part, signed[HEADER_BYTES:])
        if text is None or (state, text, proven) == known[:3]:
            return False
        self.statuses[source] = Status(state, text, proven, now)
        return True

    def expect(self, nodes: Iterable[int]) -> None:
        """They have no warrant, but count among those who are behind."""
        self.statuses = dict.fromkeys(nodes, Status()) | self.statuses

    def ignore(self, nodes: set[int]) -> None:
        self._ignored = nodes
        self.statuses = {n: status for n, status in self.statuses.items() if n not in nodes}

    def open(self, token: bytes, goal: int) -> None:
        self.token, self.goal, self._changed = token, goal, True

    def ask_everybody(self) -> None:
        self._everybody = self._changed = True

    def notice(self, now: float) -> bytes | None:
        called: list[int] | bool = self._everybody or []
        if self._changed:
            self._pause = _FIRST_CALL
            restarting = self.order.kind != KEY and (self.goal > READY or self.first is not None)
            grace = SETTLE_S + self.order.spread() / 1000 * (self.goal > READY) if restarting else 0
            self._call_at = now + self._pause + grace
        elif now >= self._call_at and (called := self._overdue(now)):
            self._pause = min(2 * self._pause, _LAST_CALL)
            self._call_at = now + self._pause
        else:
            return None
        self._changed = self._everybody = False
        first = b"" if self.first is None else self.listed[self.first].tag(b"first", self.order)
        fields = [self.order.packed, self.listing, self.token, first]
        body = cbor.encode([*fields, called])
        return body if len(body) <= BODY_BYTES else cbor.encode([*fields, True])

    def short_of(self, state: int) -> list[int]:
        """Those who haven't proved that they have got so far."""
        return [
            node
            for node, status in self.statuses.items()
            if not (status.proven and status.state >= state and status.state != FAILED)
        ]

    def has_ended(self, node: int) -> bool:
        status = self.statuses[node]
        return status.proven and (status.state == REFUSED or status.state >= FAILED)

    def _counts(self, source: int) -> bool:
        """A change of key would cut off a node that nobody thought of."""
        stranger = self.order.kind == KEY and len(self.statuses) < 2 * MOST_NODES
        return source in self.statuses or (stranger and source not in self._ignored)

    def _assemble(
        self, source: int, head: tuple[int, int, bool], part: int, text: bytes
    ) -> str | None:
        if source not in self.listed and len(self._parts) >= MOST_NODES + len(self.listed):
            return ""  # anybody can make ids up. The refusal counts, without its reason
        if source not in self._parts or self._parts[source][0] != head:
            self._parts[source] = head, {}
        parts = self._parts[source][1]
        parts[part] = text
        if not all(number in parts for number in range(head[1])):
            return None
        del self._parts[source]
        return b"".join(parts[number] for number in range(head[1])).decode(errors="replace")

    def _overdue(self, now: float) -> list[int]:
        def overdue(node: int, status: Status) -> bool:
            if status.state == TRYING:
                return now > status.at + self.order.probation + SETTLE_S
            behind = status.state < self.goal or node == self.first
            return behind and not self.has_ended(node)

        return [n for n, status in self.statuses.items() if n in self.listed and overdue(n, status)]


class CodeRollout(Rollout):
    """Until it is released, the first node that is ready tries it ahead of the rest."""

    def __init__(
        self, order: Order, listing: bytes, tokens: list[bytes], listed: Mapping[int, Credentials]
    ) -> None:
        super().__init__(order, listing, tokens[0], listed)
        self._release = tokens[1]

    def release(self) -> None:
        self.open(self._release, DONE)

    @property
    def released(self) -> bool:
        return self.token == self._release

    @property
    def halted(self) -> bool:
        return self.first is not None and self.statuses[self.first].state in (FAILED, ROLLED_BACK)

    def hear(self, source: int, report: object, now: float) -> bool:
        changed = super().hear(source, report, now)
        if changed and not (self.released or self.halted):
            self._steer()
        return changed

    def _steer(self) -> None:
        states = {node: status.state for node, status in self.statuses.items()}
        alone = sum(state != STORED for state in states.values()) == 1  # so it is the first itself
        if {TRYING, DONE} & set(states.values()) or (alone and AWAY in states.values()):
            self.release()
        elif self.first is None or states[self.first] in (REFUSED, STORED):  # it proved nothing
            ready = [node for node, state in states.items() if state == READY]
            if ready:
                self.first, self._changed = ready[0], True
