"""A trial's plan: what the operator asked for, checked, and packed into one frame."""

import math
import re
import struct
from collections.abc import Collection
from dataclasses import dataclass
from random import Random

from roamcast.errors import Refused
from roamcast.services.notices import LONGEST
from roamcast.stacks import resolve
from roamcast.wire import cbor
from roamcast.wire.notice import BODY_BYTES
from roamcast_runtime.trial import NUMBERS, SHORTEST_PERIOD, draw

MAX_PHASES = 96
# option: its lowest and highest value
_RANGES = {
    "lead": (0, 3600),
    "warmup": (0, 3600),
    "duration": (1, 65535),
    "drain": (0, 3600),
    "repeat": (1, MAX_PHASES),
    "seed": (0, 2**30 - 1),
    "rate": (0.001, 1000),
    "share": (0, 1),
    "payload": (0, 800),  # with the rest of the event, what a board takes
    "patterns": (1, 255),
    "per_event": (1, 32),
    "per_subscriber": (1, 32),
}


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Times are seconds. The workload is that of a scenario's `patterns` model."""

    name: str
    stacks: tuple[str, ...]
    lead: int = 30
    warmup: int = 30
    duration: int = 120
    drain: int = 10
    repeat: int = 1
    seed: int = 1
    rate: float = 2
    share: float = 0.2
    subscribers: tuple[int, ...] = ()
    payload: int = 24
    patterns: int = 96
    per_event: int = 9
    per_subscriber: int = 7

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]*", self.name) or len(self.name.encode()) > 24:
            raise Refused("a trial's name is up to 24 bytes of letters, digits, '.', '-' and '_'")
        for option, (low, high) in _RANGES.items():
            if not low <= getattr(self, option) <= high:
                raise Refused(f"--{option.replace('_', '-')} must be from {low} to {high}")
        if max(self.per_event, self.per_subscriber) > self.patterns:
            raise Refused("--per-event and --per-subscriber can't exceed --patterns")
        if len(set(self.stacks)) < len(self.stacks):
            raise Refused("a stack is named twice: use --repeat")
        for stack in self.stacks:
            resolve(stack)
        if len(self.stacks) * self.repeat > MAX_PHASES:
            raise Refused(f"a trial has at most {MAX_PHASES} phases: lower --repeat")
        if self.seconds * 1000 > LONGEST:
            raise Refused(f"the plan takes {self.seconds} s, and the limit is {LONGEST // 1000}")
        if (size := len(self.encode([0]))) > BODY_BYTES:
            raise Refused(
                f"the plan takes {size} bytes, and one frame holds {BODY_BYTES}: "
                "name fewer stacks or subscribers, or lower --repeat"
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
