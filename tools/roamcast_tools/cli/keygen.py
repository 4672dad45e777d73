"""Write a new network key, take one step in changing it, or write a Linux node's secret.

`roamcast update key` changes the key of a running network. To do that by hand, take the three steps
in order. After each, copy the file to every node and send the node SIGHUP.

Examples:
    roamcast keygen network.key
    roamcast keygen network.key --add      # nodes also accept the next key
    roamcast keygen network.key --promote  # they seal with it, and accept both
    roamcast keygen network.key --retire   # the old key no longer works
    roamcast keygen network.key --secret node5.secret --id 5
"""

import argparse
import os

from roamcast.errors import Refused
from roamcast_host.files import refusing, write_whole
from roamcast_host.keys import Keys, new_key, read_keys, write_key, write_keys
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._values import path
from roamcast_tools.common.terminal import say
from roamcast_tools.field.owner import Member, obtain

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
    parser.add("--secret", "write this file for `roamcast node --secret`, and leave the key alone")
    parser.add("--id", "whose secret it is")
    parser.add("--owner")


def run(args: argparse.Namespace) -> int:
    if args.secret or args.id is not None or args.owner:
        return _write_secret(args)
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


def _write_secret(args: argparse.Namespace) -> int:
    if not args.secret or args.id is None or args.step:
        raise Refused("a node's secret takes both --secret FILE and --id N, and no step of the key")
    if os.path.lexists(args.secret):
        raise Refused(f"{args.secret} exists already: remove it first")
    read_keys(args.file)
    owner = obtain(args.owner, args.file)
    assert owner
    if os.path.lexists(args.secret):
        raise Refused(f"{args.secret} is the owner's: give the secret another name")
    with refusing(f"can't write {args.secret}"):
        write_whole(args.secret, [owner.fresh_secret(args.id, Member("linux")).encode()])
    owner.enrol(args.id, Member("linux"))
    say(f"wrote {args.secret}, for node {args.id} alone")
    return 0
