"""Simulate a scenario at every combination of some settings, with several seeds, on Spark.

Writes table.csv (means and 95% confidence intervals), differences.csv (paired by seed), runs.csv
and plots. Run it again to resume, to add values or seeds, or to change the figures' labels: only
the runs that are missing are made.

Examples:
    roamcast sweep demo --vary stack.name=adaptive,flood \\
        --vary radio.loss=0,0.2,0.4 --seeds 5 --out sweeps/loss
"""

import argparse
import json

from roamcast_tools.analysis import paper
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._shared import repeated
from roamcast_tools.cli._values import whole
from roamcast_tools.common.folder import claim
from roamcast_tools.common.terminal import say
from roamcast_tools.study.sweep import output, plots
from roamcast_tools.study.sweep.grid import lay_out
from roamcast_tools.study.sweep.running import RESULTS, complete


def configure(parser: Parser) -> None:
    add = parser.add
    add("scenario")
    add("--set")
    add("--vary", **repeated("KEY=A,B,C", "a key and its values"))
    add("--seeds N", "runs of each point", type=whole(), default=3)
    add("--out", "the sweep's folder", required=True)
    add("--label")
    add("--master")
    add("--json", "print the table's rows as JSON")


def run(args: argparse.Namespace) -> int:
    grid = lay_out(args.scenario, args.vary, args.seeds, args.set)
    labels = plots.read_labels(args.label, grid.keys, grid.tasks)
    ours = [RESULTS, output.TABLE, output.RUNS, output.DIFFERENCES, output.PLOTS, "spark.log"]
    claim(args.out, ".roamcast-sweep", ours)
    results = complete(grid, args.out, args.master, say)
    output.write(args.out, grid.keys, results, labels)
    if args.json:
        print(json.dumps(output.as_json(grid.keys, results)))
    else:
        print(output.text(grid.keys, results))
        print(f"\nTable: {args.out / output.TABLE}\nPlots: {args.out / output.PLOTS}")
        print(f"Figures for a paper: {args.out / output.PLOTS / paper.FOLDER}")
    return 0
