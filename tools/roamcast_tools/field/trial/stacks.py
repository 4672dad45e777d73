"""The stacks that a trial compares: how they are named, and whether a node has them.

A user's router is code, so a trial never carries it. Its file only tells the coordinator which
options there are, and which version the nodes should have.
"""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from random import Random

from roamcast.errors import Refused
from roamcast.link import Link
from roamcast.node import Node
from roamcast.stacks import STACKS
from roamcast_host import stack_file
from roamcast_runtime import choice
from roamcast_tools.field.trial.rollcall import Answer

REMEDY = "give a router's file to the nodes with `provision --stacks` or `flash --stacks`"


def read(words: Iterable[str]) -> tuple[str, ...]:
    """Each `--stack` as the nodes know it. A file's bare name may be one that only they have."""
    parts = [[part.strip() for part in word.split(",")] for word in words]
    stack_file.load_all(
        name
        for name, *_ in parts
        if stack_file.is_file(name) and ("/" in name or os.path.exists(name))
    )
    return tuple(",".join([Path(name).name, *options]) for name, *options in parts)


def check(stack: str) -> None:
    name, *options = stack.split(",")
    for option in options:
        if ":" in option:
            raise Refused(f"--stack {stack}: a phase can't name a module; {REMEDY}")
        if not re.fullmatch(r"\w+=[\w.+-]+", option):
            example = "as in gossip,probability=0.5"
            raise Refused(f"--stack {stack}: expected NAME=VALUE, {example}, not {option!r}")
    if len({option.partition("=")[0] for option in options}) < len(options):
        raise Refused(f"--stack {stack}: an option is given twice")
    if not _is_only_theirs(name):
        choice.resolved(stack)


def checksums(stacks: Sequence[str], answers: Collection[Answer]) -> dict[str, int]:
    """What each user's file should have: that of the one here, or else that of most nodes."""
    expected = {}
    for stack in stacks:
        theirs = Counter(filter(None, (_held(stacks, answer).get(stack) for answer in answers)))
        expected[stack] = choice.checksum(stack) or max(theirs, key=theirs.__getitem__, default=0)
    return expected


def obstacle(stacks: Sequence[str], answer: Answer, expected: Mapping[str, int]) -> str | None:
    """Why a node couldn't run them all."""
    held, names = _held(stacks, answer), {stack: stack.split(",")[0] for stack in stacks}
    for stack in filter(held.get, stacks):
        if held[stack] != expected.get(stack, held[stack]):
            return f"has another version of {names[stack]}"
    lacks = list(map(str, answer["lacks"]))
    if absent := [stack for stack in lacks if not held.get(stack)]:
        files = (names[s] if stack_file.is_file(names.get(s)) else s for s in absent)
        return "lacks " + ", ".join(dict.fromkeys(files))
    if lacks:
        return f"can't run {lacks[0]}"
    for stack in (stack for stack in stacks if not _is_only_theirs(names[stack])):
        try:  # only a stack knows which links it can use, and says so when it starts
            with stack_file.blamed():
                links = [Link("", broadcast=answer["broadcast"])]
                Node(0, links, Random(0), 0, *choice.split(stack))
        except Refused as error:
            if error.__cause__ and not isinstance(error.__cause__, Refused):
                raise  # a fault in the user's file
            return f"can't run {stack} on its link"
    return None


def _is_only_theirs(name: str) -> bool:
    return stack_file.is_file(name) and name not in STACKS


def _held(stacks: Sequence[str], answer: Answer) -> dict[str, int]:
    """The checksum of the node's file for each stack, or 0."""
    sums = answer.get("checksums")
    return dict(zip(stacks, sums if isinstance(sums, list) else (), strict=False))
