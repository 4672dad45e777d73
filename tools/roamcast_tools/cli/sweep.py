"""Simulate a scenario at every combination of some settings, with several seeds, on Spark.

Writes table.csv (means and 95% confidence intervals), runs.csv and plots. Run it again to resume,
or to add values or seeds: only the runs that are missing are made.

Examples:
    roamcast sweep demo --vary stack.name=adaptive,flood \\
        --vary radio.loss=0,0.2,0.4 --seeds 5 --out sweeps/loss
"""

import argparse
import json

from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._shared import repeated
from roamcast_tools.cli._values import whole
from roamcast_tools.common.folder import claim
from roamcast_tools.common.terminal import say
from roamcast_tools.study.sweep import output
from roamcast_tools.study.sweep.grid import lay_out
from roamcast_tools.study.sweep.running import RESULTS, complete


def configure(parser: Parser) -> None:
    add = parser.add
    add("scenario")
    add("--set")
    add("--vary", **repeated("KEY=A,B,C", "a key and its values"))
    add("--seeds N", "runs of each point", type=whole(), default=3)
    add("--out", "the sweep's folder", required=True)
    add("--master")
    add("--json", "print the table's rows as JSON")


def run(args: argparse.Namespace) -> int:
    grid = lay_out(args.scenario, args.vary, args.seeds, args.set)
    ours = [RESULTS, output.TABLE, output.RUNS, output.PLOTS, "spark.log"]
    claim(args.out, ".roamcast-sweep", ours)
    results = complete(grid, args.out, args.master, say)
    output.write(args.out, grid.keys, results)
    if args.json:
        print(json.dumps(output.rows(grid.keys, results)))
    else:
        print(output.text(grid.keys, results))
        print(f"\nTable: {args.out / output.TABLE}\nPlots: {args.out / output.PLOTS}")
    return 0
