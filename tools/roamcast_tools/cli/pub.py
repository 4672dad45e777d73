"""Publish one event, or one per JSON line of standard input.

A value is read as JSON, else as text. What no number can hold, such as 4e1234, is text. Nested
names are joined with dots, and null is left out. While the node is busy, this waits and says why.
It stops at the first bad line: the lines before it are published, and none after it.

Examples:
    roamcast pub kind=temp value=31.5 'tags=[1,2]'
    ./read-sensor | roamcast pub --stdin --keep 600
"""

import argparse
import threading
import time
from contextlib import suppress

from roamcast.errors import Refused
from roamcast_host.client import Client
from roamcast_host.jsonform import flatten, loads
from roamcast_host.protocol import KEEP_SECONDS
from roamcast_tools.cli._input import arriving_lines, assignments, bad_line
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._values import number
from roamcast_tools.common.terminal import say

_PATIENCE_SECONDS = 3


def configure(parser: Parser) -> None:
    add = parser.add
    add("attrs", "the event's attributes", nargs="*", metavar="NAME=VALUE")
    add("--stdin", "publish each line as it arrives", action="store_true")
    add(
        "--keep SECONDS",
        "hold events this long, on disk, for subscribers that are out of reach",
        type=number(0, KEEP_SECONDS),
        default=0,
    )
    add("--state")


def run(args: argparse.Namespace) -> int:
    if args.stdin == bool(args.attrs):
        raise Refused("give either NAME=VALUE... or --stdin")
    with Client(args.state) as client:
        threading.Thread(target=_explain_waiting, args=[client.state], daemon=True).start()
        if args.stdin:
            _publish_lines(client, args.keep)
        else:
            client.publish(flatten(assignments(args.attrs)), args.keep)
    return 0


def _explain_waiting(state: str) -> None:
    told = None
    while True:
        time.sleep(_PATIENCE_SECONDS)
        with suppress(OSError, Refused), Client(state) as client:
            reason = client.status().get("publish_waits")
            if reason and not told:
                say(f"roamcast pub: waiting, since {reason}")
            told = reason


def _publish_lines(client: Client, keep: float) -> None:
    client.status()  # fail now if there is no node, not when the first line comes
    for lines in arriving_lines():
        done = 0
        try:
            for _ in client.publish_all((loads(line) for _, line in lines), keep):
                done += 1
        except Refused as error:
            raise bad_line(lines[done][0], error) from None
        except OSError as error:
            raise OSError(f"stopped at line {lines[done][0]}: {error}") from None
