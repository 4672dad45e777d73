"""Fetch the logs of ESP32 boards over USB, as the JSON Lines that `roamcast analyze` reads.

A board stops while it is read, then restarts. It keeps its log, and fetching again into the same
folder adds only what is new.

Examples:
    roamcast logs /dev/ttyUSB0 /dev/ttyUSB1 --out field
"""

import argparse
import json
import logging

from roamcast.errors import Refused
from roamcast_tools.cli._parser import Parser
from roamcast_tools.field.boards import batch, fetch_logs


def configure(parser: Parser) -> None:
    add = parser.add
    add("ports")
    add("--out", "logs go to DIR/nodes/ID/log/", required=True)
    add("--json", "print what was fetched as JSON")


def run(args: argparse.Namespace) -> int:
    logging.basicConfig(level=logging.INFO, format="roamcast logs: %(message)s")
    nearest = next(each for each in (args.out, *args.out.parents) if each.exists())
    if not nearest.is_dir():
        raise Refused(f"--out: {nearest} is not a folder")
    boards, status = batch.on_each(args.ports, lambda port: fetch_logs(port, args.out))
    if args.json:
        print(json.dumps([{"port": port} | log._asdict() for port, log in boards.items()]))
    else:
        for port, log in boards.items():
            nodes = ", ".join(map(str, log.nodes)) or "none"
            print(f"{port}: node {nodes}; boots {log.boots}; records {log.records}")
    return status
