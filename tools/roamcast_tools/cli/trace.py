"""Describe a movement, contact or link trace.

Reads ns-2, BonnMotion, SUMO's FCD, k7, ONE, SocioPatterns, GPX, KML, TCX, NMEA and CSV files:
plain, gzipped or zipped. Several GPS logs are a node each, and fixed positions may join them.

Examples:
    roamcast trace info walk.ns_movements --range 250 --until 900
    roamcast trace at walk.ns_movements 650 --json
"""

import argparse

from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._values import number, path
from roamcast_tools.common.terminal import printable, say, show
from roamcast_tools.traces import describe, read_trace, times

_LISTED = 32
_ACTIONS = {
    "info": """Print a trace's format, nodes, period and link changes.

Examples:
    roamcast trace info walk.ns_movements --range 250 --until 900
    roamcast trace info anna.gpx ben.csv --zone Europe/Rome
""",
    "at": """Print where each node is at a time, in metres.

Examples:
    roamcast trace at walk.ns_movements 650 --json
""",
}


def configure(parser: Parser) -> None:
    info, at = parser.add_actions(_ACTIONS).values()
    for action in (info, at):
        action.add("files", "a trace, or GPS logs", type=path, nargs="+", metavar="FILE")
        action.add("--zone")
        action.add("--align")
        action.add("--json")
    info.add("--range M", "count link changes at this radio range", type=number(0.001, 1e9))
    info.add("--until SECONDS", "count them up to this time only", type=number())
    at.add("seconds", "the time, on the file's clock", type=number(), metavar="SECONDS")


def run(args: argparse.Namespace) -> int:
    zone = None if args.zone is None else times.zone(args.zone)
    trace, name = read_trace(*args.files, zone=zone, align=args.align), str(args.files[0])
    for warning in trace.warnings:
        say(f"Warning: {warning}")
    if args.action == "at":
        result = describe.places(trace, name, args.seconds)
        if args.seconds < trace.start < trace.end:
            say(f"Warning: {name} starts later, at {trace.start:.15g} s on its own clock")
    else:
        result = describe.facts(trace, name, args.range, args.until)
    show(args.json, result, (f"{key:<16}{_readable(value)}" for key, value in result.items()))
    return 0


def _readable(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(_readable, value[:_LISTED])) + " ..." * (len(value) > _LISTED)
    return f"{round(value, 6):.15g}" if isinstance(value, float) else printable(str(value))
