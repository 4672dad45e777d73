"""Make a request of whoever subscribes to it, and print the first reply as `sub` prints an event.

Values are read as `pub` reads them. It fails with status 1 if no reply comes in time, and at once
if no node is known to subscribe. A request is never delivered after its timeout.

Examples:
    roamcast ask kind=status rover=3
    roamcast ask --all --timeout 2 kind=ping
"""

import argparse

from roamcast.errors import NoReply, NoSubscriber, Refused
from roamcast_host.client import Client
from roamcast_host.jsonform import dumps, flatten
from roamcast_host.protocol import TIMEOUT_SECONDS, event_fields, first_reply
from roamcast_tools.cli import FAILED
from roamcast_tools.cli._input import assignments
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._values import positive, whole
from roamcast_tools.common.terminal import say


def configure(parser: Parser) -> None:
    add = parser.add
    add("attrs", "the request's attributes", nargs="+", metavar="NAME=VALUE")
    add(
        "--timeout SECONDS",
        "how long to wait (default: 5)",
        type=positive(TIMEOUT_SECONDS),
        default=5,
    )
    add("--all", "print all replies that come within the timeout", action="store_true")
    add("--count", "wait for N replies, and fail with fewer", type=whole(1))
    add("--urgent", "go ahead of other events, there and back", action="store_true")
    add("--state")


def run(args: argparse.Namespace) -> int:
    if args.all and args.count:
        raise Refused("give either --all or --count")
    attrs = flatten(assignments(args.attrs))
    count = 0 if args.all else args.count or 1
    try:
        with Client(args.state) as client:
            replies = client.request_all(attrs, args.timeout, count=count, urgent=args.urgent)
        first_reply(replies, args.timeout)
    except (NoSubscriber, NoReply) as error:
        say(f"roamcast ask: {error}")
        return FAILED
    for reply in replies:
        print(dumps(event_fields(reply)))
    if len(replies) < count:
        say(f"roamcast ask: {len(replies)} of {count} replies came within {args.timeout:g} seconds")
        return FAILED
    return 0
