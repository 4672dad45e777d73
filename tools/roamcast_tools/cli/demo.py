"""Emulate a small moving network with `adaptive` and with `flood`, and compare them in Spark.

It takes about two minutes, and leaves both runs and the report in one folder.

Examples:
    roamcast demo
    roamcast demo --out runs/fast --set topology.speed=10
"""

import argparse
import json

from roamcast_tools.analysis import report
from roamcast_tools.analysis.pipeline import analyze
from roamcast_tools.analysis.spark import check_java
from roamcast_tools.cli._parser import Parser
from roamcast_tools.common.terminal import say
from roamcast_tools.emulate.launch import emulate
from roamcast_tools.scenario import build, load

STACKS = ("adaptive", "flood")


def configure(parser: Parser) -> None:
    add = parser.add
    add("--out", "the folder for both runs and the report", default="runs/demo")
    add("--set")
    add("--json", "print each run's summary as JSON, by stack")


def run(args: argparse.Namespace) -> int:
    check_java()  # Now, rather than after the user has sat through both runs.
    plans = {
        args.out / stack: build(load("demo", [*args.set, f"stack.name={stack}"]))
        for stack in STACKS
    }
    for folder, plan in plans.items():
        emulate(plan, folder)
    out = (args.out / "report").resolve()
    found = analyze(list(plans), out, progress=say)
    if args.json:
        print(json.dumps({each.name: each.summary for each in found}))
    else:
        print(f"{report.text(found)}\n\nReport: {out / report.PAGE}")
    return 0
