"""One node's part in finding a minimum spanning tree, by Gallager, Humblet and Spira's algorithm.

It follows the account in Quist, "Underlay Aware Approach to Provide Reliable and Timely
Dissemination of Events in a Publish Subscribe System" (2011), section 2.3. `HALT` is added, so that
every node learns that the tree is complete and not only the two at its core.

Links must deliver in order, and both ends must give a link the same weight, which no other has.
Weights are byte strings.
"""

from roamcast.wire.multipath import (
    ACCEPT,
    CHANGE_CORE,
    CONNECT,
    HALT,
    INITIATE,
    REJECT,
    REPORT,
    TEST,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_INFINITE = b"\xff"


class Ghs:
    """`weights` is by peer. Once `halted`, `branches` holds this node's links in the tree."""

    def __init__(self, weights: "dict[Any, bytes]", send: "Callable[[Any, list[Any]], None]"):
        self.weights = weights
        self.send = send
        self.basic = sorted(weights, key=lambda peer: weights[peer])
        self.branches: "list[Any]" = []
        self.halted = not weights
        self.level = 0
        self.name = b""  # of the fragment: the weight of its core
        self.finding = False
        self.parent: "Any" = None  # toward the core
        self.testing: "Any" = None
        self.awaited: "list[Any]" = []  # the children that have yet to report
        self.best: "Any" = None  # toward the lightest link that is known to leave the fragment
        self.least = _INFINITE
        if weights:
            self._connect(self.basic[0])

    def receive(self, peer: "Any", kind: int, level: int, weight: bytes, flag: bool) -> bool:
        """False if the message has to wait, and be offered again after another is taken."""
        if kind == CONNECT:
            return self._on_connect(peer, level)
        if kind == TEST:
            return self._on_test(peer, level, weight)
        if kind == REPORT:
            return self._on_report(peer, weight)
        if kind == INITIATE:
            self._on_initiate(peer, level, weight, flag)
        elif kind == ACCEPT:
            self.testing = None
            self._consider(peer, self.weights[peer])
        elif kind == REJECT:
            self._settle(peer)
            self._test()
        elif kind == CHANGE_CORE:
            self._change_core()
        elif kind == HALT:
            self._halt()
        return True

    def _tell(self, peer: "Any", kind: int, weight: bytes = b"") -> None:
        self.send(peer, [kind, self.level, weight, self.finding])

    def _settle(self, peer: "Any") -> None:
        if peer in self.basic:
            self.basic.remove(peer)

    def _branch(self, peer: "Any") -> None:
        self._settle(peer)
        if peer not in self.branches:
            self.branches.append(peer)

    def _children(self) -> "list[Any]":
        return [peer for peer in self.branches if peer != self.parent]

    # Merging.

    def _connect(self, peer: "Any") -> None:
        self._branch(peer)
        self._tell(peer, CONNECT)

    def _on_connect(self, peer: "Any", level: int) -> bool:
        if level < self.level:  # absorb it
            self._branch(peer)
            self._initiate(peer)
        elif peer in self.basic:
            return False
        else:
            self.send(peer, [INITIATE, self.level + 1, self.weights[peer], True])
        return True

    def _initiate(self, child: "Any") -> None:
        self._tell(child, INITIATE, self.name)
        if self.finding:
            self.awaited.append(child)

    def _on_initiate(self, peer: "Any", level: int, name: bytes, finding: bool) -> None:
        self.level, self.name, self.finding, self.parent = level, name, finding, peer
        self.best, self.least, self.awaited = None, _INFINITE, []
        for child in self._children():
            self._initiate(child)
        if finding:
            self._test()

    def _change_core(self) -> None:
        if self.best in self.branches:
            self._tell(self.best, CHANGE_CORE)
        elif self.best is not None:
            self._connect(self.best)

    # Finding the lightest outgoing link.

    def _test(self) -> None:
        self.testing = self.basic[0] if self.basic else None
        if self.basic:
            self._tell(self.testing, TEST, self.name)
        self._report()

    def _on_test(self, peer: "Any", level: int, name: bytes) -> bool:
        if level > self.level:
            return False  # it may be of this fragment, with the news still on its way
        if name != self.name:
            self._tell(peer, ACCEPT)
        else:
            self._settle(peer)
            if peer == self.testing:
                self._test()  # the two tests have crossed, and each answers the other
            else:
                self._tell(peer, REJECT)
        return True

    def _consider(self, peer: "Any", weight: bytes) -> None:
        if weight < self.least:
            self.best, self.least = peer, weight
        self._report()

    def _report(self) -> None:
        if self.finding and not self.awaited and self.testing is None:
            self.finding = False
            self._tell(self.parent, REPORT, self.least)

    def _on_report(self, peer: "Any", weight: bytes) -> bool:
        if peer in self.awaited:
            self.awaited.remove(peer)
            self._consider(peer, weight)
        elif self.finding:
            return False  # from the other half of the core, which has finished first
        elif weight > self.least:
            self._change_core()
        elif weight == self.least:  # no two links weigh the same, so neither half has one
            self._halt()
        return True

    def _halt(self) -> None:
        self.halted = True
        for child in self._children():
            self._tell(child, HALT)
