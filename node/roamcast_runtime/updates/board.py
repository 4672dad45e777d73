"""Updates on a board, which restarts into new code and then has to prove it."""

from roamcast.wire.event import LIFETIME
from roamcast_runtime.updates.reports import DONE, STARTING, TRYING
from roamcast_runtime.updates.service import Updates
from roamcast_runtime.updates.warrants import SETTLE_S

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roamcast.node import Node
    from roamcast_runtime.updates.recipient import Board
    from roamcast_runtime.updates.warrants import Order

_SOONEST = 1500  # ms before a restart, in which the notice goes on
_RELAYS = 10_000  # ms for which it relays on, and waits for a moment with no event in custody


class BoardUpdates(Updates):
    """Make it at the start if the board is on trial."""

    host: "Board"

    def __init__(self, node: "Node", host: "Board", restart: "Callable[[], None]") -> None:
        super().__init__(node, host)
        self.restart = restart
        self.started = self.clock.now
        self.leaves_at: int | None = None

    def work(self) -> None:
        attempt = self.host.attempt()
        if attempt and self.host.switched:
            self._leave(attempt[0])
        elif attempt and attempt[1] in (STARTING, TRYING):
            self._judge(attempt[0])
        super().work()

    def _leave(self, order: "Order") -> None:
        """Boards take turns, so that the mesh holds together, and take no events with them."""
        now = self.clock.now
        if self.leaves_at is None:
            jobs = [job for job in self.jobs.values() if job.order.packed == order.packed]
            crowd = any(order.step(job.token) for job in jobs)
            self.leaves_at = now + _SOONEST + self.clock.between(0, order.spread() * crowd)
        late = now - self.leaves_at
        if late < 0:
            return
        empty = not self.node.unsent()
        if self.node.context.stopping and (empty or late >= LIFETIME):
            self.restart()
        elif empty or late >= _RELAYS:
            self.node.wind_down()

    def _judge(self, order: "Order") -> None:
        """It has rejoined if a peer is heard late in its probation. The boot stage sets a limit."""
        ran = self.clock.now - self.started
        probation = 1000 * order.probation
        heard = [peer.heard for stack in self.node.stacks for peer in stack.overlay.peers]
        if not heard or ran < min(probation, 1000 * SETTLE_S):
            return
        rejoined = ran >= probation and max(heard) - self.started >= 2 * probation // 3
        self.host.advance(DONE if rejoined else TRYING)
