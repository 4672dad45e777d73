"""Turn logs into Parquet tables, metrics and an HTML report, with Spark.

Each DIR is a run: a collected trial, the --out of `sim` or `emulate`, or a folder of nodes'
folders. Trials of the same stacks and workload are pooled by stack, and other runs are compared.
The state folders of nodes started by hand, or their log folders, together make one run. A DIR, and
REPORT, may be any URI that Spark reads.

Examples:
    roamcast analyze trials/orchard --out report
    roamcast analyze day1 day2 --out report
    roamcast analyze runs/adaptive runs/flood --out report
    roamcast analyze pi1/state pi2/state pi3/state --out report
"""

import argparse
import json
import posixpath

from roamcast_tools.analysis import report
from roamcast_tools.analysis.pipeline import analyze
from roamcast_tools.analysis.summary.pools import study
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._values import place
from roamcast_tools.common.terminal import say


def configure(parser: Parser) -> None:
    add = parser.add
    add("runs", "a folder of logs", metavar="DIR", nargs="+", type=place)
    add("--out REPORT", "the folder for the report", type=place, required=True)
    add(
        "--anonymize",
        "leave out names, node ids, coordinates, dates, notes and the tables",
        action="store_true",
    )
    add("--trial")
    add("--label")
    add("--master")
    add("--json", "print each run's summary as JSON, by name")


def run(args: argparse.Namespace) -> int:
    found = analyze(
        args.runs,
        args.out,
        args.master,
        say,
        trial=args.trial,
        anonymize=args.anonymize,
        labels=args.label,
    )
    if args.json:
        summaries = {each.name: each.summary for each in found}
        for pool in study(found).pools:
            summaries |= {each.name: each.summary | {"pool": pool.summary} for each in pool.runs}
        print(json.dumps(summaries))
    else:
        print(report.text(found))
        print(f"\nReport: {posixpath.join(args.out, report.PAGE)}")
    return 0
