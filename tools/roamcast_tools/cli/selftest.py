"""Measure one or two ESP32 boards on USB, and print a verdict with a report for a bug.

It gives free heap, the time for a frame, and round trips: within each board and, with two, over
the air. A board needs only MicroPython. It stops for the test, then restarts with its files as
they were. The report holds no key or address. The exit status is 1 if a board fails.

Examples:
    roamcast selftest /dev/ttyUSB0
    roamcast selftest /dev/ttyUSB0 /dev/ttyUSB1 --channel 6
"""

import argparse
import json
import logging
import platform
import sys
import textwrap
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import asdict
from importlib.metadata import version

from roamcast.errors import Refused
from roamcast_tools.cli import FAILED
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._values import whole
from roamcast_tools.field.boards.install import LAST_CHANNEL
from roamcast_tools.field.boards.selftest import Findings, examine


def configure(parser: Parser) -> None:
    add = parser.add
    add("ports")
    add("--channel N", "where to test", type=whole(1, LAST_CHANNEL), default=1)
    add("--json", "print the report as JSON")


def run(args: argparse.Namespace) -> int:
    logging.basicConfig(level=logging.INFO, format="roamcast selftest: %(message)s")
    if len(args.ports) > 2:
        raise Refused(f"give one or two ports, not {len(args.ports)}")
    with redirect_stdout(sys.stderr):  # mpremote prints what it didn't expect
        boards = examine(args.ports, args.channel)
    passed = not any(board.problems for board in boards)
    setting = {
        "roamcast": version("roamcast"),
        "host": platform.platform(),
        "channel": args.channel,
    }
    if args.json:
        print(json.dumps(setting | {"passed": passed, "boards": list(map(asdict, boards))}))
    else:
        print("Roamcast {roamcast} on {host}, channel {channel}".format_map(setting))
        for board in boards:
            print(f"\n{board.port}: {board.machine}, {board.micropython}")
            for name, text in _rows(board):
                print(f"  {name:12}{textwrap.indent(text, ' ' * 14).lstrip()}")
        untested = " Reception is untested: that takes two boards." if len(boards) == 1 else ""
        print(f"\nPassed.{untested}" if passed else "\nFailed.")
    return 0 if passed else FAILED


def _rows(board: Findings) -> Iterator[tuple[str, str]]:
    if board.heap_free is not None and board.wifi_free is not None:
        wifi = f"a block of {board.wifi_free // 1024} KB for Wi-Fi"
        yield "free heap", f"{board.heap_free // 1024} KB beside a bare node, {wifi}"
    if board.send_ms is not None:
        yield "a frame", f"{board.send_ms} ms to send, {board.receive_ms} ms to receive"
    for way, trips in (("in memory", board.in_memory), ("over the air", board.on_air)):
        if trips:
            took = f", median {trips.median_ms} ms" if trips.answered else ""
            yield "round trip", f"{trips.answered} of {trips.sent} {way}{took}"
    if board.signal is not None:
        yield "signal", f"{board.signal} dBm"
    if board.drops:
        yield "drops", ", ".join(f"{why} {count}" for why, count in sorted(board.drops.items()))
    for problem in board.problems:
        yield "problem", problem
