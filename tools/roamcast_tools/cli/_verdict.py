"""How `sim` and `emulate` end."""

import json
from typing import Any

from roamcast_tools.cli import MISSED
from roamcast_tools.common.terminal import say
from roamcast_tools.observe import summarise
from roamcast_tools.scenario import Plan
from roamcast_tools.scenario.expect import missed


def verdict(plan: Plan, result: dict[str, Any], as_json: bool) -> int:
    """Prints the result, and gives the status that the plan's expectations call for."""
    print(json.dumps(result) if as_json else summarise(result), flush=True)
    misses = missed(plan.expect, result)
    for miss in misses:
        say(f"Missed an expectation: {miss}")
    if plan.expect and not misses:
        say(f"Expectations met: {', '.join(plan.expect)}")
    return MISSED if misses else 0
