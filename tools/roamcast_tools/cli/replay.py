"""Turn a run's measured links, outages and workload into a scenario, and print its path.

`sim` and `emulate` then tell what another stack would have done. RUN is the folder of a report
from `roamcast analyze`, or else logs, which are analysed first.

Examples:
    roamcast replay report --out replay
    roamcast sim replay/replay.toml --out flooded --set stack.name=flood
"""

import argparse

from roamcast_tools.analysis import replay
from roamcast_tools.analysis.finished import opened
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._values import whole
from roamcast_tools.common.terminal import say, show


def configure(parser: Parser) -> None:
    add = parser.add
    add("run")
    add("--out", "the folder for the scenario and its files", default="replay")
    add("--phase N", "only this phase of a trial", type=whole())
    add("--trial")
    add("--master")
    add("--json", "print the scenario's path and the notes on it as JSON")


def run(args: argparse.Namespace) -> int:
    replay.claim_folder(args.out)
    with opened(args.run, args.master, args.trial, say) as report:
        written = replay.write(report, args.out, args.phase)
    for note in written.notes:
        say(f"note: {note}")
    scenario = str(args.out / replay.SCENARIO)
    show(args.json, {"scenario": scenario, "notes": written.notes}, [scenario])
    return 0
