"""Write a new network key, or take one step in changing it.

To change the key of a running network, take the three steps in order. After each, copy the file to
every node and send the node SIGHUP.

Examples:
    roamcast keygen network.key
    roamcast keygen network.key --add      # nodes also accept the next key
    roamcast keygen network.key --promote  # they seal with it, and accept both
    roamcast keygen network.key --retire   # the old key no longer works
"""

import argparse

from roamcast.errors import Refused
from roamcast_host.keys import Keys, new_key, read_keys, write_key, write_keys
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._values import path
from roamcast_tools.common.terminal import say

STEPS = (
    ("--add", Keys.added, "add a next key"),
    ("--promote", Keys.promoted, "make the next key the current one"),
    ("--retire", Keys.retired, "remove the old key"),
)


def configure(parser: Parser) -> None:
    parser.add("file", "the key file", type=path, metavar="FILE")
    steps = parser.add_mutually_exclusive_group()
    for flag, step, summary in STEPS:
        steps.add_argument(flag, dest="step", action="store_const", const=step, help=summary)


def run(args: argparse.Namespace) -> int:
    if args.step:
        keys = read_keys(args.file)
        try:
            keys = args.step(keys)
        except Refused as error:
            raise Refused(f"{args.file}: {error}") from None
        write_keys(args.file, keys)
    else:
        keys = Keys(new_key())
        write_key(args.file, keys.current)
    prints = ", ".join(f"{role} {name}" for role, name in keys.fingerprints().items())
    say(f"wrote {args.file} (fingerprints: {prints})")
    return 0
