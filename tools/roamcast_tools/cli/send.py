"""Send a file of up to 64 MiB to whoever receives files with these attributes.

Values are read as `pub` reads them. It succeeds once every receiver that the node knows of has the
whole file, and goes on through gaps and through restarts of any node. If it is run again, receivers
fetch only what they lack. It fails with status 1 if it knows no receiver or gives up on one, and
with 2 if one refuses the file, as for lack of room.

Examples:
    roamcast send map.tif kind=map area=north
    roamcast send --timeout 3600 scan.las kind=scan
"""

import argparse
import os
import time

from roamcast.errors import NoReply, NoSubscriber, Refused
from roamcast_host.client import Client
from roamcast_host.jsonform import flatten
from roamcast_host.protocol import KEEP_SECONDS
from roamcast_host.upload import Receipt
from roamcast_runtime.files.terms import DONE, FETCHING, REFUSED
from roamcast_tools.cli import FAILED
from roamcast_tools.cli._input import assignments
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._values import place, positive
from roamcast_tools.common.terminal import Progress, printable, say, show

_STALL_SECONDS = 5


def configure(parser: Parser) -> None:
    add = parser.add
    add("file", "the file to send", metavar="FILE", type=place)
    add("attrs", "its attributes, for receivers' filters", nargs="*", metavar="NAME=VALUE")
    seconds = positive(KEEP_SECONDS)
    add("--wait SECONDS", "how long to wait for a receiver (default: 10)", type=seconds, default=10)
    add(
        "--timeout SECONDS",
        "give up after so long without progress (default: 300)",
        type=seconds,
        default=300,
    )
    add("--state")
    add("--json")


def run(args: argparse.Namespace) -> int:
    attrs = flatten(assignments(args.attrs))
    name = os.path.basename(args.file)
    try:
        with Client(args.state) as client, Progress() as progress:
            nodes = client.send_file(
                args.file,
                attrs,
                wait=args.wait,
                timeout=args.timeout,
                progress=_Reporter(name, progress).show,
            )
    except (NoSubscriber, NoReply) as error:
        say(f"roamcast send: {error}")
        return FAILED
    except Refused as error:  # it may quote a receiver
        raise Refused(printable(str(error))) from None
    whole = f"{printable(name)} is whole at node {', '.join(map(str, nodes))}"
    show(args.json, {"nodes": nodes}, [whole])
    return 0


class _Reporter:
    def __init__(self, name: str, progress: Progress) -> None:
        self._name = name
        self._progress = progress
        self._receipts: list[Receipt] = []
        self._changed = time.monotonic()

    def show(self, receipts: list[Receipt]) -> None:
        if receipts != self._receipts:
            self._receipts, self._changed = receipts, time.monotonic()
        standing = _standing(receipts, time.monotonic() - self._changed)
        self._progress.show(f"{self._name}: {standing}")


def _standing(receipts: list[Receipt], unchanged: float) -> str:
    def one(receipt: Receipt) -> str:
        share = f"{100 * receipt.have // max(receipt.size, 1)}%"
        return f"node {receipt.node} {share if receipt.state == FETCHING else receipt.state}"

    words = ", ".join(map(one, sorted(receipts, key=lambda r: r.have))) or "waiting for a receiver"
    if unchanged < _STALL_SECONDS:
        return words
    if receipts and all(each.state in (DONE, REFUSED) for each in receipts):
        words += ", and another receiver doesn't answer"
    return f"{words}; no progress for {unchanged:.0f} s"
