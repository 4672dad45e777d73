"""Write the files that match a filter into a folder, and print one JSON line for each.

A file appears whole or not at all, and never replaces another: a second a.txt becomes a-1.txt. It
goes on through restarts of the node, and if it is run again a file resumes where it stopped. A
filter may also test `file.name` and `file.size`.

Examples:
    roamcast receive "kind = 'map'" --out maps
    roamcast receive "file.size < 1000000" --out inbox --count 1
"""

import argparse
import sys
from itertools import islice

from roamcast_host.client import Client
from roamcast_host.destination import File
from roamcast_host.jsonform import dumps
from roamcast_tools.cli._parser import Parser
from roamcast_tools.common.terminal import Progress, say


def configure(parser: Parser) -> None:
    add = parser.add
    add("filter", "a condition; TRUE matches every file", metavar="FILTER")
    add("--out", "the folder to write to; it is made if need be", required=True)
    add("--count", "exit after N files")
    add("--state")


def run(args: argparse.Namespace) -> int:
    with Client(args.state) as client, Progress() as progress:

        def advanced(file: File, have: int) -> None:
            progress.show(f"{_title(file)}: {100 * have // max(file.size, 1)}%")

        def refused(file: File, reason: str) -> None:
            say(f"roamcast receive: refused {_title(file)}: {reason}")

        files = client.receive_files(args.filter, args.out, progress=advanced, refused=refused)
        say("subscribed")
        files.on_resume = lambda: say("subscribed again")
        for file in islice(files, args.count):
            progress.clear()
            sys.stdout.write(dumps(file._asdict()) + "\n")
            sys.stdout.flush()
    return 0


def _title(file: File) -> str:
    return f"{file.name} ({file.size:,} bytes) from node {file.source}"
