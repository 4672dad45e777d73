"""The way in for events: where each goes that a stack has received for the first time.

A reply goes to its request, or on along its path. Any other event is offered to the subscriptions,
if need be after `order` has held it back, and goes on to the node's other stacks.
"""

from roamcast.wire.event import KEPT, ORDER, ROUTE
from roamcast.wire.origin import sender_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.context import Context
    from roamcast.services.on_demand import OnDemand
    from roamcast.services.order import Order
    from roamcast.services.publisher import Publisher
    from roamcast.services.receipts import Receipts
    from roamcast.services.subscriptions import Subscriptions
    from roamcast.services.twins import Twins
    from roamcast.stack import Stack
    from roamcast.wire.event import Event


class Arrivals:
    # Made on first use, like the services in `OnDemand`, but only by an arrival.
    order: "Order | None" = None
    receipts: "Receipts | None" = None

    def __init__(
        self,
        node: "Context",
        publisher: "Publisher",
        subscriptions: "Subscriptions",
        twins: "Twins",
        on_demand: "OnDemand",
    ) -> None:
        self.node = node
        self.publisher = publisher
        self.subscriptions = subscriptions
        self.twins = twins
        self.on_demand = on_demand

    def on_arrival(self, event: "Event", stack: "Stack", via: str) -> None:
        node, stacks = self.node, self.publisher.stacks
        if sender_of(event.key) == sender_of(node.origin):
            return
        self.twins.see(event.key, event.born)
        if event.answers:
            requests = self.on_demand.requests
            if not (requests and requests.take(event)):
                from roamcast.services.replies import pass_back

                pass_back(event, node.handle, stacks)
            return
        if order := self._order(event):
            order.take(event, stack, via)
        else:
            self.offer(event, stack, via)
        if len(stacks) > 1:
            self.publisher.send(event, stack)
        if via == "recovery" and (carrying := self.on_demand.carrying):
            carrying.on_recovered(event, stack)

    def _order(self, event: "Event") -> "Order | None":
        """What is to put an event in order; None if it can be offered at once."""
        node, subscriptions, order = self.node, self.subscriptions, self.order
        if order and order.held:
            return order
        if not (event.slots[ORDER] and subscriptions.table) or node.stopping or node.tight:
            return None
        # A board that only relays needn't load the code.
        if not order and (
            node.tag in event.slots[ROUTE] or subscriptions.matcher.match(event.attrs)
        ):
            from roamcast.services.order import Order

            self.order = Order(node, subscriptions, self.offer)
        return self.order

    def offer(self, event: "Event", stack: "Stack", via: str) -> None:
        """Hands an event to the subscriptions, and answers a kept one with a receipt."""
        subscriptions = self.subscriptions
        wanted = subscriptions.offer(event, via)
        # One that isn't wanted may be a probe, and its publisher may hold others that are.
        if event.slots[KEPT] and subscriptions.table and (wanted or not stack.router.informed()):
            if not self.receipts:
                from roamcast.services.receipts import Receipts

                self.receipts = Receipts(self.node, subscriptions)
            self.receipts.acknowledge(event, stack.link)
