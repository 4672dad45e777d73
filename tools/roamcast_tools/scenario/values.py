"""The kinds of value that several parts of a scenario share."""

import os
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from roamcast import filters
from roamcast_tools.traces.limits import MAX_NODE_ID, MAX_NODES
from roamcast_tools.traces.source import quoted

from .limits import MAX_METRES, MAX_SECONDS
from .plan import NodeSpec
from .schema import Mistake, listed, nearest, number, text, whole

seconds = number(0, MAX_SECONDS)
metres = number(0.001, MAX_METRES)
share = number(0, 1)
node_count = whole(1, MAX_NODES)
node_ids = listed(whole(0, MAX_NODE_ID), at_least=1)

Selection = str | tuple[int, ...]
"""Some nodes: `"all"`, the name of a group, or ids."""


def located(name: str, *folders: Path) -> Path:
    """A file, written with either slash, in the first folder that has it or else in the last."""
    paths = [folder / PureWindowsPath(name).as_posix() for folder in folders]
    return next(filter(os.path.exists, paths), paths[-1])


def files(value: Any) -> tuple[str, ...]:
    return listed(text, at_least=1)(value) if isinstance(value, list) else (text(value),)


def milliseconds(time: float) -> int:
    return round(time * 1000)


def selection(value: Any) -> Selection:
    if isinstance(value, str):
        return value
    return node_ids(value if isinstance(value, list) else [value])


def filter_text(value: Any) -> str:
    filters.parse(text(value))
    return text(value)


@dataclass(frozen=True)
class Selector:
    nodes: Mapping[int, NodeSpec]
    relays: Container[int] = ()
    """Those that only their ids select."""

    def select(self, which: Selection) -> Sequence[int]:
        """For a `nodes` key."""
        if which == "all":
            return [node for node in self.nodes if node not in self.relays]
        if isinstance(which, str):
            if members := [node.id for node in self.nodes.values() if node.group == which]:
                return members
            groups = sorted({node.group or "all" for node in self.nodes.values()} | {"all"})
            raise Mistake(f"no group is named {quoted(which)}; {nearest(which, groups)}", "nodes")
        for node in which:
            if node not in self.nodes:
                known = f"the ids run from {min(self.nodes)} to {max(self.nodes)}"
                raise Mistake(f"there is no node {node}; {known}", "nodes")
        return sorted(set(which))
