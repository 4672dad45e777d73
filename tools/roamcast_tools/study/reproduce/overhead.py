"""Weighs the messages that repair routes, as in Frey's table 7.2, by reading frames on the wire."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from roamcast.wire import cbor, kinds
from roamcast.wire.forwarding import (
    ACTIVATE,
    FLUSH,
    LABEL_BYTES,
    REC,
    RECACK,
    SUBSCRIPTION,
    read_subscription,
)
from roamcast.wire.frame import split, unseal
from roamcast.wire.handles import hops
from roamcast.wire.link import read_along
from roamcast.wire.reliable import read_segment

if TYPE_CHECKING:
    from roamcast.wire.frame import Cipher

_SMALL = 0.1  # a message without patterns


class OverheadMeter:
    def __init__(self) -> None:
        self.weights: defaultdict[str, float] = defaultdict(float)
        self._latest: dict[tuple[int, object], object] = {}

    def weigh(
        self, sender: int, address: object, frame: bytes, ciphers: "Sequence[Cipher]"
    ) -> None:
        for kind, payload in split(unseal(frame, ciphers)[-1]):
            if kind == kinds.RELIABLE:
                self._weigh_segment((sender, address), payload)
            elif kind == kinds.ALONG:
                _, path, activate = read_along(payload)
                # The thesis sends an ACTIVATE out of band, and counts one hop. This is the last.
                if hops(path) == 1:
                    _, _, near, far = cbor.decode(activate)
                    self._add("activate", len(near + far) // LABEL_BYTES)

    def _weigh_segment(self, link: tuple[int, object], segment: bytes) -> None:
        """The thesis's links are reliable by themselves, so a repeat costs nothing."""
        _, session, _, _, number, lane, messages = read_segment(segment)
        identity = (session, number, lane, messages)
        if messages and self._latest.get(link) != identity:
            self._latest[link] = identity
            for name, patterns in _contents(messages):
                self._add(name, patterns)

    def _add(self, name: str, patterns: int) -> None:
        self.weights[name] += patterns or _SMALL


def _contents(messages: bytes) -> Iterator[tuple[str, int]]:
    for kind, payload in split(messages):
        if kind == SUBSCRIPTION:
            yield "sub" if read_subscription(payload)[0] else "unsub", 1
        elif kind == ACTIVATE:
            yield "activate", len(payload) // LABEL_BYTES
        elif kind == REC:
            *_, add, delete = cbor.decode(payload)
            yield "rec", len(add) + len(delete)
        elif kind in (FLUSH, RECACK):
            yield "flush" if kind == FLUSH else "recack", 0
