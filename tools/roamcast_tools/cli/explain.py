"""Print one event's journey, and why any subscriber missed it.

RUN is the folder of a report from `roamcast analyze`, or else logs, which are analysed first.
Without EVENT, list a few events that were missed for each cause.

Examples:
    roamcast explain report
    roamcast explain report 7-5d1f0c3a9b7e2468-41
"""

import argparse

from roamcast_host.jsonform import dumps
from roamcast_tools.analysis import explain
from roamcast_tools.analysis.finished import opened
from roamcast_tools.cli._parser import Parser
from roamcast_tools.common.terminal import say


def configure(parser: Parser) -> None:
    add = parser.add
    add("run")
    add("event", "an event's id, as `sub` prints it", metavar="EVENT", nargs="?")
    add("--trial")
    add("--master")
    add("--json")


def run(args: argparse.Namespace) -> int:
    with opened(args.run, args.master, args.trial, say) as report:
        if args.event is None:
            found = explain.examples(report)
            print(dumps(found) if args.json else explain.listing(found))
        else:
            told = explain.journey(report, args.event.strip())
            print(dumps(told) if args.json else explain.text(told))
    return 0
