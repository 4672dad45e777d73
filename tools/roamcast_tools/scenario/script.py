"""`[[script]]`: crashes, reboots, partitions and late subscriptions at set times."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from roamcast_tools.traces.track import Period

from .network import Cut
from .plan import Action, Crash, Reboot, Subscribe
from .schema import Mistake, Section, flag, key, under
from .values import Selection, Selector, filter_text, milliseconds, seconds, selection


class Step(Section):
    at: float = key(seconds)


class _OnNodes(Step):
    nodes: Selection = key(selection)


class _Reboot(_OnNodes):
    state: bool = key(flag, True)


class _Subscribe(_OnNodes):
    filter: str = key(filter_text)


class _Crash(_OnNodes): ...


class _Partition(_OnNodes): ...


class _Heal(Step): ...


STEPS: dict[str, type[Step]] = {
    "crash": _Crash,
    "reboot": _Reboot,
    "partition": _Partition,
    "heal": _Heal,
    "subscribe": _Subscribe,
}


class Timeline:
    """The script played through, from the subscriptions of the start.

    A node runs while it exists, by its trace, and the script hasn't crashed it.
    """

    def __init__(
        self,
        steps: Sequence[Step],
        subscriptions: Sequence[Subscribe],
        selector: Selector,
        stays: Mapping[int, Sequence[Period]],
        end: int,
        cut_short: bool,
    ) -> None:
        """A step after the `end` is a mistake, unless the run may have been `cut_short`."""
        self.actions: list[Action] = []
        self.cuts: list[Cut] = []
        self._selector = selector
        self._filters: dict[int, list[str]] = defaultdict(list)
        self._crashed: set[int] = set()
        self._absent: set[int] = set()
        self._stateless: set[int] = set()  # those that start afresh when they next run
        self._outages: dict[int, list[tuple[int, float]]] = defaultdict(list)
        self._passages = sorted(_passages(stays), reverse=True)
        self._pass_until(0)
        self._stateless |= self._absent
        for subscription in subscriptions:
            self._subscribe(0, subscription.node, subscription.filter)
        for index, step in sorted(enumerate(steps), key=lambda entry: entry[1].at):
            with under(index):
                if milliseconds(step.at) <= end:
                    self._pass_until(milliseconds(step.at))
                    self._play(milliseconds(step.at), step)
                elif not cut_short:
                    raise Mistake(f"is after the run ends, at {end / 1000:g} s", "at")
        self._pass_until(end)

    def is_up(self, node: int, at: int) -> bool:
        return not any(start <= at < end for start, end in self._outages.get(node, ()))

    def _play(self, at: int, step: Step) -> None:
        if not isinstance(step, _OnNodes):
            self._heal(at)
            return
        nodes = self._selector.select(step.nodes)
        if isinstance(step, _Partition):
            self.cuts.append(Cut(at, math.inf, frozenset(nodes)))
            return
        for node in nodes:
            if isinstance(step, _Reboot):
                self._reboot(at, node, step.state)
            elif node in self._crashed:
                raise Mistake(f"node {node} is down at that time; reboot it first", "nodes")
            elif isinstance(step, _Subscribe):
                self._subscribe(at, node, step.filter)
            else:
                self._crash(at, node)

    def _pass_until(self, until: int) -> None:
        while self._passages and self._passages[-1][0] <= until:
            at, comes, node = self._passages.pop()
            if comes:
                self._absent.remove(node)
                self._start(at, node)
            else:
                self._stop(at, node)
                self._absent.add(node)

    def _heal(self, at: int) -> None:
        if all(cut.end <= at for cut in self.cuts):
            raise Mistake("there is no partition to heal at that time", "at")
        self.cuts = [cut._replace(end=min(cut.end, at)) for cut in self.cuts]

    def _subscribe(self, at: int, node: int, filter: str) -> None:
        self._filters[node].append(filter)
        if self._runs(node):
            self.actions.append(Subscribe(at, node, filter))

    def _crash(self, at: int, node: int) -> None:
        self._stop(at, node)
        self._crashed.add(node)

    def _reboot(self, at: int, node: int, keep_state: bool) -> None:
        self._stop(at, node)
        self._crashed.discard(node)
        if not keep_state:
            self._stateless.add(node)
        self._start(at, node)

    def _runs(self, node: int) -> bool:
        return node not in self._crashed and node not in self._absent

    def _stop(self, at: int, node: int) -> None:
        if self._runs(node):
            self._outages[node].append((at, math.inf))
            self.actions.append(Crash(at, node))

    def _start(self, at: int, node: int) -> None:
        if not self._runs(node):
            return
        keep_state = node not in self._stateless
        self._stateless.discard(node)
        self._outages[node][-1] = self._outages[node][-1][0], at
        self.actions.append(Reboot(at, node, keep_state))
        self.actions += [Subscribe(at, node, each, keep_state) for each in self._filters[node]]


def _passages(stays: Mapping[int, Sequence[Period]]) -> Iterator[tuple[int, bool, int]]:
    """When a node comes or goes, whether it comes, and which. All have been booted at 0."""
    for node, periods in stays.items():
        gone = 0.0
        for comes, goes in [*periods, (math.inf, math.inf)]:
            if comes > gone:
                yield int(gone), False, node
                if comes < math.inf:
                    yield int(comes), True, node
            gone = max(gone, goes)
