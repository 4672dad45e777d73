"""Copy the lines of standard input that match a filter. Each is a JSON object of attributes.

This needs no node, and succeeds even if nothing matches.

Examples:
    echo '{"kind": "temp", "value": 31.5}' | roamcast match "value > 30"
"""

import argparse
import sys
from codecs import BOM_UTF8

from roamcast.errors import Refused
from roamcast.filters import matches, parse
from roamcast.wire import attrs
from roamcast_host.jsonform import loads
from roamcast_tools.cli._input import arriving_lines, bad_line
from roamcast_tools.cli._parser import Parser


def configure(parser: Parser) -> None:
    parser.add("filter", "a condition, as for `roamcast sub`", metavar="FILTER")


def run(args: argparse.Namespace) -> int:
    wanted = parse(args.filter)
    for lines in arriving_lines():
        for number, line in lines:
            try:
                event = loads(line)
                attrs.encode(event, sys.maxsize)  # refuses values that no event can hold
            except Refused as error:
                raise bad_line(number, error) from None
            if matches(wanted, event):
                sys.stdout.buffer.write(line.removeprefix(BOM_UTF8).rstrip(b"\r") + b"\n")
        sys.stdout.buffer.flush()
    return 0
