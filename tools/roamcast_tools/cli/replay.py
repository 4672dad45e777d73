"""Turn a run's measured links, outages and workload into a scenario, and print its path.

The scenario is simulated a few times, to show how close it comes to the run. `sim`, `sweep` and
`emulate` then tell what another stack would have done. RUN is the folder of a report from
`roamcast analyze`, or else logs, which are analysed first.

Examples:
    roamcast replay report --out replay
    roamcast sweep replay/replay.toml --vary stack.name=adaptive,flood \\
        --seeds 10 --out compared
"""

import argparse
import os

# Before NumPy loads. Its threads spin between the fit's many small products, which on a busy
# machine takes nine times as long.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from roamcast_tools.analysis import replay
from roamcast_tools.analysis.finished import opened
from roamcast_tools.analysis.replay import outcome
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._values import whole
from roamcast_tools.common.terminal import Progress, say, show


def configure(parser: Parser) -> None:
    add = parser.add
    add("run")
    add("--out", "the folder for the scenario and its files", default="replay")
    add("--phase N", "only this phase of a trial", type=whole())
    add(
        "--runs N",
        "how often to simulate it; 0 only writes it",
        type=whole(0, replay.DRAWS),
        default=outcome.RUNS,
    )
    add("--trial")
    add("--master")
    add("--json", "print the scenario's path, the notes on it and its delivery as JSON")


def run(args: argparse.Namespace) -> int:
    replay.claim_folder(args.out)
    with opened(args.run, args.master, args.trial, say) as report:
        written = replay.write(report, args.out, args.phase)
    for note in written.notes:
        say(f"note: {note}")
    scenario = args.out / replay.SCENARIO
    if not args.json:
        print(scenario, flush=True)  # it can be used at once, and the replays may take long
    with Progress() as progress:
        found = outcome.replayed(scenario, args.runs, progress=progress.show)
    for line in found.told(written.delivery):
        say(line)
    delivery = found.as_json(written.delivery)
    show(args.json, {"scenario": str(scenario), "notes": written.notes, "delivery": delivery}, [])
    return 0
