"""The holes in a named subscription's numbers that are no loss.

An event that expired, was replaced or was acknowledged out of turn leaves such a hole. They are
stored as runs, so that a stream of `latest` events takes no more room the longer it goes on.
"""

from bisect import bisect_left, bisect_right

from roamcast_host.store import Store


class Excused:
    def __init__(self, store: Store, prefix: bytes) -> None:
        self._store = store
        self._prefix = prefix
        self._firsts: list[int] = []
        self._lasts: list[int] = []
        for key in store.keys(prefix):
            first, last = int.from_bytes(key[-8:]), int.from_bytes(store[key][:8])
            if (self._lasts[-1] if self._lasts else 0) < first <= last < 2**63:
                self._firsts.append(first)
                self._lasts.append(last)
            else:
                store.update({key: None})

    def between(self, after: int, before: int) -> int:
        runs = range(bisect_right(self._lasts, after), bisect_left(self._firsts, before))
        return sum(
            min(self._lasts[at], before - 1) - max(self._firsts[at], after + 1) + 1 for at in runs
        )

    def add(self, first: int, last: int) -> None:
        at = bisect_left(self._lasts, first - 1)
        while at < len(self._firsts) and self._firsts[at] <= last + 1:
            joined = self._remove(at)
            first, last = min(first, joined[0]), max(last, joined[1])
        self._firsts.insert(at, first)
        self._lasts.insert(at, last)
        self._store.update({self._prefix + first.to_bytes(8): last.to_bytes(8)})

    def close_up(self, lost: int, cursor: int) -> None:
        """A run changes places with the loss just after it, or losses would leave ever more runs.

        Only the count between two events matters, unless a reader's `cursor` is between them.
        """
        at = bisect_left(self._lasts, lost - 1)
        if self._lasts[at : at + 1] == [lost - 1] and not self._firsts[at] <= cursor < lost:
            self.add(self._remove(at)[0] + 1, lost)

    def remove_through(self, number: int) -> None:
        while self._firsts and self._firsts[0] <= number:
            if (last := self._remove(0)[1]) > number:
                self.add(number + 1, last)

    def _remove(self, at: int) -> tuple[int, int]:
        self._store.update({self._prefix + self._firsts[at].to_bytes(8): None})
        return self._firsts.pop(at), self._lasts.pop(at)
