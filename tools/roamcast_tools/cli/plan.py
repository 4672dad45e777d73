"""Show how much of the time a site is connected, who is cut off, and where to put relays.

Give tracks and any tables of fixed positions, with --range, or else one scenario. With --out it
draws the map, and writes relays.csv for a scenario's [relays].

Examples:
    roamcast plan anna.gpx ben.gpx base.csv --range 150 --relays 2 --out plan
    roamcast plan walk --set radio.range=150 --relays 3 --json
"""

import argparse

from roamcast.errors import Refused
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._values import number, path, whole
from roamcast_tools.common.terminal import say, show
from roamcast_tools.scenario.limits import MAX_METRES
from roamcast_tools.study.site import ground, output
from roamcast_tools.study.site.search import MAX_RELAYS
from roamcast_tools.study.site.survey import survey
from roamcast_tools.traces import times


def configure(parser: Parser) -> None:
    add = parser.add
    add("files", "tracks and fixed positions, or a scenario", type=path, nargs="+", metavar="FILE")
    add("--range M", "how many metres a frame carries", type=number(0.001, MAX_METRES))
    add("--relays N", "how many fixed relays to place", type=whole(0, MAX_RELAYS), default=0)
    add("--out", "the folder for the map and the tables")
    add("--zone")
    add("--align")
    add("--set")
    add("--json", "print the result as JSON, with every outage")


def run(args: argparse.Namespace) -> int:
    site = _site(args)
    if args.relays:
        site.radio()  # refuses a site that can't have any, before the folder is made
    if args.out:
        output.claim_folder(args.out)
    found = survey(site, args.relays)
    result = found.result()
    if args.out:
        output.write(args.out, found, result)
    show(args.json, result, output.lines(result))
    if args.out:
        say(f"Map: {args.out / output.MAP}.png")
    elif not args.json:
        say("For the map, add --out DIR.")
    return 0


def _site(args: argparse.Namespace) -> ground.Site:
    if not any(map(ground.is_scenario, args.files)):
        if args.set:
            raise Refused("--set changes a scenario, and these are tracks")
        zone = None if args.zone is None else times.zone(args.zone)
        return ground.of_tracks(args.files, args.range, zone, args.align)
    if len(args.files) > 1:
        raise Refused("give a scenario alone: its topology names the tracks")
    if args.zone is not None or args.align:
        raise Refused("a scenario has its own zone and align: change them with --set topology.KEY=")
    return ground.of_scenario(args.files[0], args.set, args.range)
