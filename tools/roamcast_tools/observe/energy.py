"""How long each radio is on, what a leaf's readings cost it, and how long a battery would last."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from math import ceil
from typing import Any

from roamcast.wire.frame import airtime_us
from roamcast_tools.observe.delivery import percentiles
from roamcast_tools.scenario.energy import Currents
from roamcast_tools.scenario.plan import Plan

MS = 1000  # microseconds


@dataclass
class Cost:
    frames: int = 0
    radio: int = 0


@dataclass
class Account:
    """One node's, over all its boots. Times are microseconds."""

    powered: int = 0
    sending: float = 0
    wakes: int = 0
    readings: int = 0
    costs: list[Cost] = field(default_factory=lambda: [Cost()])
    """A leaf's, for each reading: all that it spent from then until the next."""

    def begin_reading(self) -> None:
        if self.readings:  # the first also pays for what came before it
            self.costs.append(Cost())
        self.readings += 1

    def send(self, size: int, bitrate: int) -> None:
        self.sending += ceil(airtime_us(size, bitrate))


class Meter:
    def __init__(self, plan: Plan) -> None:
        self.accounts: defaultdict[int, Account] = defaultdict(Account)
        self._plan = plan
        self._taken: dict[str, int] = {}
        self._misdated = 0

    def taken(self, reading: str, t: int) -> None:
        self._taken[reading] = t

    def delivered(self, event: str, t: int, stated_age: int) -> None:
        if event in self._taken:
            age = t - self._taken[event]
            self._misdated += abs(stated_age - age) > 1000 + age / 1000

    def metrics(self) -> dict[str, Any]:
        """Nothing for a scenario that has neither leaves nor currents."""
        plan = self._plan
        leaves = [self.accounts[spec.id] for spec in plan.nodes if spec.sleep]
        if not (leaves or plan.currents):
            return {}
        costs = [cost for leaf in leaves if leaf.readings for cost in leaf.costs]
        radio = percentiles([cost.radio for cost in costs])
        rows = [
            self._row(spec.id, bool(spec.sleep))
            for spec in plan.nodes
            if any(link.broadcast for link in spec.links)
        ]
        lives = [row["battery_days"] for row in rows if row["leaf"] or not leaves]
        return {
            "leaf_frames": percentiles([cost.frames for cost in costs]),
            "leaf_radio_ms": {name: us and round(us / MS, 1) for name, us in radio.items()},
            "misdated": self._misdated,
            "battery_days": min(filter(None, lives), default=None),
            "energy": {"currents": plan.currents and asdict(plan.currents), "nodes": rows},
        }

    def _row(self, node: int, leaf: bool) -> dict[str, Any]:
        account, currents = self.accounts[node], self._plan.currents
        radio = sum(cost.radio for cost in account.costs) if leaf else account.powered
        mean = _mean_current(account, radio, currents) if currents and account.powered else None
        return {
            "node": node,
            "leaf": leaf,
            "wakes": account.wakes,
            "readings": account.readings,
            "radio_ms": round(radio / MS, 1),
            "sending_ms": round(account.sending / MS, 1),
            "radio_ms_per_reading": (
                round(radio / MS / account.readings, 1) if account.readings else None
            ),
            "mean_ma": mean and round(mean, 4),
            "battery_days": (
                round(currents.battery_mah / mean / 24, 2) if currents and mean else None
            ),
        }


def _mean_current(account: Account, radio: int, currents: Currents) -> float:
    booting = account.wakes * currents.boot_ms * MS
    spans = [
        (account.sending, currents.send_ma),
        (max(radio - account.sending, 0), currents.listen_ma),
        (booting, currents.boot_ma),
        (max(account.powered - radio - booting, 0), currents.sleep_ma),
    ]
    return sum(time * current for time, current in spans) / sum(time for time, _ in spans)
