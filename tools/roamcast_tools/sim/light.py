"""A host for overlays over IP that carries their RPCs and nothing else, for very large networks.

The overlays are the real ones. There are no frames, no encoding and no routers, and no message is
lost. As in Frey's simulations, heartbeats aren't sent: a failure is noticed after 150 to 200 ms.
"""

from collections.abc import Callable, Iterable
from random import Random
from types import SimpleNamespace
from typing import Any

from roamcast.clock import Clock
from roamcast.limits import PROFILES
from roamcast.link import Link
from roamcast.protocol import load
from roamcast.stacks import resolve
from roamcast.wire.rpc import Method
from roamcast_tools.sim.rewiring import Wiring

_DELAY = (10, 50)  # ms that a message takes
_NOTICE = (150, 200)
_UNANSWERED = 1600  # ms until a request fails, as a real one does
_ONE_SIDED = 4000  # ms until a link that only one end has is given up


class LightNode:
    """Stands in for the stack, the node, its `Rpc`, and other nodes' view of it as a neighbour."""

    limits = PROFILES["host"]

    def __init__(self, network: "LightNetwork", address: int, options: dict[str, Any]) -> None:
        self.network = network
        self.address = address
        self.tag = network.random.randbytes(4)
        self.handle = self.tag[:2]
        self.node = self
        self.clock = network.clock
        self.link = network.link
        self.options = options
        self.alive = True
        self.handlers: dict[Method, Callable[..., object]] = {}
        self.watched: dict[LightNode, int] = {}
        self.overlay = network.overlay(self)

    def drop(self, *_: object) -> None:
        pass

    on_peer = drop

    def serve(self, method: Method, handler: Callable[..., object]) -> None:
        self.handlers[method] = handler

    def request(
        self,
        address: int,
        method: Method,
        arguments: list[Any],
        done: Callable[..., None] | None = None,
    ) -> None:
        if not self.alive:
            return

        def arrive() -> None:
            server = self.network.nodes.get(address)
            answer = server.handlers[method](self, *arguments) if server else None
            if done:
                delay = self.network.delay() if server else _UNANSWERED
                self.clock.after(delay, lambda: done(answer, server) if self.alive else None)

        self.clock.after(self.network.delay(), arrive)

    def greet(self) -> None:
        for address in self.network.bootstrap if self.alive else ():
            if address != self.address and address in self.network.nodes:
                self.network.nodes[address].overlay.on_greeting(self)

    def watch(self, peer: "LightNode", side: int) -> None:
        self.watched[peer] = side
        self.check(peer, _ONE_SIDED)

    def unwatch(self, peer: "LightNode") -> None:
        self.watched.pop(peer, None)
        peer.check(self, _ONE_SIDED)

    def check(self, peer: "LightNode", delay: int) -> None:
        def look() -> None:
            mutual = peer.alive and peer.watched.get(self) == -self.watched.get(peer, 0)
            if self.alive and not mutual:
                self.lose(peer)

        self.clock.after(delay, look)

    def lose(self, peer: "LightNode") -> None:
        if peer in self.watched:
            self.unwatch(peer)
            self.overlay.on_lost(peer)


class LightNetwork:
    """`nodes` holds those that run, by address. Times are milliseconds."""

    def __init__(self, stack: str, seed: int, bootstrap: Iterable[int], **options: Any) -> None:
        self.random = Random(seed)
        self.clock = Clock(0, self.random)
        self.options = resolve(stack, options)
        real = load("overlay", self.options["overlay"])
        self.overlay = type(real.__name__, (real,), {"transport": lambda _, node, *__: node})
        self.link = SimpleNamespace(links=[Link("ip", broadcast=False)], handlers={})
        self.bootstrap = list(bootstrap)
        self.nodes: dict[int, LightNode] = {}

    def delay(self) -> int:
        return self.clock.between(*_DELAY)

    def join(self, address: int, **options: Any) -> None:
        node = LightNode(self, address, self.options | options if options else self.options)
        self.nodes[address] = node
        node.greet()

    def fail(self, address: int) -> None:
        node = self.nodes.pop(address)
        node.alive = False
        for peer in node.watched:
            peer.check(node, self.clock.between(*_NOTICE))

    def run(self, duration: int) -> None:
        clock = self.clock
        end = clock.now + duration
        while (due := clock.deadline()) <= end:
            clock.now = due
            clock.run()
        clock.now = end

    def links(self) -> set[tuple[int, int]]:
        """Those that at least one end has, with the lesser address first."""
        pairs = ((a, peer.address) for a, node in self.nodes.items() for peer in node.overlay.peers)
        return {(min(pair), max(pair)) for pair in pairs}

    def degree(self) -> int:
        return max(len(node.overlay.peers) for node in self.nodes.values())

    def is_one_tree(self) -> bool:
        links = self.links()
        ends = sum(len(node.overlay.peers) for node in self.nodes.values())
        reached = Wiring(links).paths(min(self.nodes))
        return (
            reached.keys() == self.nodes.keys() and ends == 2 * len(links) == 2 * len(reached) - 2
        )
