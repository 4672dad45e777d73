"""Several spanning trees of the most reliable links, for a router to use all at once.

It follows Quist, "Underlay Aware Approach to Provide Reliable and Timely Dissemination of Events in
a Publish Subscribe System" (2011), chapter 6. The router `tree` does sections 6.2 and 6.3. This
overlay's links are those to its neighbours; `multipath.ip` finds its own.

The thesis builds its trees once. Here each change of a link starts a new *build*, with a higher
number, which spreads to every node and replaces any that is under way. A node enters it by telling
each peer the loss that it measures on their link, and so both ends agree on a weight. A peer's own
failures show as loss, and aren't weighed apart.

A tree gains its new links before it gives up the old, so that a rebuild loses no event.
"""

from roamcast.clock import cancel
from roamcast.link.reliable import Reliable
from roamcast.overlay import Overlay
from roamcast.overlay.multipath.forest import Forest
from roamcast.overlay.multipath.probes import Probes
from roamcast.overlay.tree import TREE, Tree
from roamcast.wire import cbor, shapes
from roamcast.wire.multipath import (
    ALL_LOST,
    ENTER,
    ENTER_FIELDS,
    LANE,
    STEP,
    STEP_FIELDS,
    link_end,
    weight,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, ClassVar

    from roamcast.clock import Timer
    from roamcast.link.neighbours import Neighbour

_GATHER = 500  # ms for which changes are collected before a build
_OVERLAP = 2000  # ms for subscriptions to cross a tree's new links
_DRIFT = ALL_LOST // 20  # by how much a link's loss must change to be worth a build


class Multipath(Overlay):
    gives: "ClassVar[tuple[str, ...]]" = TREE
    options: "ClassVar[dict[str, Any]]" = {
        "trees": (2, 1, 8),
        "heartbeat": (1000, 100, 20_000),
        "window": (64, 8, 1024),
        "reweigh": (20_000, 1000, 86_400_000),
    }

    def start(self) -> None:
        super().start()
        options = self.stack.options
        self.trees: list[Tree] = []
        for _ in range(options["trees"]):
            Tree(self.trees, self.add, self.discard)
        period, window = options["heartbeat"], options["window"]
        self.probes = Probes(self.link, period, window, self.on_up, self.on_down, self.on_silence)
        self.channels = Reliable(self.link, lambda _: self.rebuild(), self.on_up, LANE)
        self.channels.handlers[ENTER] = self._on_enter
        self.channels.handlers[STEP] = self._on_step
        self.build = 0
        self.began = self.clock.now
        self.losses: "dict[Neighbour, int]" = {}  # as told to each peer in this build
        self.weights: "dict[Neighbour, bytes]" = {}
        self.forest = Forest(len(self.trees), self._send)
        self.installed = 0  # how many of its trees are in use
        self.due: "Timer | None" = None  # the next build
        self.pruning: "Timer | None" = None

    # Links.

    def on_neighbour(self, neighbour: "Neighbour") -> None:
        self.probes.watch(neighbour)

    def on_neighbour_lost(self, neighbour: "Neighbour") -> None:
        self.probes.forget(neighbour)

    def on_up(self, peer: "Neighbour") -> None:
        self.channels.open(peer)
        self.rebuild()

    def on_down(self, peer: "Neighbour") -> None:
        self.channels.close(peer)
        for tree in self.trees:
            tree.remove(peer)
        self.rebuild()

    def on_silence(self, peer: "Neighbour") -> None:
        """A neighbour is probed for as long as it is one."""

    def tick(self) -> None:
        if self.clock.now - self.began > self.stack.options["reweigh"]:
            losses = self.probes.losses()
            if any(
                abs(loss - self.losses.get(peer, loss)) > _DRIFT for peer, loss in losses.items()
            ):
                self.rebuild()

    # Builds.

    def rebuild(self) -> None:
        if not self.due:
            self.due = self.clock.after(_GATHER, lambda: self._enter(self.build + 1))

    def _enter(self, build: int) -> None:
        cancel(self.due)
        cancel(self.pruning)
        self.due = self.pruning = None
        self.build, self.began = build, self.clock.now
        self.losses = self.probes.losses()
        self.weights = {}
        self.forest = Forest(len(self.trees), self._send)
        self.installed = 0
        self.node.journal.count("builds")
        for peer, loss in self.losses.items():
            self.channels.send(peer, ENTER, cbor.encode([build, loss]))

    def _on_enter(self, payload: bytes, sender: "Neighbour") -> None:
        build, loss = shapes.read(payload, ENTER_FIELDS)
        if build > self.build:
            self._enter(build)
        if build == self.build and sender in self.losses and sender not in self.weights:
            here = link_end(self.node.tag, sender.link.index)
            there = link_end(sender.tag, sender.index)
            self.weights[sender] = weight(self.losses[sender], min(loss, ALL_LOST), here, there)
            if len(self.weights) == len(self.losses):
                self.forest.start(self.weights)
                self._install()

    def _send(self, peer: "Neighbour", message: "list[Any]") -> None:
        self.channels.send(peer, STEP, cbor.encode([self.build, message]))

    def _on_step(self, payload: bytes, sender: "Neighbour") -> None:
        build, message = shapes.read(payload, STEP_FIELDS)
        if build == self.build and sender in self.weights:
            if not self.forest.receive(sender, message):
                self.node.drop("build_full")
                self.rebuild()
            self._install()

    def _install(self) -> None:
        while self.installed < len(self.forest.trees):
            for peer in self.forest.trees[self.installed]:
                if peer in self.channels.channels:
                    self.trees[self.installed].add(peer)
            self.installed += 1
            if self.installed == len(self.trees):
                self.pruning = self.clock.after(_OVERLAP, self._prune)

    def _prune(self) -> None:
        self.pruning = None
        for tree, peers in zip(self.trees, self.forest.trees):
            for peer in [peer for peer in tree.peers if peer not in peers]:
                tree.remove(peer)


PROTOCOL = Multipath
