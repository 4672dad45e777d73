"""Write a starter scenario, a node's settings and apps into a folder. No file is replaced.

Examples:
    roamcast init
    roamcast init orchard
"""

import argparse
import shlex
import sys

from roamcast_tools.cli import starter
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._values import path

_NEXT = """\
  roamcast sim scenario.toml --out runs/sim
  roamcast keygen network.key
  roamcast node --config node.toml    # leave it running
  python3 app.py                      # in a second terminal

With the `emulator` extra, and with `boards`:
  roamcast emulate scenario.toml --out runs/emulated
  roamcast flash /dev/ttyUSB0 --key network.key --app app.py"""


def configure(parser: Parser) -> None:
    add = parser.add
    add(
        "folder",
        "made if need be (default: the current one)",
        type=path,
        nargs="?",
        default=".",
        metavar="DIR",
    )


def run(args: argparse.Namespace) -> int:
    written = starter.write(args.folder)
    for name, purpose in starter.FILES.items():
        outcome = f"wrote {name:15}{purpose}" if name in written else f"left  {name:15}as it was"
        print(outcome, flush=True)
    enter = "" if args.folder.samefile(".") else f"  cd {shlex.quote(str(args.folder))}\n"
    print(f"\nNext:\n{enter}{_NEXT}", file=sys.stderr)
    return 0
