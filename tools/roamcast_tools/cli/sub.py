"""Print one JSON line for each event that matches a filter, through restarts of the node.

A named subscription lives on in the node, which holds its events on disk until they have been
printed. A line with "redelivered": true may have been printed before; one with "missed": N comes
after N events that were lost, usually for lack of room. "late": true means that a later event
of its publisher came first, and "asks": true that it is a request, which --reply answers.

Examples:
    roamcast sub "kind = 'temp' and value > 30"
    roamcast sub --name archive "kind = 'temp'" >> readings.jsonl
    roamcast sub "kind = 'ping'" --reply kind=pong --reply name=shed
"""

import argparse
import sys
from itertools import islice

from roamcast.errors import Refused
from roamcast_host.client import Client
from roamcast_host.jsonform import Attrs, dumps, flatten
from roamcast_host.protocol import Event, NoNode, event_fields
from roamcast_tools.cli._input import assignments
from roamcast_tools.cli._parser import Parser
from roamcast_tools.cli._shared import repeated
from roamcast_tools.common.terminal import say


def configure(parser: Parser) -> None:
    add = parser.add
    add("filter", "a condition; TRUE matches every event", nargs="?", metavar="FILTER")
    add("--name NAME", "make or resume a named subscription")
    add("--forget NAME", "only end a named subscription")
    add("--reply", **repeated("NAME=VALUE", "answer each request with this attribute"))
    add("--count", "exit after N events")
    add("--state")


def run(args: argparse.Namespace) -> int:
    if (args.filter is None) == (args.forget is None):
        raise Refused("give either a FILTER, such as TRUE, or --forget NAME")
    reply = flatten(assignments(args.reply))
    with Client(args.state) as client:
        if args.forget is not None:
            client.unsubscribe(args.forget)
            return 0
        subscription = client.subscribe(args.filter, args.name)
        say("subscribed")
        subscription.on_resume = lambda: say("subscribed again")
        for event in islice(subscription, args.count):
            if event.missed:
                say(f"roamcast sub: missed {event.missed} events")
            sys.stdout.write(dumps(event_fields(event)) + "\n")
            sys.stdout.flush()
            if args.reply and event.asks:
                _answer(event, reply)
            subscription.ack(event)
    return 0


def _answer(request: Event, reply: Attrs) -> None:
    try:
        if not request.reply(reply):
            say("roamcast sub: a request timed out before it could be answered")
    except NoNode as error:  # the subscription outlives the node, though the request doesn't
        say(f"roamcast sub: a request went unanswered, as {error}")
