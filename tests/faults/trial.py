"""One seed from start to verdict."""

import traceback
from collections import Counter
from typing import NamedTuple

from .case import draw
from .ferry import with_ferry
from .referee import Broken
from .trees import with_tree_changes
from .world import World


class Outcome(NamedTuple):
    stack: str
    tally: Counter
    broken: str = ""  # the promise
    report: str = ""


def attempt(seed, stack=None, trace=None, ferry=True):
    """Without `ferry` it ends before that stage, which takes longer than all the others."""
    case = with_tree_changes(draw(seed, stack))
    if ferry:
        case = with_ferry(case)
    if trace:
        trace(case)
    world = World(case, trace)
    try:
        with world.account.watching_chance():
            return Outcome(case.stack, world.run())
    except Broken as error:
        broken, detail = error.promise, str(error)
    except Exception:
        broken, detail = "no exception", traceback.format_exc(limit=-4).rstrip()
    # The command names the stack, so that it outlasts a change to the table of stacks.
    replay = f"python -m tests.faults {seed} --stack {case.stack} --trace"
    report = f"seed {seed}, at {world.now} ms: {detail}\n    replay: {replay}"
    return Outcome(case.stack, world.referee.tally, broken, report)
