"""`python -m` this to be the process behind an `Emulation`.

It reads what to run from standard input, stops when more comes or that closes, and answers on
standard output.
"""

import os
import pickle
import sys

from roamcast_tools.common.answer import last_act, write_result
from roamcast_tools.emulate.launch import emulate
from roamcast_tools.scenario import build, load
from roamcast_tools.scenario.expect import missed

if __name__ == "__main__":
    with open(os.dup(1), "wb") as answer, last_act(answer):
        os.dup2(2, 1)  # The gateway would inherit it.
        scenario, overrides, out, options = pickle.load(sys.stdin.buffer)
        plan = build(load(scenario, overrides))
        result = emulate(plan, out, options, stops=[sys.stdin.fileno()])
        write_result(answer, (result, missed(plan.expect, result)))
