"""One node's part in a field trial: it changes stacks, subscribes and publishes by a plan.

Where the node stands in the schedule follows from the age of the plan's notice alone, so a node
that is late, rebooted or out of range needs no word from the coordinator. The notice's lifetime
bounds the trial, and so does any error: either way the node goes back to its usual stack.
"""

import struct

from roamcast.clock import cancel
from roamcast.errors import Busy
from roamcast_runtime.choice import resolved

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from roamcast.clock import Timer
    from roamcast.node import Node
    from roamcast.services.notices import Notice

# Seconds of lead, warm-up, duration and drain; seed; ms between a node's events; bytes of payload;
# patterns in all, per event and per subscriber. Fixed widths bound them with no code to check.
NUMBERS = ">HHHHIIHBBB"
SHORTEST_PERIOD = 50  # ms
_PRIME = (1 << 31) - 1


def draw(*values: int) -> int:
    """A number that looks random, and that every node and the coordinator work out alike."""
    number = 0
    for value in values + (1,):
        number = (number + value + 12345) ** 5 % _PRIME
    return number


class Trial:
    def __init__(
        self,
        node: "Node",
        notice: "Notice",
        plan: "Any",
        save: "Callable[[Notice], None]",
        on_end: "Callable[[], None]",
    ) -> None:
        """The plan's `subscribers` are ids, or a number that their `draw` stays below."""
        self.node = node
        self.save = save
        self.on_end = on_end
        self.clock = node.clock
        self.notice = notice
        name, stacks, order, self.subscribers, numbers = plan
        self.phases = [str(stacks[index]) for index in order]
        self.round = len(stacks)
        self.name = str(name)
        numbers = struct.unpack(NUMBERS, numbers)
        self.lead, self.warmup, self.duration, self.drain = [1000 * n for n in numbers[:4]]
        self.seed, period, self.payload, self.patterns, self.per_event, self.wants = numbers[4:]
        self.period = max(period, SHORTEST_PERIOD)
        # A trial is of the first link. A stack that serves only others, as a backbone, stays.
        for stack in node.stacks:
            if node.links[0] in stack.link.links:
                self.links = stack.link.links
                self.usual = self.running = (stack.name, stack.options)
        self.subscription = self.phase = self.slot = self.saved = 0
        self.part = ""
        self.timer: "Timer | None" = None

    def end(self) -> None:
        cancel(self.timer)
        self.on_end()
        self.node.unsubscribe(self.subscription, self.clock.now)
        self._run(self.usual)
        self._enter(0, "over")

    def step(self) -> None:
        try:
            wait = self._follow(self.notice.age())
        except Exception:
            self.node.drop("bad_plan")
            wait = 0
        if wait:  # at least once a second, since a neighbour can move the notice's age on
            self.timer = self.clock.after(min(wait, 1000), self.step)
        else:
            self.end()

    def _follow(self, elapsed: int) -> int:
        """Does what is due. Gives the ms until there is more, or 0 at the end."""
        length = self.warmup + self.duration + self.drain
        index, into = divmod(elapsed - self.lead, length)
        if index >= len(self.phases) or not self.notice.live():
            return 0
        wait: int
        if index < 0:
            index, part, wait = -1, "lead", self.lead - elapsed
        elif into < self.warmup:
            part, wait = "warmup", self.warmup - into
        elif into < length - self.drain:
            part, wait = "measure", length - self.drain - into
        else:
            part, wait = "drain", length - into
        if index + 1 != self.phase:
            self._prepare(self.phases[index])
        if (index + 1, part) != (self.phase, self.part):
            self._enter(index + 1, part)
        elif elapsed - self.saved >= self.node.limits.checkpoint:
            self._save()
        if part == "measure":
            wait = min(wait, self._work(into - self.warmup))
        return wait

    def _prepare(self, stack: str) -> None:
        node = self.node
        who = self.subscribers
        chosen = node.id in who if type(who) is list else draw(self.seed, node.id) < who
        if chosen and not self.subscription:
            tests = ["patterns CONTAINS %d" % each for each in self._pick(self.wants, -1)]
            self.subscription = node.subscribe(" OR ".join(tests), self.clock.now)
        name, row = resolved(stack)
        if row.get("carry"):  # a node that has opted out stays out
            row["carry"] = self.usual[1].get("carry", True)
        self._run((name, row))

    def _run(self, stack: "tuple[str, dict[str, Any]]") -> None:
        # One that stays is not restarted: its neighbours might not notice that it had been.
        if stack != self.running:
            self.node.bind(stack[0], stack[1], self.links, self.clock.now)
            self.running = stack

    def _enter(self, phase: int, part: str) -> None:
        self.phase = phase
        self.part = part
        self.slot = 0
        self._save()
        self.node.note(
            "phase",
            {
                "trial": self.notice.serial,
                "name": self.name,
                "phase": phase,
                "stack": self.phases[phase - 1] if phase else self.running[0],
                "part": part,
                "elapsed": self.saved,
            },
        )

    def _save(self) -> None:
        self.saved = self.notice.age()
        self.save(self.notice)

    def _work(self, into: int) -> int:
        """One event at a random moment of each period, the same for every stack of a round."""
        self.slot = max(self.slot, (into - 1000) // self.period)  # don't make up for an absence
        salt = (self.phase - 1) // self.round << 24 | self.slot
        wait: int = self.slot * self.period + draw(self.seed, self.node.id, salt) % self.period
        if wait > into:
            return wait - into
        self.slot += 1
        event = {
            "trial": self.notice.serial,
            "phase": self.phase,
            "patterns": self._pick(self.per_event, salt),
            "payload": bytes(self.payload),
        }
        try:
            self.node.publish(event, self.clock.now)
        except Busy:
            self.node.drop("unpublished")
        return 1

    def _pick(self, count: int, salt: int) -> list[int]:
        pool = list(range(self.patterns))
        return [pool.pop(draw(self.seed, self.node.id, salt, n) % len(pool)) for n in range(count)]
