"""A stack as a trial's phase names it: `flood`, `gossip,probability=0.5` or `mine.py,hops=2`.

That comes over the mesh, so it can only choose among what the node's owner has installed.
"""

import json

from roamcast.errors import Refused
from roamcast.stacks import CHECKSUMS, resolve

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def split(choice: str) -> "tuple[str, dict[str, Any]]":
    """The stack's name and the options that are given. A value is JSON, or else text."""
    if ":" in choice:  # as in router=module:Class, which would import any module
        raise Refused("a phase can't name a module")
    words = choice.split(",")
    options = {}
    for word in words[1:]:
        name, value = word.split("=")
        try:
            options[name] = json.loads(value)
        except ValueError:
            options[name] = value
    return words[0], options


def resolved(choice: str) -> "tuple[str, dict[str, Any]]":
    name, options = split(choice)
    return name, resolve(name, options)


def checksum(choice: str) -> int:
    """Of the user's file that the stack came from, or 0."""
    return CHECKSUMS.get(choice.split(",")[0], 0)


def report(choices: "list[Any]") -> "dict[str, Any]":
    """For a roll call: which of these the node can't run, and which files it has."""
    lacks = []
    for choice in choices:
        try:
            resolved(choice)
        except Exception:  # a board may also lack the memory
            lacks.append(choice)
    checksums = [checksum(str(choice)) for choice in choices]
    return {"lacks": lacks, "checksums": checksums} if any(checksums) else {"lacks": lacks}
