"""A trial's plan: what the operator asked for, checked, and packed into one frame."""

import math
import re
import struct
from collections.abc import Collection
from dataclasses import dataclass, field, fields
from random import Random
from typing import Any

from roamcast.errors import Refused
from roamcast.services.notices import LONGEST
from roamcast.wire import cbor
from roamcast.wire.notice import BODY_BYTES
from roamcast_runtime.trial import NUMBERS, SHORTEST_PERIOD, draw
from roamcast_tools.field.trial.stacks import check

MAX_PHASES = 96


def _number(default: float, span: tuple[float, float], metavar: str, meaning: str) -> Any:
    """A number of the plan, which is an option of `roamcast trial start`."""
    about = {"range": span, "metavar": metavar, "meaning": meaning}
    return field(default=default, metadata=about)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Times are seconds. The workload is that of a scenario's `patterns` model."""

    name: str
    stacks: tuple[str, ...]
    subscribers: tuple[int, ...] = ()
    duration: int = _number(120, (1, 65535), "SECONDS", "of publishing in each phase")
    repeat: int = _number(
        1, (1, MAX_PHASES), "N", "rounds, each with every stack once, in shuffled order"
    )
    lead: int = _number(30, (0, 3600), "SECONDS", "before the first phase, for the plan to spread")
    warmup: int = _number(
        30, (0, 3600), "SECONDS", "at the start of each phase, for routes to form"
    )
    drain: int = _number(10, (0, 3600), "SECONDS", "at the end of each phase, for events to arrive")
    rate: float = _number(2, (0.001, 1000), "N", "events per second, from all nodes together")
    share: float = _number(
        0.2, (0, 1), "FRACTION", "of the nodes that subscribe, unless --subscriber names them"
    )
    # With the rest of the event, the largest is what a board takes.
    payload: int = _number(24, (0, 800), "BYTES", "of each event, beside its patterns")
    patterns: int = _number(
        96, (1, 255), "N", "patterns in all; a subscriber wants an event if they share one"
    )
    per_event: int = _number(9, (1, 32), "N", "patterns that an event has")
    per_subscriber: int = _number(7, (1, 32), "N", "patterns that a subscriber has")
    seed: int = _number(
        1, (0, 2**30 - 1), "N", "for the order of phases, the subscribers and the events"
    )

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]*", self.name) or len(self.name.encode()) > 24:
            raise Refused("a trial's name is up to 24 bytes of letters, digits, '.', '-' and '_'")
        for option, number in OPTIONS.items():
            low, high = number.metadata["range"]
            if not low <= getattr(self, option) <= high:
                raise Refused(f"--{option.replace('_', '-')} must be from {low} to {high}")
        if max(self.per_event, self.per_subscriber) > self.patterns:
            raise Refused("--per-event and --per-subscriber can't exceed --patterns")
        if len(set(self.stacks)) < len(self.stacks):
            raise Refused("a stack is named twice: use --repeat")
        for stack in self.stacks:
            check(stack)
        if len(self.stacks) * self.repeat > MAX_PHASES:
            raise Refused(f"a trial has at most {MAX_PHASES} phases: lower --repeat")
        if self.seconds * 1000 > LONGEST:
            raise Refused(f"the plan takes {self.seconds} s, and the limit is {LONGEST // 1000}")
        if (size := len(self.encode([0]))) > BODY_BYTES:
            raise Refused(
                f"the plan takes {size} bytes, and one frame holds {BODY_BYTES}: "
                "name fewer stacks, options or subscribers, or lower --repeat"
            )

    @property
    def phases(self) -> list[str]:
        """Each round runs every stack once, in an order of its own."""
        random = Random(self.seed)
        rounds = (random.sample(self.stacks, len(self.stacks)) for _ in range(self.repeat))
        return [stack for order in rounds for stack in order]

    @property
    def seconds(self) -> int:
        length = self.warmup + self.duration + self.drain
        return self.lead + len(self.stacks) * self.repeat * length

    def chosen(self, nodes: Collection[int]) -> list[int]:
        """Who subscribes. Without one, a trial would measure nothing."""
        ranked = sorted(nodes, key=lambda node: draw(self.seed, node))
        return list(self.subscribers) or ranked[: max(1, round(self.share * len(nodes)))]

    def encode(self, nodes: Collection[int]) -> bytes:
        """What `roamcast_runtime.trial` reads. Its size doesn't grow with the number of nodes."""
        bound = max(draw(self.seed, node) for node in self.chosen(nodes)) + 1
        period = min(max(round(1000 * len(nodes) / self.rate), SHORTEST_PERIOD), 2**32 - 1)
        times = (self.lead, self.warmup, self.duration, self.drain)
        workload = (period, self.payload, self.patterns, self.per_event, self.per_subscriber)
        numbers = struct.pack(NUMBERS, *times, self.seed, *workload)
        order = bytes(map(self.stacks.index, self.phases))
        return cbor.encode([self.name, self.stacks, order, self.subscribers or bound, numbers])

    def check_rate(self, nodes: int) -> None:
        if self.rate > (most := nodes * 1000 // SHORTEST_PERIOD):
            raise Refused(f"--rate is too high: {nodes} nodes publish at most {most} a second")

    def records(self, peers: int, full: bool) -> int:
        """A generous guess at a node's log, as if it and each peer repeated every event."""
        frames = (self.rate + 1) * (1 + peers)
        per_second = frames + self.rate + 1 if full else frames / 32 + self.rate + 0.2
        return math.ceil(per_second * self.seconds)


OPTIONS = {each.name: each for each in fields(Plan) if each.metadata}
