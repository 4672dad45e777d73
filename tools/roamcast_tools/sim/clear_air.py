"""A radio with `collisions = false`: a frame waits only for its sender's last one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from roamcast_tools.sim.wireless import DIFS, SIFS, SLOT, Wireless, window


@dataclass(eq=False)
class ClearAir(Wireless):
    _sending_until: dict[int, int] = field(default_factory=dict)

    def contend(self, node: int, failures: int) -> None:
        if failures:
            backoff = DIFS + self.random.randrange(window(failures)) * SLOT
            self.scheduler.at(self.scheduler.now + backoff, self.take_turn, node)
        else:
            self.scheduler.at(self.scheduler.now, self._try_to_send, node)

    def withdraw(self, node: int) -> bool:
        return False  # `_try_to_send` will find the exchange, and ask again

    def radiate(
        self, node: int, airtime: int, to: int | None, ended: Callable[..., None], *arguments: Any
    ) -> None:
        end = self.scheduler.now + airtime
        self._keep_busy(node, end)
        if to is not None:
            self.scheduler.at(end, self._keep_busy, to, end + SIFS + self.ack_airtime)
        self.scheduler.at(end, ended, *arguments, self.hearers(node), frozenset())

    def _keep_busy(self, node: int, until: int) -> None:
        self._sending_until[node] = max(self._sending_until.get(node, 0), until)

    def _try_to_send(self, node: int) -> None:
        free = self._sending_until.get(node, 0)
        if node in self._exchanges:
            self.request(node)
        elif free > self.scheduler.now:
            self.scheduler.at(free, self._try_to_send, node)
        else:
            self.take_turn(node)
