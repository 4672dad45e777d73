"""The caches of one search for a parent, and the strategies that draw on them: section 10.3."""

from roamcast.chance import happens, pick
from roamcast.wire.rpc import ACCEPTED, BUSY, TOO_FEW, TOO_MANY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.clock import Clock

# The strategies, by their letters in table 10.2.
REGIONAL, DOWNSTREAM, UPSTREAM, BREAK_MAX, BREAK_MIN, GLOBAL = "RDUMmG"

_STAR = 0.5  # the chance that the regional strategy prefers an ancestor to a sibling
_RETRIES = 3  # of a busy candidate
_BUSY_FOR = 1500  # ms: a busy candidate may be waiting for a failed node to answer
_MOST_REQUESTS = 200


class Search:
    """`repair` names the broken link, and is empty if a root or a newcomer is searching."""

    def __init__(
        self,
        clock: "Clock",
        order: str,
        repair: bytes,
        ancestors: list[object],
        siblings: list[object],
        far: list[object],
    ) -> None:
        self.clock = clock
        self.order = order
        self.repair = repair
        self.ancestors = ancestors
        self.caches: dict[str, list[object]] = {strategy: [] for strategy in "DUMm"}
        self.caches[REGIONAL] = ancestors + siblings
        self.caches[GLOBAL] = far
        self.asked: list[object] = []  # once for each request
        self.busy: list[tuple[int, object, str]] = []  # when to ask whom again, and its strategy
        self.strategy = self.order[0]  # which gave the latest candidate

    def candidate(self, excluded: list[object]) -> tuple[object, int]:
        """Whom to ask, and after how long; None if the search has failed.

        It comes from the first strategy whose cache has one. The thesis doesn't say when a busy
        candidate is asked again: here it is before the search goes far afield or breaks a limit.
        """
        if len(self.asked) >= _MOST_REQUESTS:
            return None, 0
        for strategy in self.order:
            if self.busy and strategy in (GLOBAL, BREAK_MAX):
                break
            cache = self.caches[strategy]
            again = strategy in (BREAK_MAX, BREAK_MIN)
            cache[:] = [a for a in cache if a not in excluded and (again or a not in self.asked)]
            if cache:
                address = self._choose(strategy, cache)
                cache.remove(address)
                self.asked.append(address)
                self.strategy = strategy
                return address, 0
        if not self.busy:
            return None, 0
        due, address, self.strategy = self.busy.pop(0)
        self.asked.append(address)
        return address, max(0, due - self.clock.now)

    def _choose(self, strategy: str, cache: list[object]) -> object:
        if strategy == GLOBAL:
            return pick(self.clock, cache)
        if strategy != REGIONAL:
            return cache[-1]
        ancestors = [address for address in cache if address in self.ancestors]
        siblings = [address for address in cache if address not in ancestors]
        if ancestors and (not siblings or happens(self.clock, _STAR)):
            return ancestors[0]
        return pick(self.clock, siblings)

    def overrides(self) -> int:
        """The refusal that the latest candidate is told not to give, if any."""
        return {BREAK_MAX: TOO_MANY, BREAK_MIN: TOO_FEW}.get(self.strategy, ACCEPTED)

    def refused(self, verdict: int, others: list[object]) -> None:
        """Updates the caches as in table 10.1."""
        address = self.asked[-1]
        if verdict == BUSY and self.asked.count(address) <= _RETRIES:
            self.busy.append((self.clock.now + _BUSY_FOR, address, self.strategy))
        elif verdict == TOO_MANY:
            self.caches[DOWNSTREAM] += others
            self.caches[BREAK_MAX].insert(0, address)
        elif verdict == TOO_FEW:
            self.caches[UPSTREAM] += others
            self.caches[BREAK_MIN].insert(0, address)
