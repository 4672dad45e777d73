"""The keys that say how events are to be delivered, wherever a scenario describes events."""

from collections.abc import Mapping, Sequence
from typing import Any

from roamcast.wire.options import LONGEST, pack_options
from roamcast_tools.traces.source import quoted

from .plan import KINDS, NodeSpec, Publish
from .schema import Mistake, Section, flag, key, number, text
from .values import milliseconds, seconds

_NAME_LETTERS = 64


def flow_name(value: Any) -> str:
    if not (0 < len(text(value)) <= _NAME_LETTERS and value.isprintable()):
        raise Mistake(f"must be 1 to {_NAME_LETTERS} printable characters, not {quoted(value)}")
    return text(value)


def _expires(value: Any) -> float:
    time = number(0, LONGEST // 1000)(value)
    if time and not milliseconds(time):  # It would be rounded to never.
        raise Mistake(f"must be at least 0.001, or 0 for never, not {quoted(value)}")
    return time


def _latest(value: Any) -> str:
    pack_options(0, latest=text(value))
    return text(value)


class Kind(Section):
    keep: float = key(seconds, 0)
    urgent: bool = key(flag, False)
    expires: float = key(_expires, 0)
    latest: str = key(_latest, "")

    def check_publishers(self, nodes: Sequence[NodeSpec]) -> None:
        for option in KINDS:
            for node in nodes if getattr(self, option) else ():
                if node.sleep:
                    raise Mistake(f"node {node.id} is a leaf, whose readings are plain", option)

    def event(self, at: int, node: int, attrs: Mapping[str, Any], flow: str) -> Publish:
        keep, expires = milliseconds(self.keep), milliseconds(self.expires)
        return Publish(at, node, attrs, keep, self.urgent, expires, self.latest, flow)
