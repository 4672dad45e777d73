"""Publish one event, or one per JSON line of standard input.

A value is read as JSON, else as text. What no number can hold, such as 4e1234, is text. Nested
names are joined with dots, and null is left out. While the node is busy, this waits and says why.
It stops at the first bad line: the lines before it are published, and none after it.
An event that expires or is replaced while it waits is dropped; without --stdin, that is a failure.

Examples:
    roamcast pub kind=temp value=31.5 'tags=[1,2]'
    ./read-sensor | roamcast pub --stdin --keep 600
    roamcast pub --urgent --expires 2 kind=drive speed=0
    ./read-gps | roamcast pub --stdin --latest position
"""

import argparse
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from roamcast.errors import Refused
from roamcast.wire.options import pack_options
from roamcast_host.client import Client
from roamcast_host.jsonform import flatten, loads
from roamcast_host.protocol import KEEP_SECONDS
from roamcast_tools.cli import FAILED
from roamcast_tools.cli._input import arriving_lines, assignments, bad_line
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._values import number, place, positive
from roamcast_tools.common.terminal import say

_PATIENCE_SECONDS = 3
_READ_AHEAD = 256  # batches of lines, of up to 64 KB each

Lines = list[tuple[int, bytes]]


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
    add("--urgent", "go ahead of other events, in every queue", action="store_true")
    add(
        "--expires SECONDS",
        "never deliver an event older than this",
        type=positive(KEEP_SECONDS),
        default=0,
    )
    add("--latest NAME", "replace this node's earlier event of that name", type=place)
    add("--state")


def run(args: argparse.Namespace) -> int:
    if args.stdin == bool(args.attrs):
        raise Refused("give either NAME=VALUE... or --stdin")
    kinds = {"urgent": args.urgent, "expires": args.expires, "latest": args.latest or ""}
    pack_options(0, 0, kinds["latest"])  # a bad name is no fault of the first line
    with Client(args.state) as client:
        threading.Thread(target=_explain_waiting, args=[client.state], daemon=True).start()
        if args.stdin:
            _publish_lines(client, args.keep, kinds)
        elif not client.publish(flatten(assignments(args.attrs)), args.keep, **kinds):
            say("roamcast pub: the event expired or was replaced before the node could take it")
            return FAILED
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


def _publish_lines(client: Client, keep: float, kinds: dict[str, Any]) -> None:
    client.status()  # fail now if there is no node, not when the first line comes
    timed = kinds["expires"] or kinds["latest"]
    for since, lines in _stamped() if timed else ((0, each) for each in arriving_lines()):
        done = 0
        try:
            events = (loads(line) for _, line in lines)
            for _ in client.publish_all(events, keep, since_ns=since, **kinds):
                done += 1
        except Refused as error:
            raise bad_line(lines[done][0], error) from None
        except OSError as error:
            raise OSError(f"stopped at line {lines[done][0]}: {error}") from None


def _stamped() -> Iterator[tuple[int, Lines]]:
    """All lines that have come so far, with when they did: they grow old in a pipe too."""
    from queue import Queue

    batches: Queue[tuple[int, Lines] | Exception | None] = Queue(_READ_AHEAD)

    def read() -> None:
        try:
            for lines in arriving_lines():
                batches.put((time.monotonic_ns() - len(lines), lines))
            batches.put(None)
        except (Refused, OSError) as error:
            batches.put(error)

    threading.Thread(target=read, daemon=True).start()
    while batch := batches.get():
        if isinstance(batch, Exception):
            raise batch
        yield batch
