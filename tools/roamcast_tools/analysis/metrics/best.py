"""The least delay that any stack could have had. This runs on an executor."""

from collections.abc import Iterable
from typing import Any

from roamcast_tools.observe import delay


def delays_at_best(
    links: Any, journeys: Iterable[Any], connected: int
) -> tuple[int, list[int], list[int]]:
    """How many pairs could be reached, by each deadline, and the percentiles of their delay.

    The connected pairs come first, with no delay.
    """
    delays = sorted(delay.least_delays(links, list(journeys)))
    reached = connected + len(delays)
    within = [connected + sum(ms <= 1000 * s for ms in delays) for s in delay.DEADLINES_S]
    ranks = [max(p * reached - 1, 0) // 100 - connected for p in range(101 if reached else 0)]
    return reached, within, [delays[rank] if rank >= 0 else 0 for rank in ranks]
