"""Underlay paths, as the host's traceroutes find them.

A host that can trace gives its link a function `trace(address, done)`. At any later time it calls
`done` with the routers on the way, in order, as byte strings. A silent router is an empty one, and
a trace that fails has none.

A *path* here leaves out the first router. That one is the same for all of a node's paths, and a
router answers under another address on each interface, so no other node would recognise it.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.clock import Clock
    from roamcast.context import Context

    Path = list[bytes]
    Trace = Callable[[object, Callable[[Path], None]], None]

_POLL = 20  # ms
_VALID = 600_000  # ms


def beyond(near: "Path", far: "Path") -> "Path | None":
    """The rest of `far`, if `near` is a prefix of it: the thesis's relation, and its inference.

    Only the last router of `near` has to have answered, and to stand at the same place in `far`.
    """
    if near and near[-1] and far[len(near) - 1 : len(near)] == near[-1:]:
        return far[len(near) :]
    return None


class Traces:
    def __init__(self, node: "Context", clock: "Clock", trace: "Trace | None") -> None:
        self.node = node
        self.clock = clock
        self.trace = trace
        self.known: "dict[object, tuple[Path, int]]" = {}
        self.waiting: "dict[object, list[Callable[[Path], None]]]" = {}
        self.arrived: "list[tuple[object, Path]]" = []

    def path(self, address: object, then: "Callable[[Path], None]") -> None:
        """Rpc `then`, at once or later. A path that can't be had is empty."""
        path, since = self.known.get(address, ([], self.clock.now - _VALID))
        if not self.trace or self.clock.now - since < _VALID:
            then(path)
        elif sum(map(len, self.waiting.values())) >= self.node.limits.queue:
            self.node.drop("traces_full")
            then([])
        elif address in self.waiting:
            self.waiting[address].append(then)
        else:
            if not self.waiting:
                self.clock.after(_POLL, self._collect)
            self.waiting[address] = [then]
            self.node.journal.count("traces")
            self.trace(address, lambda routers: self.arrived.append((address, routers[1:])))

    def _collect(self) -> None:
        """Results wait for a timer, since the host hands them in outside any call to the node."""
        arrived, self.arrived = self.arrived, []
        answers = [(self.waiting.pop(address), address, path) for address, path in arrived]
        if self.waiting:
            self.clock.after(_POLL, self._collect)
        for askers, address, path in answers:
            if len(self.known) >= self.node.limits.queue:
                del self.known[min(self.known, key=lambda each: self.known[each][1])]
            self.known[address] = (path, self.clock.now)
            for then in askers:
                then(path)
