"""What a report gains as the answer to a trial's roll call. A board loads this only for a trial."""

from roamcast.services.notices import TOPICS
from roamcast_runtime.topics import MARK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast.node import Node


def answer(node: "Node", call: int, stacks: list[str]) -> "dict[str, Any]":
    held = node.notices.table
    fields = {"roamcast": "trial", "call": call, "lacks": stacks, "log_full": node.journal.full}
    fields["room"] = node.links[0].room
    fields["broadcast"] = node.links[0].broadcast
    fields["marks"] = [held[topic].serial for topic in held if MARK <= topic < TOPICS]
    if stacks:
        try:
            from roamcast_runtime.choice import report

            fields.update(report(stacks))
        except Exception:  # it hasn't the memory, and so lacks them all
            pass
    return fields
