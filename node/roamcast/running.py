"""Starts and stops a node's stacks, each on some of its links, and joins them to the services."""

from roamcast.stack import Stack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from roamcast.context import Context
    from roamcast.link import Link
    from roamcast.link.links import Links
    from roamcast.services.arrivals import Arrivals
    from roamcast.services.on_demand import OnDemand
    from roamcast.services.subscriptions import Subscriptions


class Running:
    def __init__(
        self,
        node: "Context",
        shared: "Links",
        stacks: list[Stack],
        subscriptions: "Subscriptions",
        on_demand: "OnDemand",
        arrivals: "Arrivals",
    ) -> None:
        """The services read `stacks`, which is therefore changed in place."""
        self.node = node
        self.shared = shared
        self.stacks = stacks
        self.subscriptions = subscriptions
        self.on_demand = on_demand
        self.arrivals = arrivals
        self.lasting: "dict[tuple[Link, ...], dict[str, Any]]" = {}  # see `StackContext`

    def start(
        self, name: str, row: "dict[str, Any]", protocols: "Sequence[Any]", links: "list[Link]"
    ) -> None:
        """Takes the place of any stack that runs on one of the links."""
        node, shared, subscriptions = self.node, self.shared, self.subscriptions
        lasting = self.lasting.setdefault(tuple(links), {})
        stack = Stack(node, name, row, protocols, links, shared, subscriptions, lasting)
        stack.on_arrival = self.arrivals.on_arrival
        stack.on_peer = self.on_demand.on_peer
        stack.context.on_running = self.arrivals.twins.see
        stack.context.on_filter = self.on_demand.on_filter
        stack.context.on_gap = self.on_demand.make_carrying
        others = [other for other in self.stacks if not set(other.link.links) & set(links)]
        self.stacks[:] = others + [stack]
        shared.senders = [each.link.send_to_handle for each in self.stacks]
        subscriptions.bridging = bool(others)
        for link in links:
            link.clear()
        node.note("stack", {"stack": name, "links": [link.name for link in links]})
        subscriptions.changed()

    def shed(self) -> None:
        """All are stopped before any starts again, so that the heap has room for the new ones."""
        for plan in [self._stop() for _ in range(len(self.stacks))]:
            self.start(*plan)

    def _stop(self) -> "tuple[str, dict[str, Any], Sequence[Any], list[Link]]":
        """Counts what is lost with the first stack, and gives what it takes to start it again."""
        stack = self.stacks.pop(0)
        try:
            lost = stack.unsent()
        except MemoryError:  # too many even to name. Asking has changed nothing
            lost = {b""}
        for name in lost:
            self.node.drop("low_memory", name)
        for link in stack.link.links:
            link.clear()
        self.shared.senders = []
        protocols = [type(each) for each in (stack.overlay, stack.router, stack.recovery)]
        return stack.name, stack.options, protocols, stack.link.links
